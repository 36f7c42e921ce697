import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { killAndWait, TestEnvironment, USHER } from '../../bus/tests/support/test-environment.ts';
import { COSTLY_NOTES } from './support/costly-notes.ts';
import { buildLibraryTeamFile, findAllPaths, serveLibrary, startLibraryTeam } from './support/library-team.ts';
import { capDaemonMemory, MEMORY_CAP_BYTES, readDataBytes } from './support/memory-cap.ts';

const MiB = 2 ** 20;
const LIBRARY = { remote: 'vault' };

/** Starts a daemon that has the memory cap from its first instruction, and connects to its library. */
function startCappedDaemon(testEnv) {
  testEnv.write('usher.yaml', buildLibraryTeamFile(LIBRARY));
  const command = [`--data=${MEMORY_CAP_BYTES}`, process.execPath, USHER, 'up'];
  execFileSync('prlimit', command, { cwd: testEnv.dir, env: testEnv.env, stdio: 'pipe' });
  return serveLibrary(testEnv, LIBRARY);
}

const getMessagesByPath = ({ problems }) => Object.fromEntries(problems.map(({ path, message }) => [path, message]));

test('a million list items or eight million blank lines are indexed under a 1 GB cap, at each start', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.commit('vault', {
    'ok.md': '',
    'items.md': COSTLY_NOTES['list items'](4 * MiB),
    'lines.md': COSTLY_NOTES['blank lines'](8 * MiB),
  });
  for (const start of ['first', 'second']) {
    const { pid, human, bean, look, status } = await startCappedDaemon(testEnv);
    assert.deepEqual((await status()).problems, [], start);
    assert.deepEqual((await look('get', { path: 'ok.md' })).links_in, [{ path: 'items.md' }, { path: 'lines.md' }]);
    await human.call('handle.revoke', { id: bean.id });
    if (start === 'first') await killAndWait(pid, human);
  }
});

test('notes of every costly shape are served with their links, or listed with the cause, under a 1 GB cap', async (t) => {
  const testEnv = new TestEnvironment(t);
  const notes = Object.entries(COSTLY_NOTES).map(([shape, makeNote]) => [`${shape}.md`, makeNote(MiB)]);
  testEnv.commit('vault', { 'ok.md': '', ...Object.fromEntries(notes) });
  const { look, status } = await startCappedDaemon(testEnv);

  const unserved = ['distinct runs of marks.md', 'symbols that fold to three times their size.md'];
  const expectedCauses = {
    [unserved[0]]: /not served.*distinct sequences of combining marks/,
    [unserved[1]]: /not served.*when it is normalized/,
    'NUL bytes.md': /NUL/,
    'YAML aliases.md': /YAML tokens/,
    'distinct links.md': /25000 distinct targets/,
    'invalid YAML entries.md': /YAML tokens/,
    'invalid bytes.md': /not valid UTF-8/,
    'many aliases.md': /title and aliases exceed/,
    'nested YAML.md': /YAML tokens/,
  };
  const messages = getMessagesByPath(await status());
  assert.deepEqual(Object.keys(messages).sort(), Object.keys(expectedCauses).sort());
  for (const [path, cause] of Object.entries(expectedCauses)) assert.match(messages[path], cause);
  for (const [path] of notes) {
    const page = await look('get', { path });
    assert.deepEqual(page?.links_out, unserved.includes(path) ? undefined : [{ path: 'ok.md' }], path);
  }
});

test('a 32 MiB note of carriage returns is indexed under a 1 GB cap', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.commit('vault', { 'ok.md': '', 'returns.md': COSTLY_NOTES['carriage returns'](32 * MiB) });
  const { look } = await startCappedDaemon(testEnv);
  assert.deepEqual((await look('get', { path: 'ok.md' })).links_in, [{ path: 'returns.md' }]);
});

test("a note that doesn't fit in the daemon's memory is listed, and the notes around it are served", async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.commit('vault', { 'a.md': '' });
  const { pid, look, sync } = await serveLibrary(testEnv, LIBRARY);
  capDaemonMemory(pid, readDataBytes(pid) + 320 * MiB);
  testEnv.commit('vault', { 'b.md': 'before', 'large.md': COSTLY_NOTES['blank lines'](32 * MiB), 'z.md': 'after' });

  const messages = getMessagesByPath(await sync());
  assert.deepEqual(Object.keys(messages), ['large.md']);
  assert.match(messages['large.md'], /not served\. It requires \d+ MiB of free memory, and the daemon has \d+ MiB/);
  assert.deepEqual(await findAllPaths(look, { query: '' }), ['a.md', 'b.md', 'z.md']);
});

test("a note that fills the indexing thread's heap is listed, and the notes around it are served", async (t) => {
  const testEnv = new TestEnvironment(t);
  // No note fills a heap of the default size.
  testEnv.env.NODE_OPTIONS = '--max-old-space-size=48';
  const large = Buffer.concat([Buffer.from('“\r'), COSTLY_NOTES['one line'](22 * MiB)]);
  testEnv.commit('vault', { 'a.md': 'before', 'large.md': large, 'z.md': 'after' });
  const { look, status } = await serveLibrary(testEnv, LIBRARY);

  const messages = getMessagesByPath(await status());
  assert.deepEqual(Object.keys(messages), ['large.md']);
  assert.match(messages['large.md'], /not served.*out of memory/);
  assert.deepEqual(await findAllPaths(look, { query: '' }), ['a.md', 'z.md']);
});

/** Commits a tree of `fileCount` copies of `text`, nested `depth` times in ten directories each. */
function commitCopies(testEnv, text, fileCount, depth) {
  testEnv.commit('vault', { 'a.md': text });
  const makeTree = (count, makeEntry) => {
    const input = Array.from({ length: count }, (_, index) => makeEntry(index)).join('\n');
    return execFileSync('git', ['mktree'], { cwd: join(testEnv.dir, 'vault'), env: testEnv.env, input })
      .toString()
      .trim();
  };
  const blob = testEnv.git('vault', 'rev-parse', 'HEAD:a.md');
  let tree = makeTree(fileCount, (index) => `100644 blob ${blob}\t${index}.md`);
  for (let level = 0; level < depth; level++) {
    tree = makeTree(10, (index) => `040000 tree ${tree}\t${String(index).repeat(100)}`);
  }
  testEnv.git('vault', 'update-ref', 'HEAD', testEnv.git('vault', 'commit-tree', '-p', 'HEAD', '-m', 'Copy', tree));
}

test('20,000 copies of a note with a long alias are served under a 1 GB cap', async (t) => {
  const testEnv = new TestEnvironment(t);
  commitCopies(testEnv, `---\naliases: [${'a'.repeat(60_000)}]\n---\n`, 20_000, 0);
  const { universes, problems } = await (await startCappedDaemon(testEnv)).status();
  assert.deepEqual(universes, { main: 20_000 });
  assert.match(problems[0].message, /characters of names, links and scenes/);
});

test('a commit whose trees list a billion files is refused, and the last commit stays served', async (t) => {
  const testEnv = new TestEnvironment(t);
  const served = testEnv.commit('vault', { 'a.md': '' });
  const { status, sync } = await startCappedDaemon(testEnv);
  commitCopies(testEnv, '', 10, 8);
  await sync().catch(() => {});
  const { served: stillServed, last_error } = await status();
  assert.deepEqual([stillServed, last_error.code], [served, 'quota-exceeded']);
  assert.match(last_error.message, /list of files exceeds/);
});

test('lookups answer on a note that repeats a credential 400,000 times', { timeout: 120_000 }, async (t) => {
  const secret = 'tide-0a1b2c3d';
  const testEnv = new TestEnvironment(t);
  testEnv.env.TIDE_KEY = secret;
  testEnv.commit('vault', { 'keys.md': `${`${secret}\n`.repeat(400_000)}low tide\n` });
  const team = await testEnv.up(
    JSON.stringify({ ...JSON.parse(buildLibraryTeamFile(LIBRARY)), secrets: ['TIDE_KEY'] }),
  );
  const bean = await team.agent('bean');
  const { results } = await bean.call('library.search', { universe: 'main', text: 'tide' });
  assert.deepEqual(results, [{ path: 'keys.md', line: 400_001, text: 'low tide', scope: 'canon' }]);
  const { lines } = await bean.call('library.get', { universe: 'main', path: 'keys.md', from: 400_000 });
  assert.deepEqual(lines, [
    [400_000, '[withheld: secret-detected]'],
    [400_001, 'low tide'],
  ]);
});

test('a long query is found in periodic text, after matches of its prefix', async (t) => {
  const query = `${'ab'.repeat(100)}c${'ab'.repeat(100)}`;
  const { look } = await startLibraryTeam(t, {
    'a.md': `${'ab'.repeat(50_000)}\n${query.slice(0, -1)}\nabab${query}\n`,
  });
  const { results } = await look('search', { text: query });
  assert.deepEqual(
    results.map(({ line }) => line),
    [3],
  );
});
