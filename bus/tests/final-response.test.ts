import assert from 'node:assert/strict';
import { test } from 'node:test';
import { EmbeddedEnvironment } from './support/embedded.ts';
import { ScriptedRuns } from './support/scripted-runs.ts';
import { waitUntil } from './support/test-environment.ts';

const createRuns = (t) => new ScriptedRuns(t, new EmbeddedEnvironment(t));
const getTurnOrder = (runs) => runs.turns.map(({ address }) => address).join('');

/** Creates a script that forwards a question to `next`, and relays the answer back. */
const createRelayScript = (next) => async (turn) => {
  if (turn.messages.at(-1).from === next) return `${next} says ${turn.texts.at(-1)}`;
  await turn.call('message.send', { to: next, text: turn.texts[0] });
  return '';
};

test('a conclusion comes back to the human along a chain of agents, and stops there', async (t) => {
  const runs = createRuns(t);
  await runs.up({ a: '', b: '', c: '' });
  runs.scriptTurns('a', createRelayScript('b'));
  runs.scriptTurns('b', createRelayScript('c'));
  runs.scriptTurns('c', () => 'green');
  await runs.sendAsHuman('a', 'What colour?');
  await runs.waitUntilIdle();
  assert.deepEqual(await runs.readHumanMail(), ['a: b says c says green']);
  assert.equal(getTurnOrder(runs), 'abcba');
});

test('the conclusion reaches the human after a restart', async (t) => {
  const runs = createRuns(t);
  await runs.up({ a: '', b: '' });
  runs.scriptTurns('a', createRelayScript('b'));
  await runs.sendAsHuman('a', 'What colour?');
  await runs.waitForTurn('b');
  await runs.waitForState('a', 'idle');
  await runs.testEnv.stop();
  await runs.up({ a: '', b: '' });
  (await runs.waitForTurn('b')).end('green');
  await runs.waitUntilIdle();
  assert.deepEqual(await runs.readHumanMail(), ['a: b says green']);
});

test('an answer that is sent as mail reaches the human too, and no automatic reply follows', async (t) => {
  const runs = createRuns(t);
  await runs.up({ a: '', b: '' });
  runs.scriptTurns('a', createRelayScript('b'));
  runs.scriptTurns('b', async (turn) => {
    await turn.call('message.send', { to: 'a', text: 'green' });
    return 'green';
  });
  await runs.sendAsHuman('a', 'What colour?');
  await runs.waitUntilIdle();
  assert.deepEqual(await runs.readHumanMail(), ['a: b says green']);
  assert.equal(getTurnOrder(runs), 'aba');
});

test('a question back is answered, and the conclusion still arrives', async (t) => {
  const runs = createRuns(t);
  await runs.up({ a: '', b: '' });
  runs.scriptTurns('a', (turn) => (turn.texts[0] === 'Of what?' ? 'the boat' : createRelayScript('b')(turn)));
  runs.scriptTurns('b', async (turn) => {
    if (turn.texts[0] === 'the boat') return 'green';
    await turn.call('message.send', { to: 'a', text: 'Of what?', class: 'REQUEST' });
  });
  await runs.sendAsHuman('a', 'What colour?');
  await runs.waitUntilIdle();
  assert.deepEqual(await runs.readHumanMail(), ['a: b says green']);
});

test('two agents that ask each other at once do not answer for ever', async (t) => {
  const runs = createRuns(t);
  await runs.up({ a: '', b: '' });
  for (const to of ['a', 'b']) await runs.sendAsHuman(to, 'Ask the other');
  const turns = [await runs.waitForTurn('a'), await runs.waitForTurn('b')];
  for (const [i, turn] of turns.entries())
    await turn.call('message.send', { to: 'ba'[i], text: '?', class: 'REQUEST' });
  for (const turn of turns) await turn.call('inbox.read', { after: (await turn.call('inbox.read')).next });
  for (const address of 'ab') runs.scriptTurns(address, () => 'Thanks');
  for (const turn of turns) turn.end('Here');
  await runs.waitUntilIdle();
  assert.ok(runs.turns.length <= 5, getTurnOrder(runs));
});

test('an agent that usher did not launch can be asked, and can ask', async (t) => {
  const runs = createRuns(t);
  const b = await (await runs.up({ a: '' }, '  b: {can: [send, read_team], sandbox: none}')).agent('b');
  runs.scriptTurns('a', createRelayScript('b'));
  await runs.sendAsHuman('a', 'What colour?');
  const { next } = await b.call('inbox.read', { wait: 20 });
  for (const text of ['wait', 'green']) {
    await b.call('message.send', { to: 'a', text });
    await runs.waitUntilIdle();
  }
  assert.deepEqual(await runs.readHumanMail(), ['a: b says wait', 'a: b says green']);
  await b.call('message.send', { to: 'a', text: 'hello', class: 'REQUEST' });
  await runs.waitUntilIdle();
  assert.equal((await b.call('inbox.read', { after: next })).messages.at(-1).text, 'b says hello');
  assert.equal((await runs.readHumanMail()).length, 2);
});

test('each asker gets their own answer, and the human gets what the role may not send', async (t) => {
  const runs = createRuns(t);
  const others = ['b', 'c'].map((name) => `  ${name}: {can: [send, read_team], sandbox: none}`).join('\n');
  const { agent } = await runs.up({ a: 'sends_to: [b]' }, others);
  const [b, c, holder] = [await agent('b'), await agent('c'), await agent('a')];
  await runs.sendAsHuman('a', 'mine');
  await b.call('message.send', { to: 'a', text: "b's" });
  await c.call('message.send', { to: 'a', text: "c's" });
  runs.scriptTurns('a', ({ texts }) => `re ${texts}`);
  await holder.call('role.release');
  await runs.waitUntilIdle();
  assert.deepEqual(await runs.readHumanMail(), ['a: re mine', "a: re c's"]);
  assert.deepEqual(
    (await b.call('inbox.read')).messages.map(({ text }) => text),
    ["re b's"],
  );
  assert.deepEqual((await c.call('inbox.read')).messages, []);
});

test('what follows from a decision goes to whoever the work was for', async (t) => {
  const runs = createRuns(t);
  await runs.up({ a: 'can: [send, raise_decisions]' });
  await runs.sendAsHuman('a', 'Do it');
  const turn = await runs.waitForTurn('a');
  const { decision } = await turn.call('decision.raise', { text: 'May I?' });
  turn.end();
  const [{ digest }] = (await runs.human.call('decision.list')).decisions;
  await runs.human.call('decision.resolve', { decision, digest, choice: 'approve' });
  (await runs.waitForTurn('a')).end('Done');
  await runs.waitUntilIdle();
  assert.equal((await runs.readHumanMail()).at(-1), 'a: Done');
});

test('silence after a request is reported to the asker', async (t) => {
  const runs = createRuns(t);
  await runs.up({ a: '' });
  runs.scriptTurns('a', () => '');
  await runs.sendAsHuman('a', 'Well?', { class: 'REQUEST' });
  await runs.waitUntilIdle();
  assert.deepEqual(await runs.readHumanMail(), ['usher: a ended its turn without an answer.']);
});

test('a long final response arrives complete, with its credential redacted', async (t) => {
  const runs = createRuns(t);
  runs.testEnv.env.OPENAI_API_KEY = 'made-up-key-0123456789';
  await runs.up({ a: '' });
  const longText = 'é🙂 '.repeat(12_000);
  runs.scriptTurns('a', () => `${longText}made-up-key-0123456789.`);
  await runs.sendAsHuman('a', 'Go');
  await runs.waitUntilIdle();
  const parts = (await runs.readHumanMail()).map((part) => part.slice('a: '.length));
  assert.equal(parts.join(''), `${longText}[withheld: secret-detected].`);
  assert.doesNotMatch(JSON.stringify(await runs.human.call('run.log', { address: 'a', last: 3 })), /made-up-key/);
});

test('the loop limit pauses the team, across a restart, until the human sends mail, approves or resumes', async (t) => {
  const runs = createRuns(t);
  const applyTeam = () => runs.up({ a: '', b: '' }, '  note: {can: []}\nmax_unattended_turns: 3');
  await applyTeam();
  for (const [address, to] of ['ab', 'ba']) {
    runs.scriptTurns(address, async (turn) => void (await turn.call('message.send', { to, text: 'And you?' })));
  }
  const listPendingDecisions = async () => (await runs.human.call('decision.list', { state: 'pending' })).decisions;
  const createResolver = (choice) => async (pause) =>
    runs.human.call('decision.resolve', { decision: pause.id, digest: pause.digest, choice });
  const assertPausedAfter = async (turns) => {
    await waitUntil(
      async () => runs.turns.length >= turns && Object.values(await runs.readStates()).includes('paused'),
    );
    await waitUntil(async () => !Object.values(await runs.readStates()).includes('working'));
    assert.equal(runs.turns.length, turns);
  };

  await runs.sendAsHuman('a', 'Talk');
  await assertPausedAfter(4);
  await runs.testEnv.stop();
  await applyTeam();
  await assertPausedAfter(4);
  let turns = 4;
  for (const resume of [
    createResolver('approve'),
    () => runs.sendAsHuman('note', 'Go on'),
    () => runs.human.call('team.resume'),
  ]) {
    const [pause, ...others] = await listPendingDecisions();
    assert.deepEqual([pause.kind, others], ['pause', []]);
    await resume(pause);
    turns += 3;
    await assertPausedAfter(turns);
  }
  await createResolver('reject')((await listPendingDecisions())[0]);
  await assertPausedAfter(turns);
  assert.deepEqual(runs.testEnv.faults, []);
});

test("a task notification goes to whoever the work was for, though another team's task has the same id", async (t) => {
  const runs = createRuns(t);
  const other = await runs.testEnv.up('team: other\nroles: {bot: {can: []}}', 'other/usher.yaml');
  for (const title of ['One', 'Two']) await other.human.call('task.create', { title });
  const { human } = await runs.up({ a: 'can: [send, create_tasks]' });
  const { task } = await human.call('task.create', { title: 'Dig' });
  await runs.sendAsHuman('a', 'Plan the rest');
  const turn = await runs.waitForTurn('a');
  await turn.call('task.create', { title: 'Build', depends_on: [task] });
  turn.end();
  await runs.waitUntilIdle();
  await human.call('task.update', { task, action: 'cancel' });
  (await runs.waitForTurn('a')).end('Then we cannot build');
  await runs.waitUntilIdle();
  assert.equal((await runs.readHumanMail()).at(-1), 'a: Then we cannot build');
});
