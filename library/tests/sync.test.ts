import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { expectErrorCode, expectRefusal, waitUntil } from '../../bus/tests/support/test-environment.ts';
import { buildLibraryTeamFile, findAllPaths, serveLibrary, startLibraryTeam } from './support/library-team.ts';

const REMOTE = { remote: 'vault' };

async function firstLine(look, path = 'a.md') {
  const { lines, stale } = await look('get', { path });
  return stale ? `${lines[0][1]}, stale` : lines[0][1];
}

test('a commit is served after a minute with no lookup, and not sooner by one', async (t) => {
  const { testEnv, look, status } = await startLibraryTeam(t, { 'a.md': 'one' }, REMOTE);
  const commit = testEnv.commit('vault', { 'a.md': 'two' });
  testEnv.write('vault/a.md', 'not committed');
  assert.equal(await firstLine(look), 'one');
  testEnv.clock.skip(60_000);
  await waitUntil(async () => (await status()).served === commit);
  assert.equal(await firstLine(look), 'two');
});

test('a lookup syncs first if the last attempt is old, or lies in the future', async (t) => {
  const { testEnv, look } = await startLibraryTeam(t, { 'a.md': 'one' }, REMOTE);
  for (const ms of [61_000, -3_600_000]) {
    testEnv.commit('vault', { 'a.md': `${ms}` });
    testEnv.clock.skip(ms);
    assert.equal(await firstLine(look), `${ms}`);
  }
});

test('while the remote is away answers are stale, after a restart too, until it is back', async (t) => {
  const { testEnv, look, sync, bean } = await startLibraryTeam(t, { 'a.md': 'one' }, REMOTE);
  renameSync(join(testEnv.dir, 'vault'), join(testEnv.dir, 'away'));
  assert.equal(await expectErrorCode(sync()), 'library-fetch-failed');
  assert.equal(await firstLine(look), 'one, stale');

  await testEnv.stop();
  await testEnv.start();
  const again = await testEnv.connect(bean.socket);
  const lookAgain = (lookup, args) => again.call(`library.${lookup}`, { universe: 'main', ...args });
  assert.equal(await firstLine(lookAgain), 'one, stale');
  renameSync(join(testEnv.dir, 'away'), join(testEnv.dir, 'vault'));
  testEnv.clock.skip(61_000);
  assert.equal(await firstLine(lookAgain), 'one');
});

test('rewritten history is served only once the human names its commit', async (t) => {
  const { testEnv, look, sync, status, bean } = await startLibraryTeam(t, { 'a.md': 'one' }, REMOTE);
  const { served } = await status();
  testEnv.write('vault/a.md', 'rewritten');
  testEnv.git('vault', 'commit', '-qa', '--amend', '-m', 'Again');
  const commit = testEnv.git('vault', 'rev-parse', 'HEAD');
  for (const args of [{}, { accept: served }]) assert.equal(await expectErrorCode(sync(args)), 'library-diverged');
  assert.equal(await expectErrorCode(bean.call('library.sync', { accept: commit })), 'human-required');
  assert.equal((await status()).diverged, commit);
  assert.equal(await firstLine(look), 'one, stale');

  const after = await sync({ accept: commit.slice(0, 8) });
  assert.deepEqual([after.served, after.diverged, await firstLine(look)], [commit, null, 'rewritten']);
});

test('a lookup sees one commit whole while others arrive', async (t) => {
  const files = (text) => Object.fromEntries(Array.from({ length: 40 }, (_, i) => [`${i}.md`, `${text} ${i}`]));
  const { testEnv, look, sync, status } = await startLibraryTeam(t, files('draft 0'), REMOTE);
  const drafts = new Map([[(await status()).served, 'draft 0']]);
  for (const draft of ['draft 1', 'draft 2', 'draft 3']) {
    const newest = testEnv.commit('vault', files(draft));
    drafts.set(newest, draft);
    const syncing = sync();
    for (let seen = ''; seen !== newest; ) {
      const { commit, results } = await look('search', { text: 'draft' });
      assert.deepEqual(
        results.map(({ text }) => text),
        Object.values(files(drafts.get(commit))),
      );
      seen = commit;
    }
    await syncing;
  }
});

test('a library that never synced, or whose state is damaged, says so without naming a host path', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.commit('vault', { 'a.md': 'one' });
  const { look, status, bean } = await serveLibrary(testEnv, { ...REMOTE, branch: 'nope' });
  assert.match((await status()).last_error.message, /no branch "nope".*main/);
  assert.equal(await expectErrorCode(look('universe')), 'library-commit');

  await testEnv.apply(buildLibraryTeamFile(REMOTE), 'usher.yaml');
  await status();
  await testEnv.stop();
  const mirrors = join(testEnv.home, 'libraries/shelf');
  for (const mirror of readdirSync(mirrors)) writeFileSync(join(mirrors, mirror, 'served'), 'damaged');
  await testEnv.start();
  const refusal = await expectRefusal(
    (await testEnv.connect(bean.socket)).call('library.universe', { universe: 'main' }),
  );
  assert.equal(refusal.code, 'library-state-invalid');
  assert.ok(!refusal.message.includes(testEnv.dir));
});

test("a replaced source's mirror is removed once the new source is served, and no sooner", async (t) => {
  const { testEnv, human } = await startLibraryTeam(t, { 'a.md': 'one' });
  const mirrors = () => readdirSync(join(testEnv.home, 'libraries/shelf'));
  const declare = async (directory) => {
    const projects = { books: { kind: 'library', folder: directory }, 'books-2': { kind: 'library', folder: 'vault' } };
    await testEnv.apply(JSON.stringify({ team: 'shelf', projects }), 'usher.yaml');
    for (const project of Object.keys(projects)) await human.call('library.status', { project, wait: 50 });
  };
  await declare('vault');
  const [first, other] = mirrors().sort((a, b) => a.length - b.length);
  mkdirSync(join(testEnv.dir, 'empty'));
  for (const mistake of ['mistyped', 'empty']) await declare(mistake);
  assert.ok(mirrors().includes(first));

  testEnv.write('moved/a.md', 'two');
  await declare('moved');
  assert.deepEqual([mirrors().length, mirrors().includes(first), mirrors().includes(other)], [2, false, true]);
});

test('a folder is served whatever Git would leave out, and is never written in', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.commit('vault', { '.gitignore': 'Ignored\n', '.gitattributes': '* export-ignore eol=crlf\n', 'a.md': 'one' });
  testEnv.commit('vault/Nested', { 'b.md': 'two' });
  testEnv.write('vault/Ignored/c.md', 'three');
  const root = join(testEnv.dir, 'vault');
  const stamps = () =>
    ['.', ...readdirSync(root, { recursive: true })].map((path) => statSync(join(root, path)).ctimeMs);
  const before = stamps();
  const { look } = await serveLibrary(testEnv, { folder: 'vault' });
  assert.deepEqual(await findAllPaths(look, { query: '' }), ['a.md', 'Ignored/c.md', 'Nested/b.md']);
  assert.deepEqual(stamps(), before);
});

test('a folder that is missing or newly empty is a failed sync', async (t) => {
  const { testEnv, look, sync } = await startLibraryTeam(t, { 'a.md': 'one' });
  rmSync(join(testEnv.dir, 'vault'), { recursive: true });
  assert.match((await expectRefusal(sync())).message, /no such folder/);
  mkdirSync(join(testEnv.dir, 'vault'));
  assert.match((await expectRefusal(sync())).message, /no notes any more/);
  assert.equal(await firstLine(look), 'one, stale');
  testEnv.write('vault/a.md', 'two');
  await sync();
  assert.equal(await firstLine(look), 'two');
});

test("the human's message or lookup snapshots the folder first", async (t) => {
  const { testEnv, look, human } = await startLibraryTeam(t, { 'a.md': 'teh' });
  testEnv.write('vault/a.md', 'the');
  await human.call('message.send', { to: 'bean', text: 'I fixed it, look again.' });
  assert.equal(await firstLine(look), 'the');
  testEnv.write('vault/a.md', 'then');
  assert.equal(await firstLine((lookup, args) => human.call('library.preview', { lookup, args })), 'then');
});

test('a submodule is reported, and never followed', async (t) => {
  const { testEnv, look, sync } = await startLibraryTeam(t, { 'a.md': 'one' }, REMOTE);
  testEnv.commit('vault/Nested', { 'b.md': 'two' });
  testEnv.commit('vault', {});
  assert.match((await sync()).problems[0].message, /submodule/);
  assert.deepEqual(await findAllPaths(look, { query: '' }), ['a.md']);
});

test('after any run of edits the answers are those of a library built afresh', async (t) => {
  const chapter = 'B/Chapters/1.md';
  const { testEnv, look, sync } = await startLibraryTeam(t, {
    [chapter]: 'rain',
    'Wren.md': 'rain',
    'wren.md': '',
    'X/a.md': 'rain',
  });
  const edits = [
    [chapter, 'sun'],
    [chapter, 'rain\nand more rain'],
    ['Wren.md', 'sun'],
    ['wren.md', 'rain'],
    [chapter, 'rain on [[a]]'],
    ['X/a.md', '---\ntype: place\ntitle: Quay\n---\n'],
    ['.obsidian/templates.json', '{}'],
    ['.obsidian/templates.json', '{"folder": "X"}'],
    [chapter, Buffer.from('rain \xe9 on [[a]]', 'latin1')],
  ];
  const asks = [
    ['manuscript', { book: 'B' }],
    ['search', { text: 'n' }],
    ['find', { query: '' }],
    ...['Wren.md', 'wren.md', 'X/a.md'].map((path) => ['get', { path }]),
  ];
  const answers = (ask) => Promise.all(asks.map(([lookup, args]) => ask(lookup, args)));
  for (const [i, [path, text]] of edits.entries()) {
    testEnv.write(join('vault', path), text);
    await sync();
    const file = JSON.stringify({ ...JSON.parse(buildLibraryTeamFile({ folder: 'vault' })), team: `fresh-${i}` });
    const bean = await (await testEnv.up(file, `${i}.yaml`)).agent('bean');
    const afresh = await answers((lookup, args) => bean.call(`library.${lookup}`, { universe: 'main', ...args }));
    assert.deepEqual(await answers(look), afresh, `edit ${i}`);
  }
});
