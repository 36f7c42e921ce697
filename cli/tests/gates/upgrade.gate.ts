// scripts/test-upgrade.sh runs this with RELEASED_USHER naming a build of the released commit.
import assert from 'node:assert/strict';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { readMail, readRoomEvents, seatMember } from '../../../bus/tests/support/rooms.ts';
import { TestEnvironment, USHER, waitUntil } from '../../../bus/tests/support/test-environment.ts';
import {
  createDeveloper,
  readBranchTip,
  resolveLandingDecision,
  seedRepository,
  waitForLandingDecision,
} from '../../../library/tests/support/repo-team.ts';

const TEAM = `team: shop
projects:
  notes: {kind: library, folder: vault}
  books: {kind: library, remote: books}
  app: {kind: repo, remote: origin.git, gates: [sh check.sh]}
roles:
  coder: {definition: coder, sandbox: none}
  pm: {definition: pm, sandbox: none}
`;

/** A home that the released build made, with its daemon still running. */
async function createReleasedHome(t) {
  const testEnv = new TestEnvironment(t);
  testEnv.program = process.env.RELEASED_USHER;
  testEnv.write('vault/Tide.md', 'The tide turns at [[Gannet]].\n');
  testEnv.write('vault/Gannet.md', 'A lighthouse.\n');
  testEnv.commit('books', { 'Book/Chapters/1 Slack.md': 'Slack water.\n' });
  const base = seedRepository(testEnv, { 'a.txt': 'one\n', 'check.sh': 'true\n' });
  const team = await testEnv.up(TEAM);
  const { human } = team;
  const pm = await team.agent('pm');
  const coder = await createDeveloper(testEnv, team, 'coder');

  await human.call('message.send', { to: 'pm', text: 'Plan the release.' });
  await pm.call('message.send', { to: 'human', text: 'Planned: \ufeff日本語 and all.' });
  await pm.call('task.create', { title: 'Change a.txt', text: 'To two.', assignee: 'coder' });
  const { room } = await pm.call('room.open', { name: 'design', preset: 'swarm' });
  await seatMember(pm, room, coder.client, 'helper');
  await coder.call('room.send', { room, text: 'On it.' });
  await pm.call('surface.write', { room, key: 'plan', text: '# Plan' });
  const commit = await coder.push({ 'a.txt': 'two\n' });
  const job = await coder.begin(commit);
  const decision = await waitForLandingDecision(human, job);

  const readState = async (client) => ({
    mail: (await readMail(client)).filter(({ from }) => from !== 'usher'),
    tasks: (await client.call('task.list', { id: 't-1' })).tasks,
    events: await readRoomEvents(client, room),
    cards: await client.call('surface.read', { room, key: 'plan' }),
    note: await readNote(client, 'notes', 'Tide.md'),
    chapter: await readNote(client, 'books', 'Book/Chapters/1 Slack.md'),
    pushed: (await client.call('project.diff', { of: commit })).diff,
  });
  const expected = await readState(human);
  assert.match(JSON.stringify(expected), /Planned.*To two.*On it.*# Plan.*tide turns.*Slack water.*\+two/);
  const { path: backup } = await testEnv.json(['backup', 'backups']);
  return { testEnv, team, pm, coder, base, commit, job, decision, backup, readState, expected };
}

/** A folder's snapshots are commits that each daemon makes anew, so the commit is left out. */
async function readNote(client, project, path) {
  const args = { project, universe: 'main', path };
  const { commit: _, ...note } = await client.call('library.preview', { lookup: 'get', role: 'pm', args });
  return note;
}

/** Reads everything back, and lands the change that was waiting for its decision. */
async function assertUpgraded({ testEnv, team, pm, coder, commit, job, decision, readState, expected }) {
  const human = await testEnv.connect(team.socket);
  assert.deepEqual(await readState(human), expected);
  assert.ok(existsSync(join(testEnv.home, 'store/usher.db.format-1')), 'the store was not copied before its migration');
  const planner = await testEnv.connect(pm.socket);
  assert.equal((await readMail(planner))[0].text, 'Plan the release.');

  await coder.reconnect();
  await resolveLandingDecision(human, decision);
  assert.equal((await coder.outcome(job)).state, 'landed');
  assert.equal(readBranchTip(testEnv), commit);
  assert.equal((await testEnv.json(['log', 'verify'])).ok, true);
}

test('a home whose team the released build took down opens whole', async (t) => {
  const home = await createReleasedHome(t);
  await home.testEnv.json(['down']);
  home.testEnv.program = USHER;
  await home.testEnv.json(['up']);
  await assertUpgraded(home);
});

test('a home whose released daemon was killed opens whole', async (t) => {
  const home = await createReleasedHome(t);
  process.kill(home.team.pid, 'SIGKILL');
  await home.team.human.closed;
  home.testEnv.program = USHER;
  await home.testEnv.json(['up']);
  await assertUpgraded(home);
});

test('a running released daemon hands its team over to this build', async (t) => {
  const home = await createReleasedHome(t);
  home.testEnv.program = USHER;
  assert.equal((await home.testEnv.json(['status'])).team, 'shop');
  await home.team.human.closed;
  await assertUpgraded(home);
});

test("the released build's backup restores into an empty home", async (t) => {
  const { testEnv, base, backup, readState, expected } = await createReleasedHome(t);
  await testEnv.json(['down']);
  rmSync(testEnv.home, { recursive: true });
  testEnv.program = USHER;
  await testEnv.json(['restore', backup]);
  const { human } = await testEnv.up(TEAM);
  const { events, ...restored } = await readState(human);
  const { events: expectedEvents, ...expectedRest } = expected;
  assert.deepEqual(restored, expectedRest);
  assert.deepEqual(events.slice(0, expectedEvents.length), expectedEvents);
  // A restore revives no approval, so the landing ends and its commit stays pushed.
  await waitUntil(async () => (await human.call('trail.read', { type: 'land.failed' })).events.length);
  assert.equal(readBranchTip(testEnv), base);
  assert.equal((await testEnv.json(['log', 'verify'])).ok, true);
});
