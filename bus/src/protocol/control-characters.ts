/**
 * Controls other than tab and line feed, the Unicode line separators, everything that reorders text, and the tag
 * characters, which spell words that a model reads and a person doesn't see.
 */
const CONTROL_CHARACTERS = /[^\P{Cc}\t\n]|[\p{Zl}\p{Zp}\p{Bidi_Control}\u{E0000}-\u{E007F}]/gu;

/**
 * Text that is safe to show in a terminal: each character that would act is written as a `\uXXXX` escape instead.
 * Since that is also JSON's escape, JSON passed through here keeps its value.
 */
export function escapeControlCharacters(text: string): string {
  const toUnicodeEscape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return text.replace(CONTROL_CHARACTERS, (character) => character.split('').map(toUnicodeEscape).join(''));
}
