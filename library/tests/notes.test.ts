import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { parseDocument } from 'yaml';
import { readPlainYaml } from '../src/vault/notes/plain-yaml.ts';
import { findAllPaths, readAllLines, startLibraryTeam } from './support/library-team.ts';

const CLEAN = '---\ntitle: Zoë Marsh\naliases: [The Mender]\ntype: character\n---\nShe knows [[Wren]].\n';
const utf16 = (text) => Buffer.from(`\uFEFF${text}`, 'utf16le');

test('a note gives the same answers however it was saved', async (t) => {
  const saved = {
    'clean.md': CLEAN,
    'bom.md': `\uFEFF${CLEAN}`,
    'crlf.md': CLEAN.replaceAll('\n', '\r\n'),
    'cr.md': CLEAN.replaceAll('\n', '\r'),
    'le.md': utf16(CLEAN),
    'be.md': utf16(CLEAN).swap16(),
    'unended.MD': CLEAN.trimEnd(),
  };
  const { look, status } = await startLibraryTeam(t, { ...saved, 'Wren.md': '' });
  for (const path of Object.keys(saved)) {
    assert.deepEqual(await readAllLines(look, 'get', { path }), CLEAN.trimEnd().split('\n'), path);
    assert.deepEqual((await look('get', { path })).links_out, [{ path: 'Wren.md' }]);
  }
  const { results } = await look('find', { query: 'mender', type: 'character' });
  assert.deepEqual(
    results.map(({ name }) => name),
    Array(7).fill('Zoë Marsh'),
  );
  assert.deepEqual((await look('get', { path: 'Wren.md' })).lines, []);
  assert.deepEqual((await status()).problems, []);
});

test('front matter is read in any case, and as far as it can be when it is invalid', async (t) => {
  const { look, status } = await startLibraryTeam(t, {
    'cased.md': '---\nTYPE: Location\nAliases:\n  - 007\n  - null\n  -\n---\n',
    'invalid.md': '---\ntitle: Act One: Rain\nmood: [sad\ntype: place\naliases:\n\t- The Quay\n---\n',
    'commas.md': '---\nalias: Vane, Osric\n---\n',
    'unclosed.md': '---\ntype: place\nprose\n',
    'Zoe\u0308’s.md': 'text',
  });
  assert.deepEqual(await findAllPaths(look, { query: '', type: 'place' }), ['cased.md', 'invalid.md']);
  const named = { '007': 'cased.md', 'one: rain': 'invalid.md', quay: 'invalid.md', 'vane, osric': 'commas.md' };
  for (const [query, path] of Object.entries(named)) assert.deepEqual(await findAllPaths(look, { query }), [path]);
  assert.deepEqual(await findAllPaths(look, { query: 'null' }), []);
  assert.deepEqual(await findAllPaths(look, { query: "ZOË'S" }), ['Zoe\u0308’s.md']);
  assert.equal((await look('get', { path: 'Zoë’s.md' })).path, 'Zoe\u0308’s.md');
  assert.deepEqual(
    (await status()).problems.map(({ path }) => path),
    ['invalid.md'],
  );
});

test('the quick reader of front matter gives what the YAML parser gives, or declines', () => {
  const piece = fc.constantFrom(...'aaaabbé1 :,#"\'[]{}-?&*!|>%@`\\\t\u00a0\u0085\u2028', ', ', ': ', ' #', '---');
  const text = fc.string({ unit: piece, maxLength: 4 });
  const line = fc
    .tuple(fc.nat(7), text, text)
    .map(
      ([form, a, b]) => [`k: ${a}`, `l: [${a}, ${b}]`, `m: [${a}]`, 'n:', `  - ${a}`, `- ${a}`, `o: "${a}"`, a][form],
    );
  let read = 0;
  const agrees = (lines) => {
    const source = `${lines.join('\n')}\n`;
    const entries = readPlainYaml(source);
    if (!entries?.length) return;
    read++;
    const document = parseDocument(source, { schema: 'failsafe', uniqueKeys: false });
    assert.deepEqual(document.errors, []);
    assert.deepEqual(Object.fromEntries(entries), document.toJS());
  };
  fc.assert(fc.property(fc.array(line, { minLength: 1, maxLength: 3 }), agrees), { seed: 1, numRuns: 30_000 });
  assert.ok(read > 2000);
});

for (const source of [{}, { remote: 'vault' }]) {
  test(`no bad file stops a sync or vanishes silently, from a ${source.remote ? 'remote' : 'folder'}`, async (t) => {
    const files = {
      'good.md': 'fine',
      'latin.md': Buffer.from('caf\xe9 noir', 'latin1'),
      'zip.md': Buffer.from('PK\x03\x04\0\0\xff', 'latin1'),
      '.md': 'nameless',
      'odd "name"\n\\ 🌊\u200b.md': 'odd',
      'huge.md': Buffer.alloc(33 << 20, 'a'),
      '.trash/old.md': 'fine',
      'Templates/Person.md': 'fine',
      'Forms/Place.md': 'fine',
      '.obsidian/templates.json': '{"folder": "Forms"}',
      'Private/diary.md': 'fine',
      'picture.png': 'fine',
    };
    const { testEnv, look, sync } = await startLibraryTeam(t, files, { ...source, exclude: ['private'] });
    testEnv.write('outside/secret.md', 'fine');
    symlinkSync('../outside/secret.md', join(testEnv.dir, 'vault/link.md'));
    symlinkSync('../outside', join(testEnv.dir, 'vault/linked'));
    if (source.remote) testEnv.commit('vault', {});
    const { problems, unserved } = await sync();

    const said = Object.fromEntries(problems.map(({ path, message }) => [path, message]));
    const causes = {
      '.md': /no name/,
      'huge.md': /32 MiB/,
      'latin.md': /UTF-8/,
      'link.md': /link/,
      linked: /link/,
      'zip.md': /not text/,
    };
    assert.deepEqual(Object.keys(said).sort(), Object.keys(causes));
    for (const [path, cause] of Object.entries(causes)) assert.match(said[path], cause);
    assert.deepEqual([unserved.template, unserved.excluded], [2, 1]);

    const served = await findAllPaths(look, { query: '' });
    assert.deepEqual(served, ['good.md', 'latin.md', 'odd "name"\n\\ 🌊\u200b.md', 'zip.md']);
    for (const path of [...Object.keys(files), 'link.md', 'linked/secret.md', '../outside/secret.md']) {
      assert.equal((await look('get', { path })) !== null, served.includes(path), path);
    }
    const latin = await look('get', { path: 'latin.md' });
    assert.deepEqual([latin.lines, latin.warning], [[[1, 'caf\ufffd noir']], said['latin.md']]);
    assert.equal((await look('search', { text: 'fine' })).results.length, 1);
  });
}

test('a line longer than a page comes in parts, with nothing lost', async (t) => {
  const lines = ['short', '潮"\u0001🌊'.repeat(20_000), 'x'.repeat(70_000), '', 'end'];
  const { look } = await startLibraryTeam(t, { 'Chapters/1.md': lines.join('\n') });
  assert.deepEqual(await readAllLines(look, 'get', { path: 'Chapters/1.md' }), lines);
  assert.deepEqual(await readAllLines(look, 'manuscript', { book: '.' }), lines);
  assert.deepEqual(await readAllLines(look, 'manuscript', { book: '.', to: 2 }), lines.slice(0, 2));
});

test("links resolve by Obsidian's rules, and come back as backlinks", async (t) => {
  const links = {
    '[[wren]]': 'Cast/Wren.md',
    '![[Wren#Youth|her]]': 'Cast/Wren.md',
    '| [[Wren\\|her]] |': 'Cast/Wren.md',
    '%% [[Wren#^block]] %%': 'Cast/Wren.md',
    '---\nfriend: "[[Wren]]"\n---': 'Cast/Wren.md',
    '- a\n    - [[Wren]]': 'Cast/Wren.md',
    '[[Old/Wren]]': 'Far/Old/Wren.md',
    '[[Map]]': 'Map.md',
    '[[Quay]]': 'Here/Below/Quay.md',
    '[[../../Cast/Wren.md]]': 'Cast/Wren.md',
    '[text](../../The%20Light.md#top "title")': 'The Light.md',
    '[text](<The Light>)': 'The Light.md',
    '[[The\u00a0Light]]': 'The Light.md',
    '[[Zoë]]': 'Zoe\u0308.md',
    '[[Keeper]] [[ren]] [[#Heading]] [a](https://example.com/Wren.md)': undefined,
    '`[[Wren]]`\n\n```\n[[Wren]]\n```\n\n    [[Wren]]': undefined,
  };
  const targets = ['Far/Old/Wren', 'Map', 'Here/Below/Map', 'A/Quay', 'Here/Below/Quay', 'The Light', 'Zoe\u0308'];
  const { look } = await startLibraryTeam(t, {
    'Cast/Wren.md': '---\naliases: Keeper\n---\n',
    ...Object.fromEntries(targets.map((name) => [`${name}.md`, ''])),
    ...Object.fromEntries(Object.keys(links).map((text, i) => [`Here/Below/${i}.md`, text])),
  });
  for (const [i, [text, path]] of Object.entries(links).entries()) {
    assert.deepEqual((await look('get', { path: `Here/Below/${i}.md` })).links_out, path ? [{ path }] : [], text);
  }
  const { links_in } = await look('get', { path: 'Cast/Wren.md' });
  assert.deepEqual(
    links_in,
    [0, 1, 2, 3, 4, 5, 9].map((i) => ({ path: `Here/Below/${i}.md` })),
  );
});

test("of several notes with a link's name, one below the linking note's folder goes before the shortest", async (t) => {
  const { look } = await startLibraryTeam(t, {
    'Book 1/Outline.md': '[[Mara]] [[Cast/Wren]]',
    'Book 1/People/Minor/Mara.md': '',
    'Book 1/People/Mara.md': '',
    'Book 1/People/Cast/Wren.md': '',
    'Book 10/Mara.md': '',
    'Book 10/Cast/Wren.md': '',
    'A/B/Mara.md': '',
    'Elsewhere/Plan.md': '[[Mara]] [[Cast/Wren]]',
  });
  const linksOf = async (path) => (await look('get', { path })).links_out.map((link) => link.path);
  assert.deepEqual(await linksOf('Book 1/Outline.md'), ['Book 1/People/Mara.md', 'Book 1/People/Cast/Wren.md']);
  assert.deepEqual(await linksOf('Elsewhere/Plan.md'), ['A/B/Mara.md', 'Book 10/Cast/Wren.md']);
});

test('a template beside the notes is reported, and a note with that word in its title is served', async (t) => {
  const templates = [
    'Cast/_Villain template.md',
    'Cast/00 Character Sheet Template.md',
    'Cast/TEMPLATE.md',
    'Chapters/Template - New Chapter.md',
    'Guilds/Guild Template.md',
    'World/人物模板.md',
  ];
  const real = [
    'Chapters/12 Template Error.md',
    'Chapters/Chapter 13 - Broken Template.md',
    'Chapters/Chapter 14 - Template.md',
    'Chapters/The Template.md',
    'Research/DNA Template.md',
    '语言/语言完备性测试模板.md',
  ];
  const { look, status } = await startLibraryTeam(
    t,
    Object.fromEntries([...templates, ...real].map((path) => [path, 'text'])),
  );
  assert.deepEqual(await findAllPaths(look, { query: '' }), real);
  assert.deepEqual((await status()).problems.map(({ path }) => path).sort(), templates.sort());
});

test('a long list of backlinks comes in pages', async (t) => {
  const others = Array.from({ length: 120 }, (_, i) => `${i}.md`);
  const { look } = await startLibraryTeam(t, {
    'Hub.md': '',
    ...Object.fromEntries(others.map((path) => [path, '[[Hub]]'])),
  });
  const seen = [];
  for (let links_from = 0; links_from !== null; ) {
    const page = await look('get', { path: 'Hub.md', links_from });
    seen.push(...page.links_in.map(({ path }) => path));
    links_from = page.links_next;
  }
  assert.deepEqual(seen, others);
  assert.deepEqual(await findAllPaths(look, { query: '' }), [...others, 'Hub.md']);
});
