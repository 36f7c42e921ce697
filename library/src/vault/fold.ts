const ASCII = /^[ -~]*$/;
/** What may compose with the letter before it: marks, and the vowels and finals of Hangul. */
export const JOINING = /[\p{M}\u1160-\u11ff]/u;
/** No language puts more on one letter, and normalizing a longer run takes quadratic time. */
export const MAX_MARKS = 30;
const MARK_RUN = new RegExp(`${JOINING.source}{1,${MAX_MARKS}}`, 'gu');
/** Normalizing a text of up to this length is cheap whatever it holds. */
const MAX_UNSPLIT_LENGTH = 128;

/**
 * Text without what a lookup ignores: case, normal form, the curl of quotes, and whether a space may break. Going
 * through upper case makes one of ß and ss, of ς and σ, and of the Turkish i's.
 * A letter folds the same whatever stands around it.
 */
export function foldText(text: string): string {
  if (ASCII.test(text)) return text.toLowerCase();
  if (text.length <= MAX_UNSPLIT_LENGTH) return foldUnicode(text);
  let folded = '';
  let start = 0;
  let previousRunEnd = -1;
  for (const { 0: run, index } of text.matchAll(MARK_RUN)) {
    if (index === previousRunEnd) {
      folded += foldUnicode(text.slice(start, index));
      start = index;
    }
    previousRunEnd = index + run.length;
  }
  return folded + foldUnicode(text.slice(start));
}

function foldUnicode(text: string): string {
  return text
    .normalize()
    .toLowerCase()
    .toUpperCase()
    .toLowerCase()
    .replaceAll('ς', 'σ')
    .replaceAll('i\u0307', 'i')
    .replace(/[‘’‚‛]/g, "'")
    .replace(/[“”„‟]/g, '"')
    .replace(/[\u00a0\u2007\u202f]/g, ' ')
    .normalize();
}
