import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { foldText } from '../src/vault/fold.ts';
import { foldBytes } from '../src/vault/index/fold-bytes.ts';
import {
  checkSearch,
  createReferenceScanner,
  readAllLines,
  readAllResults,
  splitReferenceLines,
  startLibraryTeam,
} from './support/library-team.ts';

const WORDS =
  `the The tide TIDE clock don't don’t “so” "so" café cafe\u0301 CAFÉ Ångström A\u030angstro\u0308m Привет ПРИВЕТ
ΟΔΟΣ οδος 潮 时钟 灯塔 한글 \u1112\u1161\u11ab 🌊 𐐀𐐨 ȺȾ a.b the\u00a0tide (c) \\ \t \u0007 \u2028 [[x]]`.split(/[ \n]/);

function generated(seed: number, count: number): [string, string][] {
  const word = fc.oneof({ arbitrary: fc.constantFrom(...WORDS), weight: 3 }, fc.stringMatching(/^[a-zA-Z]{1,8}$/));
  const words = fc.sample(word, { seed, numRuns: 5000, unbiased: true });
  const next = fc.sample(fc.nat(), { seed, numRuns: 9973, unbiased: true });
  let at = 0;
  const upTo = (limit: number) => next[at++ % next.length] % limit;
  const line = (length: number) => Array.from({ length }, () => words[upTo(words.length)]).join(' ');
  return Array.from({ length: count }, (_, i) => {
    const lines = Array.from({ length: upTo(i % 20 ? 30 : 900) }, () => line(upTo(upTo(300) ? 14 : 9000)));
    const text = ['', '\uFEFF'][upTo(2)] + lines.join(['\n', '\r\n'][upTo(2)]) + ['', '\n'][upTo(2)];
    return [`Part ${i % 7}/note ${i}.md`, text];
  });
}

function queries(notes: [string, string][], seed: number, numRuns: number): string[] {
  const lines = notes.flatMap(([, text]) => splitReferenceLines(text.normalize())).filter(Boolean);
  const draw = fc.tuple(fc.nat(), fc.nat(), fc.constantFrom(1, 2, 4, 6, 9, 14, 20, 30, 70), fc.nat(3));
  return fc.sample(draw, { seed, numRuns, unbiased: true }).map(([line, start, length, change]) => {
    const letters = [...lines[line % lines.length].slice(0, 2000).toWellFormed()];
    const text = letters
      .slice(start % letters.length)
      .slice(0, length)
      .join('');
    return [text, text.toUpperCase(), text.normalize('NFD'), `${text}q`][change];
  });
}

test('search agrees with a plain scan and notes read back whole, also after edits, renames and deletions', async (t) => {
  const notes = new Map(generated(1, 60));
  notes.set('Twin.md', notes.get('Part 0/note 0.md'));
  const { testEnv, look, sync } = await startLibraryTeam(t, Object.fromEntries(notes));
  let hits = 0;
  for (let round = 0; round < 3; round++) {
    const scan = createReferenceScanner(notes);
    for (const text of queries([...notes], round, 70)) hits += await checkSearch(look, scan, text);
    for (const [path, text] of notes)
      assert.deepEqual(await readAllLines(look, 'get', { path }), splitReferenceLines(text), path);

    const [gone, moved] = [...notes].slice(round * 5);
    for (const [path] of [gone, moved]) {
      notes.delete(path);
      rmSync(join(testEnv.dir, 'vault', path));
    }
    for (const [path, text] of [[`Moved/${round}.md`, moved[1]], ...generated(round + 2, 12).slice(8)]) {
      notes.set(path, text);
      testEnv.write(join('vault', path), text);
    }
    await sync();
  }
  assert.ok(hits > 10_000);
});

test('a match is found wherever it lies across the blocks and segments of the index', async (t) => {
  const marks = Array.from({ length: 60 }, (_, i) => `mark-${i}-${'n'.repeat(i)}!`);
  const blocks = marks.map((mark, i) => `${'.'.repeat(4096 - mark.length - 1 - (i ? 1 : -30))}${mark}\n`).join('');
  const { look } = await startLibraryTeam(t, {
    'a.md': blocks,
    'b.md': `${'.'.repeat(3 << 20)}far end`,
    'c.md': 'far end',
  });
  for (const [i, text] of marks.entries()) {
    assert.deepEqual(
      (await look('search', { text })).results.map(({ line }) => line),
      [i + 1],
    );
  }
  const [long, short] = await readAllResults(look, 'search', { text: 'FAR END' });
  assert.ok(long.excerpt && long.text.length < 400 && long.text.endsWith('far end'));
  assert.deepEqual(short, { path: 'c.md', line: 1, text: 'far end', scope: 'canon' });
  assert.deepEqual((await look('search', { text: 'end\nfar' })).results, []);
});

test('case is ignored where a letter changes its length too, and an accent is not', async (t) => {
  const { look } = await startLibraryTeam(t, { 'a.md': 'İSTANBUL\nStraße\nﬁnal\nrésumé\n' });
  const lines = async (text) => (await look('search', { text })).results.map((hit) => hit.text);
  assert.deepEqual(await lines('istanbul'), ['İSTANBUL']);
  assert.deepEqual(await lines('STRASSE'), ['Straße']);
  assert.deepEqual(await lines('final'), ['ﬁnal']);
  assert.deepEqual(await lines('resume'), []);
});

test('a text folds the same in bulk as a query does', () => {
  const unit = fc.oneof(
    fc.constantFrom(...'aIİıßẞΣςǅŉ=<’\n\u0301\u0307\u0323\u0338\u0345\u1112\u1161\u11ab\u3099か하'),
    fc.string({ unit: 'grapheme', maxLength: 1 }),
  );
  const same = (text) => assert.equal(foldBytes(Buffer.from(text)).folded.toString(), foldText(text));
  fc.assert(fc.property(fc.string({ unit }), same), { seed: 1, numRuns: 3000 });
});
