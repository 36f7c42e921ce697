import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  openTestRoom,
  readAllVisibleText,
  readDecision,
  readMail,
  resolveDecision,
  seatMember,
  startTwoTeams,
} from './support/rooms.ts';
import { expectErrorCode, expectRefusal } from './support/test-environment.ts';

const readItem = async (client, room, key) => (await client.call('surface.read', { room, key })).items[0];

test('a base that is not the current revision is stale, and history keeps every revision', async (t) => {
  const { ann, bob } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  const write = (text, base, extraArgs) => ann.call('surface.write', { room, key: 'café', text, base, ...extraArgs });
  assert.deepEqual(await write('https://example.com', 0, { kind: 'link' }), { rev: 1 });
  const race = await Promise.allSettled([write('a', 1), write('b', 1), write('c', 0)]);
  assert.deepEqual(
    race.map(({ value, reason }) => value?.rev ?? reason.code),
    [2, 'stale', 'stale'],
  );
  const { at: _, ...item } = await readItem(ann, room, 'cafe\u0301');
  assert.deepEqual(item, { key: 'café', text: 'a', kind: 'link', rev: 2, by: 'ann' });
  assert.equal(await expectErrorCode(ann.call('surface.remove', { room, key: 'café', base: 1 })), 'stale');
  await ann.call('surface.remove', { room, key: 'café', base: 2 });
  assert.deepEqual(await ann.call('surface.read', { room }), { items: [], next: null });
  assert.equal(await expectErrorCode(ann.call('surface.remove', { room, key: 'café' })), 'not-found');
  assert.equal(await expectErrorCode(write('d', 2)), 'stale');
  assert.deepEqual(await write('d', 0), { rev: 4 });
  const { revisions } = await ann.call('surface.history', { room, key: 'café' });
  assert.deepEqual(
    revisions.map(({ text, removed }) => (removed ? null : text)),
    ['https://example.com', 'a', null, 'd'],
  );
  assert.doesNotMatch(await readAllVisibleText(bob), /café|example/);
});

test('a large surface is paginated, with nothing lost', async (t) => {
  const { ann } = await startTwoTeams(t);
  const room = await openTestRoom(ann, { sends_per_minute: 1000 });
  const keys = Array.from({ length: 300 }, (_, i) => `${['__proto__', 'é', '📌'][i % 3]} ${i}`);
  await Promise.all(
    keys.map((key, i) => ann.call('surface.write', { room, key, text: 'x'.repeat(i % 50 ? 9 : 24_576) })),
  );
  const listedKeys = [];
  let page = { next: undefined };
  while (page.next !== null) {
    page = await ann.call('surface.read', { room, after: page.next });
    listedKeys.push(...page.items.map(({ key }) => key));
  }
  assert.deepEqual(listedKeys.sort(), keys.sort());
});

test('a narrowed role writes only its own items, or only under its prefixes', async (t) => {
  const { ann, bob, cat } = await startTwoTeams(t);
  const can = ['write_surface'];
  const roles = {
    boss: { can: [...can, 'invite'] },
    own: { can, surface: 'own' },
    notes: { can, surface: ['notes/'] },
  };
  const room = await openTestRoom(ann, { roles, creator_role: 'boss' });
  await seatMember(ann, room, bob, 'own');
  await seatMember(ann, room, cat, 'notes');
  const write = (agent, key) => agent.call('surface.write', { room, key, text: 'x' });
  await write(ann, 'notes/ann');
  await write(bob, 'bob');
  await write(ann, 'bob');
  await write(bob, 'bob');
  await write(cat, 'notes/ann');
  for (const [agent, key] of [
    [bob, 'notes/ann'],
    [cat, 'bob'],
  ]) {
    assert.equal(await expectErrorCode(write(agent, key)), 'not-permitted');
    assert.equal(await expectErrorCode(agent.call('surface.remove', { room, key })), 'not-permitted');
  }
  assert.equal(await expectErrorCode(write(cat, 'notes')), 'not-permitted');
});

test("a proposal is written once, when a writer's human approves, and credits both", async (t) => {
  const { home, away, ann, eve } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  await seatMember(ann, room, eve, 'helper', { human: away.human });
  await ann.call('surface.write', { room, key: 'plan', text: 'old' });
  const { decision } = await eve.call('surface.propose', { room, key: 'plan', text: 'proposed', base: 1 });
  assert.doesNotMatch(await readAllVisibleText(ann, room), /proposed/);
  assert.equal(await expectErrorCode(resolveDecision(away.human, decision)), 'not-permitted');
  assert.deepEqual((await readDecision(home.human, decision)).details, { before: 'old', stale: false });

  const outcomes = await Promise.allSettled([
    resolveDecision(home.human, decision),
    resolveDecision(home.human, decision),
  ]);
  assert.deepEqual(
    outcomes.map(({ value, reason }) => value?.state ?? reason.code),
    ['approved', 'stale'],
  );
  const { text, rev, by, approved_by } = await readItem(ann, room, 'plan');
  assert.deepEqual([text, rev, by, approved_by], ['proposed', 2, 'away/eve', 'human']);
  assert.equal((await readMail(eve)).at(-1).state, 'approved');
});

test('a proposal writes nothing once it is stale, withdrawn, or its proposer is gone', async (t) => {
  const { home, ann, bob } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  await seatMember(ann, room, bob, 'helper');
  const key = 'plan';
  for (const change of [
    async () => {
      await ann.call('surface.write', { room, key, text: 'brief' });
      await ann.call('surface.remove', { room, key });
    },
    (decision) => bob.call('decision.withdraw', { decision }),
    () => ann.call('room.remove', { room, member: 'bob' }),
  ]) {
    const { decision } = await bob.call('surface.propose', { room, key, text: 'proposed' });
    assert.equal(await expectErrorCode(ann.call('decision.withdraw', { decision })), 'not-permitted');
    await change(decision);
    assert.equal(await expectErrorCode(resolveDecision(home.human, decision)), 'stale');
    assert.equal(await readItem(ann, room, key), undefined);
  }
});

test('who may approve a proposal follows who may write its key now', async (t) => {
  const { home, away, ann, bob, eve } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  await seatMember(ann, room, bob, 'helper');
  const { decision } = await bob.call('surface.propose', { room, key: 'k', text: 'proposed' });
  await seatMember(ann, room, eve, 'lead', { human: away.human });
  await ann.call('room.leave', { room });
  assert.match(
    (await expectRefusal(resolveDecision(home.human, decision))).message,
    /No member of your team may write/,
  );
  await resolveDecision(away.human, decision);
  assert.equal((await readItem(bob, room, 'k')).approved_by, 'away/human');
});
