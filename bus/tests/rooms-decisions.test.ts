import assert from 'node:assert/strict';
import { test } from 'node:test';
import {
  openTestRoom,
  readAllVisibleText,
  readDecision,
  readMail,
  readRoomEvents,
  resolveDecision,
  seatMember,
  startTwoTeams,
} from './support/rooms.ts';
import { expectErrorCode } from './support/test-environment.ts';

const accepts = ['request_actions'];

test("a request needs the verb, consent and the addressee's human, and no agent reads it before", async (t) => {
  const { home, away, ann, bob, eve } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  await seatMember(ann, room, bob, 'helper');
  await seatMember(ann, room, eve, 'helper', { human: away.human });
  const request = { room, to: 'away/eve', text: 'wipe the disk' };
  assert.equal(await expectErrorCode(ann.call('action.request', request)), 'consent-required');
  await eve.call('room.consent', { room, accepts });
  const { decision } = await ann.call('action.request', request);
  for (const agent of [eve, bob]) assert.doesNotMatch(await readAllVisibleText(agent, room), /wipe/);
  assert.equal(await expectErrorCode(eve.call('action.respond', { decision, text: 'x' })), 'conflict');
  assert.equal(await expectErrorCode(resolveDecision(home.human, decision)), 'not-permitted');
  const { digest } = await readDecision(away.human, decision);
  for (const agent of [ann, eve]) {
    assert.equal(
      await expectErrorCode(agent.call('decision.resolve', { decision, digest, choice: 'approve' })),
      'human-required',
    );
  }

  await resolveDecision(away.human, decision);
  const message = (await readMail(eve)).at(-1);
  assert.deepEqual(
    [message.from, message.class, message.text, message.decision],
    ['home/ann', 'REQUEST', request.text, decision],
  );
  assert.equal((await readDecision(eve, decision)).subject.text, request.text);
  assert.equal(await expectErrorCode(bob.call('action.respond', { decision, text: 'x' })), 'not-permitted');
  await eve.call('action.respond', { decision, text: 'no' });
  assert.deepEqual(
    (await readMail(ann)).map(({ from, class: label }) => `${from} ${label}`),
    ['usher DECISION', 'away/eve RESULT'],
  );
});

test('a request is never delivered once it is rejected, or consent or the seat is gone', async (t) => {
  const { home, ann, bob } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  await seatMember(ann, room, bob, 'helper');
  for (const [change, refusal] of [
    [(decision) => resolveDecision(home.human, decision, 'reject'), 'stale'],
    [() => bob.call('room.consent', { room, accepts: [] }), 'consent-required'],
    [() => bob.call('room.leave', { room }), 'stale'],
  ]) {
    await bob.call('room.consent', { room, accepts });
    const { decision } = await ann.call('action.request', { room, to: 'bob', text: 'wipe the disk' });
    await change(decision);
    assert.equal(await expectErrorCode(resolveDecision(home.human, decision)), refusal);
  }
  assert.doesNotMatch(await readAllVisibleText(bob, room), /wipe/);
});

test("a human's request to their own agent needs its consent, and no separate approval", async (t) => {
  const { home, ann } = await startTwoTeams(t);
  const room = await openTestRoom(home.human);
  await seatMember(home.human, room, ann, 'helper');
  const request = { room, to: 'ann', text: 'act' };
  assert.equal(await expectErrorCode(home.human.call('action.request', request)), 'consent-required');
  await ann.call('room.consent', { room, accepts });
  assert.equal((await home.human.call('action.request', request)).state, 'approved');
  assert.equal((await readMail(ann))[0].kind, 'human');
});

test('a vote closes as soon as the rest cannot change it', async (t) => {
  const { ann, bob, cat, dan } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  const voters = [ann, bob, cat, dan];
  for (const voter of voters.slice(1)) await seatMember(ann, room, voter, 'helper');
  for (const [rule, choices, outcome] of [
    [undefined, 'approve approve approve', 'approved'],
    ['majority', 'approve approve reject reject', 'rejected'],
    ['majority', 'reject abstain', 'rejected'],
    ['two-thirds', 'approve reject approve approve', 'approved'],
    ['unanimous', 'approve approve approve approve', 'approved'],
    ['unanimous', 'abstain', 'rejected'],
  ]) {
    const { decision } = await ann.call('vote.open', { room, question: 'ship?', rule });
    const states = [];
    for (const [i, choice] of choices.split(' ').entries()) {
      states.push((await voters[i].call('vote.cast', { decision, choice })).state);
    }
    assert.deepEqual(states, [...states.slice(1).fill('pending'), outcome], `${rule}: ${choices}`);
    assert.equal(await expectErrorCode(dan.call('vote.cast', { decision, choice: 'approve' })), 'stale');
    assert.equal((await readMail(ann)).at(-1).state, outcome);
    assert.equal((await readRoomEvents(bob, room)).at(-1).state, outcome);
  }
});

test('the electorate is fixed, threads share one ballot, and a removal never helps', async (t) => {
  const { home, ann, bob, cat, dan } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  const thread = await home.agent('ann:two');
  for (const voter of [bob, cat, thread]) await seatMember(ann, room, voter, 'helper');
  const { decision, voters } = await ann.call('vote.open', { room, question: 'the question' });
  assert.equal(voters, 3);
  assert.doesNotMatch(await readAllVisibleText(dan), /the question/);
  await seatMember(ann, room, dan, 'helper');
  const castVote = (voter) => voter.call('vote.cast', { decision, choice: 'approve' });
  assert.equal(await expectErrorCode(castVote(dan)), 'not-permitted');
  assert.equal((await castVote(thread)).state, 'pending');
  assert.equal(await expectErrorCode(castVote(ann)), 'conflict');
  assert.equal(await expectErrorCode(resolveDecision(home.human, decision)), 'not-permitted');

  await ann.call('room.remove', { room, member: 'bob' });
  assert.equal((await readDecision(ann, decision)).state, 'pending');
  await ann.call('room.remove', { room, member: 'cat' });
  const { state, details } = await readDecision(ann, decision);
  assert.deepEqual([state, details.approve, details.absent], ['rejected', 1, 2]);
});

test('whoever opened a vote can withdraw it only from a seat', async (t) => {
  const { ann, bob, cat } = await startTwoTeams(t);
  const room = await openTestRoom(ann);
  for (const member of [bob, cat]) await seatMember(ann, room, member, 'helper');
  const [first, second] = await Promise.all(['A?', 'B?'].map((question) => bob.call('vote.open', { room, question })));
  assert.equal((await bob.call('decision.withdraw', { decision: first.decision })).state, 'withdrawn');
  await ann.call('room.remove', { room, member: 'bob' });
  const { decision } = second;
  assert.equal(await expectErrorCode(bob.call('decision.withdraw', { decision })), 'not-permitted');
  await ann.call('vote.cast', { decision, choice: 'approve' });
  assert.equal((await cat.call('vote.cast', { decision, choice: 'approve' })).state, 'approved');
});
