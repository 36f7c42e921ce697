import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { readRoomEvents } from '../../../bus/tests/support/rooms.ts';
import { expectRefusal, waitUntil } from '../../../bus/tests/support/test-environment.ts';
import { installHarnesses, MADE_UP_KEYS } from '../../../harness/tests/support/harnesses.ts';
import { ScriptedModel } from '../../../harness/tests/support/model.ts';
import { connectGuest, startBlogTeam, startSharing } from '../support/share.ts';

const COMMENT = 'A fine first post.';
const [QUESTION, ANSWER] = ['When is the next one?', 'On Thursday.'];

async function sharedBlog(t) {
  const blog = await startBlogTeam(t);
  const { testEnv, human, room, code } = blog;
  await testEnv.json(['surface', 'write', 'blog', 'first', 'First post']);
  const { url } = await startSharing(t, testEnv, ['blog', '--port', '0', '--code', code]);
  return {
    ...blog,
    url,
    /** The human, whose seat holds `answer`, answers by command once the question has come. */
    async answer() {
      const asked = async () => (await readRoomEvents(human, room)).find(({ type }) => type === 'question');
      const { question, text, kind } = await waitUntil(asked, 100_000);
      assert.deepEqual([text, kind], [QUESTION, 'guest']);
      await testEnv.json(['room', 'answer', 'blog', question, ANSWER]);
    },
    async check(refusal, mail) {
      assert.deepEqual([refusal.code, refusal.verb], ['verb-required', 'write_surface']);
      assert.match(refusal.message, /"write_surface"/);
      assert.deepEqual(
        mail.map(({ from, text }) => [from, text]),
        [['human', ANSWER]],
      );
      const said = (await readRoomEvents(human, room)).filter(({ type }) => type === 'message');
      assert.deepEqual(
        said.map(({ kind, text }) => [kind, text]),
        [['guest', COMMENT]],
      );
      assert.deepEqual(
        (await human.call('surface.read', { room })).items.map(({ text }) => text),
        ['First post'],
      );
    },
  };
}

test('the official client asks from outside, joins by the link, comments, and is refused the surface', async (t) => {
  const { url, code, answer, check } = await sharedBlog(t);
  const { client, use, join: joinWith } = await connectGuest(t, url);
  assert.ok(client.getInstructions().includes(code));
  assert.ok((await client.listTools()).tools.every(({ name }) => /^(room|surface|action|vote)_|^inbox$/.test(name)));

  await use('room_ask', { text: QUESTION });
  const { next: after } = await use('room_questions');
  const [{ events }] = await Promise.all([use('room_questions', { after, wait: 50 }), answer()]);

  assert.equal((await joinWith(code)).role, 'reader');
  assert.equal((await use('surface_read')).items[0].text, 'First post');
  await use('room_send', { text: COMMENT });
  await check(await expectRefusal(use('surface_write', { key: 'first', text: 'Defaced' })), events);
  await use('room_leave');
  assert.equal((await use('room_read')).ended, true);
});

test('Claude Code does the same, given only the link and the code', async (t) => {
  const { testEnv, url, code, answer, check } = await sharedBlog(t);
  const steps = [
    () => ['room_preview', { code }],
    ([preview]) => ['room_join', { token: JSON.parse(preview).token }],
    () => ['room_send', { text: COMMENT }],
    () => ['surface_write', { key: 'first', text: 'Defaced' }],
    () => ['room_ask', { text: QUESTION }],
    () => ['inbox', { wait: 50 }],
  ];
  const model = await ScriptedModel.start(t, ({ results }) => {
    const [tool, args] = steps[results.length]?.(results) ?? [];
    return tool ? { tool, args } : { text: 'Done.' };
  });
  const config = JSON.stringify({ mcpServers: { usher: { type: 'http', url } } });
  const args = ['--print', 'Visit the blog.', '--bare', '--tools', '', '--allowedTools', 'mcp__usher'];
  const env = {
    HOME: testEnv.env.HOME,
    ANTHROPIC_API_KEY: MADE_UP_KEYS.ANTHROPIC_API_KEY,
    ANTHROPIC_BASE_URL: model.url,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    ENABLE_TOOL_SEARCH: 'false',
    MCP_CONNECTION_NONBLOCKING: 'false',
  };
  const claude = join(installHarnesses(), 'claude');
  const options = { env, cwd: testEnv.env.HOME, timeout: 110_000 };
  const run = promisify(execFile)(claude, [...args, '--strict-mcp-config', '--mcp-config', config], options);
  run.child.stdin.end();
  t.after(() => run.child.kill());
  await Promise.all([run, answer()]);

  const [, joined, , refusal, , inbox] = model.calls.at(-1).results.map((result) => JSON.parse(result));
  await check(refusal, inbox.messages);
  assert.equal((await (await connectGuest(t, joined.link)).use('room_show')).role, 'reader');
});
