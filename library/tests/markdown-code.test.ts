import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { removeCodeBlocks } from '../src/vault/notes/markdown-code.ts';

const parser = new MarkdownIt();

function removeCodeBlocksByParser(text) {
  const lines = text.split('\n');
  for (const { type, map } of parser.parse(text, {})) {
    if (type === 'fence' || type === 'code_block') lines.fill('', map[0], map[1]);
  }
  return lines.join('\n');
}

const listWords = (text) => text.match(/word\d+/g) ?? [];
const assertAgreement = (text) =>
  assert.deepEqual(listWords(`${removeCodeBlocks(Buffer.from(text))}`), listWords(removeCodeBlocksByParser(text)));

test('the scanner of code blocks keeps the words that markdown-it keeps', () => {
  const prefix = fc.string({
    unit: fc.constantFrom('> ', '>', '- ', '1. ', '2) ', ' ', '  ', '    ', '\t'),
    maxLength: 2,
  });
  const content = fc.constantFrom('', '', 'word', 'word', '```', '~~~', '````', '# word', '---', '***', '==', '-');
  const texts = fc
    .array(fc.tuple(prefix, content), { minLength: 2, maxLength: 6 })
    .map((lines) => lines.map((parts, index) => `${parts.join('').replace('word', `word${index}`)}\n`).join(''))
    // markdown-it departs from CommonMark where a paragraph's lazy continuation line is indented and looks like a marker.
    .filter((text) => !/\S\n[> ]*(?: {4}|\t)\s*[-\d>`~#*]/.test(text));
  fc.assert(fc.property(texts, assertAgreement), { seed: 1, numRuns: 10_000 });
});

test('an indented line is code after a table, and text after a paragraph', () => {
  for (const block of ['|a|\n|-|\n|word1|', 'a | b\n:- | -:', '|a|\n|word1|']) assertAgreement(`${block}\n    word2\n`);
});
