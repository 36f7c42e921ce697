import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { deflateSync } from 'node:zlib';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { expectErrorCode, expectRefusal } from '../../bus/tests/support/test-environment.ts';
import {
  buildRepoFixtureFile,
  createDeveloper,
  publishCommit,
  readBranchTip,
  readEventTypes,
  seedRepository,
} from './support/repo-team.ts';

async function setUp(t, options, env = {}) {
  const testEnv = new EmbeddedEnvironment(t);
  Object.assign(testEnv.env, env);
  seedRepository(testEnv);
  const team = await testEnv.up(buildRepoFixtureFile(options));
  const pushed = async () => (await team.human.call('project.status')).branches.map(({ branch }) => branch);
  return { testEnv, team, pushed, coder: await createDeveloper(testEnv, team, 'coder') };
}

test('a reviewer fetches what each thread pushed, and the remote gets none of it', async (t) => {
  const { testEnv, team, coder, pushed } = await setUp(t);
  const thread = await createDeveloper(testEnv, team, 'coder:login');
  const reviewer = await createDeveloper(testEnv, team, 'reviewer');
  const [one, two] = [await coder.push({ 'b.txt': 'b' }, 'main'), await thread.push({ 'c.txt': 'c' }, 'füße/x')];
  assert.deepEqual(await pushed(), ['usher/coder/_/main', 'usher/coder/login/füße/x']);
  const tip = publishCommit(testEnv, { 'd.txt': 'd' });

  const { commit, updated } = await reviewer.call('working.fetch', { project: 'app' });
  assert.deepEqual([commit, ...updated.map((each) => each.commit)], [tip, tip, one, two]);
  assert.equal(reviewer.git('show', 'origin/usher/coder/login/füße/x:c.txt'), 'c');
  assert.deepEqual((await reviewer.call('working.fetch', {})).updated, []);
  assert.equal(testEnv.git('origin.git', 'for-each-ref', '--format=%(refname)'), 'refs/heads/main');
  assert.equal(
    await expectErrorCode(reviewer.call('working.push', { project: 'app', branch: 'main' })),
    'verb-required',
  );

  const files = readdirSync(join(testEnv.dir, reviewer.folder), { recursive: true, withFileTypes: true });
  assert.ok(
    files.filter((file) => file.isFile()).every((file) => statSync(join(file.parentPath, file.name)).nlink === 1),
  );
  assert.ok(!existsSync(join(testEnv.dir, reviewer.folder, '.git/objects/info/alternates')));
});

test('an agent rewrites and deletes its own branches, and no commit is lost', async (t) => {
  const { team, coder, pushed } = await setUp(t);
  const first = await coder.push({ 'b.txt': 'b' });
  coder.git('commit', '-q', '--amend', '-m', 'Say it better');
  const { commit } = await coder.call('working.push', { branch: 'work' });
  assert.notEqual(commit, first);
  assert.equal((await coder.call('working.push', { branch: 'work' })).commit, commit);
  await coder.call('working.fetch', {});

  coder.git('branch', '-m', 'work/two');
  assert.equal(await expectErrorCode(coder.call('working.push', { branch: 'work/two' })), 'conflict');
  await coder.call('working.push', { branch: 'work', delete: true });
  await coder.call('working.push', { branch: 'work/two' });
  await coder.call('working.fetch', {});
  assert.deepEqual(coder.git('branch', '-r').split(/\s+/), ['origin/main', 'origin/usher/coder/_/work/two']);

  // Enough packs for them to be joined.
  for (let i = 0; i < 26; i++) await coder.push({ 'n.txt': `${i}` }, 'work/two');
  assert.deepEqual(await pushed(), ['usher/coder/_/work/two']);
  assert.equal((await team.human.call('project.file', { path: 'b.txt', commit: first })).text, 'b');
});

test("a branch name can't be an option, or lead out of the agent's own place", async (t) => {
  const { coder, pushed } = await setUp(t);
  for (const branch of [
    '--upload-pack=x',
    '-f',
    '+main',
    '../../main',
    'a/../b',
    'a b',
    'a:main',
    'x.lock',
    'a\nb',
    '',
  ]) {
    assert.equal(await expectErrorCode(coder.call('working.push', { branch })), 'invalid-request', branch);
  }
  assert.match((await expectRefusal(coder.call('working.push', { branch: 'mian' }))).message, /Did you mean "main"/);
  assert.equal(await expectErrorCode(coder.call('working.push', { project: 'ap', branch: 'main' })), 'not-found');
  assert.equal(await expectErrorCode(coder.call('working.push', { branch: 'main', task: 't-9' })), 'not-found');
  await coder.push({ 'b.txt': 'b' }, 'usher/reviewer/_/x');
  await coder.push({ 'b.txt': 'b' }, '$(false)');
  assert.deepEqual(await pushed(), ['usher/coder/_/usher/reviewer/_/x', 'usher/coder/_/$(false)']);
});

test('a corrupt, malformed or oversized bundle is refused, and changes nothing', async (t) => {
  const { testEnv, team, coder } = await setUp(t);
  const good = await coder.push({ 'b.txt': 'b' });
  const { repository } = await team.human.call('project.status');
  const stored = () => readdirSync(repository, { recursive: true }).sort();
  const before = stored();
  const refusal = () => expectRefusal(coder.call('working.push', { branch: 'work' }));

  testEnv.commit(coder.folder, { 'c.txt': 'true content' });
  const blob = coder.git('rev-parse', 'HEAD:c.txt');
  const path = join(testEnv.dir, coder.folder, '.git/objects', blob.slice(0, 2), blob.slice(2));
  chmodSync(path, 0o644);
  for (const bytes of ['not zlib', deflateSync('blob 5\0other')]) {
    writeFileSync(path, bytes);
    assert.match((await refusal()).message, /bundle from your clone is corrupt/);
  }

  for (const name of ['..', '.git']) {
    const input = Buffer.concat([
      Buffer.from(`40000 ${name}\0`),
      Buffer.from(coder.git('rev-parse', `${good}^{tree}`), 'hex'),
    ]);
    const options = { cwd: join(testEnv.dir, coder.folder), input, encoding: 'utf8' };
    const tree = execFileSync('git', ['hash-object', '-w', '-t', 'tree', '--literally', '--stdin'], options).trim();
    coder.git('update-ref', 'refs/heads/work', coder.git('commit-tree', '-p', good, '-m', 'Escape', tree));
    const { message } = await refusal();
    assert.match(message, /corrupt.*hasDot/);
    assert.ok(!message.includes(testEnv.dir));
  }

  coder.git('reset', '-q', '--hard', good);
  coder.git('config', 'core.compression', '0');
  testEnv.commit(coder.folder, { 'big.bin': Buffer.alloc(101 * 2 ** 20, randomBytes(64)) });
  assert.match((await refusal()).message, /too large, at over 100 MiB/);
  assert.deepEqual(stored(), before);
  assert.deepEqual((await team.human.call('project.status')).branches, [
    { branch: 'usher/coder/_/work', commit: good },
  ]);
  assert.deepEqual(testEnv.faults, []);
});

test("a push can't carry a credential, though it may take one out", async (t) => {
  const key = 'made-up-key-0123456789';
  const { testEnv, coder } = await setUp(t, {}, { ANTHROPIC_API_KEY: key });
  const filler = randomBytes(40_000).toString('hex');
  assert.equal(await expectErrorCode(coder.push({ 'env.txt': `${filler}${key}${filler}` })), 'secret-detected');
  publishCommit(testEnv, { 'old.txt': `${filler}\n${key}\n` });
  await coder.call('working.fetch', {});
  assert.ok(await coder.push({ 'old.txt': `${filler}\n` }, 'remove'));
});

test('setup runs once for each clone, with the toolchain, and again after it failed', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  seedRepository(testEnv);
  chmodSync(testEnv.write('user/.tools/bin/build', '#!/bin/sh\necho "$MODE" >> built\ntest "$MODE" = good\n'), 0o755);
  const project = (mode) => `setup: build, mounts: [~/.tools], env: {PATH: "~/.tools/bin:$PATH", MODE: ${mode}}`;
  const team = await testEnv.up(buildRepoFixtureFile({ project: project('bad') }));
  const prepare = () => team.human.call('workspace.prepare', { address: 'coder' });
  const { workspace, warnings } = await prepare();
  assert.match(warnings[0], /setup of "app" \(build\) ended with exit code 1/);
  await prepare();
  await testEnv.apply(buildRepoFixtureFile({ project: project('good') }), 'usher.yaml');
  assert.deepEqual((await prepare()).warnings, []);
  await prepare();
  assert.equal(readFileSync(join(workspace, 'app/built'), 'utf8'), 'bad\nbad\ngood\n');

  rmSync(join(workspace, 'app'), { recursive: true });
  await prepare();
  assert.equal(readFileSync(join(workspace, 'app/built'), 'utf8'), 'good\n');
  assert.deepEqual((await team.human.call('workspace.prepare', { address: 'pm' })).clones, []);
});

test('shallow and SHA-256 remotes work, with their tags, and one that is away gives what was known', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.git('.', 'init', '-q', '-b', 'main', '--object-format=sha256', 'app');
  testEnv.commit('app', { 'a.txt': '1' });
  testEnv.commit('app', { 'a.txt': '2' });
  testEnv.git('app', 'tag', '-a', '-m', 'First', 'v1');
  testEnv.git('.', 'clone', '-q', '--bare', '--depth=1', `file://${testEnv.dir}/app`, 'origin.git');
  const team = await testEnv.up(buildRepoFixtureFile({ project: 'gates: git describe' }));
  const free = await createDeveloper(testEnv, team, 'free');
  assert.equal(free.git('describe'), 'v1');
  const commit = await free.push({ 'a.txt': '3' });
  await free.lands(commit);
  assert.equal(readBranchTip(testEnv), commit);

  rmSync(join(testEnv.dir, 'origin.git'), { recursive: true });
  assert.deepEqual(await free.call('working.fetch', {}).then((r) => [r.commit, r.stale]), [commit, true]);
  const { code, text } = await free.land(await free.push({ 'a.txt': '4' }));
  assert.equal(code, 'unavailable');
  assert.ok(!text.includes(testEnv.dir));
});

test("one team's pushes put nothing in the trail of another's task, though they share a remote", async (t) => {
  const { testEnv, team, coder } = await setUp(t);
  const other = await testEnv.up(buildRepoFixtureFile().replace('team: shop', 'team: mill'), 'mill.yaml');
  for (const { human } of [team, other]) await human.call('task.create', { title: 'First' });
  const commit = await coder.push({ 'b.txt': 'b' });
  await coder.call('working.push', { branch: 'work', task: 't-1' });
  await other.human.call('record.write', { about: commit, text: 'Of no task here.' });
  assert.deepEqual(await readEventTypes(other.human, { about: 't-1' }), ['task.create']);
  assert.deepEqual(await readEventTypes(team.human, { about: 't-1' }), ['task.create', 'repo.push', 'repo.push']);
});

test('a remote that is a URL is landed on, and a read soon after another spares it', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  seedRepository(testEnv);
  let visits = 0;
  const daemon = ['daemon', '--inetd', '--export-all', '--enable=receive-pack', `--base-path=${testEnv.dir}`];
  const server = createServer({ pauseOnConnect: true }, (socket) => {
    visits++;
    spawn('git', daemon, { stdio: [socket, socket, 'ignore'], env: testEnv.env }).on('exit', () => socket.destroy());
  });
  t.after(() => server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const team = await testEnv.up(
    buildRepoFixtureFile({ remote: `git://127.0.0.1:${server.address().port}/origin.git` }),
  );
  const free = await createDeveloper(testEnv, team, 'free');
  const commit = await free.push({ 'b.txt': 'b' });
  await free.lands(commit);
  assert.equal(readBranchTip(testEnv), commit);

  const theirs = publishCommit(testEnv, { 'SPEC.md': 'c' });
  assert.equal((await free.call('working.fetch', {})).commit, theirs);
  const before = visits;
  assert.deepEqual([(await free.call('spec.read', {})).commit, visits], [theirs, before]);
});
