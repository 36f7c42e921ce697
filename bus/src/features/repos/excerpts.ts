import { getJsonSize } from '../../protocol/pagination.ts';

/** Returns the last `maxBytes` of `text`, with a marker if it was truncated. */
export function getTextTail(text: string, maxBytes: number): string {
  const buffer = Buffer.from(text);
  return buffer.length <= maxBytes ? text : `[…]${buffer.subarray(-maxBytes)}`;
}

/** Joins `lines`, truncated to about `maxBytes`, and appends how many of `totalCount` were omitted. */
export function truncateLines(lines: readonly string[], maxBytes: number, totalCount = lines.length): string {
  const includedLines: string[] = [];
  let remainingBytes = maxBytes;
  for (const line of lines) {
    remainingBytes -= getJsonSize(line);
    if (remainingBytes < 0) break;
    includedLines.push(line);
  }
  return [
    ...includedLines,
    ...(totalCount > includedLines.length ? [`… and ${totalCount - includedLines.length} more`] : []),
  ].join('\n');
}

/** JSON-quotes an untrusted file or gate name if it contains control characters or line separators. */
export function escapeLineBreaks(name: string): string {
  return /[\p{Cc}\p{Zl}\p{Zp}]/u.test(name) ? JSON.stringify(name) : name;
}
