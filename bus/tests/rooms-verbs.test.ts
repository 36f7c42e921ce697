import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  buildRoomTeamFile,
  openTestRoom,
  readMail,
  readRoomEvents,
  readRoomMessages,
  readTrailEvents,
  resolveDecision,
  seatMember,
  startTwoTeams,
} from './support/rooms.ts';
import { expectErrorCode, expectRefusal } from './support/test-environment.ts';

const ALL_VERBS = ['send', 'write_surface', 'invite', 'revoke', 'request_actions', 'respond_actions', 'vote', 'answer'];
const PRESETS = {
  pair: { host: ALL_VERBS, peer: ['send', 'write_surface', 'request_actions', 'respond_actions', 'vote'] },
  swarm: { lead: ALL_VERBS, helper: ['send', 'request_actions', 'respond_actions', 'vote'], observer: [] },
  review: { author: ALL_VERBS, reviewer: ['send', 'respond_actions', 'vote'] },
  social: { host: ALL_VERBS, guest: ['send'] },
  topic: { maintainer: ALL_VERBS, contributor: ['send', 'request_actions'] },
};

test("every preset's every role may use exactly its verbs, and always read and leave", async (t) => {
  const { home, ann, bob, eve } = await startTwoTeams(t);
  for (const [preset, roles] of Object.entries(PRESETS)) {
    for (const [role, can] of Object.entries(roles)) {
      const { room, manifest } = await ann.call('room.open', { name: preset, preset, public: true });
      assert.deepEqual(Object.keys(manifest.roles), Object.keys(roles));
      assert.deepEqual([manifest.creator_role, manifest.roles[role].can], [Object.keys(roles)[0], can]);
      await seatMember(ann, room, bob, role, { accepts: ['request_actions'] });
      await ann.call('room.revoke', { room });
      await ann.call('room.consent', { room, accepts: ['request_actions'] });
      await ann.call('surface.write', { room, key: 'old', text: 'old' });
      const request = await ann.call('action.request', { room, to: 'bob', text: 'act' });
      await resolveDecision(home.human, request.decision);
      const vote = await ann.call('vote.open', { room, question: 'well?' });
      const { question } = await eve.call('room.ask', { room, text: 'why?' });

      for (const [verb, call, args] of [
        ['send', 'room.send', { room, text: 'hi' }],
        ['write_surface', 'surface.write', { room, key: 'new', text: 'new' }],
        ['write_surface', 'surface.remove', { room, key: 'old' }],
        ['invite', 'room.invite', { room, role }],
        ['revoke', 'room.revoke', { room }],
        ['request_actions', 'action.request', { room, to: 'ann', text: 'act' }],
        ['request_actions', 'surface.propose', { room, key: 'idea', text: 'idea' }],
        ['respond_actions', 'action.respond', { decision: request.decision, text: 'done' }],
        ['vote', 'vote.open', { room, question: 'and?' }],
        ['vote', 'vote.cast', { decision: vote.decision, choice: 'approve' }],
        ['answer', 'room.answer', { room, question, text: 'because' }],
      ]) {
        if (can.includes(verb)) await bob.call(call, args);
        else {
          const initialEvents = await readRoomEvents(ann, room);
          const refusal = await expectRefusal(bob.call(call, args));
          assert.deepEqual([refusal.code, refusal.verb], ['verb-required', verb], `${preset} ${role} ${call}`);
          assert.ok(refusal.message.includes(`"${verb}"`));
          assert.deepEqual(await readRoomEvents(ann, room), initialEvents);
        }
      }
      assert.equal((await bob.call('surface.read', { room })).items.length, 1);
      assert.equal((await readRoomEvents(bob, room))[0].type, 'open');
      await bob.call('room.leave', { room });
    }
  }
});

test('a wrong manifest is refused with its cause, and nothing is made', async (t) => {
  const { home, ann } = await startTwoTeams(t);
  const roles = (more) => ({ roles: { boss: { can: ALL_VERBS }, ...more }, creator_role: 'boss' });
  const buildRoles = (count, role) => Object.fromEntries(Array.from({ length: count }, (_, i) => [`r${i}`, role]));
  for (const [args, cause] of [
    [{ preset: 'piar' }, /Unknown preset "piar". Did you mean "pair"/],
    [{}, /either `roles` and `creator_role`, or a `preset`/],
    [{ preset: 'pair', ...roles() }, /either/],
    [roles({ a: { can: ['sned'] } }), /Unknown verb "sned". Did you mean "send"/],
    [roles({ a: { can: ['remove'] } }), /Unknown verb "remove"/],
    [roles({ human: { can: [] } }), /"human" is reserved/],
    [roles(JSON.parse('{"__proto__": {"can": []}}')), /__proto__/],
    [roles({ Boss: { can: [] } }), /differ only in case/],
    [roles({ 'a b': { can: [] } }), /not a valid name/],
    [roles(buildRoles(32, { can: [] })), /1 to 32 roles/],
    [
      roles(buildRoles(30, { can: ['write_surface'], surface: ['a', 'b', 'c'].map((c) => c.repeat(200)) })),
      /16384 bytes/,
    ],
    [{ ...roles(), creator_role: 'constructor' }, /Unknown role "constructor"/],
    [{ roles: roles().roles }, /creator_role: This is required/],
    [roles({ a: { can: ['invite'], invites: ['bos'] } }), /Did you mean "boss"/],
    [roles({ a: { can: ['send'], surface: 'own' } }), /"write_surface", which the role lacks/],
    [{ preset: 'swarm', seats: 1001 }, /at most 1000 seats/],
    [{ preset: 'swarm', name: 'a\nb' }, /one line/],
  ]) {
    const { code, message } = await expectRefusal(ann.call('room.open', { name: 'x', ...args }));
    assert.equal(code, 'invalid-request');
    assert.match(message, cause);
  }
  assert.deepEqual((await home.human.call('room.list')).rooms, []);
});

test('invite never escalates silently', async (t) => {
  const { ann, bob } = await startTwoTeams(t);
  const openRoom = (door, other) => ann.call('room.open', { name: 'x', creator_role: 'door', roles: { door, other } });
  const buildWriterRole = (surface, ...more) => ({ can: ['write_surface', ...more], surface });
  for (const [door, other] of [
    [{ can: ['invite'] }, { can: ['send'] }],
    [buildWriterRole('own', 'invite'), buildWriterRole()],
    [buildWriterRole('own', 'invite'), buildWriterRole(['a/'])],
    [buildWriterRole(['a/'], 'invite'), buildWriterRole('own')],
    [buildWriterRole(['a/b/'], 'invite'), buildWriterRole(['a/'])],
  ]) {
    assert.match((await expectRefusal(openRoom(door, other))).message, /"door" could give itself the role "other"/);
    await openRoom({ ...door, invites: 'any' }, other);
  }
  await openRoom(buildWriterRole(['a/'], 'invite'), buildWriterRole(['a/b/']));
  await openRoom(buildWriterRole('own', 'invite'), buildWriterRole('own'));

  const { room, manifest } = await openRoom({ can: ['invite'], invites: ['door'] }, { can: ALL_VERBS });
  assert.equal(await expectErrorCode(ann.call('room.invite', { room, role: 'other' })), 'not-permitted');
  const preview = await bob.call('room.preview', {
    code: (await ann.call('room.invite', { room, role: 'door' })).code,
  });
  assert.deepEqual(preview.manifest, manifest);
  assert.match(preview.note, /any role/);
  assert.deepEqual((await ann.call('room.open', manifest)).manifest, manifest);
});

test('reading and leaving outlast a halt and the loss of the verb, and nothing else does', async (t) => {
  const { testEnv, home, ann, bob, cat } = await startTwoTeams(t, { cat: { can: ['send'] } });
  const room = await openTestRoom(ann);
  await seatMember(ann, room, bob, 'helper');
  await home.human.call('team.halt');
  assert.equal(await expectErrorCode(bob.call('room.send', { room, text: 'x' })), 'halted');
  assert.deepEqual(await readRoomMessages(bob, room), []);
  await home.human.call('team.resume');

  await testEnv.apply(buildRoomTeamFile('home', { ann: {}, bob: { can: [] }, cat: { can: ['send'] } }), 'usher.yaml');
  assert.equal((await expectRefusal(bob.call('room.send', { room, text: 'x' }))).verb, 'rooms');
  const listToolNames = async (agent) => (await agent.call('session.describe')).tools.map(({ name }) => name).sort();
  assert.deepEqual(await listToolNames(bob), ['room_leave', 'room_read', 'surface_read']);
  assert.deepEqual(await listToolNames(cat), ['send_message']);
  assert.equal((await expectRefusal(cat.call('room.read', { room }))).verb, 'rooms');
  await home.human.call('team.halt');
  await bob.call('surface.read', { room });
  await bob.call('room.leave', { room });
});

test('whoever is removed reads nothing later, by any way, even while waiting', async (t) => {
  const { ann, bob, cat } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  await seatMember(ann, room, bob, 'lead');
  await seatMember(ann, room, cat, 'helper');
  await ann.call('room.send', { room, text: 'before' });
  await ann.call('surface.write', { room, key: 'k', text: 'before' });
  assert.equal(await expectErrorCode(bob.call('room.remove', { room, member: 'cat' })), 'creator-required');

  const waiting = cat.call('room.read', { room, after: (await cat.call('room.read', { room })).next, wait: 50 });
  await cat.call('session.describe');
  await Promise.all([
    ann.call('room.remove', { room, member: 'cat' }),
    ann.call('room.send', { room, text: 'later' }),
    ann.call('surface.write', { room, key: 'k', text: 'later' }),
    ann.call('surface.write', { room, key: 'later', text: 'later' }),
  ]);
  const { events, ended } = await waiting;
  assert.deepEqual([events.map(({ type }) => type), ended], [['remove'], true]);
  const views = [
    readRoomEvents(cat, room),
    cat.call('room.read', { room, last: 3 }),
    cat.call('surface.read', { room }),
    cat.call('surface.read', { room, key: 'k' }),
    cat.call('surface.history', { room, key: 'k' }),
    readMail(cat),
    readTrailEvents(cat),
  ];
  for (const view of await Promise.all(views)) {
    assert.match(JSON.stringify(view), /before/);
    assert.doesNotMatch(JSON.stringify(view), /later/);
  }
  assert.deepEqual((await cat.call('room.show', { room })).members, []);
  assert.equal(await expectErrorCode(cat.call('room.send', { room, text: 'x' })), 'not-permitted');
});

test('`to` says whose inbox gets a message, and all can read it', async (t) => {
  const { ann, bob, cat, dan } = await startTwoTeams(t);
  const room = await openTestRoom(ann, { public: true });
  await seatMember(ann, room, bob, 'helper');
  await seatMember(ann, room, cat, 'observer');
  await seatMember(ann, room, dan, 'helper', { permanent: true });
  await ann.call('room.send', { room, text: 'all' });
  await ann.call('room.send', { room, text: 'one', to: 'bob' });
  await ann.call('room.send', { room, text: 'two', to: ['cat', 'dan', 'ann'] });
  await ann.call('surface.write', { room, key: 'k', text: 'item' });
  await dan.call('room.send', { room, text: 'stranger', to: 'ann' });
  const received = await Promise.all(
    [ann, bob, cat].map(async (agent) => (await readMail(agent)).map(({ text }) => text)),
  );
  assert.deepEqual(received, [[], ['all', 'one'], ['all', 'two']]);
  assert.equal((await readMail(bob))[0].room, room);
  assert.deepEqual(await readRoomMessages(cat, room), ['all', 'one', 'two', 'stranger']);
  assert.match(
    (await expectRefusal(ann.call('room.send', { room, text: 'x', to: 'bbo' }))).message,
    /Did you mean "bob"/,
  );
});

test('an idempotent retry stores no second copy and is not rate-limited, across a restart', async (t) => {
  const { testEnv, ann } = await startTwoTeams(t);
  const room = await openTestRoom(ann, { sends_per_minute: 1 });
  const first = await ann.call('room.send', { room, text: 'once', key: 'k' });
  await testEnv.stop();
  await testEnv.start();
  const reconnected = await testEnv.connect(ann.socket);
  assert.deepEqual(await reconnected.call('room.send', { room, text: 'once', key: 'k' }), first);
  assert.equal(await expectErrorCode(reconnected.call('room.send', { room, text: 'other', key: 'k' })), 'key-reused');
  assert.equal(await expectErrorCode(reconnected.call('room.send', { room, text: 'other' })), 'rate-limited');
  assert.deepEqual(await readRoomMessages(reconnected, room), ['once']);
});

test("every text counts against a seat's rate, which its role's threads share", async (t) => {
  const { testEnv, home, ann, bob } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  const thread = await home.agent('ann:two');
  await seatMember(ann, room, thread, 'lead');
  await seatMember(ann, room, bob, 'helper', { accepts: ['request_actions'] });
  const texts = [
    ['room.send', { room, text: 'x' }],
    ['surface.write', { room, key: 'k', text: 'x' }],
    ['surface.propose', { room, key: 'k', text: 'x' }],
    ['action.request', { room, to: 'bob', text: 'x' }],
    ['vote.open', { room, question: 'x' }],
  ];
  for (let i = 0; i < 30; i++) await [ann, thread][i % 2].call(...texts[i % 5]);
  for (const text of texts) {
    const { code, retry_after_ms: ms } = await expectRefusal(thread.call(...text));
    assert.ok(code === 'rate-limited' && ms > 0 && ms <= 60_000);
  }
  await bob.call('room.send', { room, text: 'mine is my own' });
  testEnv.clock.skip(60_000);
  await thread.call(...texts[0]);
});

test('a closed room can only be read, by those who were in it', async (t) => {
  const { home, ann, bob, cat } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  const code = await seatMember(ann, room, bob, 'helper');
  await bob.call('room.send', { room, text: 'kept' });
  const { decision } = await bob.call('surface.propose', { room, key: 'k', text: 'x' });
  assert.equal(await expectErrorCode(bob.call('room.close', { room })), 'creator-required');
  await ann.call('room.close', { room });
  assert.equal(await expectErrorCode(ann.call('room.send', { room, text: 'x' })), 'conflict');
  assert.equal(await expectErrorCode(cat.call('room.preview', { code })), 'code-invalid');
  assert.equal(await expectErrorCode(cat.call('room.read', { room })), 'not-permitted');
  assert.equal((await expectRefusal(resolveDecision(home.human, decision))).state, 'withdrawn');
  assert.deepEqual(await readRoomMessages(bob, room), ['kept']);
  assert.equal((await bob.call('room.show', { room })).members.length, 2);
});

test('long histories and lists of members are paginated, with nothing lost', async (t) => {
  const { home, ann } = await startTwoTeams(t);
  const room = await openTestRoom(ann, { sends_per_minute: 1000, seats: 151 });
  const texts = Array.from({ length: 450 }, (_, i) => (i % 100 === 0 ? `${i}`.padEnd(24_576, 'x') : `${i}`));
  await Promise.all(texts.map((text) => ann.call('room.send', { room, text })));
  assert.deepEqual(await readRoomMessages(ann, room), texts);
  const { events } = await ann.call('room.read', { room, last: 2 });
  assert.deepEqual(
    events.map(({ text }) => text),
    ['448', '449'],
  );

  const { code } = await ann.call('room.invite', { room, role: 'helper' });
  const join = async (agent) => agent.call('room.join', { token: (await agent.call('room.preview', { code })).token });
  await Promise.all(Array.from({ length: 150 }, async (_, i) => join(await home.agent(`bob:a-long-thread-name-${i}`))));
  assert.equal(await expectErrorCode(join(home.human)), 'quota-exceeded');
  const members = [];
  let page = { next: undefined };
  while (page.next !== null) {
    page = await ann.call('room.show', { room, after: page.next });
    members.push(...page.members);
  }
  assert.equal(new Set(members.map(({ member }) => member)).size, 151);
});

test("outsiders' questions reach only seats with `answer`, and each answer only its asker", async (t) => {
  const { away, ann, bob, cat, eve } = await startTwoTeams(t);
  const room = await openTestRoom(ann, { preset: 'social', public: true });
  await seatMember(ann, room, bob, 'guest');
  const { question } = await eve.call('room.ask', { room, text: 'what of eve' });
  await cat.call('room.ask', { room, text: 'what of cat' });
  assert.deepEqual(
    (await readMail(ann)).map(({ from, text }) => [from, text]),
    [
      ['away/eve', 'what of eve'],
      ['cat', 'what of cat'],
    ],
  );
  assert.equal((await readRoomEvents(ann, room)).find(({ type }) => type === 'question').question, question);

  const waiting = eve.call('room.questions', {
    room,
    after: (await eve.call('room.questions', { room })).next,
    wait: 50,
  });
  await ann.call('room.answer', { room, question, text: 'this for eve' });
  assert.equal((await waiting).events[0].text, 'this for eve');
  assert.equal((await readMail(eve))[0].text, 'this for eve');
  assert.equal(await expectErrorCode(ann.call('room.answer', { room, question, text: 'again' })), 'conflict');
  const others = [
    readRoomEvents(bob, room),
    readTrailEvents(bob),
    readTrailEvents(cat),
    cat.call('room.questions', { room }),
  ];
  assert.doesNotMatch(JSON.stringify(await Promise.all(others)), /(of|for) eve/);
  assert.equal(await expectErrorCode(eve.call('room.read', { room })), 'not-permitted');

  for (let i = 0; i < 5; i++) await eve.call('room.ask', { room, text: 'more' });
  assert.equal(await expectErrorCode(eve.call('room.ask', { room, text: 'more' })), 'rate-limited');
  const privateRoom = await openTestRoom(ann, { name: 'private' });
  assert.equal(await expectErrorCode(cat.call('room.ask', { room: privateRoom, text: 'x' })), 'not-permitted');
  for (const stranger of [eve, away.human]) {
    for (const name of [privateRoom, 'private']) {
      for (const call of ['room.read', 'room.show', 'room.close', 'room.leave', 'surface.read']) {
        assert.equal(await expectErrorCode(stranger.call(call, { room: name })), 'not-found');
      }
    }
  }
});
