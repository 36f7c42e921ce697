// Refusals that no feature's own tests cover. mutation.test.ts showed that each could be removed undetected.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { LIMITS } from '../src/protocol/limits/core.ts';
import { ROOM_LIMITS } from '../src/protocol/limits/rooms.ts';
import { EmbeddedEnvironment } from './support/embedded.ts';
import { buildRoomTeamFile, joinWithCode, openTestRoom, resolveDecision, startTwoTeams } from './support/rooms.ts';
import { ScriptedRuns } from './support/scripted-runs.ts';
import { expectErrorCode } from './support/test-environment.ts';
import { AuthorizationFixture } from './trust/authorization-fixture.ts';
import { buildExampleArgs } from './trust/examples.ts';

async function assertRefused(rows) {
  for (const [client, name, args, code] of rows)
    assert.equal(await expectErrorCode(client.call(name, args)), code, name);
}

/** Makes `limit` + 1 calls. @returns the error code of the first one that is refused */
async function exceedLimit(limit, call) {
  const outcomes = await Promise.allSettled(Array.from({ length: limit + 1 }, (_, i) => call(i)));
  return outcomes.find(({ reason }) => reason)?.reason.code;
}

test('a tool whose verb or project is missing is neither listed nor carried out', async (t) => {
  const can = ['read_team', 'read_library', 'fetch', 'raise_decisions'];
  const { home } = await startTwoTeams(t, { lone: { can }, mute: { can: [] } });
  const [lone, mute] = [await home.agent('lone'), await home.agent('mute')];
  const { tools } = await lone.call('session.describe');
  assert.deepEqual(
    tools.filter(({ call }) => /^(library|working|spec|requirement|room)\./.test(call)),
    [],
  );
  await assertRefused([
    [mute, 'room.list', {}, 'verb-required'],
    [lone, 'requirement.list', {}, 'not-configured'],
    [lone, 'decision.raise', { text: 'May I?', arbiter: 'nobody' }, 'not-found'],
    [home.human, 'run.stop', { address: 'ann:nobody' }, 'not-found'],
    [home.human, 'run.log', { address: 'eve' }, 'not-found'],
    [home.human, 'run.follow', { address: 'eve', after: { event: 0, mail: 0 } }, 'not-found'],
  ]);
  await assert.rejects(lone.call('library.find', { universe: 'main', query: '' }), /has no library/);
});

test('neither a thread nor a task bypasses `send`, `sends_to` or `work_tasks`', async (t) => {
  const roles = (ann) => ({
    ann: { can: ann },
    mute: { can: ['launch'], launches: ['bob'] },
    narrow: { can: ['launch', 'send'], launches: ['bob'], sends_to: ['human'] },
  });
  const { testEnv, home } = await startTwoTeams(t, roles(['work_tasks']));
  const { human } = home;
  const thread = { role: 'bob', thread: 'side', text: 'Do it.' };
  const { task } = await human.call('task.create', { title: 'Mend', assignee: 'ann' });
  await assertRefused([
    [await home.agent('mute'), 'thread.create', thread, 'verb-required'],
    [await home.agent('narrow'), 'thread.create', thread, 'not-permitted'],
    [human, 'task.update', { task, assignee: 'bob' }, 'not-permitted'],
    [human, 'task.create', { title: 'Cite', requirement: 'R1' }, 'not-configured'],
  ]);
  await human.call('task.update', { task, action: 'cancel' });
  await testEnv.up(buildRoomTeamFile('home', { bob: {}, ...roles([]) }));
  await assertRefused([[human, 'task.update', { task, action: 'reopen' }, 'not-permitted']]);
});

test('a room refuses what is stale, unknown or withdrawn, and a role that has since been narrowed', async (t) => {
  const { testEnv, home, away, ann, bob, cat, eve } = await startTwoTeams(t);
  const room = await openTestRoom(ann, { public: true });
  const { code } = await ann.call('room.invite', { room, role: 'helper' });
  const { decision } = await ann.call('vote.open', { room, question: 'Now?' });
  await ann.call('decision.withdraw', { decision });
  const { token } = await bob.call('room.preview', { code });
  const joining = await joinWithCode(eve, code);
  await testEnv.up(buildRoomTeamFile('home', { ann: {}, bob: { sends_to: ['human'] }, cat: {} }));
  await testEnv.up(buildRoomTeamFile('away', { eve: { can: [] } }), 'away/usher.yaml');
  const other = await openTestRoom(cat, { public: true });
  const { question } = await home.human.call('room.ask', { room: other, text: 'Why?' });
  await assertRefused([
    [ann, 'decision.withdraw', { decision }, 'stale'],
    [ann, 'surface.propose', { room, key: 'card', text: 'New.', base: 7 }, 'stale'],
    [ann, 'room.answer', { room, question, text: 'Because.' }, 'not-found'],
    [bob, 'room.preview', { code }, 'not-permitted'],
    [bob, 'room.join', { token }, 'not-permitted'],
  ]);
  assert.equal(await expectErrorCode(resolveDecision(away.human, joining.decision)), 'stale');
});

test('claims, decisions, rooms and previews each have a rate limit', async (t) => {
  const { home, ann, bob, cat } = await startTwoTeams(t, { cat: { can: ['raise_decisions'] } });
  const room = await openTestRoom(ann);
  const { code } = await ann.call('room.invite', { room, role: 'helper' });
  const dan = await home.handle('launch', 'dan:again');
  const codes = [
    await exceedLimit(ROOM_LIMITS.seatChangesPerMinute, () => bob.call('room.preview', { code })),
    await exceedLimit(ROOM_LIMITS.openingsPerMinute, () => ann.call('room.invite', { room, role: 'observer' })),
    await exceedLimit(LIMITS.sendsPerMinute, (i) => cat.call('decision.raise', { text: `May I ${i}?` })),
    await exceedLimit(2 * LIMITS.claimsPerMinute, (i) => dan.call(i % 2 ? 'role.release' : 'role.claim')),
  ];
  assert.deepEqual(codes, Array(4).fill('rate-limited'));
});

test("a project's calls refuse what isn't the caller's to name", async (t) => {
  const fixture = await AuthorizationFixture.open(t, (file) => {
    file.arbiters.style = 'bob';
    file.secrets = ['DEPLOY_KEY'];
  });
  const { human, bob, testEnv } = fixture;
  testEnv.env.DEPLOY_KEY = 'R1 It works.';
  await fixture.up();
  const ann = await fixture.createCaller('launch');
  const { decision } = await bob.call('decision.raise', { text: 'May I?', arbiter: 'technical' });
  const buildPreviewArgs = (role) => ({ lookup: 'universe', role, args: { universe: 'harbor' } });
  await assertRefused([
    [human, 'library.preview', buildPreviewArgs('nobody'), 'not-found'],
    [human, 'library.preview', buildPreviewArgs('lander'), 'verb-required'],
    [human, 'project.file', { project: 'plan', path: 'NEEDS.md' }, 'secret-detected'],
    [ann, 'requirement.list', { project: 'books' }, 'not-found'],
    [bob, 'landing.read', { decision }, 'not-permitted'],
  ]);
  await assert.rejects(ann.call('landing.read', { decision }), /is no landing/);
  await assert.rejects(human.call('project.diff', { project: 'app', of: decision }), /is no landing/);
});

test('a guest learns nothing of a decision, and cannot consent to requests', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const guest = await fixture.createCaller('guest');
  const { token } = await buildExampleArgs(fixture, 'room.join', guest);
  const { decision } = await fixture.bob.call('decision.raise', { text: 'May I?' });
  await assertRefused([
    [guest, 'room.join', { token, accepts: ['request_actions'] }, 'not-permitted'],
    [guest, 'vote.cast', { decision, choice: 'approve' }, 'not-found'],
  ]);
});

test("`usher run` doesn't take the address of an agent that is at work", async (t) => {
  const runs = new ScriptedRuns(t, new EmbeddedEnvironment(t));
  const { human } = await runs.up({ ann: '' });
  await runs.sendAsHuman('ann', 'Think.');
  await runs.waitForTurn('ann');
  await assert.rejects(human.call('run.open', { address: 'ann', what: 'command' }), /is at work/);
});
