// scripts/test-durability.sh runs this with SMALL_DISK naming a small file system of its own, which holds usher's home.
import assert from 'node:assert/strict';
import { appendFileSync, existsSync, mkdirSync, readdirSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { MiB } from '../../src/protocol/limits/core.ts';
import { readMail } from '../support/rooms.ts';
import { expectErrorCode, expectRefusal, TestEnvironment } from '../support/test-environment.ts';

const DISK = process.env.SMALL_DISK;
const FILLER = join(DISK, 'filler');
const TEAM = 'team: t\nroles:\n  bot: {can: [send, read_team], sandbox: none, sends_per_minute: 100000}';

function fillDisk() {
  const { blocks, bsize } = statfsSync(DISK);
  assert.ok(blocks * bsize <= 64 * MiB, `${DISK} is not a small disk`);
  assert.throws(() => appendFileSync(FILLER, Buffer.alloc(blocks * bsize)), { code: 'ENOSPC' });
}

/** Starts a team, fills its disk, and sends mail until it is refused. `checkMail` verifies the acknowledged mail. */
async function startOnFullDisk(t, beforeFill) {
  t.after(() => rmSync(FILLER, { force: true }));
  const testEnv = new TestEnvironment(t);
  testEnv.home = testEnv.env.USHER_HOME = join(DISK, 'home');
  t.after(() => rmSync(testEnv.home, { recursive: true }));
  const team = await testEnv.up(TEAM);
  const bot = await team.agent('bot');
  const sent = [];
  let count = 0;
  async function send() {
    const text = `${count++} ${'x'.repeat(3000)}`;
    await bot.call('message.send', { to: 'human', text });
    sent.push(text);
  }
  await send();
  beforeFill?.(testEnv);
  fillDisk();
  const sendUntilRefused = async () => {
    for (;;) await send();
  };
  const refusals = await Promise.all(Array.from({ length: 8 }, () => expectRefusal(sendUntilRefused())));
  for (const { code, message } of refusals) assert.match(`${code} ${message}`, /^store-failed .*disk is full/);
  const checkMail = async (human) => {
    assert.deepEqual(
      (await readMail(human)).map(({ text }) => text),
      sent,
    );
    assert.equal((await testEnv.json(['log', 'verify'])).ok, true);
  };
  return { testEnv, team, bot, send, checkMail };
}

test('a full disk refuses writes clearly, still serves reads, and recovers without a restart', async (t) => {
  const { testEnv, team, bot, send, checkMail } = await startOnFullDisk(t);
  assert.equal(await expectErrorCode(bot.call('team.halt')), 'human-required');
  assert.equal((await testEnv.json(['status'])).team, 't');
  const { code, stderr } = await testEnv.usher(['backup']);
  assert.deepEqual([code, /No backup was made.*(space|full)/.test(stderr)], [1, true], stderr);
  assert.deepEqual(existsSync(join(testEnv.home, 'backups')) ? readdirSync(join(testEnv.home, 'backups')) : [], []);
  await testEnv.json(['backup', 'elsewhere']);

  rmSync(FILLER);
  await send();
  await checkMail(team.human);
});

test('the human can halt a team on a full disk', async (t) => {
  const { testEnv, bot } = await startOnFullDisk(t);
  await testEnv.json(['halt']);
  assert.equal(await expectErrorCode(bot.call('inbox.read')), 'halted');
});

test("any client of the human's handle can halt on a full disk, and an agent's attempt leaves the reserve", async (t) => {
  const { testEnv, team, bot } = await startOnFullDisk(t);
  assert.equal(await expectErrorCode(bot.call('team.halt')), 'human-required');
  assert.ok(existsSync(join(testEnv.home, 'store/reserve')));
  assert.deepEqual(await team.human.call('team.halt'), { halted: true });
  assert.equal(await expectErrorCode(bot.call('inbox.read')), 'halted');
});

test('the human can take a team down on a full disk', async (t) => {
  const { testEnv, team, checkMail } = await startOnFullDisk(t);
  assert.equal((await testEnv.json(['down'])).was_up, true);
  await team.human.closed;
  rmSync(FILLER);
  await checkMail((await testEnv.up(TEAM)).human);
});

test('the human can prune on a full disk, which frees space for writes and for the reserve', async (t) => {
  const { testEnv, send } = await startOnFullDisk(t, ({ home }) => {
    mkdirSync(join(home, 'agents/t/gone/_/home'), { recursive: true });
    writeFileSync(join(home, 'agents/t/gone/_/home/cache'), Buffer.alloc(16 * MiB));
  });
  assert.equal((await testEnv.json(['prune', 'gone'])).workspaces[0].outcome, 'removed');
  await send();
  fillDisk();
  await assert.rejects(async () => {
    for (;;) await send();
  }, /disk is full/);
  await testEnv.json(['halt']);
});

test('a daemon that is killed on a full disk loses nothing, and starts once there is space', async (t) => {
  const { testEnv, team, checkMail } = await startOnFullDisk(t);
  process.kill(team.pid, 'SIGKILL');
  await team.human.closed;
  fillDisk();
  const { code, stderr } = await testEnv.usher(['up']);
  assert.ok(code !== 0 && /space|full/.test(stderr), stderr);
  rmSync(FILLER);
  await checkMail((await testEnv.up(TEAM)).human);
});
