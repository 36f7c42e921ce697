import { isUtf8 } from 'node:buffer';
import { legacyHookDecode, normalizeEncoding } from '@exodus/bytes/encoding.js';
import domino from '@mixmark-io/domino';
import type { WebResponse } from '../../ports/web.ts';
import { MiB } from '../../protocol/limits/core.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import { selectAll } from './plain-markdown.ts';

/** Bytes at the start of a body that are searched for an encoding declaration. */
const DECLARATION_SCAN_BYTES = MiB;

export interface DecodedBody {
  source: string;
  /** Why a U+FFFD or NUL in `source` is not the page's own text. Absent if the body is valid UTF-8 text. */
  decodingWarning?: string;
}

/** Returns the label in the first `meta` element that has one. The parser ignores those in comments and scripts. */
function findMetaCharset(prefix: string): string | undefined {
  if (!/charset/i.test(prefix)) return undefined;
  for (const meta of selectAll(domino.createDocument(prefix, true), 'meta')) {
    const isContentType = meta.getAttribute('http-equiv')?.toLowerCase() === 'content-type';
    const contentType = (isContentType && meta.getAttribute('content')) || '';
    const label = meta.getAttribute('charset') || /charset\s*=\s*["']?([\w-]+)/i.exec(contentType)?.[1];
    if (label) return label;
  }
  return undefined;
}

/** Returns the encoding label that the header, or else the document, declares. It may be an unknown one. */
function findDeclaredLabel({ type, charset, body = new Uint8Array() }: WebResponse, isHtml: boolean) {
  if (normalizeEncoding(charset ?? '') || !(isHtml || type.endsWith('xml'))) return charset;
  const prefix = Buffer.from(body.subarray(0, DECLARATION_SCAN_BYTES)).toString('latin1');
  const xmlLabel = /^\s*<\?xml\s[^>]*encoding\s*=\s*["']?([\w-]+)/i.exec(prefix)?.[1];
  const label = xmlLabel ?? (isHtml ? findMetaCharset(prefix) : undefined);
  // A declaration that can be read as ASCII is not itself in UTF-16, whatever it says.
  return normalizeEncoding(label ?? '')?.startsWith('utf-16') ? 'utf-8' : (label ?? charset);
}

/** Decodes a body once: by its byte order mark, or else as declared, or else as UTF-8. No encoding is guessed. */
export function decodeBody(response: WebResponse, isHtml: boolean): DecodedBody {
  const { body = new Uint8Array() } = response;
  const label = findDeclaredLabel(response, isHtml);
  const encoding = normalizeEncoding(label ?? '');
  const source = legacyHookDecode(body, encoding ?? 'utf-8').replace(/\r\n?/g, '\n');
  if ((encoding ?? 'utf-8') === 'utf-8' && isUtf8(body) && !source.includes('\0')) return { source };
  const cause = encoding
    ? `declares the encoding ${quoteValue(label ?? '')}, but has bytes that can't be decoded as such`
    : `declares ${label ? `the unknown encoding ${quoteValue(label)}` : 'no encoding'}, and is not UTF-8 text`;
  const effect = 'Each U+FFFD or NUL stands for such bytes. For exact spellings, use another source.';
  return { source, decodingWarning: `The page ${cause}. ${effect}` };
}
