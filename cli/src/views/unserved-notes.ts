import type { LibraryStatus } from '#bus/ports/library.ts';
import { formatCount } from '#bus/protocol/format.ts';

const FORMATS: Record<string, (count: number) => string> = {
  ignored: (count) => `${count} in Obsidian's "Excluded files"`,
  chat: (count) => formatCount(count, 'saved chat'),
  conflict: (count) => `${count} conflict ${count === 1 ? 'copy' : 'copies'}`,
};

/** Returns a summary such as "2 private, 1 saved chat", or "" if every note is served. */
export function formatUnserved(unserved: LibraryStatus['unserved']): string {
  return Object.entries(unserved)
    .map(([reason, count]) => FORMATS[reason]?.(count) ?? `${count} ${reason}`)
    .join(', ');
}
