import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { TestEnvironment, USHER } from '../../bus/tests/support/test-environment.ts';
import { connect } from '../../dist/client.js';

test('the built program runs by itself, as the link that npm makes to it must', () => {
  assert.match(execFileSync(USHER, ['--version'], { encoding: 'utf8' }), /^\d+\.\d+\.\d+\n$/);
});

test('a long text that starts with U+FEFF comes back whole through the built daemon, CLI and client', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.env.MSGPACKR_NATIVE_ACCELERATION_DISABLED = 'true';
  const team = await testEnv.up('team: t\nroles: {bot: {can: [send], sandbox: none}}');
  const text = `\uFEFF${'x'.repeat(80)}`;
  await (await team.agent('bot')).call('message.send', { to: 'human', text });

  const client = await connect(team.socket);
  t.after(() => client.close());
  assert.equal((await client.call('inbox.read')).messages[0].text, text);
  assert.equal((await testEnv.json(['call', 'inbox.read'])).messages[0].text, text);
});
