import assert from 'node:assert/strict';
import { existsSync, renameSync, rmSync } from 'node:fs';
import { describe, test } from 'node:test';
import { startDaemon } from '../../bus/tests/support/daemon.ts';
import {
  expectErrorCode,
  expectRefusal,
  TestEnvironment,
  waitUntil,
} from '../../bus/tests/support/test-environment.ts';

const TEAM = 'team: t\nroles:\n  bot: {can: [send, read_team], sandbox: none}\n';

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Starts a team, and kills its daemon when the test ends, before the world's own clean-up would wait for it. */
async function startTeam(t) {
  const pids = [];
  t.after(() => {
    for (const pid of pids.filter(isAlive)) process.kill(pid, 'SIGKILL');
  });
  const testEnv = new TestEnvironment(t);
  const team = await testEnv.up(TEAM);
  pids.push(team.pid);
  return { testEnv, team };
}

const REMOVALS = {
  deleted: (home) => rmSync(home, { recursive: true }),
  moved: (home) => renameSync(home, `${home}-old`),
};

for (const [how, remove] of Object.entries(REMOVALS)) {
  test(`a daemon whose home is ${how} acknowledges no further write, and exits`, async (t) => {
    const { testEnv, team } = await startTeam(t);
    remove(testEnv.home);
    await assert.rejects(team.human.call('message.send', { to: 'bot', text: 'Lost?' }), { name: 'Disconnected' });
  });
}

test("a daemon whose home was deleted leaves its successor's sockets and store alone", async (t) => {
  const { testEnv, team } = await startTeam(t);
  // Suspended, it can't notice before the successor has started.
  process.kill(team.pid, 'SIGSTOP');
  rmSync(testEnv.home, { recursive: true });
  const successor = await testEnv.up(TEAM);
  await successor.human.call('message.send', { to: 'human', text: 'Kept.' });
  process.kill(team.pid, 'SIGTERM');
  process.kill(team.pid, 'SIGCONT');
  await team.human.closed;
  assert.ok(existsSync(successor.socket) && existsSync(`${testEnv.home}/store/usher.db-wal`));
  assert.equal((await testEnv.json(['status'])).team, 't');
  assert.equal((await testEnv.json(['log', 'verify'])).ok, true);
});

describe('with a daemon that does not answer', { concurrency: true, timeout: 120_000 }, () => {
  test('each command reports it with the cure, and `halt` resumes it', async (t) => {
    const { testEnv, team } = await startTeam(t);
    const bot = await team.agent('bot');
    process.kill(team.pid, 'SIGSTOP');
    const commands = [['up'], ['status'], ['ps'], ['watch'], ['call', '--socket', bot.socket, 'inbox.read']];
    for (const { code, stderr } of await Promise.all(commands.map((args) => testEnv.usher(args)))) {
      assert.equal(code, 1);
      assert.match(stderr, new RegExp(`has not answered for 8 s.*kill -CONT ${team.pid}`));
    }
    const { code, stderr } = await testEnv.usher(['halt']);
    assert.deepEqual([code, /SIGCONT/.test(stderr), /SIGKILL/.test(stderr)], [0, true, false], stderr);
    assert.equal(await expectErrorCode(bot.call('inbox.read')), 'halted');
  });

  for (const command of ['halt', 'down']) {
    test(`\`${command}\` kills it if SIGCONT doesn't help, and is recorded`, async (t) => {
      const testEnv = new TestEnvironment(t);
      // The preloaded handler blocks the event loop for good.
      const script = testEnv.write(
        'block.cjs',
        "process.on('SIGUSR2', () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0));",
      );
      const daemon = startDaemon(testEnv, ['env', `NODE_OPTIONS=--require ${script}`]);
      t.after(() => daemon.kill());
      await daemon.ready;
      await testEnv.up(TEAM);
      process.kill(daemon.pid, 'SIGUSR2');
      const { code, stderr } = await testEnv.usher([command]);
      assert.deepEqual([code, /SIGKILL/.test(stderr)], [0, true], stderr);
      await daemon.gone;
      assert.match((await testEnv.usher(['status'])).stderr, /isn't up/);
      await testEnv.up(TEAM);
      assert.equal((await testEnv.json(['status'])).halted, command === 'halt');
    });
  }

  test('a long poll on a healthy daemon is not mistaken for that', async (t) => {
    const { testEnv } = await startTeam(t);
    const { code, stderr } = await testEnv.usher(['call', 'inbox.read', '{"wait": 11}']);
    assert.equal(code, 0, stderr);
  });
});

test('handles and connections stop short of the descriptor limit, and the human can still halt and stop', async (t) => {
  const testEnv = new TestEnvironment(t);
  const daemon = startDaemon(testEnv, ['prlimit', '--nofile=256:256']);
  t.after(() => daemon.kill());
  await daemon.ready;
  const team = await testEnv.up(TEAM);
  const bot = await team.agent('bot');
  const createHandles = async () => {
    for (;;) await team.human.call('handle.new', { kind: 'reader' });
  };
  const { code, reason, limit } = await expectRefusal(createHandles());
  assert.deepEqual({ code, reason, limit }, { code: 'quota-exceeded', reason: 'descriptor-limit', limit: 256 });
  for (let count = 0; count < 100; count++) {
    const client = await testEnv.connect(bot.socket);
    await client.closed;
    if (count === 0) assert.equal(await expectErrorCode(client.call('session.describe')), 'quota-exceeded');
  }
  assert.deepEqual(await testEnv.json(['halt']), { halted: true });
  assert.equal((await testEnv.json(['status'])).halted, true);
  assert.equal((await testEnv.json(['down'])).was_up, true);
  await waitUntil(() => !isAlive(daemon.pid));
  assert.deepEqual(daemon.faults(), []);
});
