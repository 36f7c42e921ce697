import { foldText } from '../fold.ts';

const UNITS = 'zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen';
const SMALL = `${UNITS} seventeen eighteen nineteen`.split(' ');
const TENS = 'twenty thirty forty fifty sixty seventy eighty ninety'.split(' ');
const ROMAN: Record<string, number> = { i: 1, v: 5, x: 10, l: 50, c: 100 };
const HAN_DIGITS = '零一二三四五六七八九';
const HAN_POWERS: Record<string, number> = { 十: 10, 百: 100, 千: 1000 };

const LABEL = '(?:chapter|chap|ch|scene|part|act|book|volume|vol|episode|kapitel|chapitre|capítulo|глава)[ ._-]*';
const WORDED = `(?:${TENS.join('|')})(?:[ -](?:${SMALL.slice(1, 10).join('|')}))?|${SMALL.toReversed().join('|')}`;
const SPELLED = `(${WORDED}|(?=[ivxlc])c{0,3}(?:xc|xl|l?x{0,3})(?:ix|iv|v?i{0,3}))`;
const LABELLED = new RegExp(`^${LABEL}(?:(?=\\d)|(?<=[ ._-])${SPELLED}(?![\\p{L}']))`, 'u');
/** Without a label, "One Last Look" and "I Confess" are titles: the number must stand alone or before punctuation. */
const BARE = new RegExp(`^${SPELLED}(?=$|[.:]| [-–—])`);
const HAN = /^第([\d零〇一二两三四五六七八九十百千]+)[章回节節话話卷部幕]/;

const FIRST = [
  /^(foreword|preface|introduction|序言|前言)(?!\p{L})/u,
  /^(prolog(ue)?|prelude|prólogo|пролог|序章?|楔子|プロローグ)(?!\p{L})/u,
];
const LAST = [
  /^([eé]pilog(ue)?|epílogo|эпилог|尾声|终章|エピローグ)(?!\p{L})/u,
  /^(afterword|appendix|acknowledge?ments|后记)(?!\p{L})/u,
];

function parseSpelledNumber(word: string): number {
  const [first = '', second = 'zero'] = word.split(/[ -]/);
  if (SMALL.includes(first)) return SMALL.indexOf(first);
  if (TENS.includes(first)) return 20 + 10 * TENS.indexOf(first) + SMALL.indexOf(second);
  const values = [...word].map((message) => ROMAN[message] ?? 0);
  return values.reduce((sum, value, i) => sum + (value < (values[i + 1] ?? 0) ? -value : value), 0);
}

function parseHanNumeral(numeral: string): number {
  let sum = 0;
  let digits = 0;
  for (const sign of numeral.replaceAll('两', '二').replaceAll('〇', '零')) {
    const power = HAN_POWERS[sign];
    if (power) sum += (digits || 1) * power;
    digits = power ? 0 : digits * 10 + (HAN_DIGITS.includes(sign) ? HAN_DIGITS.indexOf(sign) : Number(sign));
  }
  return sum + digits;
}

/** A name that begins with its number in digits, if it has one: `Chapter IV. Rain` becomes `4. rain`. */
function moveNumberFirst(name: string): string {
  return foldText(name.normalize('NFKC'))
    .replace(/^[^\p{L}\d]+/u, '')
    .replace(HAN, (_, numeral: string) => `${parseHanNumeral(numeral)} `)
    .replace(LABELLED, (_, word?: string) => (word ? String(parseSpelledNumber(word)) : ''))
    .replace(BARE, (word) => String(parseSpelledNumber(word)));
}

/** The number that a name starts with, without leading zeros, such as `3` or `3.5`. */
export function findLeadingNumber(name: string): string | undefined {
  return /^\d+(\.\d+)*/.exec(moveNumberFirst(name))?.[0].replace(/(?<!\d)0+(?=\d)/g, '');
}

/** Whether a name says in so many words that it is a chapter, as `Chapter 3` does and `03 Rain` doesn't. */
export function isCalledChapter(name: string): boolean {
  const folded = foldText(name).replace(/^[^\p{L}]+/u, '');
  return HAN.test(folded) || (LABELLED.test(folded) && !/^(part|act|book|vol)/.test(folded));
}

/** The whole words that all the names begin with, such as their book's title. */
export function getCommonPrefix(names: readonly string[]): string {
  let prefix = names[0] ?? '';
  for (const name of names) while (!name.startsWith(prefix)) prefix = prefix.slice(0, -1);
  return /^.*[ ._-]/.exec(prefix)?.[0] ?? '';
}

/** A text by which the paths of chapters sort into reading order. A prologue is known as one after the `lead` too. */
export function getReadingOrderKey(path: string, prefix: string): string {
  return path
    .split('/')
    .map((name) => getNameSortKey(name, prefix))
    .join('\0');
}

function getNameSortKey(name: string, prefix: string): string {
  const plain = moveNumberFirst(name);
  const title = (prefix && name.startsWith(prefix) ? moveNumberFirst(name.slice(prefix.length)) : plain).replace(
    /^the /,
    '',
  );
  const [first, last] = [FIRST, LAST].map((words) => words.findIndex((word) => word.test(title))) as [number, number];
  const rank = first >= 0 ? first : last >= 0 ? 3 + last : 2;
  // A sub-number sorts after whatever else follows the number, so that `3_rain` comes before `3.5`.
  return rank + plain.replace(/(?<=\d)\.(?=\d)/g, '\uffff').replace(/\d+/g, (digits) => digits.padStart(12, '0'));
}
