import assert from 'node:assert/strict';
import { test } from 'node:test';
import { expectRefusal } from '../../bus/tests/support/test-environment.ts';
import { findAllPaths, startLibraryTeam } from './support/library-team.ts';

const notes = (...names: string[]) => Object.fromEntries(names.map((name) => [`${name}.md`, name]));

/** A book's chapters, by following `next_chapter` from the first. */
async function readingOrder(look, args) {
  const order = [];
  for (let chapter: string | null | undefined; chapter !== null; ) {
    const page = await look('manuscript', { ...args, ...(chapter && { chapter }) });
    order.push(page.chapter);
    chapter = page.next_chapter;
  }
  return order;
}

test('books, types and playgrounds are inferred from the names that writers use', async (t) => {
  const { look } = await startLibraryTeam(t, {
    ...notes('04 Characters/Minor/Osric', '🗺 Locations/Quay', 'Research/Chapters/Tides', 'Loose'),
    ...notes('One/Manuscript/1', 'One/Playground/1', 'Two/Scenes/1', 'Three/Chapter 1', 'Three/Chapter 2'),
    '04 Characters/Inn.md': '---\ntype: setting\n---\n',
  });
  const { books, types, playground } = await look('universe');
  assert.deepEqual(books, ['One', 'Three', 'Two']);
  assert.deepEqual(types, { character: ['04 Characters'], place: ['🗺 Locations'], research: ['Research'] });
  assert.deepEqual(playground, ['One/Playground']);
  assert.deepEqual(await findAllPaths(look, { query: '', type: 'place' }), [
    '04 Characters/Inn.md',
    '🗺 Locations/Quay.md',
  ]);
  assert.deepEqual((await look('find', { query: 'loose' })).results, [
    { path: 'Loose.md', name: 'Loose', type: null, book: null, scope: 'canon' },
  ]);
});

test('canon and the playground are never mixed, but `get` reads either', async (t) => {
  const { look } = await startLibraryTeam(
    t,
    notes('One/Chapters/1 Rain', 'One/Playground/1 Rain', 'Two/Chapters/1 Rain'),
  );
  const hits = async (args) => (await look('search', { text: 'rain', ...args })).results.map(({ path }) => path);
  assert.deepEqual(await hits({}), ['One/Chapters/1 Rain.md', 'Two/Chapters/1 Rain.md']);
  assert.deepEqual(await hits({ book: 'Two' }), ['Two/Chapters/1 Rain.md']);
  const trial = 'One/Playground/1 Rain.md';
  assert.deepEqual(await hits({ scope: 'playground' }), [trial]);
  assert.deepEqual(await findAllPaths(look, { query: 'rain', scope: 'playground' }), [trial]);
  assert.equal((await look('manuscript', { book: 'One', scope: 'playground' })).path, trial);
  assert.equal((await look('get', { path: trial })).path, trial);
});

test('chapters come in natural order, and two with one number are reported', async (t) => {
  const order = [
    'Prologue',
    '2 Ebb',
    '03 Flood',
    '03.5 Slack',
    'Chapter Four',
    'Chapter IX',
    '10',
    '11 A',
    '11 B',
    'Epilogue',
  ];
  const { look, status } = await startLibraryTeam(
    t,
    notes(...[...order, 'README', '00 Index'].map((name) => `B/Chapters/${name}`)),
  );
  assert.deepEqual(await readingOrder(look, { book: 'B' }), order);
  assert.deepEqual((await look('universe', { book: 'B' })).chapters, order);
  for (const [chapter, name] of [
    [3, '03 Flood'],
    ['3.5', '03.5 Slack'],
    [4, 'Chapter Four'],
    ['2 ebb', '2 Ebb'],
  ]) {
    assert.equal((await look('manuscript', { book: 'B', chapter })).chapter, name);
  }
  assert.deepEqual((await expectRefusal(look('manuscript', { book: 'B', chapter: 11 }))).valid, ['11 A', '11 B']);
  const [problem, ...others] = (await status()).problems;
  assert.match(problem.message, /number 11 with "11 B"/);
  assert.deepEqual(others, []);
});

test("a prologue comes first although every name begins with the book's, and no list of chapters is one", async (t) => {
  const order = ['Prologue', 'Chapter 2', 'Chapter 10', 'Chapter 11 - Prelude', 'Epilogue'].map(
    (one) => `Salt - ${one}`,
  );
  const names = [...order, 'README.fr', 'Chapter Index'];
  const { look } = await startLibraryTeam(t, notes(...names.map((name) => `B/Chapters/${name}`)));
  assert.deepEqual(await readingOrder(look, { book: 'B' }), order);
});

test('a Longform index and its scenes count whatever their `type`', async (t) => {
  const { look } = await startLibraryTeam(t, {
    'Saga/Index.md': '---\ntype: outline\nlongform: {sceneFolder: /, scenes: [So far, Arrival]}\n---\n',
    'Saga/So far.md': '---\ntype: recap\n---\n',
    ...notes('Saga/Arrival', 'Saga/Cut'),
  });
  assert.deepEqual(await readingOrder(look, { book: 'Saga' }), ['So far', 'Arrival']);
});

test("a Longform index gives the order, and what it doesn't list is no chapter", async (t) => {
  const scenes = '  scenes:\n    - Zenith\n    - - Middle\n      - 3.10\n    - Lost\n    - Arrival\n';
  const { look, status } = await startLibraryTeam(t, {
    'Saga/Index.md': `---\nlongform:\n  format: scenes\n  sceneFolder: text\n${scenes}---\n`,
    ...notes(...['Arrival', 'Middle', '3.10', 'Zenith', 'Cut'].map((name) => `Saga/text/${name}`)),
  });
  assert.deepEqual(await readingOrder(look, { book: 'Saga' }), ['Zenith', 'Middle', '3.10', 'Arrival']);
  assert.match((await status()).problems[0].message, /"Lost"/);
});

test('a wrong argument is refused with the valid values', async (t) => {
  const { look } = await startLibraryTeam(t, notes('B/Chapters/1 Rain'));
  const wrong = [
    ['find', { query: '', scope: 'all' }, ['canon', 'playground']],
    ['find', { query: '', type: 'pet' }, ['character', 'place', 'research', 'tracker', 'summary']],
    ['search', { text: 'a', book: 'C' }, ['B']],
    ['manuscript', { book: 'B', chapter: 2 }, ['1 Rain']],
    ['universe', { universe: 'other' }, ['main']],
  ];
  for (const [lookup, args, values] of wrong) {
    const { code, valid } = await expectRefusal(look(lookup, args));
    assert.deepEqual([code, valid], ['query-argument-invalid', values]);
  }
});

test('a mapping is served as written, and a folder that is not there is reported with the nearest', async (t) => {
  const hybrid = { sources: ['harbor'], notes: 'What if they met?' };
  const universes = {
    harbor: { folders: ['Book One'], types: { character: ['Book One/Charcters'] } },
    mix: { folders: ['Mix'], books: { Mix: 'Mix/Text' }, hybrid, draft: { stage: 1 } },
  };
  const { look, status } = await startLibraryTeam(t, notes('Book One/Characters/Wren', 'Mix/Text/1', 'Stray'), {
    universes,
  });
  const { problems, unserved } = await status();
  assert.match(problems[0].message, /"Book One\/Charcters".*nearest is "Book One\/Characters"/);
  assert.deepEqual(unserved, { unmapped: 1 });
  const mix = await look('universe', { universe: 'mix' });
  assert.deepEqual([mix.books, mix.hybrid, mix.draft], [['Mix'], hybrid, { stage: 1 }]);
  assert.deepEqual(await findAllPaths(look, { universe: 'mix', query: '' }), ['Mix/Text/1.md']);
});

test('a key that a universe leaves out is inferred from its own notes, and an empty one is not', async (t) => {
  const universes = { one: { folders: ['One'] }, two: { folders: ['Two'], books: {}, playground: [] } };
  const files = notes(...['One', 'Two'].flatMap((book) => [`${book}/Chapters/1`, `${book}/Playground/1`]));
  const { look, human } = await startLibraryTeam(t, files, { universes });
  const [one, two] = [await look('universe', { universe: 'one' }), await look('universe', { universe: 'two' })];
  assert.deepEqual([one.books, one.playground, two.books, two.playground], [['One'], ['One/Playground'], [], []]);
  assert.deepEqual((await human.call('library.map')).universes.two.unlisted, ['Two', 'Two/Playground']);
});
