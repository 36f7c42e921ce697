// Generated from the call table: a canary goes into each string argument of each call in turn.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as z from 'zod';
import { callTable } from '../src/features/call-table.ts';
import { SHARE_LIMITS } from '../src/protocol/limits/share.ts';
import { ROOM_VERBS } from '../src/protocol/room-verbs.ts';
import { resolveDecision } from './support/rooms.ts';
import { waitUntil } from './support/test-environment.ts';
import { AuthorizationFixture, buildRole } from './trust/authorization-fixture.ts';
import { buildExampleArgs } from './trust/examples.ts';
import { getRights, VERBS } from './trust/rights.ts';

const CANARY = 'canary7q';
/** The outcome of a decision quotes the first 200 characters of its subject back to the asker. */
const LONG_CANARY = `${'x'.repeat(200)}${CANARY}`;
const TINY_QUOTA_MB = 1e-6;

/** For each job, a predicate for the calls that begin it when their verb is under `ask`. */
const JOB_CALLS = {
  'approved-call': (call) => getRights(call.name).verb && !call.asksItself && !getRights(call.name).isUngated,
  land: (call) => call.name === 'working.land',
  'land-in-doubt': () => false,
};

const listCalls = (kind) => callTable.calls.filter((call) => call.handles.includes(kind));

function listJobCalls() {
  const predicates = [...callTable.jobs.keys()].map(
    (job) => JOB_CALLS[job] ?? assert.fail(`Add "${job}" to JOB_CALLS.`),
  );
  return listCalls('launch').filter((call) => predicates.some((beginsJob) => beginsJob(call)));
}

/** The example with the canary in one string argument, for each such argument that the call declares. */
function listVariants(call, { wait: _, ...example }, canary) {
  const { properties = {} } = z.toJSONSchema(call.args, { io: 'input', unrepresentable: 'any' });
  const fields = Object.keys(properties).filter((key) => properties[key].type === 'string' && !properties[key].enum);
  const variants = fields.map((key) => ({ ...example, [key]: key === 'url' ? `${example.url}?${canary}` : canary }));
  return variants.length > 0 ? variants : [example];
}

/** The number of rows, in all tables, that contain the canary. */
function countStoredCanaries({ db }) {
  const tables = db.prepare(`SELECT name FROM sqlite_schema WHERE type = 'table'`).pluck().all();
  const countRows = (name) => {
    const text = db.pragma(`table_info(${name})`).map((column) => `coalesce("${column.name}", '')`);
    return db
      .prepare(`SELECT count(*) FROM ${name} WHERE instr(${text.join(' || ')}, ?)`)
      .pluck()
      .get(CANARY);
  };
  return tables.reduce((sum, name) => sum + countRows(name), 0);
}

/** The rows after `seq` that contain the canary and are in the inbox of anyone but `sender`. */
function listDeliveredCanaries({ db }, seq, sender) {
  const sql = `SELECT type, facts FROM log WHERE seq > ? AND instr(body, ?) AND audience IS NOT NULL
               AND stream NOT LIKE 'board %' AND stream <> ?`;
  return db.prepare(sql).all(seq, CANARY, `home/${sender}`);
}

const callQuietly = (client, name, args) => client.call(name, args).catch(() => undefined);

/** Runs `trial` for each call with a new caller and the call's variants, and cleans up after each. */
async function forEachCall(fixture, calls, kind, roleName, trial, canary = CANARY) {
  for (const call of calls) {
    fixture.testEnv.clock.skip(61_000);
    const client = await fixture.createCaller(kind, `${roleName}:${fixture.createUniqueName()}`);
    await trial(call.name, client, listVariants(call, await buildExampleArgs(fixture, call.name, client), canary));
    await fixture.human.call('handle.revoke', { id: client.id });
    await fixture.cleanUp();
    client.close();
    client.gateway?.close();
  }
  assert.deepEqual(fixture.testEnv.faults, []);
}

/** Approves what `address` has asked for, until none of its jobs is left. */
function approveAll(fixture, address) {
  return waitUntil(async () => {
    const pending = fixture
      .listPendingDecisions()
      .filter(({ asker, kind }) => asker === `home/${address}` && /call|land/.test(kind));
    for (const { id } of pending) await resolveDecision(fixture.human, id).catch(() => {});
    return pending.length === 0 && !fixture.db.prepare('SELECT 1 FROM jobs WHERE address = ?').get(address);
  }, 60_000);
}

/** Makes each call at the quota and then under it. @returns the calls that stored the canary, in either case */
async function probeStorage(fixture, kind, setQuotaSpent) {
  const stored = { atQuota: [], underQuota: [] };
  await forEachCall(fixture, listCalls(kind), kind, 'ann', async (name, client, variants) => {
    for (const state of ['atQuota', 'underQuota']) {
      await setQuotaSpent(state === 'atQuota');
      const initialCount = countStoredCanaries(fixture);
      // A refusal quotes its arguments, so the variant that stores a text goes first, and the others are not counted.
      for (const args of variants.toReversed()) {
        const result = await callQuietly(client, name, args);
        const isCounted = state === 'atQuota' || result !== undefined;
        if (isCounted && countStoredCanaries(fixture) > initialCount && !stored[state].includes(name))
          stored[state].push(name);
      }
    }
  });
  return stored;
}

const setRoleQuota = (fixture, name, isSpent) =>
  fixture.up((file) => Object.assign(file.roles[name], isSpent && { stored_mb_per_day: TINY_QUOTA_MB }));

function assertIncludes(actual, expected) {
  const missing = expected.filter((name) => !actual.includes(name));
  assert.deepEqual(missing, [], 'the control run did not see the canary from these calls');
}

test('no call stores the text of a role that is at its storage quota', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const { atQuota, underQuota } = await probeStorage(fixture, 'launch', (isSpent) =>
    setRoleQuota(fixture, 'ann', isSpent),
  );
  assert.deepEqual(atQuota, []);
  assertIncludes(underQuota, [
    'message.send',
    'web.fetch',
    'web.search',
    'room.open',
    'decision.resolve',
    'task.create',
  ]);
});

test('no call stores the text of a guest once guests are at their storage quota', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const limitMb = SHARE_LIMITS.storedMbPerDay;
  const setQuotaSpent = (isSpent) => Object.assign(SHARE_LIMITS, { storedMbPerDay: isSpent ? TINY_QUOTA_MB : limitMb });
  t.after(() => setQuotaSpent(false));
  const guest = await fixture.createCaller('guest');
  await guest.call('room.ask', { room: guest.room, text: 'This is the first charge.' });
  const { atQuota, underQuota } = await probeStorage(fixture, 'guest', setQuotaSpent);
  assert.deepEqual(atQuota, []);
  assertIncludes(underQuota, ['room.send', 'room.ask', 'surface.write', 'surface.propose', 'vote.open']);
});

test('no job stores the text of a role that reached its storage quota after it asked', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const stored = [];
  const trial = async (name, client, variants) => {
    for (const args of variants) await callQuietly(client, name, args);
    await setRoleQuota(fixture, 'asker', true);
    const initialCount = countStoredCanaries(fixture);
    await approveAll(fixture, client.address);
    if (countStoredCanaries(fixture) > initialCount) stored.push(name);
    await setRoleQuota(fixture, 'asker', false);
  };
  await forEachCall(fixture, listJobCalls(), 'launch', 'asker', trial, LONG_CANARY);
  assert.deepEqual(stored, []);
  const sql = `SELECT count(*) FROM log WHERE type = 'message' AND facts ->> 'code' = 'quota-exceeded'`;
  assert.ok(fixture.db.prepare(sql).pluck().get() > 20, 'the askers were not told');
});

/** Makes each call, and approves what it asks for. @returns the calls whose canary reached another's inbox */
async function probeDelivery(fixture, calls, kind, roleName, isAllowed = () => false) {
  const delivered = [];
  await forEachCall(fixture, calls, kind, roleName, async (name, client, variants) => {
    const seq = fixture.lastSeq;
    for (const args of variants.toReversed()) await callQuietly(client, name, args);
    if (name !== 'message.send') await approveAll(fixture, client.address);
    if (!listDeliveredCanaries(fixture, seq, client.address).every(isAllowed)) delivered.push(name);
  });
  return delivered;
}

const VERBS_BUT_SEND = VERBS.filter((verb) => verb !== 'send');
/** In a room, the seat's own verbs decide, and the human gave the role `rooms` for that. */
const isRoomText = ({ facts }) => JSON.parse(facts).room !== undefined;

for (const [title, keys] of Object.entries({
  'without `send`': {},
  'with `send` under `ask`': { ask: { send: 'human' } },
})) {
  test(`no call delivers the text of a role ${title}`, async (t) => {
    const fixture = await AuthorizationFixture.open(t, (file) => {
      file.roles.ann = buildRole(VERBS_BUT_SEND, { launches: ['bob'], ...keys });
    });
    assert.deepEqual(await probeDelivery(fixture, listCalls('launch'), 'launch', 'ann', isRoomText), []);
  });
}

test('no job delivers the text of a role without `send`', async (t) => {
  const fixture = await AuthorizationFixture.open(t, (file) => {
    file.roles.asker.ask.send = undefined;
  });
  assert.deepEqual(await probeDelivery(fixture, listJobCalls(), 'launch', 'asker', isRoomText), []);
});

test("no call delivers a guest's text as a message unless its seat has `send`", async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const createRoom = fixture.openEmptyRoom.bind(fixture);
  fixture.openEmptyRoom = (creator, overrides) => createRoom(creator, { ...overrides, guest_wakes_per_hour: 100 });
  const isOtherKind = ({ type }) => type !== 'room.message';
  fixture.seatVerbs = ROOM_VERBS.filter((verb) => verb !== 'send');
  assert.deepEqual(await probeDelivery(fixture, listCalls('guest'), 'guest', 'ann', isOtherKind), []);
  fixture.seatVerbs = undefined;
  assert.deepEqual(await probeDelivery(fixture, [callTable.find('room.send')], 'guest', 'ann', isOtherKind), [
    'room.send',
  ]);
});

test('with `send`, the same calls do deliver', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const names = ['message.send', 'decision.resolve', 'task.create', 'thread.create'];
  const calls = names.map((name) => callTable.find(name));
  assert.deepEqual(await probeDelivery(fixture, calls, 'launch', 'ann'), names);
});
