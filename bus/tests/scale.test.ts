import assert from 'node:assert/strict';
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { measureInterleaved, measureMedianMs } from '../../scripts/bench/measurement.ts';
import { MiB } from '../src/protocol/limits/core.ts';
import { readMemoryMb, startDaemon } from './support/daemon.ts';
import { fillLog } from './support/fill.ts';
import { SOAK } from './support/soak.ts';
import { TestEnvironment } from './support/test-environment.ts';

const TEAM = 'team: t\nroles:\n  bot: {can: [send, read_team], sandbox: none, sends_per_minute: 100000000}';
const AGENT_COUNT = SOAK ? 1000 : 100;
const ROW_COUNTS = { small: 2000, large: SOAK ? 10_000_000 : 100_000 };
const ADDRESSES = Array.from({ length: AGENT_COUNT }, (_, i) => `bot:n${i}`);

/** Returns the megabytes that `pid` has read. Unlike elapsed time, this is independent of machine load. */
const getMegabytesRead = (pid) => Number(/rchar: (\d+)/.exec(readFileSync(`/proc/${pid}/io`, 'utf8'))[1]) / MiB;

/** Creates a team with a handle for each agent, and a log of `rowCount` rows. */
async function createTeamFixture(t, rowCount) {
  const testEnv = new TestEnvironment(t);
  let daemon = startDaemon(testEnv);
  t.after(() => daemon.kill());
  await daemon.ready;
  const team = await testEnv.up(TEAM);
  const sockets = (await Promise.all(ADDRESSES.map(team.agent))).map(({ socket }) => socket);
  await daemon.kill('SIGTERM');
  const store = join(testEnv.home, 'store/usher.db');
  fillLog(store, { team: 't', rows: rowCount, addresses: ADDRESSES });
  const fixture = {
    testEnv,
    megabytes: Math.round(statSync(store).size / MiB),
    getPid: () => daemon.pid,
    /** @returns the milliseconds until the new daemon has answered the human */
    async restart() {
      await daemon.kill('SIGTERM');
      return measureMedianMs(async () => {
        daemon = startDaemon(testEnv);
        await daemon.ready;
        fixture.human = await testEnv.connect(team.socket);
        await fixture.human.call('team.status');
      });
    },
    async connectAll() {
      fixture.agents = await Promise.all(sockets.map((socket) => testEnv.connect(socket)));
      fixture.cursors = [];
    },
    readNewestPage: async () => assert.equal((await fixture.human.call('trail.read', { last: 50 })).events.length, 50),
    /** Every agent waits for mail, and receives one message from the next agent. */
    async exchangeMail() {
      const { agents, cursors } = fixture;
      const reads = agents.map((agent, i) => agent.call('inbox.read', { after: cursors[i], wait: 50 }));
      await Promise.all(agents.map((agent, i) => agent.call('message.send', { to: ADDRESSES.at(i - 1), text: 'new' })));
      for (const [i, { messages, next }] of (await Promise.all(reads)).entries()) {
        assert.deepEqual(
          messages.map(({ text }) => text),
          ['new'],
        );
        cursors[i] = next;
      }
    },
  };
  return fixture;
}

test('with many agents connected, a large log costs at most twice what a small one does', async (t) => {
  const teams = {
    small: await createTeamFixture(t, ROW_COUNTS.small),
    large: await createTeamFixture(t, ROW_COUNTS.large),
  };
  t.diagnostic(
    `${AGENT_COUNT} agents; ${ROW_COUNTS.small} rows against ${ROW_COUNTS.large}, which take ${teams.large.megabytes} MB`,
  );
  async function compare(metric, rounds, measure, maxRatio = 2) {
    const { small, large } = await measureInterleaved(rounds, {
      small: () => measure(teams.small),
      large: () => measure(teams.large),
    });
    const figures = `${metric}: ${small.median.toFixed(2)} against ${large.median.toFixed(2)}`;
    t.diagnostic(figures);
    assert.ok(large.median <= maxRatio * small.median, figures);
  }

  await compare('MB read to start and give the newest page', 1, async (team) => {
    await team.restart();
    await team.readNewestPage();
    return getMegabytesRead(team.getPid());
  });
  if (SOAK) await compare('ms to start', 9, (team) => team.restart());
  for (const team of Object.values(teams)) await team.connectAll();
  if (SOAK) await compare('ms for the newest page', 9, (team) => measureMedianMs(team.readNewestPage, 200));
  if (SOAK)
    await compare('ms for every agent to send and get a message', 9, (team) => measureMedianMs(team.exchangeMail));

  const memorySamplesMb = [];
  for (let phase = 0; phase < 3; phase++) {
    for (const team of Object.values(teams)) for (let i = 0; i < (SOAK ? 100 : 3); i++) await team.exchangeMail();
    memorySamplesMb.push(Math.round(readMemoryMb(teams.large.getPid())));
  }
  await compare('MB of memory', 1, (team) => readMemoryMb(team.getPid()), 1.5);
  t.diagnostic(`MB of memory as the mail went on: ${memorySamplesMb.join(', ')}`);
  if (SOAK) assert.ok(memorySamplesMb[2] <= 1.25 * memorySamplesMb[0]);
  assert.ok((await teams.large.testEnv.json(['log', 'verify'])).rows > ROW_COUNTS.large);
});
