import type { Document } from '@mixmark-io/domino';
import { getBaseUrl, selectAll } from './plain-markdown.ts';

/** `DELAY; url=TARGET`, in the forms that the HTML standard's declarative refresh steps accept. */
const DIRECTIVE = /^\s*(?=[\d.])(\d*)[\d.]*(?:\s*[;,]|\s)\s*(?:url\s*=\s*)?(?:'([^']*)|"([^"]*)|(.*))/is;

/**
 * Returns the target of a `Refresh` header, or else of a meta refresh, unless that is the page itself. A target that
 * is not a URL is returned as written, so that the caller refuses it.
 */
export function findRefresh(document: Document, url: string, header: string | undefined) {
  const meta = selectAll(document, 'meta[http-equiv]').find(
    (element) => element.getAttribute('http-equiv')?.toLowerCase() === 'refresh',
  );
  const [, delay, ...forms] = DIRECTIVE.exec(header ?? meta?.getAttribute('content') ?? '') ?? [];
  const written = forms.find((form) => form !== undefined)?.trim();
  if (!written) return undefined;
  const target = URL.parse(written, header ? url : getBaseUrl(document, url))?.href ?? written;
  return target.split('#')[0] === url ? undefined : { delaySeconds: Number(delay), target };
}
