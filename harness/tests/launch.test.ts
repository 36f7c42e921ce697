import assert from 'node:assert/strict';
import { chmodSync, mkdirSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseTeam } from '#bus/team/team.ts';
import { expectErrorCode, TestEnvironment, waitUntil } from '../../bus/tests/support/test-environment.ts';
import { createRestrictedPath, MADE_UP_KEYS, useModel } from './support/harnesses.ts';
import { ScriptedModel } from './support/model.ts';

/** A `command` harness that makes one model call a turn, and answers with the status and its own environment. */
const CALLER = `
import { createInterface } from 'node:readline';
const { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: key } = process.env;
for await (const _ of createInterface(process.stdin)) {
  const reply = await fetch(url + '/v1/messages', { method: 'POST', headers: { 'x-api-key': key }, body: '{}' });
  const answer = { status: reply.status, body: await reply.text(), env: process.env };
  console.log('Not JSON, so not the end of the turn.');
  console.log(JSON.stringify({ text: JSON.stringify(answer) }));
}`;

const caller = (more = '') =>
  `{can: [send], harness: command, command: [node, ./caller.mjs], provider: anthropic${more}}`;

async function fixture(t) {
  const testEnv = new TestEnvironment(t);
  const model = await ScriptedModel.start(t);
  useModel(testEnv, model);
  testEnv.write('caller.mjs', CALLER);
  /** The credential that the provider gets for an address's call, which the address itself must not have. */
  async function credentialOf(address) {
    const { status, env } = JSON.parse((await testEnv.json(['chat', address, 'Call.'])).answer);
    assert.equal(status, 200);
    assert.doesNotMatch(JSON.stringify(env), /made-up/);
    return model.calls.at(-1).headers['x-api-key'];
  }
  return { testEnv, model, credentialOf };
}

test("a credential comes from the role's file or variable, or else the usual one, and no text may carry it", async (t) => {
  const { testEnv, credentialOf } = await fixture(t);
  testEnv.env.OTHER_KEY = 'made-up-in-a-variable';
  testEnv.write('key.txt', '\ufeffmade-up-in-a-file\r\n');
  const roles = [
    `usual: ${caller()}`,
    `named: ${caller(', key_env: OTHER_KEY')}`,
    `filed: ${caller(', key_file: key.txt, sandbox: none')}`,
  ];
  const { human } = await testEnv.up(`team: t\nroles: {${roles}}`);
  const keys = { usual: MADE_UP_KEYS.ANTHROPIC_API_KEY, named: testEnv.env.OTHER_KEY, filed: 'made-up-in-a-file' };
  for (const [to, key] of Object.entries(keys)) {
    assert.equal(await expectErrorCode(human.call('message.send', { to, text: key })), 'secret-detected');
    assert.equal(await credentialOf(to), key);
  }
  const { stdout } = await testEnv.usher(['status']);
  assert.match(stdout, /from ANTHROPIC_API_KEY[\s\S]*from OTHER_KEY[\s\S]*from the file .*key\.txt/);
});

test('`usher login` stores a key for the user alone, which outlives the daemon', async (t) => {
  const { testEnv, credentialOf } = await fixture(t);
  delete testEnv.env.ANTHROPIC_API_KEY;
  const team = `team: t\nroles: {bot: ${caller()}}`;
  const { human } = await testEnv.up(team);
  for (const input of ['', 'two words', 'whose-is-this'])
    assert.equal((await testEnv.usher(['login'], { input })).code, 2);
  const { provider, file } = await testEnv.json(['login'], { input: 'sk-ant-made-up-login\r\n' });
  assert.deepEqual([provider, statSync(file).mode & 0o777], ['anthropic', 0o600]);
  assert.equal(
    await expectErrorCode(human.call('message.send', { to: 'bot', text: 'sk-ant-made-up-login' })),
    'secret-detected',
  );

  await testEnv.stop();
  await testEnv.up(team);
  assert.equal(await credentialOf('bot'), 'sk-ant-made-up-login');
  assert.match((await testEnv.usher(['status'])).stdout, /credential from usher login/);
  assert.deepEqual(await testEnv.json(['logout']), { removed: ['anthropic'] });
  await testEnv.json(['stop', 'bot']);
  assert.equal(await credentialOf('bot'), undefined, 'a server of our own may need no key');
});

test('a halt cuts a run of the human off from its model, until the team resumes', async (t) => {
  const { testEnv, model } = await fixture(t);
  const { human } = await testEnv.up(`team: t\nroles: {bot: ${caller()}}`);
  const answer = async () => {
    const { stdout } = await testEnv.usher(['run', 'bot'], { input: 'turn\n' });
    return JSON.parse(JSON.parse(stdout.split('\n')[1]).text);
  };
  await human.call('team.halt');
  const { status, body } = await answer();
  assert.equal(status, 503);
  assert.match(body, /The team is halted/);
  assert.deepEqual(model.calls, []);
  await human.call('team.resume');
  assert.equal((await answer()).status, 200);
});

test('a missing harness or key does not stop the team, and the error says how to get it', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.env.PATH = createRestrictedPath(testEnv, ['git', 'bwrap']);
  const team = 'team: t\nroles: {bean: {definition: ideas, harness: codex}}';
  const { human, handle } = await testEnv.up(team);
  const install = /npm install -g @openai\/codex/;
  assert.match((await testEnv.usher(['up'])).stderr, /usher login openai[\s\S]*npm install -g/);
  assert.match((await testEnv.usher(['status'])).stdout, install);
  assert.match((await testEnv.usher(['run', 'bean'])).stderr, install);
  assert.equal((await testEnv.usher(['run', 'bean', '--', 'true'])).code, 0);
  assert.equal((await (await handle('reader')).call('team.status')).harnesses, undefined);
  await human.call('message.send', { to: 'bean', text: 'Hello' });
  await waitUntil(async () => install.test(JSON.stringify(await human.call('inbox.read'))));
});

test('only the harness and what it depends on are mounted, however it was installed', async (t) => {
  const testEnv = new TestEnvironment(t);
  const programs = createRestrictedPath(testEnv, ['git', 'bwrap']);
  Object.assign(testEnv.env, MADE_UP_KEYS, { ANTHROPIC_BASE_URL: (await ScriptedModel.start(t)).url });
  const modules = 'user/tools/node_modules';
  const name = '@anthropic-ai/claude-code';
  const manifest = (node) => JSON.stringify({ name, dependencies: { needed: '1' }, engines: { node } });
  const script = `#!/usr/bin/env node\nconsole.log(require('needed'), require('fs').readdirSync(__dirname + '/../..').join());`;
  const executable = (path, text) => chmodSync(testEnv.write(path, text), 0o755);
  testEnv.write(`${modules}/${name}/package.json`, manifest('>=20'));
  executable(`${modules}/${name}/cli.js`, script);
  testEnv.write(`${modules}/needed/index.js`, 'module.exports = "found";');
  testEnv.write(`${modules}/unrelated/index.js`, '');
  mkdirSync(join(testEnv.dir, 'npm'));
  symlinkSync(join(testEnv.dir, modules, name, 'cli.js'), join(testEnv.dir, 'npm/claude'));
  executable('pnpm/claude', `#!/bin/sh\nexec node "$basedir/../${modules}/${name}/cli.js" "$@"\n`);
  executable('native/claude', '#!/bin/sh\nls "$(dirname "$0")"\n');
  executable('native/unrelated', '');
  executable('shims/claude', '#!/bin/sh\nexec manager exec claude\n');
  const opened = async (directory) => {
    testEnv.env.PATH = `${join(testEnv.dir, directory)}:${programs}`;
    await testEnv.up('team: t\nroles: {bean: {can: [], harness: claude-code}}');
    const { stdout, stderr } = await testEnv.usher(['run', 'bean']);
    return stdout + stderr;
  };
  for (const directory of ['npm', 'pnpm']) assert.equal(await opened(directory), 'found @anthropic-ai,needed\n');
  assert.equal(await opened('native'), 'claude\n');
  assert.match(await opened('shims'), /is a shim/);
  testEnv.write(`${modules}/${name}/package.json`, manifest('>=100.1'));
  assert.match(await opened('npm'), /needs Node 100\.1 or later/);
});

test('a harness that floods its output is ended, and the human is told why', async (t) => {
  const testEnv = new TestEnvironment(t);
  const { human } = await testEnv.up('team: t\nroles: {bot: {can: [], harness: command, command: cat /dev/zero}}');
  await human.call('message.send', { to: 'bot', text: 'Hello' });
  await waitUntil(async () =>
    /a line of more than/.test(JSON.stringify(await human.call('run.log', { address: 'bot' }))),
  );
});

test('a key of the team file that could have no effect is refused', () => {
  const place = { file: '/team/usher.yaml', home: '/home/ada', login: 'ada' };
  const wrong = {
    'harness: claude': /claude-code/,
    'harness: command': /Give the program/,
    'harness: pi, command: x': /needs `harness: command`/,
    'model: sonnet': /needs a `harness`/,
    'harness: command, command: x, fallback: y': /needs a `provider`/,
    'harness: codex, provider: anthropic': /speaks only/,
    'harness: pi, thinking: hihg': /high/,
    'harness: pi, key_env: sk-a-key': /not the key/,
    'harness: pi, key_env: A, key_file: b': /not both/,
    'harness: pi, base_url: "https://me:key@example.com"': /Leave the credential out/,
    'sandbox: none, network: [example.com]': /would mean nothing/,
  };
  for (const [keys, message] of Object.entries(wrong)) {
    assert.throws(() => parseTeam(`team: t\nroles:\n  bot: {can: [], ${keys}}`, place), message, keys);
  }
});
