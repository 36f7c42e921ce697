import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { appendFileSync, cpSync, readFileSync, symlinkSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { expectErrorCode, TestEnvironment, USHER } from '../../bus/tests/support/test-environment.ts';

const TEAM = 'team: salt\nsecrets: [TOKEN]\nroles:\n  bot: {can: [send], sandbox: none}\n';

/** A second installation of usher, whose version can be set. */
function install(testEnv, version) {
  const root = join(testEnv.dir, 'other');
  cpSync(dirname(USHER), join(root, 'dist'), { recursive: true, filter: (path) => !path.endsWith('.cache') });
  symlinkSync(join(dirname(USHER), '../node_modules'), join(root, 'node_modules'));
  testEnv.write('other/package.json', '{"type": "module"}');
  const { version: current } = JSON.parse(readFileSync(join(dirname(USHER), '../package.json'), 'utf8'));
  for (const file of ['cli.js', 'daemon.js'].map((name) => join(root, 'dist', name))) {
    writeFileSync(file, readFileSync(file, 'utf8').replaceAll(`"${current}"`, `"${version}"`));
  }
  const options = { cwd: testEnv.dir, env: testEnv.env, stdio: 'pipe' };
  const usher = (...args) =>
    JSON.parse(execFileSync(process.execPath, [join(root, 'dist/usher.cjs'), '--json', ...args], options));
  const begin = (...args) => promisify(execFile)(process.execPath, [join(root, 'dist/usher.cjs'), ...args], options);
  return { usher, begin, daemon: join(root, 'dist/daemon.js') };
}

test('any command replaces an older daemon, and its teams keep their handles and credentials', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.env.TOKEN = 'made-up-0123456789';
  const team = await testEnv.up(TEAM);
  const bot = await team.agent('bot');
  const token = testEnv.env.TOKEN;
  delete testEnv.env.TOKEN;

  assert.equal(install(testEnv, '99.0.0').usher('status').team, 'salt');
  await team.human.closed;
  const back = await testEnv.connect(bot.socket);
  assert.equal(await expectErrorCode(back.call('message.send', { to: 'human', text: token })), 'secret-detected');
  // An older command leaves a newer daemon alone.
  await testEnv.json(['status']);
  await back.call('message.send', { to: 'human', text: 'the same connection' });
});

test('commands that meet an upgrade wait for it, and none starts a daemon without the credentials', async (t) => {
  const testEnv = new TestEnvironment(t);
  const token = 'made-up-0123456789';
  testEnv.env.TOKEN = token;
  const team = await testEnv.up(TEAM);
  delete testEnv.env.TOKEN;
  testEnv.write('second/usher.yaml', 'team: second');
  // The command that has stopped the old daemon is slow to start the new one.
  const slow = `const processes = require('node:child_process');
const { spawn } = processes;
processes.spawn = (...args) => (Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2000), spawn(...args));
require('node:module').syncBuiltinESMExports();`;
  const { begin } = install(testEnv, '99.0.0');
  testEnv.env.NODE_OPTIONS = `--require ${testEnv.write('slow.cjs', slow)}`;
  const first = begin('status');
  delete testEnv.env.NODE_OPTIONS;
  await team.human.closed;
  const others = await Promise.allSettled([first, begin('status'), begin('up', '-f', 'second/usher.yaml')]);
  await begin('down', '-f', 'second/usher.yaml');

  const human = await testEnv.connect(team.socket);
  assert.equal(await expectErrorCode(human.call('message.send', { to: 'bot', text: token })), 'secret-detected');
  assert.deepEqual(
    others.flatMap(({ reason }) => reason?.stderr ?? []),
    [],
  );
});

test('a rebuilt installation replaces its daemon only if the daemon has changed', async (t) => {
  const testEnv = new TestEnvironment(t);
  await testEnv.up(TEAM);
  const { usher, daemon } = install(testEnv, '99.0.0');
  const { pid } = usher('up');
  utimesSync(daemon, new Date(), new Date());
  assert.equal(usher('up').pid, pid);
  appendFileSync(daemon, '\n// changed\n');
  assert.notEqual(usher('up').pid, pid);
});

test('a bridge goes on working after an upgrade', async (t) => {
  const testEnv = new TestEnvironment(t);
  const team = await testEnv.up(TEAM.replace('secrets: [TOKEN]', ''));
  const args = [USHER, 'mcp', '--socket', (await team.handle('launch', 'bot')).socket];
  const bridge = new Client({ name: 'test', version: '1' });
  t.after(() => bridge.close());
  await bridge.connect(new StdioClientTransport({ command: process.execPath, args }));
  const send = (text) => bridge.callTool({ name: 'send_message', arguments: { to: 'human', text } });
  await send('before');
  assert.notEqual(install(testEnv, '99.0.0').usher('up').pid, team.pid);
  await send('after');
  assert.deepEqual(
    (await testEnv.json(['inbox'])).messages.map(({ text }) => text),
    ['before', 'after'],
  );
});
