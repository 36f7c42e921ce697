import assert from 'node:assert/strict';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../../bus/tests/support/embedded.ts';
import { Pane } from '../support/tmux.ts';

async function setUp(t, env = {}) {
  const testEnv = new EmbeddedEnvironment(t);
  const team = await testEnv.up(`team: salt
notify: until [ -e go ]; do sleep 0.1; done
roles: {bot: {can: [raise_decisions], sandbox: none}}`);
  return { testEnv, ...team, pane: new Pane(t, testEnv, { env }) };
}

test('colour is for a terminal, and NO_COLOR turns it off', async (t) => {
  for (const [env, line, isColored] of [
    [{}, 'usher status', true],
    [{}, 'usher status | cat', false],
    [{ NO_COLOR: '1' }, 'usher status', false],
  ]) {
    const { pane } = await setUp(t, env);
    pane.run(line);
    await pane.shows(/salt is up/);
    assert.equal(pane.painted.includes('\u001b['), isColored, line);
  }
});

test('long work shows its progress, which is gone when it ends', async (t) => {
  const { testEnv, pane } = await setUp(t);
  pane.run('usher notify');
  await pane.shows(/Running the notify command \(\d+ s\)/);
  testEnv.write('go', '');
  assert.doesNotMatch(await pane.shows(/^The `notify` command .* succeeded\.$/m), /Running/);
});

test('Ctrl-C ends a wait or a question with code 130, no trace, and nothing decided', async (t) => {
  const { testEnv, human, agent, pane } = await setUp(t);
  testEnv.write('go', '');
  const { decision } = await (await agent('bot')).call('decision.raise', { text: 'Ship it?' });
  for (const [line, prompt] of [
    ['usher log --follow', /decision.raise/],
    [`usher approve ${decision}`, /y\/N/],
    ['usher send bot', /Ctrl-D/],
  ]) {
    pane.run(`clear; ${line}`);
    await pane.shows(prompt);
    pane.press('C-c');
    await pane.shows(/\$\n+$/);
    pane.run('echo "exit $?"');
    assert.doesNotMatch(await pane.shows(/^exit 130$/m), /Error|\bat .*:\d+:\d+/);
  }
  assert.equal((await human.call('decision.list')).decisions[0].state, 'pending');
});
