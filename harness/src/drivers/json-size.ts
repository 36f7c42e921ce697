import { LIMITS } from '#bus/protocol/limits/core.ts';

const QUOTE = 0x22;
const COMMA = 0x2c;
const OPENING_BRACKET = 0x5b;
const BACKSLASH = 0x5c;
const OPENING_BRACE = 0x7b;

/** @returns the index of the quote that closes the string which opens at `start`, or the length of `text` */
function findStringEnd(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let backslashCount = 0;
    while (text.charCodeAt(end - 1 - backslashCount) === BACKSLASH) backslashCount++;
    if (backslashCount % 2 === 0) return end;
  }
  return text.length;
}

/**
 * Whether JSON `text` has more than `LIMITS.jsonValues` values, counted as commas and opening brackets outside
 * strings. `JSON.parse` takes about 70 bytes for each `{},`, so a limit in bytes doesn't bound its memory.
 */
export function hasTooManyValues(text: string): boolean {
  if (text.length <= LIMITS.jsonValues) return false;
  let valueCount = 0;
  for (let index = 0; index < text.length && valueCount <= LIMITS.jsonValues; index++) {
    const code = text.charCodeAt(index);
    if (code === QUOTE) index = findStringEnd(text, index);
    else if (code === COMMA || code === OPENING_BRACKET || code === OPENING_BRACE) valueCount++;
  }
  return valueCount > LIMITS.jsonValues;
}
