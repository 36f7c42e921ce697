import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  buildRoomTeamFile,
  joinWithCode,
  openTestRoom,
  readRoomEvents,
  readRoomMessages,
  seatMember,
  startTwoTeams,
} from './support/rooms.ts';
import { expectErrorCode, expectRefusal } from './support/test-environment.ts';

const ROLES = { ann: {}, bob: {}, cat: {}, dan: {} };
const buildRoomsYaml = (room) => `rooms:\n  standup: ${room}`;
const room = 'standup';

async function listMembers({ human }) {
  return (await human.call('room.show', { room })).members.map(({ member, role }) => `${member} ${role}`);
}

test('a declared room has its members seated, and applying it again changes nothing', async (t) => {
  const file = buildRoomsYaml(
    '{preset: swarm, members: {ann: {role: helper, accepts: [request_actions]}, "bob:x": observer}}',
  );
  const { testEnv, home, ann } = await startTwoTeams(t, {}, file);
  assert.deepEqual(await listMembers(home), ['ann helper', 'bob:x observer', 'human lead']);
  await home.human.call('action.request', { room, to: 'ann', text: 'act' });
  await ann.call('room.consent', { room, accepts: [] });
  await home.human.call('room.remove', { room, member: 'bob:x' });
  const initialEvents = await readRoomEvents(ann, room);
  await testEnv.apply(buildRoomTeamFile('home', ROLES, file), 'usher.yaml');
  assert.deepEqual(await readRoomEvents(ann, room), initialEvents);
  assert.equal((await ann.call('room.list')).rooms.length, 1);
});

test('seats follow the file, and those that came by a code stay', async (t) => {
  const { testEnv, home, ann, cat } = await startTwoTeams(
    t,
    {},
    buildRoomsYaml('{preset: swarm, members: {ann: helper, bob: helper}}'),
  );
  const apply = (members, roles = ROLES) =>
    testEnv.apply(
      buildRoomTeamFile('home', roles, buildRoomsYaml(`{preset: swarm, members: ${members}}`)),
      'usher.yaml',
    );
  await seatMember(home.human, room, cat, 'helper');
  await apply('{ann: observer, dan: helper}');
  assert.deepEqual(await listMembers(home), ['ann observer', 'cat helper', 'dan helper', 'human lead']);
  await ann.call('room.leave', { room });
  await apply('{ann: observer}', { ann: {} });
  assert.deepEqual(await listMembers(home), ['ann observer', 'human lead']);
  await apply('{ann: lead}', { ann: {} });
  assert.deepEqual(await listMembers(home), ['ann lead']);
});

test("an open room's manifest can't be changed, and the running team stays as it was", async (t) => {
  const roles = (text) => buildRoomsYaml(`{creator_role: a, roles: {${text}}, members: {ann: b}}`);
  const { testEnv, home, ann } = await startTwoTeams(t, {}, roles('a: {can: [send, vote]}, b: {can: [send]}'));
  await testEnv.apply(
    buildRoomTeamFile('home', ROLES, roles('b: {can: [send]}, a: {can: [vote, send]}')),
    'usher.yaml',
  );
  const changed = buildRoomTeamFile('home', { ann: {} }, roles('a: {can: [send, vote]}, b: {can: []}'));
  assert.match(
    (await expectRefusal(testEnv.apply(changed, 'usher.yaml'))).message,
    /"standup".*fixed.*usher room close/,
  );
  await ann.call('room.send', { room, text: 'still here' });
  assert.equal((await home.human.call('team.status')).roles.length, 4);
  const closed = await home.human.call('room.close', { room });
  await testEnv.apply(changed, 'usher.yaml');
  assert.deepEqual([await readRoomMessages(ann, room), await readRoomMessages(ann, closed.room)], [[], ['still here']]);
});

test('a wrong room in the team file is an error with its line', async (t) => {
  const { testEnv } = await startTwoTeams(t);
  for (const [text, cause] of [
    ['{preset: swarm, members: {mute: helper}}', /"mute" lacks the verb "rooms"/],
    ['{preset: swarm, members: {anm: helper}}', /Did you mean "ann"/],
    ['{preset: swarm, members: {ann: helpr}}', /Did you mean "helper"/],
    ['{preset: swarm, members: {"ann:A B": helper}}', /not a valid name/],
    ['{preset: pair, members: {ann: peer, "ann:b": peer}}', /2 seats for 3 members, counting the human/],
    ['{preset: swrm}', /Did you mean "swarm"/],
    ['{preset: swarm, member: {}}', /Did you mean "members"/],
    ['{creator_role: a, roles: {a: {can: [invite]}, b: {can: [send]}}}', /invites: any/],
  ]) {
    const file = buildRoomTeamFile('home', { ann: {}, mute: { can: ['send'] } }, buildRoomsYaml(text));
    const { message } = await expectRefusal(testEnv.apply(file, 'usher.yaml'));
    assert.match(message, /usher\.yaml:6: rooms\.standup/);
    assert.match(message, cause);
  }
});

test('a role with `sends_to` sits only where its human seated it', async (t) => {
  const file = buildRoomsYaml('{preset: swarm, members: {bob: helper}}');
  const narrowed = { sends_to: ['human'] };
  const { testEnv, ann, bob, cat } = await startTwoTeams(t, { bob: narrowed }, file);
  await bob.call('room.send', { room, text: 'allowed' });
  const other = await openTestRoom(ann, { public: true });
  const code = await seatMember(ann, other, cat, 'helper');
  for (const attempt of [
    () => openTestRoom(bob),
    () => joinWithCode(bob, code),
    () => bob.call('room.ask', { room: other, text: 'x' }),
  ]) {
    assert.equal(await expectErrorCode(attempt()), 'not-permitted');
  }
  await testEnv.apply(buildRoomTeamFile('home', { ...ROLES, bob: narrowed, cat: narrowed }, file), 'usher.yaml');
  assert.equal(await expectErrorCode(cat.call('room.send', { room: other, text: 'x' })), 'not-permitted');
});
