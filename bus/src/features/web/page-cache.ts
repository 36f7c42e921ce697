import type { Context } from '../../broker/context.ts';
import type { Article } from '../../ports/web.ts';
import { Refusal } from '../../protocol/errors.ts';
import { LIMITS } from '../../protocol/limits/core.ts';
import { WEB_LIMITS } from '../../protocol/limits/web.ts';
import { getJsonSize } from '../../protocol/pagination.ts';
import { paginateText } from '../../protocol/text-page.ts';

export interface FetchedPage extends Article {
  /** The requested URL, followed by each redirect target. */
  hops: URL[];
}

interface CachedPage extends FetchedPage {
  who: string;
  readAt: number;
}

/** LRU cache of paginated pages, by id. All parts of a page are sliced from the same copy. */
const createPageCache = () => new Map<string, CachedPage>();

function cachePage(ctx: Context, id: string, page: FetchedPage): void {
  const cache = ctx.getTeamLocal(createPageCache);
  cache.delete(id);
  let size = [...cache.values()].reduce((sum, { text }) => sum + text.length, page.text.length);
  for (const [oldestId, { text, readAt }] of cache) {
    if (size <= WEB_LIMITS.keepCharacters && readAt + WEB_LIMITS.keepMs > ctx.now) break;
    cache.delete(oldestId);
    size -= text.length;
  }
  cache.set(id, { ...page, who: ctx.caller.who, readAt: ctx.now });
}

/** Resolves the pagination cursor `next` to its cached page and offset. */
export function requireCachedPage(ctx: Context, next: string): { id: string; page: FetchedPage; start: number } {
  const [, id, start] = /^(w-\w+)\.(\d{1,9})$/.exec(next) ?? [];
  if (!id) throw new Refusal('invalid-request', '`from` takes the `next` of an earlier answer. Leave it out to start.');
  const page = ctx.getTeamLocal(createPageCache).get(id);
  if (page?.who === ctx.caller.who && page.readAt + WEB_LIMITS.keepMs > ctx.now)
    return { id, page, start: Number(start) };
  throw new Refusal('stale', 'The cached page for `from` has expired. Fetch it again, without `from`.');
}

/** Returns the part of `page` from offset `start` that fits in one reply. Caches the page if more remains. */
export function getPagePart(ctx: Context, page: FetchedPage, start = 0, id = ctx.broker.createId('w')) {
  const { title, warning, warning_reason } = page;
  const metadata = {
    url: (page.hops.at(-1) as URL).href,
    title,
    ...(warning && { warning, warning_reason }),
    length: page.text.length,
  };
  const { text, next } = paginateText(page.text, start, LIMITS.reply - getJsonSize(metadata) - 256, ['\n', ' ']);
  if (next !== null) cachePage(ctx, id, page);
  return { ...metadata, text, next: next === null ? null : `${id}.${next}` };
}
