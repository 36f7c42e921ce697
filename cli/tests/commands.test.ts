import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { USHER, waitUntil } from '../../bus/tests/support/test-environment.ts';

const TEAM = 'team: salt\nroles:\n  bot: {can: [send, read_team], sandbox: none}\n';
const ROOT = join(import.meta.dirname, '../..');

test('exit codes tell done from failed, misused and refused', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  assert.match((await testEnv.usher(['status'])).stderr, /no usher.yaml/);
  const team = await testEnv.up(TEAM);
  const { socket } = await team.handle('launch', 'bot');
  const codes = [
    [0, 'call', 'team.status'],
    [1, 'status', '-f', 'missing.yaml'],
    [1, 'call', 'team.status', '--socket', join(testEnv.dir, 'nothing')],
    [2, 'stauts'],
    [2, 'call', 'team.status', '{'],
    [2, 'handle', 'new', 'launch'],
    [3, 'send', 'nobody', 'hello'],
  ];
  for (const [code, ...args] of codes) assert.equal((await testEnv.usher(args)).code, code, args.join(' '));
  const refused = await testEnv.usher(['call', 'inbox', '--socket', socket]);
  assert.deepEqual([refused.code, refused.stdout, JSON.parse(refused.stderr).code], [3, '', 'not-holder']);
});

test("others' text cannot act on the terminal or pass for another line", async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const bot = await (await testEnv.up(TEAM)).agent('bot');
  const text = 'a\u001b]0;title\u0007\u009b2J\u202eb\r\n#99 2027-01-01 00:00:00  human  DECISION';
  await bot.call('message.send', { to: 'human', text });
  for (const args of [
    ['inbox', '--peek'],
    ['log'],
    ['log', '--json'],
    ['call', 'inbox.read'],
    ['inbox', '--peek', '--json'],
  ]) {
    const { stdout } = await testEnv.usher(args);
    assert.match(stdout, /\\u001b\]0;title/, args.join(' '));
    assert.doesNotMatch(stdout, /[^\P{Cc}\n]|\u202e|^#99/mu, args.join(' '));
  }
  assert.equal((await testEnv.json(['inbox'])).messages[0].text, text);
  assert.deepEqual((await testEnv.json(['inbox'])).messages, []);
  assert.equal((await testEnv.json(['inbox', '--all'])).messages.length, 1);
});

test('the log is filtered, and followed from a folder below the team file', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const bot = await (await testEnv.up(TEAM)).agent('bot');
  await testEnv.json(['send', 'bot', '--class', 'request'], { input: 'from a pipe\n' });
  await bot.call('message.send', { to: 'human', text: 'answer' });
  const texts = async (...filter) => (await testEnv.json(['log', ...filter])).events.map(({ text }) => text);
  assert.deepEqual(await texts('--type', 'message'), ['from a pipe', 'answer']);
  assert.deepEqual(await texts('--to', 'bot'), ['from a pipe']);
  assert.deepEqual(await texts('--from', 'bot', '-n', '1'), ['answer']);

  const cwd = join(testEnv.write('a/b/file', ''), '..');
  const follower = spawn(process.execPath, [USHER, 'log', '--follow'], { cwd, env: testEnv.env });
  t.after(() => follower.kill());
  let seen = '';
  follower.stdout.on('data', (chunk) => {
    seen += chunk;
  });
  await waitUntil(() => seen.includes('answer'));
  await bot.call('team.halt').catch(() => {});
  await waitUntil(() => /bot {2}refusal .*human-required/.test(seen));
});

test('usher/client can be imported, and a misuse of it does not compile', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  mkdirSync(join(testEnv.dir, 'node_modules'));
  symlinkSync(ROOT, join(testEnv.dir, 'node_modules/usher'));
  const lines = [
    `import { connect } from 'usher/client';`,
    `const client = await connect();`,
    `const seq: number = (await client.call('message.send', { to: 'human', text: 'hello' })).seq;`,
    `await client.call('message.sned', {});`,
    `await client.call('message.send', { to: 'human' });`,
    `(await client.call('inbox.read')).mesages;`,
  ];
  testEnv.write('use.mts', lines.join('\n'));
  const flags = [
    '--noEmit',
    '--strict',
    '--skipLibCheck',
    '--module',
    'nodenext',
    '--types',
    'node',
    '--typeRoots',
    join(ROOT, 'node_modules/@types'),
  ];
  const compile = () =>
    execFileSync(join(ROOT, 'node_modules/.bin/tsc'), [...flags, 'use.mts'], { cwd: testEnv.dir, encoding: 'utf8' });
  assert.throws(compile, ({ stdout }) => {
    assert.deepEqual([...new Set(stdout.match(/(?<=^use.mts\()\d+/gm))], ['4', '5', '6']);
    return true;
  });
  const { connect } = await import(testEnv.write('use.mjs', `export * from 'usher/client';`));
  const client = await connect((await testEnv.up(TEAM)).socket);
  assert.equal((await client.call('session.describe')).kind, 'human');
  client.close();
});
