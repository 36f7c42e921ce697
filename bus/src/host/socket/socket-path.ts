import { join } from 'node:path';
import { appendFix } from '../../protocol/errors.ts';

/** The kernel's limit. Node would silently cut a longer path, and listen somewhere else. */
const MAX_PATH_BYTES = process.platform === 'linux' ? 107 : 103;

export function getSocketPath(root: string, place: string): string {
  const path = join(root, place, 'sock');
  const bytes = Buffer.byteLength(path);
  if (bytes > MAX_PATH_BYTES) {
    const detail = `The socket path ${path} is too long: ${bytes} bytes, where the system allows ${MAX_PATH_BYTES}.`;
    throw appendFix(new Error(detail), 'Set USHER_HOME to a shorter path.');
  }
  return path;
}
