import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { test } from 'node:test';
import {
  buildRoomTeamFile,
  openTestRoom,
  readMail,
  readRoomMessages,
  seatMember,
} from '../../bus/tests/support/rooms.ts';
import { expectErrorCode, TestEnvironment } from '../../bus/tests/support/test-environment.ts';

const DECLARED_ROOM = 'rooms:\n  hall: {preset: swarm, members: {bob: helper, cat: helper}}\n';
const TEAM = buildRoomTeamFile('home', { ann: {}, bob: {}, cat: {} }, DECLARED_ROOM);

/** Makes a backup, and then removes bob from two rooms and closes a third. */
async function removeAfterBackup(t) {
  const testEnv = new TestEnvironment(t);
  const team = await testEnv.up(TEAM);
  const [ann, bob, cat] = await Promise.all(['ann', 'bob', 'cat'].map(team.agent));
  const [room, closedRoom] = [await openTestRoom(ann), await openTestRoom(ann, { name: 'old' })];
  for (const member of [bob, cat]) {
    await seatMember(ann, room, member, 'helper');
    await ann.call('room.revoke', { room });
  }
  await ann.call('room.send', { room, text: 'Before.' });
  const { path: backup } = await testEnv.json(['backup', 'backups']);
  await ann.call('room.remove', { room, member: 'bob' });
  await team.human.call('room.remove', { room: 'hall', member: 'bob' });
  await ann.call('room.close', { room: closedRoom });
  await testEnv.json(['down']);
  return { testEnv, backup, room, closedRoom };
}

/** Restores the backup, and has something said in both rooms. */
async function restoreAndSend({ testEnv, backup, room }) {
  await testEnv.json(['restore', backup]);
  const team = await testEnv.up(TEAM);
  await team.human.call('team.resume');
  const [ann, bob, cat] = await Promise.all(['ann', 'bob', 'cat'].map(team.agent));
  await ann.call('room.send', { room, text: 'After.' });
  await team.human.call('room.send', { room: 'hall', text: 'After.' });
  return { ann, bob, cat };
}

async function readVisibleTexts(member, room) {
  const mail = (await readMail(member)).map(({ text }) => text).filter((text) => text === 'After.');
  return {
    room: await readRoomMessages(member, room),
    hall: await readRoomMessages(member, 'hall'),
    mailCount: mail.length,
  };
}

const EXCLUDED = { room: ['Before.'], hall: [], mailCount: 0 };
const INCLUDED = { room: ['Before.', 'After.'], hall: ['After.'], mailCount: 2 };

test('a removal and a closed room outlive the restore of an older backup, and a second restore', async (t) => {
  const home = await removeAfterBackup(t);
  for (let round = 0; round < 2; round++) {
    const { ann, bob, cat } = await restoreAndSend(home);
    assert.deepEqual(await readVisibleTexts(bob, home.room), EXCLUDED);
    assert.deepEqual(await readVisibleTexts(cat, home.room), INCLUDED);
    assert.equal(
      await expectErrorCode(ann.call('room.send', { room: home.closedRoom, text: 'Open again?' })),
      'conflict',
    );
    assert.equal((await home.testEnv.json(['status'])).unconfirmed_seats, undefined);
    await home.testEnv.json(['down']);
  }
});

const LOSSES = {
  missing: (testEnv) => rmSync(testEnv.home, { recursive: true }),
  damaged: (testEnv) => testEnv.write('home/store/usher.db', 'Not a database.'.repeat(1000)),
  unrelated: async (testEnv) => {
    rmSync(testEnv.home, { recursive: true });
    await testEnv.up(TEAM);
    await testEnv.json(['down']);
  },
};

for (const [state, lose] of Object.entries(LOSSES)) {
  test(`seats wait for the human after a restore whose replaced store is ${state}`, async (t) => {
    const home = await removeAfterBackup(t);
    const { testEnv, room } = home;
    await lose(testEnv);
    const { bob, cat } = await restoreAndSend(home);
    for (const member of [bob, cat]) assert.deepEqual(await readVisibleTexts(member, room), EXCLUDED);
    assert.match((await testEnv.usher(['status'])).stdout, new RegExp(`bob, cat; see .usher room confirm ${room}`));

    assert.equal((await testEnv.usher(['room', 'confirm', room, '--except', 'bbo'])).code, 3);
    for (const name of [room, 'hall']) await testEnv.json(['room', 'confirm', name, '--except', 'bob']);
    await testEnv.json(['up']);
    assert.deepEqual(await readVisibleTexts(bob, room), EXCLUDED);
    assert.deepEqual(await readVisibleTexts(cat, room), INCLUDED);
    assert.equal((await testEnv.json(['status'])).unconfirmed_seats, undefined);
  });
}

test('confirming a room does not seat a member that the team file has dropped', async (t) => {
  const { testEnv, backup } = await removeAfterBackup(t);
  LOSSES.missing(testEnv);
  await testEnv.json(['restore', backup]);
  await testEnv.up(TEAM.replace('bob: helper, ', ''));
  assert.deepEqual((await testEnv.json(['room', 'confirm', 'hall'])).confirmed, ['cat']);
});
