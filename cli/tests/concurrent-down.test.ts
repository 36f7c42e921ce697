import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { expectRefusal, TestEnvironment } from '../../bus/tests/support/test-environment.ts';

const ROUND_COUNT = 3;
const connectToControl = (testEnv) => testEnv.connect(join(testEnv.home, 'run/control/sock'));

test('a request that reaches a stopped daemon is refused as unavailable, and is no fault', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  await testEnv.start();
  const control = await connectToControl(testEnv);
  await control.call('daemon.describe');
  await testEnv.stop();
  const { code, reason } = await expectRefusal(control.call('daemon.retire'));
  assert.deepEqual(
    { code, reason, faults: testEnv.faults },
    { code: 'unavailable', reason: 'daemon-stopping', faults: [] },
  );
});

test('the daemon does not retire while a team is being started', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  await testEnv.start();
  const { reached, release } = testEnv.hold('launcher', 'listLoginSecrets');
  const starting = testEnv.up('team: a');
  await reached;
  const retirement = await (await connectToControl(testEnv)).call('daemon.retire');
  release();
  await starting.catch(() => {});
  assert.deepEqual(retirement, { stopping: false });
  assert.equal((await (await starting).human.call('team.status')).team, 'a');
});

test("two teams' down at once both succeed, and so does an up beside the last down", async (t) => {
  const testEnv = new TestEnvironment(t);
  const up = (name) => testEnv.apply(`team: ${name}`, `${name}/usher.yaml`);
  const down = (name) => testEnv.json(['down', '-f', `${name}/usher.yaml`]);
  await up('a');
  for (let round = 0; round < ROUND_COUNT; round++) {
    await up('b');
    assert.deepEqual(await Promise.all([down('a'), down('b')]), [
      { team: 'a', was_up: true },
      { team: 'b', was_up: true },
    ]);
    await up('b');
    await Promise.all([up('a'), down('b')]);
    assert.equal((await testEnv.json(['status', '-f', 'a/usher.yaml'])).team, 'a');
  }
});
