import assert from 'node:assert/strict';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import {
  buildRepoFixtureFile,
  createDeveloper,
  readBranchTip,
  readEventTypes,
  resolveLandingDecision,
  seedRepository,
  waitForLandingDecision,
} from './support/repo-team.ts';

test('a landing that is approved during a halt happens once, on resume', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const first = seedRepository(testEnv);
  const team = await testEnv.up(buildRepoFixtureFile());
  const coder = await createDeveloper(testEnv, team, 'coder');
  const commit = await coder.push({ 'b.txt': 'b' });
  const job = await coder.begin(commit);
  const decision = await waitForLandingDecision(team.human, job);
  await team.human.call('team.halt');
  await team.human.call('team.resume');
  await team.human.call('team.halt');
  assert.equal((await resolveLandingDecision(team.human, decision)).state, 'approved');

  await testEnv.stop();
  await testEnv.start();
  const human = await testEnv.connect(team.socket);
  await coder.reconnect();
  // This reads the remote, as the landing would have before its move.
  assert.equal((await human.call('project.status', {})).landings, 1);
  assert.equal(readBranchTip(testEnv), first);

  await human.call('team.resume');
  assert.equal((await coder.outcome(job)).state, 'landed');
  assert.equal(readBranchTip(testEnv), commit);
  assert.deepEqual(await readEventTypes(human, { type: 'land' }), ['land.begin', 'land.done']);
});
