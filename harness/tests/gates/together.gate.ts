import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { USHER, waitUntil } from '../../../bus/tests/support/test-environment.ts';
import { formatToolInstruction, startHarnessTeam } from '../support/harness-team.ts';
import { TESTED_HARNESSES } from '../support/harnesses.ts';

test('agents on three harnesses pass a question along, and the conclusion reaches the human', async (t) => {
  const next = { ann: 'bob', bob: 'cat' };
  function script({ system, mail, results }) {
    const me = /You are `(\w+)`/.exec(system)[1];
    const heard = /ANSWER (.*)/.exec(mail)?.[1];
    if (heard || !next[me]) return { text: `ANSWER ${heard ?? 'high tide is at six'}, says ${me}` };
    if (results.length > 0) return { text: 'I have asked.' };
    return { tool: 'send_message', args: { to: next[me], text: 'When is high tide?', class: 'REQUEST' } };
  }
  const on = (harness) => ({ can: ['send'], harness });
  const { human } = await startHarnessTeam(t, { ann: on('claude-code'), bob: on('codex'), cat: on('pi') }, { script });
  await human.call('message.send', { to: 'ann', text: 'When is high tide?', class: 'REQUEST' });
  const isConclusion = ({ from, text }) => from === 'ann' && text.startsWith('ANSWER');
  const { text } = await waitUntil(async () => (await human.call('inbox.read')).messages.find(isConclusion), 120_000);
  assert.equal(text, 'ANSWER high tide is at six, says cat, says bob, says ann');
});

test("pi speaks each provider's API, with the role's model and thinking", async (t) => {
  const { model, ask } = await startHarnessTeam(t, {
    responses: { definition: 'ideas', harness: 'pi', model: 'gpt-5.5', thinking: 'high' },
    chat: { definition: 'ideas', harness: 'pi', provider: 'openai-chat', model: 'local:8b', thinking: 'low' },
  });
  const lookup = formatToolInstruction('library_find', { universe: 'main', query: 'mar' });
  assert.match(await ask('responses', lookup), /Mara\.md/);
  const { path, body } = model.calls.at(-1);
  assert.deepEqual([path, body.model, body.reasoning.effort], ['/v1/responses', 'gpt-5.5', 'high']);
  assert.match(await ask('chat', lookup), /Mara\.md/);
  const last = model.calls.at(-1);
  assert.deepEqual([last.path, last.model, last.body.reasoning_effort], ['/v1/chat/completions', 'local:8b', 'low']);
});

test('Claude Code uses a subscription token, which it never holds', async (t) => {
  const env = { ANTHROPIC_API_KEY: '', CLAUDE_CODE_OAUTH_TOKEN: 'sk-ant-oat01-made-up-token' };
  const { model, ask } = await startHarnessTeam(t, { bean: { can: ['shell'], harness: 'claude-code' } }, { env });
  assert.match(
    await ask(
      'bean',
      formatToolInstruction('Bash', { command: "echo found: $(cat /proc/*/environ | grep -ac 'made-u[p]')" }),
    ),
    /found: 0/,
  );
  const { headers } = model.calls[0];
  assert.deepEqual([headers.authorization, headers['x-api-key']], [`Bearer ${env.CLAUDE_CODE_OAUTH_TOKEN}`, undefined]);
  assert.match(headers['anthropic-beta'], /oauth/);
});

test("only a role with `web` is offered its harness's search", async (t) => {
  const { model, ask } = await startHarnessTeam(t, {
    claude: { definition: 'research', harness: 'claude-code' },
    codex: { definition: 'research', harness: 'codex' },
    listed: { definition: 'research', harness: 'codex', web_hosts: ['example.com'] },
  });
  const searches = async (address) => {
    await ask(address, 'Hello.');
    return model.calls.at(-1).body.tools.some(({ type, name }) => type === 'web_search' || name === 'WebSearch');
  };
  assert.deepEqual([await searches('claude'), await searches('codex'), await searches('listed')], [true, true, false]);
});

for (const harness of TESTED_HARNESSES) {
  test(`\`usher run\` opens the interface of ${harness} on the address's conversation`, async (t) => {
    const { testEnv, human, ask } = await startHarnessTeam(t, { bean: { definition: 'continuity', harness } });
    const tmux = (...args) =>
      execFileSync('tmux', ['-S', join(testEnv.dir, 'tmux'), ...args], {
        env: testEnv.env,
        cwd: testEnv.dir,
        encoding: 'utf8',
      });
    const shows = (text, ms = 60_000) => waitUntil(() => tmux('capture-pane', '-p').includes(text), ms);
    await ask('bean', 'WORD-heron');

    tmux('new-session', '-d', '-x', '120', '-y', '50', process.execPath, USHER, 'run', 'bean');
    try {
      await shows('I remember heron.');
      // An interface may drop what is typed while it starts.
      await waitUntil(async () => {
        tmux('send-keys', 'C-u');
        tmux('send-keys', '-l', 'WORD-eel');
        await sleep(500);
        tmux('send-keys', 'Enter');
        return shows('I remember heron eel', 5000).catch(() => false);
      }, 60_000);
    } catch (error) {
      assert.fail(`${error.message}\n${tmux('capture-pane', '-p')}`);
    } finally {
      tmux('kill-server');
    }
    await waitUntil(async () => (await human.call('handle.list')).handles.length === 0);
    assert.match(await ask('bean', 'WORD-otter'), /^I remember heron (eel )+otter\.$/);
  });
}
