import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { killAndWait, TestEnvironment, waitUntil } from '../../../bus/tests/support/test-environment.ts';
import {
  buildRepoFixtureFile,
  createDeveloper,
  installHook,
  readBranchTip,
  resolveLandingDecision,
  seedRepository,
  waitForLandingDecision,
} from '../support/repo-team.ts';

async function setUp(t, options) {
  const testEnv = new TestEnvironment(t);
  seedRepository(testEnv);
  testEnv.write('switches/open', '');
  const file = buildRepoFixtureFile({
    project: `mounts: [switches], gates: "until [ -e ${testEnv.dir}/switches/open ]; do sleep 0.1; done"`,
    ...options,
  });
  let team = await testEnv.up(file);
  const coder = await createDeveloper(testEnv, team, 'coder');
  const path = (name) => join(testEnv.dir, name);
  const self = {
    testEnv,
    coder,
    path,
    async begin(name) {
      const commit = await coder.push({ [name]: name });
      return { commit, job: await coder.begin(commit) };
    },
    approve: async (job) => resolveLandingDecision(team.human, await waitForLandingDecision(team.human, job)),
    asked: (job) => waitForLandingDecision(team.human, job),
    call: (name, args) => team.human.call(name, args),
    async crash(meanwhile = () => {}) {
      await killAndWait(team.pid, team.human);
      meanwhile();
      team = await testEnv.up(file);
      await coder.reconnect();
    },
    /** The mail, the trail and the list of landings each say this once, and nothing else. */
    async says(job, state) {
      const mail = await coder.outcome(job);
      assert.equal(mail.state, state, mail.text);
      const { events } = await self.call('trail.read', { about: job, type: 'land' });
      const types = events.filter((event) => event.job === job).map(({ type }) => type);
      assert.deepEqual(types, ['land.begin', state === 'landed' ? 'land.done' : 'land.failed']);
      assert.equal((await self.call('project.landings')).landings.find((each) => each.job === job).state, state);
    },
    /** Stops the remote's next push in this hook. */
    holdIn(hook, when = 'true') {
      rmSync(path('held'), { force: true });
      installHook(testEnv, hook, `if ${when} && [ ! -e ${path('held')} ]; then touch ${path('held')}; sleep 120; fi`);
      return () => waitUntil(() => existsSync(path('held')), 60_000);
    },
  };
  return self;
}

test('a landing that is killed in its gates, or while it waits, goes on, and still needs its approval', async (t) => {
  const { testEnv, path, begin, asked, approve, crash, says } = await setUp(t);
  const before = readBranchTip(testEnv);
  rmSync(path('switches/open'));
  const { commit, job } = await begin('a');
  await waitUntil(() => existsSync(path('home/gates')));
  await crash(() => testEnv.write('switches/open', ''));
  const { id } = await asked(job);
  await crash();
  assert.deepEqual([(await asked(job)).id, readBranchTip(testEnv)], [id, before]);
  await approve(job);
  await says(job, 'landed');
  assert.equal(readBranchTip(testEnv), commit);
});

test('killed before the ref moves, with it locked, or after it has moved, a landing happens once', async (t) => {
  const { testEnv, path, begin, approve, crash, says, holdIn } = await setUp(t);
  testEnv.git('origin.git', 'config', 'core.logAllRefUpdates', 'true');
  const moments = [['pre-receive'], ['reference-transaction', '[ $1 = prepared ]'], ['post-receive']];
  for (const [i, [hook, when]] of moments.entries()) {
    const before = readBranchTip(testEnv);
    const held = holdIn(hook, when);
    const { commit, job } = await begin(hook);
    await approve(job);
    await held();
    await crash(() => assert.equal(readBranchTip(testEnv), hook === 'post-receive' ? commit : before));
    await says(job, 'landed');
    assert.equal(readBranchTip(testEnv), commit);
    assert.equal(readFileSync(path('origin.git/logs/refs/heads/main'), 'utf8').trim().split('\n').length, i + 1);
    rmSync(path(`origin.git/hooks/${hook}`));
  }
  testEnv.git('origin.git', 'fsck', '--strict');
});

test("a landing that is killed in its move, and then can't go on, says that it didn't land", async (t) => {
  const { testEnv, begin, approve, crash, says, holdIn } = await setUp(t);
  const held = holdIn('pre-receive');
  const { job } = await begin('a');
  await approve(job);
  await held();
  const theirs = testEnv.commit('app', { 'theirs.txt': '' });
  await crash(() => testEnv.git('app', 'push', '-q', '../origin.git', 'main'));
  await says(job, 'failed');
  assert.equal(readBranchTip(testEnv), theirs);
});

test('where the remote is a checkout, a kill at any moment after the approval loses nothing', async (t) => {
  const { testEnv, begin, approve, crash, says, call } = await setUp(t, { remote: 'app' });
  const before = readBranchTip(testEnv, 'app');
  for (const ms of [0, 8, 16, 32]) {
    const { commit, job } = await begin(`after-${ms}`);
    await approve(job);
    await sleep(ms);
    await crash();
    await says(job, 'landed');
    assert.equal((await call('project.status')).commit, commit);
  }
  assert.equal(readBranchTip(testEnv, 'app'), before);
});
