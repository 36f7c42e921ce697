import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { expectErrorCode, waitUntil } from '../../bus/tests/support/test-environment.ts';
import {
  buildRepoFixtureFile,
  createDeveloper,
  publishCommit,
  readBranchTip,
  seedRepository,
} from './support/repo-team.ts';

test('after a halt kills an agent inside `git commit`, its next run can commit', async (t) => {
  // The first run blocks in the editor, while Git holds the index lock.
  const script = `cd app; echo more >> a.txt
    if [ -e ../blocked ]; then git commit -qam Second && git gc -q; echo $? > ../status.new; mv ../status.new ../status
    else
      git pack-refs --all; touch .git/refs/heads/main.lock .git/packed-refs.lock .git/packed-refs.new
      GIT_EDITOR='touch ../blocked; sleep 600 #' git commit -a
    fi`;
  const testEnv = new EmbeddedEnvironment(t);
  seedRepository(testEnv);
  const roles = `\n  coder: {can: [shell, fetch], harness: command, command: ${JSON.stringify(script)}}`;
  const { human } = await testEnv.up(buildRepoFixtureFile({ roles }));
  const { workspace } = await human.call('workspace.prepare', { address: 'coder' });
  const lock = join(workspace, 'app/.git/index.lock');
  await human.call('message.send', { to: 'coder', text: 'Commit.' });
  await waitUntil(() => existsSync(join(workspace, 'blocked')), 60_000);

  await human.call('workspace.prepare', { address: 'coder' });
  assert.ok(existsSync(lock), "a live Git's lock was removed");
  await human.call('team.halt');
  await human.call('team.resume');
  await waitUntil(() => existsSync(join(workspace, 'status')), 60_000);
  assert.equal(readFileSync(join(workspace, 'status'), 'utf8'), '0\n');
});

test('a fetch that a halt kills leaves no lock in the way of the next one', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  seedRepository(testEnv);
  const team = await testEnv.up(buildRepoFixtureFile());
  const free = await createDeveloper(testEnv, team, 'free');
  const commit = publishCommit(testEnv, { 'a.txt': 'two\n' });
  // With a FIFO for its reflog, Git blocks while it holds the ref's lock.
  const gitDirectory = join(testEnv.dir, free.folder, '.git');
  const reflog = join(gitDirectory, 'logs/refs/remotes/origin/main');
  rmSync(reflog);
  execFileSync('mkfifo', [reflog]);
  const killed = expectErrorCode(free.call('working.fetch', {}));
  await waitUntil(() => existsSync(join(gitDirectory, 'refs/remotes/origin/main.lock')), 60_000);
  await team.human.call('team.halt');
  assert.equal(await killed, 'halted');
  await team.human.call('team.resume');
  // This waits until the killed sandbox has ended.
  await team.human.call('workspace.prepare', { address: 'free' });
  rmSync(reflog);

  const agentsLock = testEnv.write(join(free.folder, '.git/index.lock'), '');
  await free.call('working.fetch', {});
  assert.deepEqual([free.git('rev-parse', 'origin/main'), existsSync(agentsLock)], [commit, true]);
});

test("locks that a crash left a moment ago in usher's repository stop no sync, push or landing", async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  seedRepository(testEnv);
  const team = await testEnv.up(buildRepoFixtureFile());
  const free = await createDeveloper(testEnv, team, 'free');
  await free.push({ 'b.txt': 'b' });
  const { repository } = await team.human.call('project.status', {});
  await testEnv.stop();
  for (const name of ['refs/fetched/main', 'refs/target/main', 'refs/heads/usher/free/_/work', 'packed-refs']) {
    writeFileSync(join(repository, `${name}.lock`), '');
  }
  publishCommit(testEnv, { 'a.txt': 'two\n' });
  await testEnv.start();
  await free.reconnect();

  assert.equal((await free.call('working.fetch', {})).commit, readBranchTip(testEnv));
  free.git('rebase', '-q', 'origin/main');
  await free.lands(await free.push({ 'c.txt': 'c' }));
});

test("locks that a killed Git left in a library's mirror stop no sync", async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.commit('vault', { 'Note.md': 'one' });
  const { human } = await testEnv.up(
    'team: t\nprojects: {books: {kind: library, remote: vault}}\nroles: {ann: {can: [send]}}',
  );
  await human.call('library.sync');
  const ref = readdirSync(testEnv.home, { recursive: true }).find((name) => name.endsWith('refs/usher/fetched'));
  const gitDirectory = join(testEnv.home, ref, '../../..');
  // The mirror is put back to what a killed `git init` leaves: a lock, and no record of a served commit.
  rmSync(join(gitDirectory, '../served'));
  for (const name of ['config', 'refs/usher/fetched']) writeFileSync(join(gitDirectory, `${name}.lock`), '');
  const commit = testEnv.commit('vault', { 'Note.md': 'two' });
  assert.match(JSON.stringify(await human.call('library.sync')), new RegExp(commit));
});
