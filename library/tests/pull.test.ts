import assert from 'node:assert/strict';
import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { expectErrorCode, TestEnvironment } from '../../bus/tests/support/test-environment.ts';
import { buildRepoFixtureFile, createDeveloper, readBranchTip, seedRepository } from './support/repo-team.ts';

async function setUp(t) {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.write('user/.gitconfig', '[user]\nname = Ada\nemail = ada@example.com\n');
  const first = seedRepository(testEnv, { 'a.txt': 'one\n', 'SPEC.md': 'old\n' });
  const team = await testEnv.up(buildRepoFixtureFile({ remote: 'app' }));
  const free = await createDeveloper(testEnv, team, 'free');
  const land = async (files) => {
    await free.call('working.fetch', {});
    free.git('checkout', '-q', '-B', 'work', 'origin/main');
    const commit = await free.push(files);
    await free.lands(commit);
    return commit;
  };
  const read = (name) => readFileSync(join(testEnv.dir, 'app', name), 'utf8');
  return {
    testEnv,
    human: team.human,
    free,
    first,
    land,
    read,
    status: () => team.human.call('project.status'),
  };
}

test("landed work waits, and the human's checkout changes only by `usher pull`", async (t) => {
  const { testEnv, first, land, read, status } = await setUp(t);
  chmodSync(testEnv.write('app/.git/hooks/post-merge', `#!/bin/sh\ntouch ${testEnv.dir}/hooked\n`), 0o755);
  await land({ 'a.txt': 'two\n' });
  const commit = await land({ 'tests/b.txt': '\u001b[2Jb\n' });
  assert.match((await testEnv.usher(['status'])).stdout, /waits for `usher pull`/);
  assert.match((await testEnv.usher(['diff'])).stdout, /\+two[\s\S]*\+\\u001b\[2Jb/);
  assert.match(
    (await testEnv.usher(['pull', '--dry-run'])).stdout,
    /2 commits landed[\s\S]*touches tests: tests\/b.txt/,
  );
  assert.deepEqual(
    [readBranchTip(testEnv, 'app'), read('a.txt'), testEnv.git('app', 'branch', '-a')],
    [first, 'one\n', '* main'],
  );

  testEnv.write('app/a.txt', 'unsaved\n');
  assert.equal((await testEnv.usher(['pull'])).code, 1);
  assert.deepEqual([readBranchTip(testEnv, 'app'), read('a.txt')], [first, 'unsaved\n']);
  testEnv.git('app', 'checkout', 'a.txt');
  testEnv.write('app/SPEC.md', 'unsaved\n');
  assert.equal((await testEnv.json(['pull'])).outcome, 'fast-forward');
  assert.deepEqual([readBranchTip(testEnv, 'app'), read('a.txt'), read('SPEC.md')], [commit, 'two\n', 'unsaved\n']);
  assert.deepEqual([(await status()).waiting, (await testEnv.json(['pull'])).outcome], [false, 'nothing']);
  assert.ok(!existsSync(join(testEnv.dir, 'hooked')));
});

test("the human's own commits are merged with what waits, and nothing of theirs is overwritten", async (t) => {
  const { testEnv, human, free, land, read, status } = await setUp(t);
  const landed = await land({ 'a.txt': 'agent\n', '.env': 'agent' });
  const own = testEnv.commit('app', { 'a.txt': 'human\n', 'SPEC.md': 'new\n', '.gitignore': '.env', '.env': 'mine' });
  assert.deepEqual(await status().then((s) => [s.commit, s.diverged]), [landed, true]);
  assert.deepEqual(await free.call('spec.read', {}).then((s) => [s.text, s.confirmed]), ['new\n', true]);
  assert.equal(
    await expectErrorCode(human.call('project.file.save', { path: 'SPEC.md', text: 'x', base: landed })),
    'stale',
  );

  assert.match((await testEnv.usher(['pull'])).stderr, /overwrite files of yours.*\.env/);
  assert.equal(read('.env'), 'mine');
  rmSync(join(testEnv.dir, 'app/.env'));
  assert.match(
    (await testEnv.usher(['pull'])).stderr,
    /conflicts with your own commits in: a.txt[\s\S]*git merge usher\/main/,
  );
  assert.deepEqual([readBranchTip(testEnv, 'app'), testEnv.git('app', 'status', '--porcelain')], [own, '']);

  testEnv.commit('app', { 'a.txt': 'one\n' });
  assert.equal((await testEnv.json(['pull'])).outcome, 'merge');
  assert.deepEqual([read('a.txt'), read('SPEC.md')], ['agent\n', 'new\n']);
  assert.equal((await free.call('working.fetch', {})).commit, readBranchTip(testEnv, 'app'));
});

test('the target follows the human through another branch, a cherry-pick, an amend and a discard', async (t) => {
  const { testEnv, human, land, status } = await setUp(t);
  const settled = async () =>
    assert.deepEqual(await status().then((s) => [s.commit, s.waiting]), [readBranchTip(testEnv, 'app'), false]);
  testEnv.git('app', 'checkout', '-q', '-b', 'side');
  const commit = await land({ 'b.txt': 'b' });
  await testEnv.json(['pull']);
  assert.deepEqual([readBranchTip(testEnv, 'app'), existsSync(join(testEnv.dir, 'app/b.txt'))], [commit, false]);
  testEnv.git('app', 'checkout', '-q', 'main');

  const picked = await land({ 'c.txt': 'c' });
  testEnv.commit('app', { 'd.txt': 'd' });
  testEnv.git('app', 'fetch', '-q', (await status()).repository, picked);
  testEnv.git('app', 'cherry-pick', picked);
  await settled();
  testEnv.git('app', 'commit', '-q', '--amend', '-m', 'Reword');
  await settled();

  const unwanted = await land({ 'e.txt': 'e' });
  assert.equal(await expectErrorCode(human.call('project.discard', { commit })), 'stale');
  assert.equal((await testEnv.json(['pull', '--discard'])).outcome, 'discarded');
  await settled();
  assert.equal((await human.call('project.file', { path: 'e.txt', commit: unwanted })).text, 'e');
});

test("`usher diff ADDRESS` shows an agent's uncommitted work, and changes nothing in its clone", async (t) => {
  const { testEnv, free } = await setUp(t);
  await free.push({ 'a.txt': 'committed\n' });
  testEnv.write(join(free.folder, 'new.txt'), 'untracked\n');
  assert.match((await testEnv.usher(['diff', 'free'])).stdout, /\+committed[\s\S]*\+untracked/);
  assert.doesNotMatch((await testEnv.usher(['diff', 'usher/free/_/work'])).stdout, /untracked/);
  assert.equal(free.git('status', '--porcelain'), '?? new.txt');
});

test("`usher up` says why a remote can't be used", async (t) => {
  const testEnv = new TestEnvironment(t);
  seedRepository(testEnv);
  testEnv.git('.', 'init', '-q', 'empty');
  testEnv.git('origin.git', 'config', 'uploadpack.allowFilter', 'true');
  testEnv.git('.', 'clone', '-q', '--no-checkout', '--filter=blob:none', `file://${testEnv.dir}/origin.git`, 'partial');
  // Older releases of Git would get the missing files from there.
  testEnv.git('partial', 'remote', 'set-url', 'origin', '../gone');
  const cases = [
    [{ remote: 'partial' }, /It is a partial clone/],
    [{ remote: 'nowhere' }, /remote of "app" can't be read.*nowhere/],
    [{ remote: 'empty' }, /no commits/],
    [{ project: 'branch: mian' }, /Did you mean "main"/],
    [{ project: 'mounts: [gone]' }, /gone, which isn't there/],
    [{ project: 'spec: ../x' }, /usher.yaml:\d+.*not a path in the repository/],
  ];
  for (const [options, expected] of cases)
    await assert.rejects(testEnv.up(buildRepoFixtureFile(options)), (error) =>
      expected.test(error.message.replaceAll('\\"', '"')),
    );
});

test('landed work that waits is kept when the team file names another remote', async (t) => {
  const { testEnv, first, land, status } = await setUp(t);
  const landed = await land({ 'b.txt': 'b' });
  await testEnv.apply(buildRepoFixtureFile(), 'usher.yaml');
  const { commit, repository } = await status();
  assert.deepEqual(
    [commit, testEnv.git('.', '-C', repository, 'rev-parse', `refs/discarded/${landed}`)],
    [first, landed],
  );
});
