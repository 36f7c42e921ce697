import { isUtf8 } from 'node:buffer';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

const REPLACEMENT = '\ufffd';

/** A file's text, and why it may not be what its writer sees. */
export function decodeNoteBytes(bytes: Buffer): { text: string; warning?: string } {
  const text = legacyHookDecode(bytes);
  if (text.includes('\0')) {
    return {
      text,
      warning: 'It has NUL bytes: it is not text, or is UTF-16 with no byte-order mark. Save it as UTF-8.',
    };
  }
  // A text may hold the replacement character itself, and that is no fault of its encoding.
  if (text.includes(REPLACEMENT) && !isUtf8(bytes)) {
    return { text, warning: `It has bytes that are not valid UTF-8, shown as ${REPLACEMENT}. Save it as UTF-8.` };
  }
  if (text.startsWith('version https://git-lfs.')) {
    return { text, warning: 'It is a Git LFS pointer, not the note itself. Keep notes out of LFS, or use `folder:`.' };
  }
  return { text };
}
