import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  openTestRoom,
  readDecision,
  readMail,
  readTrailEvents,
  resolveDecision,
  startTwoTeams,
} from './support/rooms.ts';
import { expectErrorCode, waitUntil } from './support/test-environment.ts';

const DAY_MS = 24 * 3600_000;

/** Changes the wall-clock time without affecting timers, as setting the system clock does. */
function setClockOffset({ clock }, offsetMs) {
  clock.now = () => Date.now() + offsetMs;
}

test('a call that is approved during a halt happens once, on resume, even after a restart', async (t) => {
  const roles = { ann: { can: ['read_team'], ask: { send: 'human' } } };
  const { testEnv, home, ann } = await startTwoTeams(t, roles);
  const { decision } = await ann.call('message.send', { to: 'human', text: 'Once.' });
  await home.human.call('team.halt');
  const { stdout } = await testEnv.usher(['approve', decision]);
  assert.match(stdout, /is approved\.\nThe team is halted.*`usher resume`/);

  await testEnv.stop();
  await testEnv.start();
  const human = await testEnv.connect(home.socket);
  const countCopies = async () => (await readMail(human)).filter(({ text }) => text === 'Once.').length;
  await human.call('record.write', { text: 'A write, after which the job has had its turn.' });
  assert.equal(await countCopies(), 0);
  await human.call('team.resume');
  await waitUntil(countCopies);
  await human.call('team.halt');
  await human.call('team.resume');
  assert.equal(await countCopies(), 1);
  assert.ok(!(await readTrailEvents(human)).some(({ text }) => text?.includes('not carried out')));
});

const OBSERVERS = {
  listed: async (human, id) => assert.equal((await readDecision(human, id)).state, 'expired'),
  refused: async (human, id, digest) =>
    assert.equal(
      await expectErrorCode(human.call('decision.resolve', { decision: id, digest, choice: 'approve' })),
      'stale',
    ),
};

for (const [observation, observe] of Object.entries(OBSERVERS)) {
  test(`a decision that was ${observation} as expired stays expired when the clock goes back`, async (t) => {
    const { testEnv, home, ann } = await startTwoTeams(t, { ann: { can: ['raise_decisions'] } });
    const { decision } = await ann.call('decision.raise', { text: 'May I?' });
    const { digest } = await readDecision(home.human, decision);
    setClockOffset(testEnv, 8 * DAY_MS);
    await observe(home.human, decision, digest);
    setClockOffset(testEnv, 0);
    assert.equal((await readDecision(home.human, decision)).state, 'expired');
    assert.equal(await expectErrorCode(resolveDecision(home.human, decision)), 'stale');
  });
}

test('a join code that was refused as expired stays expired when the clock goes back', async (t) => {
  const { testEnv, ann, bob } = await startTwoTeams(t);
  const { code } = await ann.call('room.invite', { room: await openTestRoom(ann), role: 'helper' });
  setClockOffset(testEnv, DAY_MS);
  assert.equal(await expectErrorCode(bob.call('room.preview', { code })), 'code-invalid');
  setClockOffset(testEnv, 0);
  assert.equal(await expectErrorCode(bob.call('room.preview', { code })), 'code-invalid');
});

test('a join code whose time ran out unobserved stays expired when the clock goes back', async (t) => {
  const { testEnv, ann, bob } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  const { code } = await ann.call('room.invite', { room, role: 'helper' });
  await ann.call('room.send', { room, text: 'The timer is set by now.' });
  testEnv.clock.skip(DAY_MS);
  await new Promise((resolve) => testEnv.clock.after(0, resolve));
  testEnv.clock.skip(-DAY_MS);
  assert.equal(await expectErrorCode(bob.call('room.preview', { code })), 'code-invalid');
});
