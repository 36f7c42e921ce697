import { statSync } from 'node:fs';

/**
 * Returns a function that tells whether `path` still names the file that it names now. An open file that was deleted,
 * moved or replaced can still be written and synced, but no later daemon would read it.
 */
export function trackFileIdentity(path: string): () => boolean {
  const { dev, ino } = statSync(path);
  return () => {
    try {
      const current = statSync(path);
      return current.ino === ino && current.dev === dev;
    } catch {
      return false;
    }
  };
}
