import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import {
  buildRoomTeamFile,
  joinWithCode,
  openTestRoom,
  readDecision,
  readMail,
  readRoomEvents,
  readTrailEvents,
  resolveDecision,
  seatMember,
  startTwoTeams,
} from './support/rooms.ts';
import { expectErrorCode, expectRefusal, waitUntil } from './support/test-environment.ts';

/** Returns the contents of every file in usher's home, including the store, as one uppercase string. */
function readHomeFiles(testEnv) {
  const files = readdirSync(testEnv.home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const state = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), 'latin1')).join();
  assert.match(state, /room\.invite/);
  return state.toUpperCase();
}

test('the whole code is the key, in any case and with any spaces', async (t) => {
  const { ann, bob } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  await ann.call('room.invite', { room, role: 'lead' });
  const { code } = await ann.call('room.invite', { room, role: 'observer' });
  assert.match(code, /^USH(-[0-9A-HJKMNP-TV-Z]{4}){3}-OBSERVER$/);
  for (const typed of [code.toLowerCase(), ` ${[...code].join(' ')}\r\n`, code.replaceAll('-', ' ')]) {
    assert.equal((await bob.call('room.preview', { code: typed })).role, 'observer');
  }
  for (const typed of [code.replace('OBSERVER', 'LEAD'), code.replace('-OBSERVER', ''), 'x']) {
    assert.equal(await expectErrorCode(bob.call('room.preview', { code: typed })), 'code-invalid');
  }
});

test('a code ends by time, by use, by revocation and by replacement, and its tokens with it', async (t) => {
  const { testEnv, ann, bob, cat } = await startTwoTeams(t);
  const room = await openTestRoom(ann, { public: true });
  for (const invalidate of [
    () => testEnv.clock.skip(15 * 60_000),
    (code) => joinWithCode(cat, code),
    () => ann.call('room.revoke', { room, role: 'helper' }),
    () => ann.call('room.revoke', { room }),
    () => ann.call('room.invite', { room, role: 'helper' }),
  ]) {
    const { code } = await ann.call('room.invite', { room, role: 'helper', uses: 1 });
    const { token } = await bob.call('room.preview', { code });
    await invalidate(code);
    assert.equal(await expectErrorCode(bob.call('room.join', { token })), 'code-invalid');
    assert.equal(await expectErrorCode(bob.call('room.preview', { code })), 'code-invalid');
  }
  const { code } = await ann.call('room.invite', { room, role: 'helper', permanent: true });
  testEnv.clock.skip(400 * 24 * 3600_000);
  assert.deepEqual(await joinWithCode(bob, code), { room, role: 'helper' });
  const permanent = { room: await openTestRoom(ann), role: 'helper', permanent: true };
  assert.match((await expectRefusal(ann.call('room.invite', permanent))).message, /Only a public room/);
});

test('minting over a live code takes `revoke`', async (t) => {
  const { testEnv, ann } = await startTwoTeams(t);
  const room = await openTestRoom(ann, { creator_role: 'door', roles: { door: { can: ['invite'] } } });
  await ann.call('room.invite', { room, role: 'door' });
  assert.equal((await expectRefusal(ann.call('room.invite', { room, role: 'door' }))).verb, 'revoke');
  testEnv.clock.skip(15 * 60_000);
  await ann.call('room.invite', { room, role: 'door' });
});

test('a token works once, for its member, and a pair has two seats', async (t) => {
  const { ann, bob, cat } = await startTwoTeams(t);
  const room = await openTestRoom(ann, { preset: 'pair' });
  const { code } = await ann.call('room.invite', { room, role: 'peer' });
  const { token } = await bob.call('room.preview', { code });
  assert.equal(await expectErrorCode(cat.call('room.join', { token })), 'code-invalid');
  await bob.call('room.join', { token });
  assert.equal(await expectErrorCode(joinWithCode(bob, code)), 'conflict');
  assert.equal(await expectErrorCode(joinWithCode(cat, code)), 'quota-exceeded');
  await bob.call('room.leave', { room });
  assert.equal(await expectErrorCode(bob.call('room.join', { token })), 'code-invalid');
  await joinWithCode(cat, code);
});

test('no code that was live at a removal lets that role back, by a token or a thread either', async (t) => {
  const { home, ann, bob, cat } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  const code = await seatMember(ann, room, bob, 'helper');
  const other = (await ann.call('room.invite', { room, role: 'observer' })).code;
  const { token } = await bob.call('room.preview', { code: other });
  await ann.call('room.remove', { room, member: 'bob' });
  const thread = await home.agent('bob:back');
  for (const rejoin of [
    () => joinWithCode(bob, code),
    () => joinWithCode(thread, other),
    () => bob.call('room.join', { token }),
  ]) {
    assert.equal(await expectErrorCode(rejoin()), 'code-invalid');
  }
  await joinWithCode(cat, code);
  await seatMember(ann, room, bob, 'helper');
});

test('wrong guesses are limited, pipelined or not, across threads and restarts', async (t) => {
  const { testEnv, home, ann, bob, cat } = await startTwoTeams(t);
  const { code } = await ann.call('room.invite', { room: await openTestRoom(ann), role: 'helper' });
  const guesses = Array.from({ length: 30 }, (_, i) => expectErrorCode(bob.call('room.preview', { code: `USH-${i}` })));
  assert.deepEqual(await Promise.all(guesses), [...Array(20).fill('code-invalid'), ...Array(10).fill('rate-limited')]);
  await cat.call('room.preview', { code });
  const { socket } = await home.agent('bob:two');
  await testEnv.stop();
  await testEnv.start();
  const thread = await testEnv.connect(socket);
  assert.equal(await expectErrorCode(thread.call('room.preview', { code })), 'rate-limited');
  testEnv.clock.skip(60_000);
  await thread.call('room.preview', { code });
});

test('no code or token is ever stored, even where `rooms` needs a decision each time', async (t) => {
  const askRole = { ask: { rooms: 'human' } };
  const { testEnv, home, ann, bob, cat } = await startTwoTeams(t, { bob: askRole, cat: askRole });
  const room = await openTestRoom(ann);
  const first = (await ann.call('room.invite', { room, role: 'lead' })).code;
  const { token } = await bob.call('room.preview', { code: first });
  await expectErrorCode(ann.call('room.read', { room: first }));
  await expectErrorCode(ann.call('room.join', { token: first }));
  await expectErrorCode(ann.call('room.preview', { code: `${first}X` }));
  const joined = await bob.call('room.join', { token });
  assert.equal((await readDecision(home.human, joined.decision)).subject.role, 'lead');
  await resolveDecision(home.human, joined.decision);

  const { code, decision, state } = await bob.call('room.invite', { room, role: 'helper' });
  assert.equal(state, 'pending');
  assert.equal(await expectErrorCode(cat.call('room.preview', { code })), 'code-invalid');
  await resolveDecision(home.human, decision);
  await waitUntil(async () => (await readMail(bob)).some(({ text }) => text.includes('was carried out')));
  assert.equal((await cat.call('room.preview', { code })).role, 'helper');
  const forged = { room, role: 'observer', code_digest: 'x' };
  assert.equal(await expectErrorCode(bob.call('room.invite', forged)), 'invalid-request');

  const stored = readHomeFiles(testEnv);
  for (const secret of [first.slice(4, 18), code.slice(4, 18), token])
    assert.ok(!stored.includes(secret.toUpperCase()));
});

test("another team's agent sits only once its own human approves, and is named with its team", async (t) => {
  const { home, away, ann, eve } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  const { code } = await ann.call('room.invite', { room, role: 'helper', uses: 1 });
  const { decision, state } = await joinWithCode(eve, code);
  assert.equal(state, 'pending');
  assert.equal(await expectErrorCode(eve.call('room.read', { room })), 'not-found');
  const { digest } = await readDecision(away.human, decision);
  assert.equal(
    await expectErrorCode(home.human.call('decision.resolve', { decision, digest, choice: 'approve' })),
    'not-found',
  );
  await resolveDecision(away.human, decision);

  await eve.call('room.send', { room, text: 'hello', to: 'home/ann' });
  const readLastEvent = async (client) => (await readRoomEvents(client, room)).map(({ from, to }) => [from, to]).at(-1);
  assert.deepEqual(await readLastEvent(ann), ['away/eve', ['ann']]);
  assert.deepEqual(await readLastEvent(eve), ['eve', ['home/ann']]);
  assert.deepEqual(await readLastEvent(away.human), ['eve', ['home/ann']]);
  await ann.call('room.remove', { room, member: 'away/eve' });
  await ann.call('room.send', { room, text: 'later' });
  assert.equal((await readRoomEvents(away.human, room)).at(-1).type, 'remove');
});

test('a join that waits for approval needs its code and its verb when the approval comes', async (t) => {
  const { testEnv, away, ann, eve } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  for (const [change, refusal] of [
    [() => ann.call('room.revoke', { room }), 'code-invalid'],
    [() => testEnv.clock.skip(15 * 60_000), 'code-invalid'],
    [() => testEnv.apply(buildRoomTeamFile('away', { eve: { sends_to: [] } }), 'away/usher.yaml'), 'not-permitted'],
  ]) {
    const { decision } = await joinWithCode(eve, (await ann.call('room.invite', { room, role: 'helper' })).code);
    await change();
    assert.equal(await expectErrorCode(resolveDecision(away.human, decision)), refusal);
    await resolveDecision(away.human, decision, 'reject');
  }
  assert.equal((await ann.call('room.show', { room })).members.length, 1);
});

test('a code that is given in the wrong argument stays out of the record of the refusal', async (t) => {
  const { home, ann } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  const { code } = await ann.call('room.invite', { room, role: 'helper' });
  for (const typed of [code, code.toLowerCase(), code.replaceAll('-', ' ')]) {
    assert.equal(await expectErrorCode(ann.call('room.invite', { room, role: typed })), 'invalid-request');
    assert.equal(await expectErrorCode(ann.call('room.send', { room, text: 'Join us', to: typed })), 'not-found');
  }
  const trail = JSON.stringify(await readTrailEvents(home.human));
  assert.equal(trail.match(/USH-…/g).length, 6);
  assert.doesNotMatch(trail, new RegExp(code.slice(4, 13).replace('-', '.'), 'i'));
});
