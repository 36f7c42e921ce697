import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { TestEnvironment, USHER, waitUntil } from '../../../bus/tests/support/test-environment.ts';
import { MADE_UP_KEYS, TESTED_HARNESSES, useHarnesses } from '../../../harness/tests/support/harnesses.ts';
import { ScriptedModel } from '../../../harness/tests/support/model.ts';

async function setUp(t, harness, script) {
  const testEnv = new TestEnvironment(t);
  const model = await ScriptedModel.start(t, script);
  useHarnesses(testEnv, model);
  testEnv.env.TMPDIR = join(testEnv.dir, 't');
  mkdirSync(testEnv.env.TMPDIR);
  testEnv.write('usher.yaml', `team: salt\nroles: {bean: {definition: continuity, harness: ${harness}}}`);
  const live = async () => {
    const { code, stdout } = await testEnv.usher(['doctor', '--live', '--json']);
    return { code, ...JSON.parse(stdout).checks.find(({ check }) => check === 'model') };
  };
  return { testEnv, model, live };
}

for (const harness of TESTED_HARNESSES) {
  test(`--live makes one model call through ${harness}, and leaves nothing behind`, async (t) => {
    const { testEnv, model, live } = await setUp(t, harness, () => ({ text: 'ready' }));
    const { code, detail } = await live();
    assert.equal(code, 0, detail);
    assert.equal(model.calls.length, 1);
    const [{ headers, model: name }] = model.calls;
    assert.equal(detail, `bean: ${name} answered at ${new URL(model.url).host}`);
    assert.ok(Object.values(MADE_UP_KEYS).some((key) => JSON.stringify(headers).includes(key)));
    assert.deepEqual([readdirSync(testEnv.env.TMPDIR), existsSync(testEnv.home)], [[], false]);
  });
}

test('--live says which credential the provider refused', async (t) => {
  const refuse = () => ({ status: 401, type: 'authentication_error', message: 'invalid x-api-key' });
  const { code, detail, fix } = await (await setUp(t, 'pi', refuse)).live();
  assert.equal(code, 1);
  assert.match(`${detail} ${fix}`, /invalid x-api-key.*from ANTHROPIC_API_KEY/);
});

test('Ctrl-C during --live stops its daemon and removes its files', async (t) => {
  const { testEnv, model } = await setUp(t, 'pi', () => new Promise(() => {}));
  const child = spawn(process.execPath, [USHER, 'doctor', '--live'], { cwd: testEnv.dir, env: testEnv.env });
  await waitUntil(() => model.calls.length > 0, 90_000);
  child.kill('SIGINT');
  assert.equal((await once(child, 'exit'))[0], 130);
  assert.deepEqual(readdirSync(testEnv.env.TMPDIR), []);
});
