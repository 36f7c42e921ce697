import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { expectErrorCode, waitUntil } from '../../bus/tests/support/test-environment.ts';
import {
  buildRepoFixtureFile,
  createDeveloper,
  publishCommit,
  resolveLandingDecision,
  seedRepository,
  waitForLandingDecision,
} from './support/repo-team.ts';

async function setUp(t, roles, project = '') {
  const testEnv = new EmbeddedEnvironment(t);
  seedRepository(testEnv);
  const team = await testEnv.up(buildRepoFixtureFile({ roles, project }));
  const getDecision = async ({ decision }) => (await team.human.call('decision.list', { id: decision })).decisions[0];
  /** Approves a pending call, and returns the text of the mail with its result. */
  async function approveCall(pending) {
    await resolveLandingDecision(team.human, await getDecision(pending));
    const isResult = ({ text }) => /was carried out|but not carried out/.test(text);
    const readResult = async () =>
      (await team.human.call('trail.read', { about: pending.decision })).events.find(isResult)?.text;
    return waitUntil(readResult, 60_000);
  }
  return { testEnv, team, human: team.human, getDecision, approveCall };
}

test('with `fetch` under `ask`, no run makes or updates a clone, and only an approved fetch does', async (t) => {
  const roles = `
  scout: {can: [shell], ask: {fetch: human}}
  launched: {can: [shell], ask: {fetch: human}, harness: command, command: "touch started"}`;
  const { testEnv, human, approveCall } = await setUp(t, roles);
  const run = (line) => testEnv.usher(['run', 'scout', '--', 'sh', '-c', line]);
  const { workspace, clones } = await human.call('workspace.prepare', { address: 'scout' });
  assert.deepEqual([clones, existsSync(join(workspace, 'app'))], [[], false]);
  const first = await run('ls');
  assert.equal(first.stdout, '');
  assert.match(first.stderr, /no clone of "app" yet/);

  await approveCall(JSON.parse((await run('usher call working_fetch {}')).stdout));
  publishCommit(testEnv, { 'a.txt': 'two\n' });
  assert.equal((await run('git -C app show origin/main:a.txt && rm -rf app')).stdout, 'one\n');
  assert.equal((await run('ls')).stdout, '');

  const other = (await human.call('workspace.prepare', { address: 'launched' })).workspace;
  await human.call('message.send', { to: 'launched', text: 'Start.' });
  await waitUntil(() => existsSync(join(other, 'started')), 60_000);
  assert.equal(existsSync(join(other, 'app')), false);
});

test("a role that may not fetch reads no repository content in a landing's diff or a gate's output", async (t) => {
  const roles = `
  free: {can: [read_team, fetch, push], sandbox: none}
  lander: {can: [read_team], ask: {fetch: human, land: human}, sandbox: none}`;
  const { testEnv, team, human } = await setUp(t, roles, 'gates: ["cat b.txt; test ! -e fail"]');
  const free = await createDeveloper(testEnv, team, 'free');
  const lander = await team.agent('lander');
  const land = async (files) => (await lander.call('working.land', { commit: await free.push(files) })).job;
  const { id } = await waitForLandingDecision(human, await land({ 'b.txt': 'CANARY\n' }));
  const job = await land({ fail: '' });
  await waitUntil(async () => (await human.call('trail.read', { about: job, type: 'land.failed' })).events[0], 60_000);

  for (const [call, args] of [['decision.list'], ['inbox.read', { after: 0 }], ['trail.read']]) {
    assert.doesNotMatch(JSON.stringify(await lander.call(call, args)), /CANARY/, call);
  }
  assert.match((await human.call('trail.read', { type: 'gate.failed' })).events[0].text, /CANARY/);
  assert.match((await testEnv.usher(['decisions', id])).stdout, /^\+CANARY$/m);
});

test('an approved push stores the commit that the branch had when it was asked for', async (t) => {
  const roles = '\n  coder: {can: [read_team, fetch, land], ask: {push: human}, sandbox: none}';
  const { testEnv, team, human, getDecision, approveCall } = await setUp(t, roles);
  const coder = await createDeveloper(testEnv, team, 'coder');
  const requestPush = (args) => coder.call('working.push', { branch: 'main', ...args });
  const listPushed = async () => (await human.call('project.status', {})).branches.map(({ commit }) => commit);

  const shown = testEnv.commit(coder.folder, { 'b.txt': 'shown' });
  const pending = await requestPush();
  assert.equal(await expectErrorCode(coder.begin(shown)), 'not-found');
  const later = testEnv.commit(coder.folder, { 'b.txt': 'added after the request' });
  await approveCall(pending);
  assert.deepEqual(await listPushed(), [shown]);
  assert.deepEqual((await getDecision(pending)).subject.args, { project: 'app', branch: 'main', commit: shown });
  assert.equal(await expectErrorCode(coder.begin(later)), 'not-found');
  assert.equal(await expectErrorCode(requestPush({ commit: later })), 'invalid-request');
  assert.equal(await expectErrorCode(requestPush({ branch: 'missing' })), 'not-found');

  const deletion = await requestPush({ delete: true });
  await approveCall(await requestPush());
  assert.match(await approveCall(deletion), /not carried out \(stale\)/);

  testEnv.commit(coder.folder, { 'b.txt': 'dropped' });
  const dropped = await requestPush();
  coder.git('reset', '-q', '--hard', shown);
  coder.git('reflog', 'expire', '--expire=now', '--all');
  coder.git('prune');
  assert.match(await approveCall(dropped), /not carried out \(stale\)/);
  assert.deepEqual(await listPushed(), [later]);
});

test('an approved call acts on the room that its name stood for when it was asked for', async (t) => {
  const { team, human, approveCall } = await setUp(t, '\n  ann: {ask: {rooms: human}, can: [send], sandbox: none}');
  const ann = await team.agent('ann');
  const openRoom = async () =>
    /"room":"([^"]+)"/.exec(await approveCall(await ann.call('room.open', { name: 'plans', preset: 'pair' })))[1];
  const original = await openRoom();
  const pending = await ann.call('room.send', { room: 'plans', text: 'For the first room.' });
  await human.call('room.close', { room: original });
  const replacement = await openRoom();
  assert.match(await approveCall(pending), /not carried out/);
  assert.doesNotMatch(JSON.stringify(await human.call('room.read', { room: replacement })), /For the first room/);
});
