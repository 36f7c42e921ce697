import assert from 'node:assert/strict';
import { createConnection } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { measureMedianMs } from '../../scripts/bench/measurement.ts';
import { encodeFrame, encodeValue } from '../src/protocol/frame.ts';
import { LIMITS, MiB } from '../src/protocol/limits/core.ts';
import { readDatabase } from '../src/store/open.ts';
import { readMemoryMb, startDaemon } from './support/daemon.ts';
import { FLOODS, startFlood } from './support/floods.ts';
import { SOAK } from './support/soak.ts';
import { expectErrorCode, TestEnvironment, waitUntil } from './support/test-environment.ts';

const STORED_MB = 2;
const TEAM = `team: t
roles:
  greedy: {can: [send, read_team], sandbox: none, sends_per_minute: 100000000, stored_mb_per_day: ${STORED_MB}}
  modest: {can: [send], sandbox: none}`;
const FLOOD_MS = SOAK ? 20_000 : 1000;
/** Most of this allowance is garbage that V8 has not collected yet. */
const MAX_GROWTH_MB = 400;

async function startFixture(t) {
  const testEnv = new TestEnvironment(t);
  const daemon = startDaemon(testEnv);
  t.after(() => daemon.kill());
  await daemon.ready;
  const team = await testEnv.up(TEAM);
  await team.human.call('message.send', { to: 'human', text: 'x'.repeat(LIMITS.text) });
  return { testEnv, daemon, team, greedy: await team.agent('greedy'), modest: await team.agent('modest') };
}

function queryLog(testEnv, sql) {
  const db = readDatabase(join(testEnv.home, 'store/usher.db'));
  const values = db.prepare(sql).pluck().all();
  db.close();
  return values;
}

for (const [description, flood] of Object.entries(FLOODS)) {
  test(`an agent that ${description} grows neither memory nor the log without bound, and can be halted`, async (t) => {
    const { testEnv, daemon, team, greedy, modest } = await startFixture(t);
    const [initialMemoryMb, startedAt] = [readMemoryMb(daemon.pid), Date.now()];
    const { counts, stop } = startFlood(greedy.socket, flood);
    try {
      await sleep(FLOOD_MS);
      await waitUntil(() => counts.written > 10 * (flood.chunkSize ?? flood.bytes.length));
      await modest.call('message.send', { to: 'human', text: 'still served' });
      const haltMs = [];
      for (let i = 0; i < (SOAK ? 5 : 1); i++) {
        await team.human.call('team.resume');
        const requestedAt = performance.now();
        await testEnv.json(['halt']);
        haltMs.push(Math.round(performance.now() - requestedAt));
      }
      // On a busy machine, Node's startup dominates a command's duration, so time the call separately.
      const callMs = Math.round(await measureMedianMs(() => team.human.call('team.halt'), 5));
      const growthMb = Math.round(readMemoryMb(daemon.pid, 'VmHWM') - initialMemoryMb);
      t.diagnostic(`team.halt on an open connection in ${callMs} ms`);
      t.diagnostic(
        `${JSON.stringify(counts)}, at most ${growthMb} MB more memory, usher halt in ${haltMs.join(', ')} ms`,
      );
      assert.equal(await expectErrorCode(modest.call('message.send', { to: 'human', text: 'halted' })), 'halted');
      assert.ok(growthMb < MAX_GROWTH_MB, `${growthMb} MB`);
      if (SOAK) assert.ok(Math.max(...haltMs) < 1000, `${haltMs} ms`);
    } finally {
      stop();
    }

    const minutes = Math.ceil((Date.now() - startedAt) / 60_000);
    const [refusals] = queryLog(testEnv, `SELECT count(*) FROM log WHERE type LIKE 'refusal%' AND actor = 't/greedy'`);
    assert.ok(refusals <= (minutes + 1) * (LIMITS.refusalsPerMinute + 1), `${refusals} rows`);
    const [bytes] = queryLog(testEnv, `SELECT total(length(body)) FROM log WHERE actor = 't/greedy'`);
    assert.ok(bytes <= STORED_MB * MiB, `${bytes} bytes`);
    // The agent's quotas are released when the flood stops.
    await waitUntil(() => greedy.call('session.describe'));
    assert.deepEqual(daemon.faults(), []);
  });
}

// Memory usage shows missing backpressure only after a long flood. The number of started requests shows it immediately.
test("an agent's requests are not begun while it leaves replies unread, on any of its connections", async (t) => {
  const { testEnv, team, greedy } = await startFixture(t);
  await greedy.call('message.send', { to: 'human', text: 'x'.repeat(LIMITS.text) });
  const largeReply = encodeValue([1, 'trail.read', { from: 'greedy', to: 'human' }]);
  const markerRequest = encodeValue([2, 'message.send', { to: 'modest', text: 'begun' }]);
  const [connections, requestsPerConnection] = [4, LIMITS.inFlight / 4];
  const sockets = Array.from({ length: connections }, () => createConnection(greedy.socket).pause());
  const countStartedRequests = () => queryLog(testEnv, `SELECT count(*) FROM log WHERE body = 'begun'`)[0];
  try {
    for (const socket of sockets)
      socket.write(encodeFrame(Array(requestsPerConnection).fill([largeReply, markerRequest]).flat()));
    let count = await waitUntil(countStartedRequests);
    // Each write by the human gives the scheduler a chance to serve the agent.
    let previousCount = 0;
    while (count > previousCount) {
      for (let i = 0; i < 10; i++) await team.human.call('message.send', { to: 'human', text: 'a turn' });
      previousCount = count;
      count = countStartedRequests();
    }
    assert.ok(count < 0.6 * connections * requestsPerConnection, `${count} were begun`);
    for (const socket of sockets) socket.resume();
    await waitUntil(() => countStartedRequests() === connections * requestsPerConnection, 60_000);
  } finally {
    for (const socket of sockets) socket.destroy();
  }
});

test('every one of a million refusals is counted, in a few rows', async (t) => {
  const { testEnv, daemon, greedy } = await startFixture(t);
  const [initialMemoryMb, startedAt] = [readMemoryMb(daemon.pid), Date.now()];
  const total = SOAK ? 1_000_000 : 10_000;
  for (let sent = 0; sent < total; sent += 1000) {
    const codes = await Promise.all(Array.from({ length: 1000 }, () => expectErrorCode(greedy.call('team.halt'))));
    assert.deepEqual([...new Set(codes)], ['human-required']);
  }
  const growthMb = Math.round(readMemoryMb(daemon.pid, 'VmHWM') - initialMemoryMb);
  await daemon.kill('SIGTERM');
  const counts = queryLog(
    testEnv,
    `SELECT coalesce(facts ->> '$.counts."human-required"', 1) FROM log WHERE type LIKE 'refusal%'`,
  );
  t.diagnostic(`${total} refusals in ${counts.length} rows, with at most ${growthMb} MB more memory`);
  assert.equal(
    counts.reduce((sum, count) => sum + count),
    total,
  );
  assert.ok(counts.length <= Math.ceil((Date.now() - startedAt) / 60_000) * (LIMITS.refusalsPerMinute + 1));
  assert.ok(growthMb < MAX_GROWTH_MB);
});
