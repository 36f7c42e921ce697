import assert from 'node:assert/strict';
import { test } from 'node:test';
import Database from 'better-sqlite3';
import { Home } from '#cli/session/home.ts';
import { SHARE_LIMITS } from '../src/protocol/limits/share.ts';
import { EmbeddedEnvironment } from './support/embedded.ts';
import { ScriptedRuns } from './support/scripted-runs.ts';
import { expectRefusal, waitUntil } from './support/test-environment.ts';
import { AuthorizationFixture } from './trust/authorization-fixture.ts';

const MiB = 2 ** 20;

function queryValue(testEnv, sql) {
  const db = new Database(new Home(testEnv.home).store, { readonly: true });
  const value = db.prepare(sql).pluck().get();
  db.close();
  return value;
}

test("guests' texts count against the guests' daily quota, through a restart", async (t) => {
  const limitMb = SHARE_LIMITS.storedMbPerDay;
  Object.assign(SHARE_LIMITS, { storedMbPerDay: 0.09 });
  t.after(() => Object.assign(SHARE_LIMITS, { storedMbPerDay: limitMb }));
  const fixture = await AuthorizationFixture.open(t);
  const guest = await fixture.createCaller('guest');
  const question = { room: guest.room, text: 'x'.repeat(20_000) };
  for (let count = 0; count < 5; count++) await guest.call('room.ask', question);
  assert.equal((await expectRefusal(guest.call('room.ask', question))).code, 'quota-exceeded');

  await fixture.testEnv.stop();
  await fixture.up();
  const another = await fixture.createGuest(await fixture.createGateway(guest.room));
  assert.equal((await expectRefusal(another.call('room.ask', question))).reason, 'storage-quota');
});

test('final responses stop at the storage quota, and the asker is told each time', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const runs = new ScriptedRuns(t, testEnv);
  await runs.up({ ann: 'stored_mb_per_day: 1' });
  runs.scriptTurns('ann', () => 'word '.repeat(2_000_000));
  const listNotices = async () => (await runs.readHumanMail()).filter((line) => line.startsWith('usher: '));
  for (let count = 1; count <= 5; count++) {
    await runs.sendAsHuman('ann', 'Answer at length.');
    await waitUntil(async () => (await listNotices()).length === count);
  }
  const [first, second] = await listNotices();
  assert.match(first, /The end of the answer from ann \(\d+ bytes\) was not stored.*`stored_mb_per_day`/);
  assert.match(second, /The answer from ann \(10000000 bytes\) was not stored/);
  const sql = `SELECT (SELECT total(length(body)) FROM log) + (SELECT total(length(event)) FROM run_events)`;
  const storedBytes = queryValue(testEnv, sql);
  assert.ok(storedBytes > 0.9 * MiB && storedBytes < 1.05 * MiB, `${storedBytes} bytes are stored`);
});

test('the subjects of decisions count against the storage quota, through a restart', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const file = 'team: t\nroles:\n  ann: {can: [raise_decisions], sandbox: none, stored_mb_per_day: 0.05}\n';
  const ann = await (await testEnv.up(file)).agent('ann');
  const question = { text: 'x'.repeat(20_000) };
  for (let count = 0; count < 3; count++) await ann.call('decision.raise', question);
  await testEnv.stop();
  await testEnv.up(file);
  const reconnected = await testEnv.connect(ann.socket);
  assert.equal((await expectRefusal(reconnected.call('decision.raise', question))).reason, 'storage-quota');
  testEnv.clock.skip(24 * 3600_000);
  assert.equal((await reconnected.call('decision.raise', question)).state, 'pending');
});

test('a transcript holds no join code, and keeps prose that resembles one', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const runs = new ScriptedRuns(t, testEnv);
  const { human } = await runs.up({ ann: 'can: [send, rooms]' });
  const { room } = await human.call('room.open', { name: 'club', preset: 'social' });
  const { code } = await human.call('room.invite', { room, role: 'guest' });
  const start = testEnv.host.launcher.start.bind(testEnv.host.launcher);
  const events = [
    { type: 'tool', tool: 'room_preview', args: JSON.stringify({ code: [...code].join(' ') }) },
    { type: 'tool', tool: 'shell', args: JSON.stringify({ command: `usher call room.preview code=${code}` }) },
    { type: 'text', text: 'She was ushered into that room.' },
  ];
  // A `command` harness reports no tool calls, so these are added to what it does report.
  testEnv.host.launcher.start = async (...args) => {
    const run = await start(...args);
    const next = run.next.bind(run);
    return Object.assign(run, { next: async (signal) => (events.length > 0 ? events.splice(0) : next(signal)) });
  };
  runs.scriptTurns('ann', () => 'Done.');
  await runs.sendAsHuman('ann', 'Join the club.');
  await waitUntil(async () => (await runs.readHumanMail()).includes('ann: Done.'));
  const transcript = queryValue(testEnv, 'SELECT group_concat(event) FROM run_events');
  assert.match(transcript, /room_preview.*She was ushered into that room/);
  assert.ok(!transcript.replaceAll(' ', '').includes(code.slice(4, 18)), transcript);
});
