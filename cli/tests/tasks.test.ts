import assert from 'node:assert/strict';
import { test } from 'node:test';
import { TestEnvironment } from '../../bus/tests/support/test-environment.ts';

const TEAM = `
team: dock
roles:
  pm: {definition: pm, sandbox: none}
  coder: {definition: coder, sandbox: none}
`;

test('the human plans tasks from the command line, and reads their story', async (t) => {
  const testEnv = new TestEnvironment(t);
  const coder = await (await testEnv.up(TEAM)).agent('coder');
  const create = ['task', 'create', 'Mend', 'the gate', '--assignee', 'coder', '--text', '-'];
  assert.deepEqual(await testEnv.json(create, { input: '\ufeffIt sticks.\r\n' }), { task: 't-1', state: 'open' });
  assert.equal((await testEnv.json(['task', 'create', 'Paint', '--depends-on', '1'])).state, 'waiting');
  const cycle = await testEnv.usher(['task', 'depend', '1', 't-2']);
  assert.deepEqual([cycle.code, /cycle/.test(cycle.stderr)], [3, true]);
  assert.match((await testEnv.usher(['status'])).stdout, /tasks: 1 waiting, 1 open/);

  assert.equal((await testEnv.usher(['trail'])).stdout, 'No records.\n');
  await coder.call('record.write', { about: 't-1', text: 'It swings.' });
  await coder.call('task.update', { task: 't-1', action: 'finish', note: 'Oiled.' });
  const { text, note } = await testEnv.json(['task', 'show', '1']);
  assert.deepEqual([text, note], ['It sticks.', 'Oiled.']);
  assert.match((await testEnv.usher(['task', 'list'])).stdout, /^ID.*\nt-2 +open +Paint\n$/);
  assert.equal((await testEnv.json(['task', 'list', '--all'])).tasks.length, 2);
  assert.match((await testEnv.usher(['trail', '1'])).stdout, /task\.create.*record.*It swings\..*task\.finish/s);
  assert.equal((await testEnv.json(['trail'])).events[0].text, 'It swings.');
  assert.equal((await testEnv.usher(['trail', 't-9'])).code, 1);
});

test("an agent's title, text and note stay text in the terminal", async (t) => {
  const testEnv = new TestEnvironment(t);
  const pm = await (await testEnv.up(TEAM)).agent('pm');
  const title = 'a\x1b[2Jb\u202ec\x9bd';
  await pm.call('task.create', { title, text: `${title}\nstate: done` });
  await pm.call('task.update', { task: 't-1', note: `${title}\rstate: done` });
  for (const command of ['task list', 'task show 1', 'trail 1']) {
    const { stdout } = await testEnv.usher(command.split(' '));
    assert.match(stdout, /a.*b.*c.*d/);
    assert.doesNotMatch(stdout.replaceAll('\n', ''), /[\p{Cc}\u202e]/u);
    assert.doesNotMatch(stdout, /^state: done/m);
  }
});

test('a task cites an approved requirement, and a commit is found in the trail by its start', async (t) => {
  const testEnv = new TestEnvironment(t);
  const commit = testEnv.commit('app', { 'REQUIREMENTS.md': '- R-1: It opens.\n- R-2: It shuts.\n' });
  const { human, agent } = await testEnv.up(
    `${TEAM}projects:\n  app: {kind: repo, remote: app, requirements: REQUIREMENTS.md}`,
  );
  const pm = await agent('pm');
  const create = (requirement, assignee) => pm.call('task.create', { title: 'Mend', requirement, assignee });
  await assert.rejects(create('R-1'), { code: 'conflict' });
  const { decision } = await pm.call('requirement.propose', {});
  await testEnv.json(['approve', decision]);
  await assert.rejects(create(), { code: 'invalid-request' });
  await assert.rejects(create('R-3'), { code: 'not-found' });
  await Promise.all([create('R-1'), create('R-2'), create('R-2', 'coder'), create('R-1', 'coder')]);
  const listed = async (...options) => (await testEnv.json(['task', 'list', ...options])).tasks.map(({ id }) => id);
  assert.deepEqual(await listed('--requirement', 'R-2'), ['t-2', 't-3']);
  assert.deepEqual(await listed('--requirement', 'R-2', '--assignee', 'coder'), ['t-3']);

  await human.call('record.write', { about: commit, text: 'It builds.' });
  assert.match((await testEnv.usher(['trail', commit.slice(0, 8)])).stdout, /It builds\./);
});
