import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { waitUntil } from '../../../bus/tests/support/test-environment.ts';
import {
  checkFullPages,
  formatToolInstruction,
  READER,
  replyAsInstructed,
  startHarnessTeam,
  useShell,
} from '../support/harness-team.ts';
import { MADE_UP_KEYS, TESTED_HARNESSES } from '../support/harnesses.ts';
import { USAGE } from '../support/model-events.ts';

/** Tools that can't be turned off, and do nothing: usher's server has no MCP resources, and pi's is never callable. */
const INERT = ['__pi_deferred_placeholder__', 'list_mcp_resources', 'list_mcp_resource_templates', 'read_mcp_resource'];
const SIX = ['library_find', 'library_get', 'library_manuscript', 'library_search', 'library_universe', 'send_message'];
const KEYS = Object.values(MADE_UP_KEYS);

const offered = (model) =>
  model.calls
    .at(-1)
    .tools.filter((name) => !INERT.includes(name))
    .sort();

function filesUnder(directory) {
  const entries = readdirSync(directory, { recursive: true, withFileTypes: true });
  return entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
}

for (const harness of TESTED_HARNESSES) {
  describe(harness, () => {
    test('a role without a shell works through its tools alone', async (t) => {
      const bean = { definition: 'continuity', harness, persona: 'You are dry as salt.' };
      const { testEnv, model, human, agent, ask, events, apply } = await startHarnessTeam(t, { bean, reader: READER });
      const starts = async () => (await events('bean')).filter(({ type }) => type === 'start').length;

      await t.test('it does a lookup and answers the human', async () => {
        const answer = await ask(
          'bean',
          `WORD-heron ${formatToolInstruction('library_search', { universe: 'main', text: 'keeps' })}`,
        );
        assert.match(answer, /Mara keeps the Saltmarsh light/);
        assert.ok((await events('bean')).some(({ tool }) => tool === 'library_search'));
      });

      await t.test("the model is offered the role's tools, its contract, and no shell or file tool", () => {
        assert.deepEqual(offered(model), SIX);
        assert.match(model.calls[0].system, /the story's memory[\s\S]*dry as salt/);
      });

      await t.test('the provider gets the key, and its tokens are counted', async () => {
        const { headers } = model.calls[0];
        assert.ok(KEYS.includes(headers['x-api-key'] ?? headers.authorization.replace('Bearer ', '')));
        const counts = (await events('bean')).filter(({ type }) => type === 'usage');
        assert.deepEqual(
          counts.map(({ input, output, cached }) => ({ input, output, cached })),
          model.calls.map(() => USAGE),
        );
      });

      await t.test('a second message wakes the same run', async () => {
        assert.equal(await ask('bean', 'WORD-eel'), 'I remember heron eel.');
        assert.equal(await starts(), 1);
      });

      await t.test('a reply of the largest size reaches the model whole', async () => {
        await checkFullPages(model, await agent('reader'), (mail) => ask('bean', mail));
      });

      await t.test('so does the longest message', async () => {
        const text = `${'ebb and flow '.repeat(2000).slice(0, LIMITS.text - 1)}.`;
        await ask('bean', text);
        assert.ok(model.calls.at(-1).mail.includes(text));
      });

      await t.test('mail that names a file, or a shell tool, gets neither', async () => {
        await ask('bean', `@/etc/passwd ${useShell(harness, 'cat /etc/passwd')}`);
        assert.doesNotMatch(JSON.stringify(model.calls.at(-1).body), /agent:x:1000/);
      });

      await t.test('it resumes after being stopped, with the role as it is now', async () => {
        await human.call('run.stop', { address: 'bean' });
        await apply({ bean: { ...bean, persona: 'You are brisk as wind.' } });
        assert.equal(await ask('bean', 'WORD-otter'), 'I remember heron eel otter.');
        assert.equal(await starts(), 2);
        assert.match(model.calls.at(-1).system, /brisk as wind/);
      });

      await t.test('the key is in no file of its own or of its bundle', async () => {
        const files = [...filesUnder(join(testEnv.home, 'agents')), ...filesUnder(join(testEnv.home, 'run'))];
        assert.ok(files.some((file) => file.endsWith('prompt.md')));
        assert.deepEqual(
          files.filter((file) => KEYS.some((key) => readFileSync(file).includes(key))),
          [],
        );
      });

      await t.test('the server refuses a verb that is taken away in the middle of a turn', async () => {
        model.script = async (call) => {
          model.script = replyAsInstructed;
          await apply({ bean: { ...bean, can: ['read_library'] } });
          return replyAsInstructed(call);
        };
        assert.match(
          await ask('bean', formatToolInstruction('send_message', { to: 'human', text: 'Sent' })),
          /verb-required/,
        );
        const refusal = (await events('bean')).findLast(({ type }) => type === 'refusal');
        assert.deepEqual([refusal.tool, refusal.code], ['send_message', 'verb-required']);
      });
    });

    test('killed in the middle of a tool call it resumes; a thread, or a stop that forgets, starts anew', async (t) => {
      const { testEnv, model, human, ask, events } = await startHarnessTeam(t, {
        pm: { can: ['send', 'read_team'], harness },
      });
      await ask('pm', 'WORD-heron');
      await human.call('message.send', { to: 'pm', text: formatToolInstruction('inbox', { wait: 50 }) });
      await waitUntil(async () => (await events('pm')).some(({ tool }) => tool === 'inbox'), 60_000);
      await human.call('team.halt');
      model.script = (call) => replyAsInstructed({ ...call, mail: '' });
      await human.call('team.resume');
      const answers = async () => (await human.call('inbox.read', { wait: 50 })).messages.map(({ text }) => text);
      assert.deepEqual(await answers(), ['I remember heron.']);

      assert.equal(await ask('pm:other', 'WORD-eel'), 'I remember eel.');
      assert.match((await testEnv.usher(['stop', 'pm', '--forget'])).stdout, /Deleted the conversation of pm\./);
      assert.equal(await ask('pm', 'WORD-otter'), 'I remember otter.');
      await human.call('run.stop', { address: 'pm:other' });
      assert.equal(await ask('pm:other', 'WORD-crab'), 'I remember eel crab.');
    });

    test('a role with a shell finds the key in no process and no file', async (t) => {
      const { ask } = await startHarnessTeam(t, { coder: { can: ['send', 'shell'], harness } });
      // The pattern is written so that it doesn't match itself, where the harness records this line.
      const search = "grep -rlas 'made-u[p]' /run /tmp /home /workspace /etc /proc/[0-9]*/environ /proc/[0-9]*/cmdline";
      const answer = await ask(
        'coder',
        useShell(harness, `echo made-u"p" > planted; echo "found:" $(${search}) "in $PWD"`),
      );
      assert.match(answer, /found: \/workspace\/planted in \/workspace/);
    });

    test('the fallback model takes over, and a refused key is reported', async (t) => {
      const [first, fallback] = harness === 'codex' ? ['gpt-first', 'gpt-second'] : ['claude-first', 'claude-second'];
      const script = ({ model }) =>
        model === first
          ? { status: 404, type: 'not_found_error', message: `model: ${first}` }
          : { text: `I am ${model}.` };
      const { testEnv, model, ask, events } = await startHarnessTeam(
        t,
        { bean: { can: [], harness, model: first, fallback } },
        { script },
      );
      assert.equal(await ask('bean', 'Who are you?'), `I am ${fallback}.`);
      assert.ok((await events('bean')).some(({ type }) => type === 'notice'));

      model.script = () => ({ status: 401, type: 'authentication_error', message: 'That key is no good.' });
      const { code, stdout, stderr } = await testEnv.usher(['chat', 'bean', 'And now?']);
      assert.equal(code, 1);
      assert.match(stdout + stderr, /bean is failing: .* refused the credential from \w+_API_KEY/);
    });

    test('after turns that failed, the conversation has a long message whole, and once', async (t) => {
      const { model, human, events } = await startHarnessTeam(t, { bean: { can: [], harness } });
      model.script = async () => {
        const failures = (await events('bean')).filter(({ failed }) => failed).length;
        return failures < 2 ? { status: 401, type: 'authentication_error', message: 'No.' } : { text: 'At last' };
      };
      const text = `${'ebb and flow '.repeat(500)}and the end`;
      await human.call('message.send', { to: 'bean', text });
      await waitUntil(async () => (await events('bean')).some((event) => event.text === 'At last'), 120_000);
      assert.equal(JSON.stringify(model.calls.at(-1).body).split(text).length - 1, 1);
    });

    test('with `sandbox: none` it is launched, relayed and resumed in the same way', async (t) => {
      const { model, human, ask } = await startHarnessTeam(t, {
        bean: { definition: 'continuity', harness, sandbox: 'none' },
      });
      assert.match(
        await ask('bean', `WORD-heron ${formatToolInstruction('library_find', { universe: 'main', query: 'mar' })}`),
        /Mara\.md/,
      );
      assert.deepEqual(offered(model), SIX);
      await human.call('run.stop', { address: 'bean' });
      assert.equal(await ask('bean', 'WORD-eel'), 'I remember heron eel.');
    });
  });
}
