import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { test } from 'node:test';
import { callTable } from '../src/features/call-table.ts';
import { SHARE_LIMITS } from '../src/protocol/limits/share.ts';
import {
  joinWithCode,
  openTestRoom,
  readMail,
  readRoomEvents,
  readRoomMessages,
  readTrailEvents,
  resolveDecision,
  seatMember,
  startTwoTeams,
} from './support/rooms.ts';
import { BLOG, openGateway } from './support/share.ts';
import { expectErrorCode, expectRefusal, waitUntil } from './support/test-environment.ts';

/** Opens and shares ann's blog, with a permanent code for readers. */
async function shareBlog(t, overrides = {}) {
  const teams = await startTwoTeams(t);
  const room = await openTestRoom(teams.ann, { ...BLOG, ...overrides });
  const { code } = await teams.ann.call('room.invite', { room, role: 'reader', permanent: true });
  const gateway = await openGateway(teams.testEnv, teams.home.human, room);
  async function joinReader(source, joinCode = code) {
    const guest = await gateway.guest(source);
    await joinWithCode(guest, joinCode);
    return Object.assign(guest, { send: (text = 'Hello', to) => guest.call('room.send', { room, text, to }) });
  }
  return { ...teams, room, code, gateway, joinReader };
}

test("only a public room is shared, by its own team's human, once, and only a permanent code is shown", async (t) => {
  const { testEnv, home, away, ann, room, gateway, code } = await shareBlog(t);
  assert.equal(
    await expectErrorCode(home.human.call('share.open', { room: await openTestRoom(ann) })),
    'not-permitted',
  );
  assert.equal(await expectErrorCode(away.human.call('share.open', { room })), 'not-permitted');
  assert.equal(await expectErrorCode(ann.call('share.open', { room })), 'human-required');
  assert.equal(await expectErrorCode(home.human.call('share.open', { room })), 'conflict');
  const temporaryCode = (await ann.call('room.invite', { room, role: 'editor' })).code;
  assert.equal(await expectErrorCode(home.human.call('share.open', { room, code: temporaryCode })), 'code-invalid');
  assert.equal((await gateway.call('share.describe', { code: temporaryCode })).role, undefined);
  assert.equal((await gateway.call('share.describe', { code })).role, 'reader');

  const guest = await gateway.guest();
  gateway.close();
  await waitUntil(() => !existsSync(guest.socket));
  const second = await openGateway(testEnv, home.human, room);
  const { handles } = await home.human.call('handle.list');
  assert.deepEqual(
    handles.filter(({ kind }) => kind === 'gateway').map(({ id }) => id),
    [second.id],
  );
});

test('a gateway and a guest may make these calls and no other', async (t) => {
  const { gateway, joinReader } = await shareBlog(t);
  const listAllowedCalls = async (client) => {
    const codes = await Promise.all(
      callTable.calls.map(({ name }) => expectErrorCode(client.request(name, { wrong: 1 }))),
    );
    assert.deepEqual(new Set(codes), new Set(['not-permitted', 'invalid-request']));
    return callTable.calls
      .flatMap(({ name }, i) => (codes[i] === 'invalid-request' ? name : []))
      .sort()
      .join(' ');
  };
  assert.equal(
    await listAllowedCalls(gateway),
    'room.read share.admit share.attach share.close share.describe share.release surface.read',
  );
  assert.equal(
    await listAllowedCalls(await joinReader()),
    'action.request inbox.read room.answer room.ask room.invite room.join room.leave room.preview room.questions ' +
      'room.read room.revoke room.send room.show surface.history surface.propose surface.read surface.remove ' +
      'surface.write vote.cast vote.open',
  );
});

test("no other room, code, decision or member of the team is in a guest's or a gateway's reach", async (t) => {
  const { ann, bob, room, code, gateway, joinReader } = await shareBlog(t);
  const other = await openTestRoom(ann, { ...BLOG, name: 'other' });
  const otherCode = await seatMember(ann, other, bob, 'reader', { permanent: true });
  const { decision } = await ann.call('vote.open', { room: other, question: 'Private?' });
  const guest = await joinReader();
  const samples = { text: 'x', key: 'x', role: 'reader', question: 'x', to: 'ann' };
  for (const [kind, client] of Object.entries({ guest, gateway })) {
    const calls = callTable.calls.filter(
      (call) => call.handles.includes(kind) && callTable.getParameters(call).properties.room,
    );
    assert.ok(calls.length > 1);
    for (const call of calls) {
      const args = Object.fromEntries(callTable.getParameters(call).required.map((key) => [key, samples[key]]));
      const callWithRoom = (expected) => expectRefusal(client.request(call.name, { ...args, room: expected }));
      const missing = await callWithRoom('r-0000000000');
      assert.equal(missing.code, 'not-found', call.name);
      assert.deepEqual([await callWithRoom(other), await callWithRoom('other')], [missing, missing], call.name);
    }
  }
  assert.equal(await expectErrorCode(guest.call('room.preview', { code: otherCode })), 'code-invalid');
  const castVote = (id) => expectRefusal(guest.call('vote.cast', { decision: id, choice: 'approve' }));
  assert.deepEqual(await castVote(decision), await castVote('d-0000000000'));

  await ann.call('message.send', { to: 'bob', text: 'Between us' });
  assert.equal(await expectErrorCode(ann.call('message.send', { to: guest.address, text: 'Psst' })), 'not-found');
  const replies = await Promise.all([
    guest.call('room.preview', { code }),
    guest.call('room.show', { room }),
    readRoomEvents(guest, room),
    readMail(guest),
    expectRefusal(guest.send('Hi', 'nobody')),
    expectRefusal(guest.request('team', {})),
    gateway.call('share.describe'),
  ]);
  assert.doesNotMatch(JSON.stringify(replies), /home|bob|other|Between us|team\.status/);
});

test('a guest is its secret, from any address and across a restart, and the log has neither', async (t) => {
  const { testEnv, home, room, joinReader } = await shareBlog(t);
  const [guest, other] = [await joinReader('192.0.2.7'), await joinReader('192.0.2.7')];
  assert.notEqual(guest.address, other.address);
  await testEnv.stop();
  await testEnv.start();
  const human = await testEnv.connect(home.socket);
  const reconnected = await (await openGateway(testEnv, human, room)).guest('198.51.100.1', guest.secret);
  await reconnected.call('room.send', { room, text: 'Me again' });
  const { from, kind } = (await readRoomEvents(human, room)).at(-1);
  assert.deepEqual([from, kind], [guest.address, 'guest']);
  assert.match(from, /^@guest:[0-9a-f]{12}$/);
  assert.doesNotMatch(JSON.stringify(await readTrailEvents(human)), new RegExp(`${guest.secret}|192\\.0\\.2|198\\.51`));
});

test('a guest sends 6 a minute on any code, and new identities stop at the limits for a source and the room', async (t) => {
  const { testEnv, home, ann, room, joinReader } = await shareBlog(t, { sends_per_minute: 1000 });
  const { code } = await ann.call('room.invite', { room, role: 'poster' });
  const countAcceptedSends = async (guests) => {
    const attempts = guests.flatMap((guest) => Array.from({ length: 8 }, () => guest.send()));
    const outcomes = await Promise.allSettled(attempts);
    for (const { reason } of outcomes)
      if (reason) assert.ok(reason.code === 'rate-limited' && reason.details.retry_after_ms > 0);
    return outcomes.filter(({ status }) => status === 'fulfilled').length;
  };
  const joinReaders = (count, source) => Promise.all(Array.from({ length: count }, (_, i) => joinReader(source(i))));
  const [sameSourceGuests, distinctSourceGuests] = [
    await joinReaders(5, () => '192.0.2.2'),
    await joinReaders(25, (i) => `198.51.100.${i}`),
  ];
  assert.equal(await countAcceptedSends([await joinReader('192.0.2.1', code)]), 6);
  assert.equal(await countAcceptedSends(sameSourceGuests), SHARE_LIMITS.sourceSendsPerMinute);
  assert.equal(
    await countAcceptedSends(distinctSourceGuests),
    SHARE_LIMITS.roomSendsPerMinute - 6 - SHARE_LIMITS.sourceSendsPerMinute,
  );
  await ann.call('room.send', { room, text: 'Members are not held up' });
  assert.equal((await readRoomMessages(ann, room)).length, SHARE_LIMITS.roomSendsPerMinute + 1);

  await testEnv.stop();
  await testEnv.start();
  const fresh = await (await openGateway(testEnv, await testEnv.connect(home.socket), room)).guest('203.0.113.1');
  assert.match(
    (await expectRefusal(fresh.call('room.ask', { room, text: 'Why?' }))).message,
    /all of this room's guests/,
  );
  testEnv.clock.skip(60_000);
  await fresh.call('room.ask', { room, text: 'Why?' });
});

test('wrong codes, joins and guests at once are bounded for a source, whatever the identity', async (t) => {
  const { code, gateway, joinReader } = await shareBlog(t);
  const [first, second, otherSourceGuest] = await Promise.all(
    ['192.0.2.1', '192.0.2.1', '192.0.2.9'].map((source) => gateway.guest(source)),
  );
  for (let i = 0; i < 20; i++)
    assert.equal(await expectErrorCode(first.call('room.preview', { code: 'no' })), 'code-invalid');
  assert.equal(await expectErrorCode(second.call('room.preview', { code })), 'rate-limited');
  await otherSourceGuest.call('room.preview', { code });

  const { sourceJoinsPerHour: joins, sourceGuests } = SHARE_LIMITS;
  for (let i = 0; i < joins; i++) await joinReader('192.0.2.2');
  assert.match((await expectRefusal(joinReader('192.0.2.2'))).message, /joins an hour from your network address/);
  const [last] = await Promise.all(Array.from({ length: sourceGuests - joins - 1 }, () => gateway.guest('192.0.2.2')));
  assert.equal(await expectErrorCode(gateway.guest('192.0.2.2')), 'quota-exceeded');
  await gateway.call('share.release', { id: last.id });
  await gateway.guest('192.0.2.2');
  assert.equal(existsSync(last.socket), false);
});

test("when the guests' seats are all taken, a newcomer gets that of the longest silent, who can come back", async (t) => {
  const { seats, silenceMs } = SHARE_LIMITS;
  t.after(() => Object.assign(SHARE_LIMITS, { seats }));
  Object.assign(SHARE_LIMITS, { seats: 3 });
  const { testEnv, ann, room, code, joinReader } = await shareBlog(t);
  const invited = await joinReader(undefined, (await ann.call('room.invite', { room, role: 'poster' })).code);
  const [talker, silent] = [await joinReader(), await joinReader()];
  assert.equal(await expectErrorCode(joinReader()), 'quota-exceeded');
  testEnv.clock.skip(1000);
  await talker.send();
  testEnv.clock.skip(silenceMs);

  const newcomer = await joinReader();
  assert.equal(await expectErrorCode(silent.send()), 'not-permitted');
  await joinWithCode(silent, code);
  const { members } = await ann.call('room.show', { room });
  const expected = [invited, silent, newcomer].map(({ address }) => address);
  assert.deepEqual(members.map(({ member }) => member).sort(), [...expected, 'ann'].sort());
  // The guest whose code has expired could not come back, so it stays however long it is silent.
  assert.equal(await expectErrorCode(joinReader()), 'quota-exceeded');
  await ann.call('room.remove', { room, member: talker.address });
  assert.equal(await expectErrorCode(joinWithCode(talker, code)), 'code-invalid');
});

test('a guest cannot have the whole history, or every member, looked through in one call', async (t) => {
  const { room, joinReader } = await shareBlog(t);
  const guest = await joinReader();
  assert.match((await expectRefusal(guest.call('room.read', { room, last: 1e9 }))).message, /At most 20000/);
  assert.equal((await expectRefusal(guest.send('Hi', 'anne'))).message, 'Unknown member "anne". room_show lists them.');
});

test('guests reach no inbox unless the manifest says so, and then only within its budget', async (t) => {
  for (const [budget, expected] of [
    [undefined, []],
    [2, ['one', 'two?', 'an hour on']],
  ]) {
    const { testEnv, ann, room, joinReader } = await shareBlog(t, { guest_wakes_per_hour: budget });
    const guest = await joinReader(undefined, (await ann.call('room.invite', { room, role: 'editor' })).code);
    await guest.send('one', 'ann');
    await guest.call('room.ask', { room, text: 'two?' });
    await guest.send('three');
    await guest.call('vote.open', { room, question: 'four?' });
    testEnv.clock.skip(3600_000);
    await guest.send('an hour on');
    assert.deepEqual(
      (await readMail(ann)).map(({ text, kind }) => kind === 'guest' && text),
      expected,
    );
    assert.deepEqual(await readRoomMessages(ann, room), ['one', 'three', 'an hour on']);
  }
});

test('a guest can never be asked to act, and its own request needs the verb, consent and the human', async (t) => {
  const { home, ann, room, gateway } = await shareBlog(t);
  const guest = await gateway.guest();
  const { token } = await guest.call('room.preview', {
    code: (await ann.call('room.invite', { room, role: 'editor' })).code,
  });
  assert.equal(
    await expectErrorCode(guest.call('room.join', { token, accepts: ['request_actions'] })),
    'not-permitted',
  );
  await guest.call('room.join', { token });
  assert.equal(
    await expectErrorCode(ann.call('action.request', { room, to: guest.address, text: 'Do' })),
    'consent-required',
  );
  const request = () => guest.call('action.request', { room, to: 'ann', text: 'Post more' });
  assert.equal(await expectErrorCode(request()), 'consent-required');
  await ann.call('room.consent', { room, accepts: ['request_actions'] });
  const { decision } = await request();
  assert.deepEqual(await readMail(ann), []);
  await resolveDecision(home.human, decision);
  assert.deepEqual(
    (await readMail(ann)).map(({ text, kind }) => [text, kind]),
    [['Post more', 'guest']],
  );
  assert.equal((await readMail(guest)).at(-1).state, 'approved');
});

test("a guest's question and its answer are seen by no other guest, nor by the gateway", async (t) => {
  const { ann, room, gateway, joinReader } = await shareBlog(t);
  const [asker, other] = [await gateway.guest(), await joinReader()];
  const { question } = await asker.call('room.ask', { room, text: 'Secret question' });
  await ann.call('room.answer', { room, question, text: 'Secret answer' });
  assert.equal((await asker.call('room.questions', { room })).events.at(-1).text, 'Secret answer');
  assert.equal((await readMail(asker)).at(-1).text, 'Secret answer');
  const replies = [
    readRoomEvents(gateway, room),
    readRoomEvents(other, room),
    readMail(other),
    other.call('room.questions', { room }),
  ];
  assert.doesNotMatch(JSON.stringify(await Promise.all(replies)), /Secret/);
});

test('a halt, a removal and a revoked gateway each stop a guest', async (t) => {
  const { home, ann, room, code, gateway, joinReader } = await shareBlog(t);
  const [guest, removedGuest, departedGuest] = [await joinReader(), await joinReader(), await joinReader()];
  await home.human.call('team.halt');
  assert.equal(await expectErrorCode(guest.send()), 'halted');
  await guest.call('room.read', { room });
  await home.human.call('team.resume');

  await departedGuest.call('room.leave', { room });
  await guest.send('After one left');
  for (const member of [removedGuest, departedGuest]) {
    await ann.call('room.remove', { room, member: member.address });
    assert.equal(await expectErrorCode(member.send()), 'not-permitted');
    assert.equal(await expectErrorCode(member.call('room.preview', { code })), 'code-invalid');
  }
  assert.deepEqual(await readRoomMessages(departedGuest, room), []);
  assert.deepEqual(
    (await gateway.call('share.describe')).removed,
    [removedGuest.address, departedGuest.address].sort(),
  );

  const { next } = await guest.call('room.read', { room });
  const waiting = expectErrorCode(guest.call('room.read', { room, after: next, wait: 50 }));
  await guest.call('room.show', { room });
  await home.human.call('handle.revoke', { id: gateway.id });
  assert.deepEqual([await waiting, await expectErrorCode(guest.send())], ['revoked', 'revoked']);
});
