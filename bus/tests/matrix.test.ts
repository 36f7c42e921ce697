import assert from 'node:assert/strict';
import { test } from 'node:test';
import { callTable } from '../src/features/call-table.ts';
import { ROOM_VERBS } from '../src/protocol/room-verbs.ts';
import { expectRefusal } from './support/test-environment.ts';
import { AuthorizationFixture, buildRole } from './trust/authorization-fixture.ts';
import { buildExampleArgs, EXAMPLES } from './trust/examples.ts';
import { DEFINITIONS, DENIAL_CODES, getRights, RIGHTS, SEAT_VERBS, VERBS } from './trust/rights.ts';

const CALL_NAMES = Object.keys(RIGHTS);
const teamCalls = CALL_NAMES.filter((name) => !getRights(name).kinds.includes('control'));

/** Arguments are validated after the kind, holder, halt and verb checks. These reach validation and have no effect. */
const INVALID_ARGS = { no_such_key: true };
const AUTHORIZED_CODE = 'invalid-request';

async function getRefusalCode(client, name) {
  const { code, verb } = await expectRefusal(client.call(name, INVALID_ARGS));
  return verb ? `${code} ${verb}` : code;
}

async function assertRefusalCodes(client, label, getExpectedCode) {
  const rows = await Promise.all(
    CALL_NAMES.map(async (name) => [name, await getRefusalCode(client, name), getExpectedCode(name)]),
  );
  const mismatches = rows.filter(([, actual, expected]) => actual !== expected);
  assert.deepEqual(
    mismatches.map(([name, actual, expected]) => `${label}: ${name} gave ${actual}, not ${expected}`),
    [],
  );
  return rows.length;
}

test('every call has a row of rights and an example', () => {
  const missing = callTable.calls.flatMap(({ name, handles }) =>
    [
      name in RIGHTS
        ? []
        : `In bus/tests/trust/rights.ts, add to RIGHTS who may make it: '${name}': 'agent:VERB human reader' (those that apply).`,
      name in EXAMPLES || handles.join() === 'control'
        ? []
        : `In bus/tests/trust/examples.ts, add to EXAMPLES arguments with which it succeeds: '${name}': { ... }.`,
    ].flat(),
  );
  const obsoleteNames = [...new Set([...CALL_NAMES, ...Object.keys(EXAMPLES)])].filter((name) => !callTable.find(name));
  assert.deepEqual(
    [...missing, ...obsoleteNames.map((name) => `Remove '${name}' from bus/tests/trust: no such call exists.`)],
    [],
  );
});

test('each kind of handle is let in to its own calls and no others', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  for (const kind of ['human', 'reader', 'tester', 'gateway', 'guest', 'control']) {
    await assertRefusalCodes(await fixture.createCaller(kind), kind, (name) => {
      const { kinds } = getRights(name);
      if (kinds.includes(kind)) return AUTHORIZED_CODE;
      return DENIAL_CODES[kind] ?? (kinds.includes('launch') ? 'agent-required' : 'not-permitted');
    });
  }
});

test('an agent is let in by its verbs alone, while it is the holder and the team is not halted', async (t) => {
  const roles = {
    none: [],
    ...Object.fromEntries(
      VERBS.flatMap((verb) => [
        [`only-${verb}`, [verb]],
        [`but-${verb}`, VERBS.filter((other) => other !== verb)],
      ]),
    ),
  };
  const fixture = await AuthorizationFixture.open(t, (file) => {
    for (const [name, can] of Object.entries(roles))
      file.roles[name] = buildRole(can, can.includes('launch') ? { launches: ['bob'] } : {});
    for (const definition of Object.keys(DEFINITIONS)) file.roles[definition] = { definition, sandbox: 'none' };
  });
  for (const [name, verbs] of Object.entries(DEFINITIONS)) roles[name] = verbs.split(' ');

  let cellCount = 0;
  for (const [name, can] of Object.entries(roles)) {
    const client = await fixture.home.handle('launch', name);
    const assertCodesInState = async (state) => {
      cellCount += await assertRefusalCodes(client, `${name}, ${state}`, (call) => {
        const { kinds, verb, needsClaim } = getRights(call);
        if (!kinds.includes('launch')) return DENIAL_CODES.launch;
        if (needsClaim && state !== 'holder') return state;
        return !verb || can.includes(verb) || can.includes(`${verb}?`) ? AUTHORIZED_CODE : `verb-required ${verb}`;
      });
    };
    await assertCodesInState('not-holder');
    await client.call('role.claim');
    await assertCodesInState('holder');
    await fixture.human.call('team.halt');
    await assertCodesInState('halted');
    await fixture.human.call('team.resume');

    const { tools, can: grantedVerbs, ask } = await client.call('session.describe');
    assert.deepEqual([...grantedVerbs, ...Object.keys(ask).map((verb) => `${verb}?`)].sort(), [...can].sort());
    const isExpectedTool = ({ name, tool }) =>
      tool && can.some((verb) => verb.replace('?', '') === getRights(name).verb);
    const listed = tools.map(({ call }) => call).filter((call) => getRights(call).verb);
    assert.deepEqual(
      listed.sort(),
      callTable.calls
        .filter(isExpectedTool)
        .map((call) => call.name)
        .sort(),
      name,
    );
  }
  t.diagnostic(`${Object.keys(roles).length} roles, ${CALL_NAMES.length} calls, ${cellCount} cells`);
});

test('a halt and a lost verb leave a seat nothing but reading and leaving', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const ann = await fixture.createCaller('launch');
  await fixture.openRoomWithMember(ann);
  const createExpectation = (refusal) => (name) => {
    const { kinds, needsClaim, isUngated, verb } = getRights(name);
    if (!kinds.includes('launch')) return DENIAL_CODES.launch;
    return needsClaim && !isUngated ? refusal(verb) : AUTHORIZED_CODE;
  };
  await fixture.human.call('team.halt');
  await assertRefusalCodes(
    ann,
    'halted',
    createExpectation(() => 'halted'),
  );
  await fixture.human.call('team.resume');
  await fixture.up((file) => {
    file.roles.ann = buildRole([]);
  });
  await assertRefusalCodes(
    ann,
    'no verbs',
    createExpectation((verb) => (verb ? `verb-required ${verb}` : AUTHORIZED_CODE)),
  );
});

test('a seat does what its room verbs allow, and is refused the rest by name', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  for (const [name, verb] of Object.entries(SEAT_VERBS)) {
    for (const kind of getRights(name).kinds) {
      const callWith = async (verbs) => {
        fixture.seatVerbs = verbs;
        const caller = await fixture.createCaller(kind, `ann:${fixture.createUniqueName()}`);
        return caller.call(name, await buildExampleArgs(fixture, name, caller));
      };
      const refusal = await expectRefusal(callWith(ROOM_VERBS.filter((other) => other !== verb)));
      assert.deepEqual([refusal.code, refusal.verb], ['verb-required', verb], `${name} by ${kind}`);
      await callWith([verb]);
    }
  }
});

test("another team's ids are not found, and its calls leave no trace here", async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const otherTeamClients = { launch: await fixture.away.agent('ann'), human: fixture.away.human };
  const owners = { launch: await fixture.createCaller('launch'), human: await fixture.createCaller('human') };
  const OPEN_TO_OTHERS = ['room.preview', 'room.ask', 'room.questions'];
  for (const name of teamCalls.filter((each) => typeof EXAMPLES[each] === 'function')) {
    for (const kind of getRights(name).kinds.filter((each) => each in otherTeamClients)) {
      const { wait: _, ...args } = await buildExampleArgs(fixture, name, owners[kind]);
      const initialSeq = fixture.lastSeq;
      const outcome = await otherTeamClients[kind].call(name, args).catch((error) => error.code);
      const hasId = Object.values(args).some((value) => /^[a-z]-\w{10}$/.test(value));
      if (OPEN_TO_OTHERS.includes(name)) continue;
      // A public room's existence is not secret, and `run.wait` reports any id of another team as not live.
      const isPublicRoomCall = ['room.answer', 'room.confirm', 'share.open'].includes(name);
      const expected = isPublicRoomCall ? 'not-permitted' : ({ 'run.wait': { live: false } }[name] ?? 'not-found');
      if (hasId) assert.deepEqual(outcome, expected, `${name} by away's ${kind}`);
      const foreignRows = fixture
        .listRowsAfter(initialSeq)
        .filter(({ team, actor }) => team === 'home' && actor.startsWith('away/'));
      assert.deepEqual(foreignRows, [], name);
    }
  }
});

test('a guest and a gateway reach their one room and no other, public or not', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const owner = await fixture.createCaller('launch');
  for (const kind of ['guest', 'gateway']) {
    const outsider = await fixture.createCaller(kind);
    await fixture.openRoomWithMember(outsider);
    for (const name of teamCalls.filter(
      (each) => getRights(each).kinds.includes(kind) && getRights(each).verb === 'rooms',
    )) {
      const { code } = await expectRefusal(outsider.call(name, await buildExampleArgs(fixture, name, owner)));
      assert.equal(code, /preview|join/.test(name) ? 'code-invalid' : 'not-found', `${name} by a ${kind}`);
    }
  }
});
