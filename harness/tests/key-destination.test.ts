import assert from 'node:assert/strict';
import { test } from 'node:test';
import { TestEnvironment } from '../../bus/tests/support/test-environment.ts';
import { MADE_UP_KEYS, useModel } from './support/harnesses.ts';
import { ScriptedModel } from './support/model.ts';

/** A `command` harness that makes one model call a turn, and answers with its status. */
const CALLER = `
import { createInterface } from 'node:readline';
const { env } = process;
const url = env.ANTHROPIC_BASE_URL ? env.ANTHROPIC_BASE_URL + '/v1/messages' : env.OPENAI_BASE_URL + '/responses';
const headers = { 'x-api-key': env.ANTHROPIC_API_KEY ?? env.OPENAI_API_KEY };
for await (const _ of createInterface(process.stdin)) {
  const reply = await fetch(url, { method: 'POST', headers, body: '{"model": "first"}' });
  await reply.text();
  console.log(JSON.stringify({ text: String(reply.status) }));
}`;

const createRole = (fields) => ({ can: ['send'], harness: 'command', command: ['node', './caller.mjs'], ...fields });

test("the provider's usual key and a stored login go only to the URL in the provider's own variable", async (t) => {
  const testEnv = new TestEnvironment(t);
  const script = ({ model }) => (model === 'first' ? { status: 503, message: 'Busy' } : { text: 'Done.' });
  const [gateway, local] = [await ScriptedModel.start(t, script), await ScriptedModel.start(t, script)];
  useModel(testEnv, gateway);
  delete testEnv.env.OPENAI_API_KEY;
  testEnv.write('caller.mjs', CALLER);
  await testEnv.json(['login', 'openai'], { input: 'sk-made-up-login' });
  const usualKey = MADE_UP_KEYS.ANTHROPIC_API_KEY;
  const cases = {
    local: [{ provider: 'anthropic', base_url: local.url }, undefined],
    'local-login': [{ provider: 'openai', base_url: `${local.url}/v1` }, undefined],
    'other-tenant': [{ provider: 'anthropic', base_url: `${gateway.url}/other` }, undefined],
    named: [{ provider: 'anthropic', base_url: local.url, key_env: 'ANTHROPIC_API_KEY' }, usualKey],
    same: [{ provider: 'anthropic', base_url: `${gateway.url}/v1/` }, usualKey],
    login: [{ provider: 'openai' }, 'Bearer sk-made-up-login'],
  };
  const roles = Object.entries(cases).map(([name, [fields]]) => [name, createRole({ ...fields, fallback: 'second' })]);
  await testEnv.up(JSON.stringify({ team: 'keys', roles: Object.fromEntries(roles) }));
  for (const [name, [, expected]] of Object.entries(cases)) {
    assert.equal((await testEnv.json(['chat', name, 'Call.'])).answer, '200');
    const calls = [...gateway.calls.splice(0), ...local.calls.splice(0)];
    const keys = calls.map(({ headers }) => headers['x-api-key'] ?? headers.authorization);
    assert.deepEqual(keys, [expected, expected], name);
  }
});

test("a usual key is chosen neither for the provider's host over plain HTTP nor for the other provider", async (t) => {
  const testEnv = new TestEnvironment(t);
  Object.assign(testEnv.env, MADE_UP_KEYS);
  testEnv.write('caller.mjs', CALLER);
  // No role gets mail, so no model call is made.
  const roles = {
    direct: createRole({ provider: 'anthropic', base_url: 'https://api.anthropic.com/v1' }),
    plain: createRole({ provider: 'anthropic', base_url: 'http://api.anthropic.com' }),
    crossed: createRole({ provider: 'anthropic', key_env: 'OPENAI_API_KEY' }),
    inferred: { can: [], harness: 'pi', key_env: 'OPENAI_API_KEY' },
  };
  const { human } = await testEnv.up(JSON.stringify({ team: 'keys', roles }));
  const { harnesses } = await human.call('harness.list');
  assert.deepEqual(
    harnesses.map(({ provider, credential }) => [provider, credential ?? null]),
    [
      ['anthropic', 'ANTHROPIC_API_KEY'],
      ['anthropic', null],
      ['anthropic', null],
      ['openai', 'OPENAI_API_KEY'],
    ],
  );
  assert.match(harnesses[2].problems[0], /OPENAI_API_KEY is the key for openai/);
});
