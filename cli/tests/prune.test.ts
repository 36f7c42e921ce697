import assert from 'node:assert/strict';
import { chmodSync, existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { ScriptedRuns } from '../../bus/tests/support/scripted-runs.ts';
import { expectErrorCode } from '../../bus/tests/support/test-environment.ts';
import {
  buildRepoFixtureFile,
  createDeveloper,
  publishCommit,
  seedRepository,
} from '../../library/tests/support/repo-team.ts';

const MONTH = 31 * 24 * 3600_000;
const outcomes = ({ workspaces }) => Object.fromEntries(workspaces.map((it) => [it.address, it.outcome]));

async function shop(t) {
  const testEnv = new EmbeddedEnvironment(t);
  seedRepository(testEnv, { 'a.txt': 'one\n', '.gitignore': 'built\n' });
  const team = await testEnv.up(buildRepoFixtureFile());
  /** An agent that has done something in its clone, and gone. */
  const after = async (address, work) => {
    const agent = await createDeveloper(testEnv, team, address);
    await work(agent);
    await team.human.call('handle.revoke', { id: agent.client.id });
    return agent;
  };
  return { testEnv, team, after };
}

test('prune never removes unpushed work unasked', async (t) => {
  const { testEnv, team, after } = await shop(t);
  const edit = (directory) => testEnv.write(`${directory}/a.txt`, 'mine');
  const kinds = {
    edited: ({ folder: directory }) => edit(directory),
    untracked: ({ folder: directory, git }) => [
      git('config', 'status.showUntrackedFiles', 'no'),
      testEnv.write(`${directory}/b`, ''),
    ],
    overlooked: ({ folder: directory, git }) => [git('update-index', '--assume-unchanged', 'a.txt'), edit(directory)],
    committed: ({ folder: directory, git }) => [
      testEnv.commit(directory, { 'a.txt': 'mine' }),
      git('checkout', '-q', 'origin/main'),
    ],
    detached: ({ folder: directory, git }) => [
      git('checkout', '-q', '--detach'),
      testEnv.commit(directory, { 'a.txt': 'mine' }),
    ],
    stashed: ({ folder: directory, git }) => [edit(directory), git('stash', '-q')],
    beside: ({ folder: directory }) => testEnv.write(`${directory}/../.notes`, 'mine'),
    nested: ({ folder: directory }) => testEnv.commit(`${directory}/built`, { 'b.txt': 'mine' }),
    home: ({ folder: directory }) => testEnv.commit(`${directory}/../../home/side`, { 'b.txt': 'mine' }),
    broken: ({ folder: directory }) => testEnv.write(`${directory}/.git/HEAD`, 'nonsense'),
    async dropped(agent) {
      await agent.push({ 'a.txt': 'pushed, and then deleted on the host' });
      testEnv.git('home/repos/shop/app.git', 'branch', '-D', 'usher/coder/dropped/work');
    },
  };
  const agents = [];
  for (const [kind, work] of Object.entries(kinds)) agents.push(await after(`coder:${kind}`, work));
  testEnv.clock.skip(MONTH);
  const expected = Object.fromEntries(Object.keys(kinds).map((kind) => [`coder:${kind}`, 'unpushed']));
  assert.deepEqual(outcomes(await testEnv.json(['prune'])), expected);
  assert.match(
    (await testEnv.usher(['prune', 'coder:stashed'])).stdout,
    /kept: app has commits or a stash.*--discard/s,
  );
  assert.equal((await testEnv.usher(['prune', '--discard'])).code, 2);
  assert.equal((await testEnv.usher(['prune', '--discard', 'coder:edited', 'coder:mistyped'])).code, 3);
  assert.ok(agents.every(({ folder: directory }) => existsSync(join(testEnv.dir, directory))));

  assert.deepEqual(outcomes(await testEnv.json(['prune', '--discard', 'coder:edited'])), { 'coder:edited': 'removed' });
  assert.ok(!existsSync(join(testEnv.dir, agents[0].folder)));
  assert.equal((await team.human.call('trail.read', { type: 'workspace.prune' })).events[0].discarded, true);
});

test('prune removes what is idle and pushed, follows no link, and leaves the address usable', async (t) => {
  const { testEnv, team, after } = await shop(t);
  const precious = testEnv.write('precious/file', 'mine');
  const done = await after('coder', async ({ push, folder: directory }) => {
    await push({ 'a.txt': 'pushed' });
    testEnv.write(`${directory}/built/locked/file`, 'ignored');
    symlinkSync(join(precious, '..'), join(testEnv.dir, directory, 'built/link'));
    chmodSync(join(testEnv.dir, directory, 'built/locked'), 0o500);
  });
  await after('reviewer', () => {});
  publishCommit(testEnv, { 'a.txt': 'the target has moved on' });
  await createDeveloper(testEnv, team, 'free');
  await testEnv.up(buildRepoFixtureFile().replace(/\n {2}reviewer.*/, ''));

  assert.deepEqual(outcomes(await testEnv.json(['prune'])), { coder: 'recent', free: 'in-use', reviewer: 'recent' });
  testEnv.clock.skip(MONTH);
  assert.equal(outcomes(await testEnv.json(['prune', '--dry-run'])).coder, 'removable');
  assert.ok(existsSync(join(testEnv.dir, done.folder)));
  assert.deepEqual(outcomes(await testEnv.json(['prune'])), { coder: 'removed', free: 'in-use', reviewer: 'removed' });
  assert.deepEqual([existsSync(join(testEnv.dir, done.folder)), existsSync(precious)], [false, true]);
  assert.equal(
    (await createDeveloper(testEnv, team, 'coder')).git('show', 'origin/usher/coder/_/work:a.txt'),
    'pushed',
  );
  assert.deepEqual(testEnv.faults, []);
});

test('work that is done while prune looks is kept, and nobody can begin while it removes', async (t) => {
  const { testEnv, team, after } = await shop(t);
  const { folder: directory } = await after('coder', () => {});
  testEnv.clock.skip(MONTH);
  const prune = () => team.human.call('workspace.prune', { address: 'coder', days: 30 });
  const first = testEnv.hold('workspaces', 'inspect');
  const pruning = prune();
  await first.reached;
  testEnv.write(`${directory}/a.txt`, 'just now');
  const second = testEnv.hold('workspaces', 'inspect');
  first.release();
  await second.reached;
  assert.equal(await expectErrorCode(team.agent('coder')), 'role-held');
  second.release();
  assert.equal((await pruning).outcome, 'unpushed');
  await team.agent('coder');
});

test("prune removes an old run's transcript, and the next run starts afresh", async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const runs = new ScriptedRuns(t, testEnv);
  const { human } = await runs.up({ bean: 'idle_seconds: 0' });
  runs.scriptTurns('bean', () => 'an old answer');
  await runs.sendAsHuman('bean', 'hello');
  await runs.waitForTurn('bean');
  await runs.waitForState('bean', 'asleep');
  const transcript = async () => JSON.stringify(await human.call('run.log', { address: 'bean' }));
  assert.match(await transcript(), /an old answer/);
  assert.deepEqual(outcomes(await testEnv.json(['prune', 'bean'])), { bean: 'removed' });
  assert.doesNotMatch(await transcript(), /an old answer/);
  await runs.sendAsHuman('bean', 'again');
  assert.deepEqual((await runs.waitForTurn('bean')).texts, ['again']);
});
