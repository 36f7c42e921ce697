// One case for each check that applies while a call waits. sweep.test.ts covers all cases, but only in a soak run.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Home } from '#cli/session/home.ts';
import { buildRoomTeamFile, resolveDecision, seatMember, startTwoTeams } from './support/rooms.ts';
import { waitUntil } from './support/test-environment.ts';
import { AuthorizationFixture } from './trust/authorization-fixture.ts';
import { buildExampleArgs } from './trust/examples.ts';
import { WaitInterceptor } from './trust/wait-interceptor.ts';

/**
 * Pauses a call at the wait point `pauseIndex` while `whilePaused` runs. @returns its error code, if it ended by then
 */
async function getRefusalWhilePaused(client, name, args, whilePaused, pauseIndex = 0) {
  const interceptor = new WaitInterceptor(name, pauseIndex, () => {});
  const outcome = client.call(name, args).then(
    () => 'a result',
    ({ code }) => code,
  );
  let hasEnded = false;
  interceptor.ended.then(() => {
    hasEnded = true;
  });
  await Promise.race([interceptor.reached, outcome]);
  const endedImmediately = await whilePaused()
    .then(() => hasEnded)
    .finally(interceptor.released.resolve);
  return endedImmediately ? outcome : 'it still waits';
}

test('a release, a revocation, a new team file and `usher down` each end a waiting call at once', async (t) => {
  const { testEnv, home, ann, bob } = await startTwoTeams(t);
  const revokeDuringCall = (client, revocation) => getRefusalWhilePaused(client, 'agent.list', {}, revocation);
  assert.equal(await revokeDuringCall(ann, () => ann.call('role.release')), 'not-holder');
  const reader = await home.handle('reader');
  assert.equal(await revokeDuringCall(reader, () => home.human.call('handle.revoke', { id: reader.id })), 'revoked');
  const withoutVerbs = buildRoomTeamFile('home', { ann: {}, bob: { can: [] }, cat: {}, dan: {} });
  assert.equal(await revokeDuringCall(bob, () => testEnv.up(withoutVerbs)), 'verb-required');
  const control = await testEnv.connect(new Home(testEnv.home).getSocketPath('control'));
  assert.equal(await revokeDuringCall(home.human, () => control.call('team.down', { team: 'home' })), 'revoked');
});

test('a closed room, a lost seat, withdrawn consent and a name that now means another room each end it too', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const { bob } = fixture;
  const caller = await fixture.createCaller('human');
  const revokeDuringCall = async (name, revocation) => {
    const args = await buildExampleArgs(fixture, name, caller);
    return getRefusalWhilePaused(caller, name, args, () => revocation(args.room));
  };
  assert.equal(await revokeDuringCall('room.send', (room) => bob.call('room.close', { room })), 'conflict');
  assert.equal(await revokeDuringCall('room.send', (room) => caller.call('room.leave', { room })), 'not-permitted');
  assert.equal(
    await revokeDuringCall('action.request', (room) => bob.call('room.consent', { room, accepts: [] })),
    'consent-required',
  );

  for (const name of ['room.send', 'vote.open', 'action.request']) {
    const args = await buildExampleArgs(fixture, name, caller);
    const { name: roomName } = await caller.call('room.show', { room: args.room });
    const replaceRoom = async () => {
      const room = await fixture.openEmptyRoom(bob, { name: roomName });
      await bob.call('room.consent', { room, accepts: ['request_actions'] });
      await seatMember(bob, room, caller, 'member');
      await caller.call('room.leave', { room: args.room });
    };
    assert.equal(await getRefusalWhilePaused(caller, name, { ...args, room: roomName }, replaceRoom), 'stale', name);
  }
});

const CHANGES = {
  'the project of a commit': [['project.commit'], 'human', (file) => Object.assign(file.projects.app, { gates: [] })],
  'the library': [
    ['library.map', 'library.preview'],
    'human',
    (file) => Object.assign(file.projects.books, { exclude: ['Moon'] }),
  ],
  'the repository': [
    ['spec.read', 'requirement.propose'],
    'launch',
    ({ projects }) =>
      Object.assign(projects, { app: { ...projects.app, gates: [] }, plan: { ...projects.plan, setup: 'true' } }),
  ],
  'the web settings': [
    ['web.fetch', 'web.search'],
    'launch',
    (file) => {
      file.roles.ann.web_hosts = ['site.test'];
      file.search.url += '/other';
    },
  ],
  "a run's sandbox": [['run.open'], 'human', (file) => Object.assign(file.roles.bob, { sandbox: undefined })],
};

for (const [description, [names, kind, change]] of Object.entries(CHANGES)) {
  test(`a call is stale after a change to ${description}`, async (t) => {
    const fixture = await AuthorizationFixture.open(t);
    const caller = await fixture.createCaller(kind);
    for (const name of names) {
      assert.equal(
        await getRefusalWhilePaused(caller, name, await buildExampleArgs(fixture, name, caller), () =>
          fixture.up(change),
        ),
        'stale',
        name,
      );
      await fixture.up();
    }
  });
}

test('a call that waited for the disk is checked before its effect, though nothing prompted that', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const caller = await fixture.createCaller('human');
  const args = await buildExampleArgs(fixture, 'task.update', caller);
  const interceptor = new WaitInterceptor('task.update', 0);
  const outcome = caller.call('task.update', args);
  await interceptor.reached;
  await fixture.bob.call('task.update', { task: args.task, action: 'cancel' });
  interceptor.released.resolve();
  await assert.rejects(outcome, { code: 'conflict' });
  assert.deepEqual(interceptor.activityAfterPause, []);
});

test("a job ends with its role, and `usher run` with its handle or its role's sandbox", async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const asker = await fixture.createCaller('launch', 'asker');
  const asked = await asker.call('message.send', { to: 'bob', text: 'Too late.' });
  const openRun = () =>
    fixture.human.call('run.open', { address: `lander:${fixture.createUniqueName()}`, what: 'command' });
  const hasEnded = async ({ id }) => !(await fixture.human.call('run.wait', { id, wait: 50 })).live;
  const [revoked, sandboxed] = [await openRun(), await openRun()];
  let wasNotified = false;
  hasEnded(revoked).then(
    (ended) => {
      wasNotified = ended;
    },
    () => {},
  );
  await fixture.human.call('handle.revoke', { id: revoked.id });
  const initialSeq = fixture.lastSeq;
  await waitUntil(() => wasNotified);
  await fixture.up(({ roles }) =>
    Object.assign(roles, { asker: undefined, lander: { ...roles.lander, sandbox: undefined } }),
  );
  assert.ok(await hasEnded(sandboxed));
  await fixture.human.call('decision.resolve', {
    ...asked,
    state: undefined,
    digest: fixture.listPendingDecisions()[0].digest,
    choice: 'approve',
  });
  await fixture.cleanUp();
  assert.deepEqual(
    fixture.listRowsAfter(initialSeq).filter(({ body }) => body === 'Too late.'),
    [],
  );
});

test('a landing that its arbiter approved stops if the arbiter is replaced before the ref moves', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const { testEnv } = fixture;
  const ann = await fixture.createCaller('launch');
  const { decision } = await buildExampleArgs(fixture, 'landing.read', ann);
  const tip = testEnv.git('origin.git', 'rev-parse', 'main');
  const { move } = testEnv.host.repos;
  testEnv.host.repos.move = async (...args) => {
    await fixture.up(({ arbiters }) => Object.assign(arbiters, { technical: 'bob' }));
    return move.apply(testEnv.host.repos, args);
  };
  await resolveDecision(ann, decision);
  const readFinalStage = () =>
    fixture.db.prepare(`SELECT stage FROM landings WHERE stage IN ('landed', 'failed')`).pluck().get();
  assert.equal(await waitUntil(readFinalStage, 60_000), 'failed');
  assert.equal(testEnv.git('origin.git', 'rev-parse', 'main'), tip);
});
