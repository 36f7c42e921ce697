import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { LIMITS } from '../src/protocol/limits/core.ts';
import { TASK_LIMITS } from '../src/protocol/limits/tasks.ts';
import { getJsonSize } from '../src/protocol/pagination.ts';
import { EmbeddedEnvironment } from './support/embedded.ts';
import { expectErrorCode } from './support/test-environment.ts';

const TEAM = `
team: dock
roles:
  pm: {definition: pm, sandbox: none}
  coder: {definition: coder, sandbox: none}
  reviewer: {definition: reviewer, sandbox: none}
  quiet: {definition: pm, sandbox: none, sends_to: [reviewer], sends_per_minute: 2}
  bean: {definition: continuity, sandbox: none}
`;

async function setUp(t) {
  const testEnv = new EmbeddedEnvironment(t);
  const team = await testEnv.up(TEAM);
  const [pm, coder, reviewer, quiet] = await Promise.all(['pm', 'coder', 'reviewer', 'quiet'].map(team.agent));
  return { testEnv, ...team, pm, coder, reviewer, quiet };
}

const createTask = async (client, args = {}) => (await client.call('task.create', { title: 'Mend', ...args })).task;
const applyAction = (client, task, action, note) => client.call('task.update', { task, action, note });
const readTask = async (client, id) => (await client.call('task.list', { id })).tasks[0];

/** Reads and acknowledges the unread mail of `client`. */
async function consumeMail(client) {
  const { messages, next } = await client.call('inbox.read');
  await client.call('inbox.read', { after: next });
  return messages;
}
const consumeMailSummaries = async (client) =>
  (await consumeMail(client)).map((message) => `${message.from} ${message.class} ${message.task}`);

async function listAllTasks(client, query = {}) {
  const tasks = [];
  for (let after: number | null | undefined; after !== null; ) {
    const page = await client.call('task.list', { ...query, after });
    assert.ok(page.tasks.length <= LIMITS.page && getJsonSize(page) <= LIMITS.reply);
    tasks.push(...page.tasks);
    after = page.next;
  }
  return tasks;
}

test('assigning wakes the assignee, its creator is notified of the outcome, and the trail records each change', async (t) => {
  const { pm, coder, reviewer } = await setUp(t);
  const pendingRead = coder.call('inbox.read', { wait: 30 });
  const id = await createTask(pm, { title: 'Mend the gate', text: 'It sticks.', assignee: 'coder' });
  assert.match((await pendingRead).messages[0].text, /t-1 is assigned to you[\s\S]*Mend the gate\n\nIt sticks\./);
  assert.deepEqual(await consumeMailSummaries(coder), ['pm ASSIGNMENT t-1']);

  await applyAction(coder, id, 'claim');
  assert.equal(await expectErrorCode(applyAction(coder, id, 'block')), 'invalid-request');
  await applyAction(coder, id, 'block', 'No oil.');
  assert.deepEqual(await readTask(reviewer, id), {
    id,
    title: 'Mend the gate',
    state: 'blocked',
    creator: 'pm',
    assignee: 'coder',
    text: 'It sticks.',
    note: 'No oil.',
  });
  await applyAction(pm, id, 'reopen', 'Oil is in the shed.');
  assert.match((await consumeMail(coder))[0].text, /in the shed/);
  await applyAction(coder, id, 'claim');
  await coder.call('record.write', { about: id, text: 'It swings.' });
  await applyAction(coder, id, 'finish', 'Oiled.');
  assert.deepEqual(await consumeMailSummaries(pm), ['coder BLOCK t-1', 'coder RESULT t-1']);
  assert.equal(await expectErrorCode(applyAction(coder, id, 'claim')), 'conflict');

  const { events } = await reviewer.call('trail.read', { about: id });
  const history = events.filter(({ type }) => type !== 'message').map(({ type, text }) => [type, text]);
  assert.deepEqual(history, [
    ['task.create', 'Mend the gate\n\nIt sticks.'],
    ['task.claim', undefined],
    ['task.block', 'No oil.'],
    ['task.reopen', 'Oil is in the shed.'],
    ['task.claim', undefined],
    ['record', 'It swings.'],
    ['task.finish', 'Oiled.'],
  ]);
  assert.deepEqual(await consumeMail(reviewer), []);
});

test('a claim has one winner, among the threads of a role too, and outlives a restart', async (t) => {
  const { testEnv, pm, agent, reviewer, socket } = await setUp(t);
  const threads = await Promise.all(['coder:a', 'coder:b', 'coder:c', 'coder:d'].map(agent));
  const winners = [];
  for (const id of [await createTask(pm), await createTask(pm, { assignee: 'coder' })]) {
    const claims = await Promise.allSettled([...threads, reviewer].map((client) => applyAction(client, id, 'claim')));
    assert.deepEqual(
      claims.flatMap(({ reason }) => reason?.code ?? []),
      Array(4).fill('conflict'),
    );
    winners.push(claims.find(({ value }) => value).value.assignee);
  }
  assert.match(winners[1], /^coder:/);
  await testEnv.stop();
  await testEnv.start();
  assert.deepEqual(
    (await listAllTasks(await testEnv.connect(socket))).map(({ assignee }) => assignee),
    winners,
  );
});

test('a worker changes only its own task, and does not plan', async (t) => {
  const { pm, coder, reviewer } = await setUp(t);
  const id = await createTask(pm);
  assert.equal(await expectErrorCode(createTask(coder)), 'verb-required');
  assert.equal(await expectErrorCode(applyAction(coder, id, 'finish')), 'not-permitted');
  assert.deepEqual(await applyAction(coder, id, 'claim'), await applyAction(coder, id, 'claim'));
  for (const action of ['finish', 'release', 'block', undefined]) {
    assert.equal(await expectErrorCode(applyAction(reviewer, id, action, 'Mine.')), 'not-permitted');
  }
  for (const change of [{ action: 'cancel' }, { assignee: 'reviewer' }, { depends_on: [] }]) {
    assert.equal(await expectErrorCode(coder.call('task.update', { task: id, ...change })), 'not-permitted');
  }
  await pm.call('task.update', { task: id, assignee: 'reviewer' });
  assert.deepEqual(
    [await consumeMailSummaries(coder), await consumeMailSummaries(reviewer)],
    [['pm INFO t-1'], ['pm ASSIGNMENT t-1']],
  );
  assert.equal(await expectErrorCode(applyAction(coder, id, 'finish')), 'not-permitted');
  assert.deepEqual(await applyAction(reviewer, id, 'release'), { task: id, state: 'open', assignee: null });
  assert.deepEqual(await consumeMailSummaries(pm), ['reviewer INFO t-1']);
});

test('a task waits for all that it depends on, and its assignee is notified when they are done', async (t) => {
  const { pm, coder } = await setUp(t);
  const [a, b] = [await createTask(pm), await createTask(pm)];
  const id = await createTask(pm, { assignee: 'coder', depends_on: [a, b, a] });
  assert.match((await consumeMail(coder))[0].text, /waits for t-1, t-2;/);
  await applyAction(pm, a, 'finish');
  for (const action of ['claim', 'finish'])
    await assert.rejects(applyAction(coder, id, action), { message: /waits for t-2\./ });
  await applyAction(pm, b, 'cancel');
  assert.deepEqual([await consumeMailSummaries(pm), await consumeMailSummaries(coder)], [['usher BLOCK t-3'], []]);
  await applyAction(pm, b, 'reopen');
  await applyAction(pm, b, 'finish');
  assert.deepEqual(await consumeMailSummaries(coder), ['usher ASSIGNMENT t-3']);
  assert.equal((await readTask(pm, id)).state, 'open');
  await applyAction(pm, a, 'reopen');
  assert.equal((await readTask(pm, id)).state, 'waiting');
  await pm.call('task.update', { task: id, depends_on: [b] });
  assert.deepEqual(await consumeMailSummaries(coder), ['pm ASSIGNMENT t-3']);
});

test('a cycle is refused by name and changes nothing, however many paths lead round it', async (t) => {
  const { human } = await setUp(t);
  const first = await createTask(human);
  await assert.rejects(human.call('task.update', { task: first, depends_on: [first] }), { message: /t-1 needs t-1\./ });
  let layer = [first];
  for (let i = 0; i < 60; i++) layer = await Promise.all([0, 1].map(() => createTask(human, { depends_on: layer })));
  const independentTask = await createTask(human);
  await human.call('task.update', { task: first, depends_on: [independentTask] });
  await assert.rejects(human.call('task.update', { task: first, depends_on: [layer[0]] }), {
    code: 'conflict',
    message: /cycle: t-1 needs t-120 needs .* needs t-1\./,
  });
  assert.deepEqual((await readTask(human, first)).depends_on, [independentTask]);
});

test('assigning keeps to sends_to and the rate for mail, and a refusal leaves no task', async (t) => {
  const { quiet, pm, human } = await setUp(t);
  assert.equal(await expectErrorCode(createTask(quiet, { assignee: 'coder' })), 'not-permitted');
  await assert.rejects(createTask(pm, { assignee: 'bean' }), { code: 'not-permitted', message: /work_tasks/ });
  for (const args of [{ assignee: 'codr' }, { project: 'app' }, { depends_on: ['t-1'] }]) {
    assert.equal(await expectErrorCode(createTask(pm, args)), 'not-found');
  }
  for (const args of [{ title: ' ' }, { title: 'a\nb' }, { text: 'x'.repeat(TASK_LIMITS.text + 1) }]) {
    assert.equal(await expectErrorCode(createTask(pm, args)), 'invalid-request');
  }
  await quiet.call('message.send', { to: 'reviewer', text: 'Hello' });
  await createTask(quiet, { assignee: 'reviewer' });
  assert.equal(await expectErrorCode(createTask(quiet, { assignee: 'reviewer' })), 'rate-limited');
  assert.equal((await listAllTasks(human)).length, 1);

  await Promise.all(Array.from({ length: TASK_LIMITS.writesPerMinute }, () => pm.call('record.write', { text: 'x' })));
  assert.equal(await expectErrorCode(createTask(pm)), 'rate-limited');
});

test('the text of a role with sends_to reaches only those whom it may write to', async (t) => {
  const { quiet, pm, reviewer, human, handle, agent } = await setUp(t);
  await createTask(quiet, { title: 'hush title', text: 'hush text' });
  await applyAction(quiet, await createTask(pm, { assignee: 'quiet' }), 'finish', 'hush note');
  await quiet.call('record.write', { text: 'hush record', kind: 'finding' });
  await pm.call('task.update', { task: 't-1', assignee: 'coder' });
  const countVisibleTexts = async (client) => {
    const results = [await readTask(client, 't-1'), await readTask(client, 't-2'), await client.call('trail.read')];
    return [...new Set(JSON.stringify(results).match(/hush \w+/g))].length;
  };
  for (const client of [human, reviewer, await agent('reviewer:two'), await agent('quiet:two')]) {
    assert.equal(await countVisibleTexts(client), 4);
  }
  assert.deepEqual([await countVisibleTexts(pm), await countVisibleTexts(await agent('coder:x'))], [0, 0]);
  assert.deepEqual(await consumeMailSummaries(pm), ['usher RESULT t-2']);
  const reader = await handle('reader');
  assert.equal(await countVisibleTexts(reader), 1);
  assert.equal(await expectErrorCode(createTask(reader)), 'read-only');
});

test("another team's tasks and records are not there", async (t) => {
  const { testEnv, pm } = await setUp(t);
  const id = await createTask(pm);
  await pm.call('record.write', { about: id, text: 'Ours' });
  const other = await (await testEnv.up(TEAM.replace('dock', 'yard'), 'yard.yaml')).agent('pm');
  assert.deepEqual([await listAllTasks(other), (await other.call('trail.read', { type: 'record' })).events], [[], []]);
  for (const call of [
    readTask(other, id),
    applyAction(other, id, 'claim'),
    other.call('record.write', { about: id, text: 'x' }),
  ].map(expectErrorCode)) {
    assert.equal(await call, 'not-found');
  }
});

test('a record about a commit is found under its hash, or the start of it', async (t) => {
  const { coder } = await setUp(t);
  const commit = 'abc1234'.padEnd(40, '0');
  const write = (about) => coder.call('record.write', { about, text: 'Passes' });
  assert.equal(await expectErrorCode(write('abc1234')), 'not-found');
  await write(commit.toUpperCase());
  await write('abc1234');
  const read = (about) => coder.call('trail.read', { about });
  for (const about of [commit, 'abc1234', 'ABC12340']) assert.equal((await read(about)).events.length, 2);
  await write('abc1234'.padEnd(40, '1'));
  for (const use of [write, read]) await assert.rejects(use('abc1234'), { message: /several/ });
});

test('the largest task fits one reply and one message', async (t) => {
  const { pm, coder, human } = await setUp(t);
  const depends_on = await Promise.all(Array.from({ length: TASK_LIMITS.dependencies }, () => createTask(human)));
  const [title, text, note] = [
    '€'.repeat(TASK_LIMITS.title),
    '"'.repeat(TASK_LIMITS.text / 2),
    'n'.repeat(TASK_LIMITS.note),
  ];
  const id = await createTask(pm, { title, text, depends_on });
  await pm.call('task.update', { task: id, assignee: 'coder', note });
  const task = await readTask(coder, id);
  assert.deepEqual([task.title, task.text, task.note], [title, text, note]);
  assert.ok(getJsonSize(task) < LIMITS.reply && getJsonSize((await consumeMail(coder))[0].text) <= LIMITS.text);
});

test('after any changes, states agree with dependencies and each filter pages through its own tasks', async (t) => {
  const { human, pm } = await setUp(t);
  const assignees = [undefined, 'coder', 'reviewer'];
  await Promise.all(Array.from({ length: 700 }, (_, i) => createTask(human, { assignee: assignees[i % 3] })));
  const task = fc.integer({ min: 1, max: 30 }).map((n) => `t-${n * 23}`);
  const change = fc.oneof(
    fc.record({ task, action: fc.constantFrom('claim', 'release', 'block', 'finish', 'cancel', 'reopen') }),
    fc.record({ task, depends_on: fc.array(task, { maxLength: 2 }) }),
  );
  const changes = fc.sample(change, { seed: 6, numRuns: 600 });
  const outcomes = await Promise.allSettled(changes.map((args) => human.call('task.update', { ...args, note: 'n' })));
  assert.deepEqual(new Set(outcomes.map(({ reason }) => reason?.code)), new Set([undefined, 'conflict']));

  const results = await listAllTasks(pm);
  assert.deepEqual(
    results.map(({ id }) => id),
    Array.from({ length: 700 }, (_, i) => `t-${i + 1}`),
  );
  const done = new Set(results.filter(({ state }) => state === 'done').map(({ id }) => id));
  for (const { state, depends_on = [] } of results.filter((each) => ['open', 'waiting'].includes(each.state))) {
    assert.equal(state, depends_on.every((id) => done.has(id)) ? 'open' : 'waiting');
  }
  for (const state of ['waiting', 'open', 'claimed', 'blocked', 'done', 'cancelled', 'unfinished']) {
    const inState = results.filter((each) =>
      state === 'unfinished' ? !/done|cancelled/.test(each.state) : each.state === state,
    );
    for (const assignee of assignees) {
      assert.deepEqual(
        await listAllTasks(pm, { state, assignee }),
        inState.filter((each) => !assignee || each.assignee === assignee),
      );
    }
  }
  assert.equal(await expectErrorCode(pm.call('task.list', { assignee: 'codr' })), 'not-found');
});
