import { getJsonSize } from './pagination.ts';

/**
 * As much of a text, from `offset` on, as fits in `bytes` of JSON.
 *
 * @param gaps what it should end with, the best first, where that loses less than half of it
 */
export function paginateText(
  whole: string,
  offset: number,
  bytes: number,
  gaps = ['\n'],
): { text: string; next: number | null } {
  let text = whole.slice(offset, offset + bytes);
  for (let size = getJsonSize(text); size > bytes; size = getJsonSize(text)) {
    text = text.slice(0, Math.floor((text.length * bytes) / size));
  }
  if (offset + text.length >= whole.length) return { text, next: null };
  const end = gaps.map((gap) => text.lastIndexOf(gap) + 1).find((after) => after > text.length / 2);
  text = end ? text.slice(0, end) : text.replace(/[\ud800-\udbff]$/, '');
  return { text, next: offset + text.length };
}
