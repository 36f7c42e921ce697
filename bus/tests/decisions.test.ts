import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  buildRoomTeamFile,
  readAllVisibleText,
  readDecision,
  readMail,
  resolveDecision,
  startTwoTeams,
} from './support/rooms.ts';
import { expectErrorCode, killAndWait, TestEnvironment, waitUntil } from './support/test-environment.ts';

const RAISER = { can: ['read_team', 'raise_decisions'] };
const ARBITERS = 'arbiters: {technical: bob, editorial: cat}';
const waitForMail = (client, substring) =>
  waitUntil(async () => (await readMail(client)).find(({ text }) => text.includes(substring)));

test('a decision is made once, by the right handle, with the digest of its subject', async (t) => {
  const { home, away, ann, dan } = await startTwoTeams(t, { ann: RAISER });
  const { decision } = await ann.call('decision.raise', { text: 'drop the table?' });
  const other = await ann.call('decision.raise', { text: 'drop the table?' });
  const { digest, subject, from } = await readDecision(home.human, decision);
  assert.deepEqual([subject, from], [{ text: 'drop the table?' }, 'ann']);
  const resolve = (client, more) => client.call('decision.resolve', { decision, digest, choice: 'approve', ...more });
  const reader = await home.handle('reader');
  assert.equal(await expectErrorCode(resolve(ann)), 'human-required');
  assert.equal(await expectErrorCode(resolve(reader)), 'read-only');
  assert.equal(await expectErrorCode(resolve(away.human)), 'not-found');
  assert.equal(await expectErrorCode(resolve(home.human, { decision: other.decision })), 'stale');
  assert.doesNotMatch(await readAllVisibleText(dan), /drop/);
  assert.doesNotMatch(JSON.stringify(await reader.call('decision.list')), /drop|digest":"/);

  await resolve(home.human, { note: 'go on' });
  assert.equal(await expectErrorCode(resolve(home.human, { choice: 'reject' })), 'stale');
  const [message, ...more] = await readMail(ann);
  assert.deepEqual([message.kind, message.class, message.state, more], ['usher', 'DECISION', 'approved', []]);
  assert.match(message.text, /go on/);
  const { decisions } = await home.human.call('decision.list', { state: 'pending' });
  assert.deepEqual(
    decisions.map(({ id }) => id),
    [other.decision],
  );
});

test("only the named arbiter or the human decides, and never the asker's own role", async (t) => {
  const { home, ann, bob, cat } = await startTwoTeams(t, { ann: RAISER, bob: RAISER }, ARBITERS);
  const raiseDecision = async (agent) =>
    (await agent.call('decision.raise', { text: 'ship?', arbiter: 'technical' })).decision;
  const decision = await raiseDecision(ann);
  const { digest } = await readDecision(bob, decision);
  const [{ text }] = await readMail(bob);
  assert.ok(text.includes(digest) && text.includes('ship?'));
  assert.equal(
    await expectErrorCode(cat.call('decision.resolve', { decision, digest, choice: 'approve' })),
    'human-required',
  );
  assert.equal((await resolveDecision(bob, decision)).state, 'approved');
  assert.equal((await resolveDecision(home.human, await raiseDecision(ann), 'reject')).state, 'rejected');

  const ownRoleDecision = await raiseDecision(await home.agent('bob:two'));
  const resolve = {
    decision: ownRoleDecision,
    digest: (await readDecision(home.human, ownRoleDecision)).digest,
    choice: 'approve',
  };
  assert.equal(await expectErrorCode(bob.call('decision.resolve', resolve)), 'not-permitted');
  await waitForMail(home.human, ownRoleDecision);
  await home.human.call('decision.resolve', resolve);
});

test('a decision expires after seven days, also while the daemon is stopped, and its asker is told', async (t) => {
  const { testEnv, home, ann } = await startTwoTeams(t, { ann: RAISER });
  const DAY_MS = 24 * 3600_000;
  const first = await ann.call('decision.raise', { text: 'first' });
  testEnv.clock.skip(6 * DAY_MS);
  const second = await ann.call('decision.raise', { text: 'second' });
  assert.equal((await readDecision(ann, first.decision)).state, 'pending');
  testEnv.clock.skip(DAY_MS);
  assert.equal(await expectErrorCode(resolveDecision(home.human, first.decision)), 'stale');
  await waitForMail(ann, `${first.decision} has expired`);
  await testEnv.stop();
  testEnv.clock.skip(7 * DAY_MS);
  await testEnv.start();
  const reconnected = await testEnv.connect(ann.socket);
  await waitForMail(reconnected, `${second.decision} has expired`);
  assert.equal((await readMail(reconnected)).length, 2);
});

test('a call under `ask` is carried out only on approval, exactly as asked, if the role still may', async (t) => {
  const askRole = { ask: { send: 'human' } };
  const { testEnv, home, ann, bob } = await startTwoTeams(t, { ann: askRole });
  const send = async (text) => (await ann.call('message.send', { to: 'bob', text })).decision;
  const [approved, rejected, tooLate] = await Promise.all(['approved', 'rejected', 'too late'].map(send));
  assert.equal(await expectErrorCode(ann.call('message.send', { to: 'nobody', text: 'x' })), 'not-found');
  assert.deepEqual((await readDecision(home.human, approved)).subject, {
    call: 'message.send',
    args: { to: 'bob', text: 'approved' },
  });
  assert.deepEqual(await readMail(bob), []);
  await resolveDecision(home.human, rejected, 'reject');
  await resolveDecision(home.human, approved);
  await waitForMail(ann, 'was carried out');

  await testEnv.apply(buildRoomTeamFile('home', { ann: { can: ['read_team'] }, bob: {} }), 'usher.yaml');
  await resolveDecision(home.human, tooLate);
  assert.equal((await waitForMail(ann, 'not carried out')).code, 'verb-required');
  assert.deepEqual(
    (await readMail(bob)).map(({ from, text }) => [from, text]),
    [['ann', 'approved']],
  );
});

test('approved calls happen once each, though the daemon is killed as they are approved', async (t) => {
  const testEnv = new TestEnvironment(t);
  const yaml = buildRoomTeamFile('home', { ann: { ask: { send: 'human' }, sends_per_minute: 100 }, bob: {} });
  const initialTeam = await testEnv.up(yaml);
  const ann = await initialTeam.agent('ann');
  for (let i = 0; i < 40; i++) await ann.call('message.send', { to: 'bob', text: `${i}` });
  const approveAll = async ({ human }) => {
    const { decisions } = await human.call('decision.list', { state: 'pending' });
    return decisions.map(({ id, digest }) =>
      human.call('decision.resolve', { decision: id, digest, choice: 'approve' }),
    );
  };
  await Promise.any(await approveAll(initialTeam));
  await killAndWait(initialTeam.pid, initialTeam.human);

  const restartedTeam = await testEnv.up(yaml);
  await Promise.all(await approveAll(restartedTeam));
  const asker = await testEnv.connect(ann.socket);
  await waitUntil(
    async () => (await readMail(asker)).filter(({ text }) => text.includes('was carried out')).length === 40,
  );
  const texts = (await readMail(await restartedTeam.agent('bob'))).map(({ text }) => Number(text));
  assert.deepEqual(
    texts.sort((a, b) => a - b),
    [...Array(40).keys()],
  );
});

test('pending decisions are bounded for each asker, and are paginated', async (t) => {
  const { home, ann } = await startTwoTeams(t, { ann: { ...RAISER, sends_per_minute: 1000 } });
  const raiseDecision = () => ann.call('decision.raise', { text: 'x'.repeat(1000) });
  const ids = (await Promise.all(Array.from({ length: 100 }, raiseDecision))).map(({ decision }) => decision);
  assert.equal(await expectErrorCode(raiseDecision()), 'quota-exceeded');
  for (const state of ['pending', undefined]) {
    const listedIds = [];
    let page = { next: undefined };
    while (page.next !== null) {
      page = await ann.call('decision.list', { state, after: page.next });
      listedIds.push(...page.decisions.map(({ id }) => id));
    }
    assert.deepEqual(listedIds, ids);
  }
  await ann.call('decision.withdraw', { decision: ids[0] });
  assert.equal((await home.human.call('team.status')).pending_decisions, 99);
  await raiseDecision();
});
