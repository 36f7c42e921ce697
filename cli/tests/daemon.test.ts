import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { startDaemon } from '../../bus/tests/support/daemon.ts';
import { killAndWait, TestEnvironment, USHER } from '../../bus/tests/support/test-environment.ts';
import { createDaemonLogger } from '../src/daemon/logger.ts';

const TEAM = 'team: salt\nroles:\n  bot: {can: [send, read_team], sandbox: none, sends_per_minute: 1000000}\n';

test('one daemon serves a home, however many start it at once, and ends with its last team', async (t) => {
  const testEnv = new TestEnvironment(t);
  const [salt, reed] = await Promise.all([
    testEnv.up(TEAM),
    testEnv.up(TEAM.replace('salt', 'reed'), 'reed/usher.yaml'),
  ]);
  assert.equal(salt.pid, reed.pid);

  const second = await testEnv.usher(['up', '--foreground']);
  assert.equal(second.code, 1);
  assert.match(second.stderr, /already running/);
  testEnv.write('copy/usher.yaml', TEAM);
  assert.match((await testEnv.usher(['up', '-f', 'copy/usher.yaml'])).stderr, /already up, from/);

  await salt.human.call('message.send', { to: 'human', text: 'kept' });
  assert.deepEqual(await testEnv.json(['down']), { team: 'salt', was_up: true });
  assert.match((await testEnv.usher(['status'])).stderr, /usher up/);
  assert.equal((await reed.human.call('team.status')).team, 'reed');
  await testEnv.json(['down'], { cwd: join(testEnv.dir, 'reed') });
  await reed.human.closed;
  const again = await testEnv.up(TEAM);
  assert.notEqual(again.pid, salt.pid);
  assert.equal((await again.human.call('inbox.read')).messages[0].text, 'kept');
  assert.equal(existsSync(reed.socket), false);
});

test('a team that was taken down after a crash stays down', async (t) => {
  const testEnv = new TestEnvironment(t);
  const salt = await testEnv.up(TEAM);
  await killAndWait(salt.pid, salt.human);
  assert.equal((await testEnv.json(['down'])).was_up, true);
  await testEnv.up(TEAM.replace('salt', 'reed'), 'reed/usher.yaml');
  assert.equal((await testEnv.usher(['status'])).code, 1);
});

test('a wrong team file leaves the running team as it was', async (t) => {
  const testEnv = new TestEnvironment(t);
  const team = await testEnv.up(TEAM);
  const bot = await team.agent('bot');
  testEnv.write('usher.yaml', TEAM.replace('[send,', '[sned,'));
  const { code, stderr } = await testEnv.usher(['up']);
  assert.equal(code, 1);
  assert.match(stderr, /usher.yaml:3: .*Did you mean "send"/);
  await bot.call('message.send', { to: 'human', text: 'still here' });
  assert.equal((await testEnv.json(['status'])).team, 'salt');
});

test('a team file is read as people save it', async (t) => {
  const testEnv = new TestEnvironment(t);
  await testEnv.up(TEAM);
  const crlf = `\ufeff${TEAM.replace('bot', 'windows')}\nhuman: Zoë\n`.replaceAll('\n', '\r\n');
  for (const bytes of [Buffer.from(crlf), Buffer.from(crlf, 'utf16le')]) {
    testEnv.write('usher.yaml', bytes);
    await testEnv.json(['up']);
    const { human, roles } = await testEnv.json(['status']);
    assert.deepEqual([human, roles], ['Zoë', ['windows']]);
  }
});

test('a socket path that is too long is refused before anything starts', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.write('usher.yaml', TEAM);
  const home = join(testEnv.dir, 'x'.repeat(90));
  const { code, stderr } = await testEnv.usher(['up'], { env: { USHER_HOME: home } });
  assert.equal(code, 1);
  assert.match(stderr, /too long.*USHER_HOME/);
  assert.equal(existsSync(home), false);
});

test('in the foreground the daemon is the process, and a signal stops it cleanly', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.write('usher.yaml', TEAM);
  const child = spawn(process.execPath, [USHER, 'up', '--foreground', '--json'], {
    cwd: testEnv.dir,
    env: testEnv.env,
  });
  t.after(() => child.kill());
  const { pid, socket } = JSON.parse((await once(child.stdout, 'data'))[0]);
  assert.equal(pid, child.pid);
  assert.equal((await testEnv.json(['status'])).halted, false);
  child.kill('SIGTERM');
  assert.deepEqual(await once(child, 'exit'), [0, null]);
  assert.equal(existsSync(socket), false);
});

test('the daemon logs JSON lines, and no credential', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.env.ANTHROPIC_API_KEY = 'made-up-key-0123456789';
  await testEnv.up(TEAM);
  await testEnv.json(['down']);
  const log = readFileSync(join(testEnv.home, 'logs/daemon.log'), 'utf8');
  assert.deepEqual(
    log
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).msg),
    ['started', 'stopped'],
  );
  assert.ok(
    !(log + readFileSync(join(testEnv.home, 'store/usher.db'), 'latin1')).includes(testEnv.env.ANTHROPIC_API_KEY),
  );
});

test('a daemon whose own log cannot be written still serves', async (t) => {
  const testEnv = new TestEnvironment(t);
  const daemon = startDaemon(testEnv, ['sh', '-c', 'exec "$@" 2>/dev/full', 'sh']);
  await daemon.ready;
  await (await testEnv.up(TEAM)).human.call('team.halt');
  await testEnv.stop();
  assert.deepEqual(await daemon.gone, [0, null]);
});

test("the daemon's own log has a quota of errors, and a long one is set aside", async (t) => {
  const lines = [];
  const logger = createDaemonLogger({ write: (line) => lines.push(line) });
  for (let i = 0; i < 1000; i++) logger.error({}, 'the same fault');
  assert.equal(lines.length, LIMITS.faultsPerMinute + 1);

  const testEnv = new TestEnvironment(t);
  const path = testEnv.write('home/logs/daemon.log', Buffer.alloc(LIMITS.daemonLog + 1));
  await testEnv.up(TEAM);
  assert.deepEqual([readFileSync(path).length < 1000, existsSync(`${path}.old`)], [true, true]);
});
