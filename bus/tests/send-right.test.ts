import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readDecision, readMail, readTrailEvents, startTwoTeams } from './support/rooms.ts';

test("a task from a role with `send` under `ask` reaches its assignee as usher's notice, without the text", async (t) => {
  const { ann, bob } = await startTwoTeams(t, {
    ann: { can: ['create_tasks'], ask: { send: 'human' } },
    bob: { can: ['read_team', 'work_tasks'] },
  });
  await ann.call('task.create', { title: 'Unreviewed title', text: 'Unreviewed text', assignee: 'bob' });
  const [notice, ...others] = await readMail(bob);
  assert.deepEqual([notice.from, notice.class, notice.task, others], ['usher', 'ASSIGNMENT', 't-1', []]);
  assert.match(notice.text, /^Task t-1 is assigned to you by ann\. Read it with list_tasks\./);
  assert.doesNotMatch(notice.text, /Unreviewed/);
});

const RESTRICTED = {
  '`sends_to` leaves the arbiter out': { can: ['send', 'raise_decisions'], sends_to: ['human'] },
  '`send` is under `ask`': { can: ['raise_decisions'], ask: { send: 'human' } },
};

for (const [restriction, role] of Object.entries(RESTRICTED)) {
  test(`the human decides a question whose asker's ${restriction}`, async (t) => {
    const { home, ann, bob } = await startTwoTeams(t, { ann: role }, 'arbiters: {technical: bob}');
    const { decision } = await ann.call('decision.raise', { text: 'For the human only.', arbiter: 'technical' });
    assert.deepEqual(await readMail(bob), []);
    const { arbiter, yours } = await readDecision(home.human, decision);
    assert.deepEqual({ arbiter, yours }, { arbiter: undefined, yours: true });
  });
}

test('the note of an arbiter that may not write to the asker is kept in the trail, and is not mailed', async (t) => {
  const roles = { ann: { can: ['send', 'read_team', 'raise_decisions'] }, bob: { can: ['read_team'] } };
  const { home, ann, bob } = await startTwoTeams(t, roles, 'arbiters: {technical: bob}');
  const { decision } = await ann.call('decision.raise', { text: 'May I?', arbiter: 'technical' });
  const { digest } = await readDecision(bob, decision);
  const result = await bob.call('decision.resolve', { decision, digest, choice: 'reject', note: 'Unreviewed note' });
  assert.deepEqual(result, { decision, state: 'rejected', note_withheld: true });
  assert.doesNotMatch(JSON.stringify([await readMail(ann), await readTrailEvents(ann)]), /Unreviewed/);
  assert.ok(
    (await readTrailEvents(home.human)).some(
      ({ type, text }) => type === 'decision.note' && text === 'Unreviewed note',
    ),
  );
});
