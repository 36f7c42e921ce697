/** Notes in the shapes that cost the most to index, for the tests and the benchmark. Each links to `ok`. */

const LINK = '[[ok]]\n';
const FENCE = `${LINK}\`\`\`\n\`\`\`\n`;
const FRONT_MATTER_BYTES = 250_000;

/** `prefix`, then as many whole copies of `unit` as fit in `size` bytes. */
function repeatTo(size: number, prefix: string, unit: string): Buffer {
  const count = Math.floor((size - Buffer.byteLength(prefix)) / Buffer.byteLength(unit));
  return Buffer.concat([Buffer.from(prefix), Buffer.alloc(count * Buffer.byteLength(unit), unit)]);
}

/** `prefix`, then `makeUnit(0)`, `makeUnit(1)` and so on, within `size` bytes. */
function generateTo(size: number, prefix: string, makeUnit: (index: number) => string): Buffer {
  const bytes = Buffer.alloc(size);
  let length = bytes.write(prefix);
  for (let index = 0; length < size - 1024; index++) length += bytes.write(makeUnit(index), length);
  return bytes.subarray(0, length);
}

const PARAGRAPH = `${'“The tide came in before dawn,” she said, and nobody on the quay had slept. '.repeat(6)}\n\n`;

export const makeProse = (size: number) => repeatTo(size, LINK, PARAGRAPH);

const withFrontMatter = (yaml: () => Buffer | string) => (size: number) =>
  repeatTo(size, `---\n${yaml()}\n---\n${LINK}`, PARAGRAPH);
const getMark = (index: number) => String.fromCharCode(0x300 + (index % 112));
const UNMATCHED_BACKTICKS = `${Array.from({ length: 16 }, (_, i) => '`'.repeat(i + 1)).join('a')}${'a'.repeat(2050)}`;

export const COSTLY_NOTES: Record<string, (size: number) => Buffer> = {
  'list items': (size) => repeatTo(size, FENCE, '- a\n'),
  'blank lines': (size) => repeatTo(size, FENCE, '\n'),
  'carriage returns': (size) => repeatTo(size, FENCE, '\r'),
  'nested quotes': (size) => repeatTo(size, FENCE, `${'>'.repeat(99)}a\n\n`),
  'nested lists': (size) => repeatTo(size, FENCE, `${'- '.repeat(99)}a\n`),
  'blank lines in nested lists': (size) => repeatTo(size, `${FENCE}> ${'- '.repeat(98)}a\n`, '>\n'),
  'a table': (size) => repeatTo(size, `${FENCE}|a|b|c|\n|-|-|-|\n`, '|a|b|c|\n'),
  references: (size) => generateTo(size, FENCE, (index) => `[${index}]: a\n`),
  'one line': (size) => repeatTo(size, FENCE, 'a'),
  'opening brackets': (size) => repeatTo(size, LINK, '['),
  'unclosed link labels': (size) => repeatTo(size, LINK, '[[|'),
  'unclosed link titles': (size) => repeatTo(size, LINK, '](a "'),
  'unclosed link targets': (size) => repeatTo(size, LINK, `](${'a'.repeat(3000)}\n`),
  'code spans': (size) => repeatTo(size, LINK, '`a'),
  'unmatched backticks': (size) => repeatTo(size, LINK, UNMATCHED_BACKTICKS),
  'one link repeated': (size) => repeatTo(size, LINK, '[[a]]'),
  'distinct links': (size) => generateTo(size, LINK, (index) => `[[${index.toString(36)}]]`),
  'relative links just within the limit': (size) => generateTo(size, LINK, (index) => `[a](./é%20${index % 24_000})`),
  'marks in links': (size) => generateTo(size, LINK, (index) => `[[${index}${'\u0301\u0316'.repeat(250)}]]`),
  'letters that fold shorter': (size) => repeatTo(size, LINK, 'İ'),
  'letters that fold longer': (size) => repeatTo(size, LINK, 'ŉ'),
  'symbols that fold to three times their size': (size) => repeatTo(size, LINK, '\u{1d160}'),
  'decomposed letters': (size) => repeatTo(size, LINK, 'e\u0301'),
  'one run of marks': (size) => repeatTo(size, `${LINK}a`, '\u0301\u0316'),
  'distinct runs of marks': (size) =>
    generateTo(size, LINK, (index) => `a${getMark(index)}${getMark(index / 112)}${getMark(index / 112 ** 2)}`),
  'two-byte text that is copied at every step': (size) => repeatTo(size, `${FENCE}“private\r`, 'a'),
  'fences after the word private': (size) => repeatTo(size, `${LINK}private\n`, '~~~\n'),
  'UTF-16': (size) => Buffer.from(`\ufeff${LINK}${'潮\r'.repeat(size / 4 - 4)}`, 'utf16le'),
  'invalid bytes': (size) => Buffer.alloc(size, 0xff).fill(LINK, 0, LINK.length),
  'NUL bytes': (size) => repeatTo(size, LINK, '\0'),
  'a YAML list that contains itself': withFrontMatter(() => 'aliases: &a [*a, *a, *a]'),
  'YAML aliases': withFrontMatter(() => generateTo(FRONT_MATTER_BYTES, '', (i) => `a${i}: &${i} x\nb${i}: *${i}\n`)),
  'nested YAML': withFrontMatter(() => repeatTo(FRONT_MATTER_BYTES, 'aliases: ', '[')),
  'invalid YAML entries': withFrontMatter(() => repeatTo(FRONT_MATTER_BYTES, '', 'type: [\n')),
  'many aliases': withFrontMatter(() => generateTo(FRONT_MATTER_BYTES, 'aliases:\n', (index) => `- é${index}\n`)),
  'marks in front matter': withFrontMatter(() => repeatTo(FRONT_MATTER_BYTES, 'type: a', '\u0301\u0316')),
};
