import { LIMITS } from './limits/core.ts';

/** What a reply needs besides its page of items. */
const ENVELOPE = 1024;

/** The size of a value as an agent gets it, which is as JSON. */
export function getJsonSize(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

export interface Page<T> {
  items: T[];
  /** Whether an item was left for the next page. */
  more: boolean;
}

/** Takes items until the page is full. It always takes the first, so paging always advances. */
export function takePage<T>(
  source: Iterable<T>,
  count: number = LIMITS.page,
  bytes = LIMITS.reply - ENVELOPE,
): Page<T> {
  const items: T[] = [];
  let left = bytes;
  for (const item of source) {
    left -= getJsonSize(item) + 1;
    if (items.length === count || (left < 0 && items.length > 0)) return { items, more: true };
    items.push(item);
  }
  return { items, more: false };
}
