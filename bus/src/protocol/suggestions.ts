import { closest } from 'fastest-levenshtein';

/** The valid word that is most like a wrong one. */
export function findClosestMatch(word: string, valid: readonly string[]): string | undefined {
  const folded = valid.map((candidate) => candidate.toLowerCase());
  return valid[folded.indexOf(closest(word.slice(0, 200).toLowerCase(), folded))];
}

/** Somebody's word, quoted and kept short, for an error message. */
export function quoteValue(word: string): string {
  return JSON.stringify(word.length > 80 ? `${word.slice(0, 80)}…` : word);
}

/** A list for an error message, cut short if it is long. */
export function formatList(words: readonly string[], limit = 40): string {
  const rest = words.length > limit ? ` and ${words.length - limit} more` : '';
  return words.length === 0 ? 'none' : `${words.slice(0, limit).join(', ')}${rest}`;
}

/** "Unknown verb "sned". Did you mean "send"?", with the valid words. */
export function formatUnknownValue(what: string, word: string, valid: readonly string[]): string {
  const guess = findClosestMatch(word, valid);
  const help = guess === undefined ? 'There are none.' : `Did you mean "${guess}"? Valid: ${formatList(valid)}.`;
  return `Unknown ${what} ${quoteValue(word)}. ${help}`;
}
