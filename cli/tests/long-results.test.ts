import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { ScriptedRuns } from '../../bus/tests/support/scripted-runs.ts';
import { BLOG } from '../../bus/tests/support/share.ts';
import { expectErrorCode, TestEnvironment, USHER } from '../../bus/tests/support/test-environment.ts';
import { connectGuest, startBlogTeam, startSharing } from './support/share.ts';

/** 24,000 bytes, and about 110,000 as JSON. No two stretches are alike, so a lost or repeated part shows. */
const ESCAPED_TEXT = Array.from({ length: 400 }, (_, index) => `${index}😀"`.padEnd(58, '\u0001')).join('');

/** Follows a tool's `next` to its end, checks the size of each result, and returns the items under `field`. */
async function readAllPages(client, name, args, field) {
  const items = [];
  for (let after = args.after; ; ) {
    const { content, isError } = await client.callTool({ name, arguments: { ...args, after } });
    const [{ text }] = content;
    assert.ok(!isError, text);
    assert.ok(Buffer.byteLength(text) <= 32 * 1024, `a result of ${name} has ${Buffer.byteLength(text)} bytes`);
    const page = JSON.parse(text);
    items.push(...page[field]);
    if (!(page.more ?? page.next)) return items;
    after = page.next;
  }
}

function assertJoinedText(items, getText = (item) => item.text) {
  const texts = items.map((item) => getText(item) ?? '').filter((text) => text.includes('\u0001'));
  assert.ok(texts.every((text) => text.isWellFormed()));
  assert.ok(texts.join('') === ESCAPED_TEXT, `${texts.length} parts have ${texts.join('').length} characters`);
}

test('the bridge pages a text that JSON escapes within 32 KiB, and loses none of it', async (t) => {
  const testEnv = new TestEnvironment(t);
  const can = 'send, read_team, rooms, record, raise_decisions';
  const { human, handle } = await testEnv.up(`team: t\nroles:\n  bot: {can: [${can}], sandbox: none}`);
  const bot = await handle('launch', 'bot');
  const client = new Client({ name: 'test', version: '1' });
  t.after(() => client.close());
  const args = [USHER, 'mcp', '--socket', bot.socket];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env: testEnv.env }));

  for (const text of ['Before', ESCAPED_TEXT, 'After']) await human.call('message.send', { to: 'bot', text });
  const messages = await readAllPages(client, 'inbox', {}, 'messages');
  assert.equal(messages.map(({ text }) => text).join(''), `Before${ESCAPED_TEXT}After`);

  const { room } = await bot.call('room.open', { ...BLOG, public: false });
  await bot.call('room.send', { room, text: ESCAPED_TEXT });
  assertJoinedText(await readAllPages(client, 'room_read', { room }, 'events'));
  await bot.call('surface.write', { room, key: 'card', text: ESCAPED_TEXT });
  assertJoinedText(await readAllPages(client, 'surface_read', { room }, 'items'));
  assertJoinedText(await readAllPages(client, 'surface_read', { room, key: 'card' }, 'items'));
  assertJoinedText(await readAllPages(client, 'surface_history', { room, key: 'card' }, 'revisions'));
  await bot.call('record.write', { text: ESCAPED_TEXT });
  assertJoinedText(await readAllPages(client, 'trail', { type: 'record' }, 'events'));
  const { decision } = await bot.call('decision.raise', { text: ESCAPED_TEXT });
  for (const query of [{}, { id: decision }]) {
    assertJoinedText(await readAllPages(client, 'list_decisions', query, 'decisions'), ({ subject }) => subject.text);
  }
});

test("the gateway pages a text that JSON escapes within 32 KiB, and gives a guest no other's parts", async (t) => {
  const { testEnv, human, room, code } = await startBlogTeam(t);
  await human.call('room.send', { room, text: ESCAPED_TEXT });
  const { url } = await startSharing(t, testEnv, ['blog']);
  const [guest, other] = [await connectGuest(t, url), await connectGuest(t, url)];
  await guest.join(code);
  assertJoinedText(await readAllPages(guest.client, 'room_read', {}, 'events'));
  const { next } = await guest.use('room_read', { after: (await guest.use('room_read')).next });
  assert.equal(await expectErrorCode(other.use('room_read', { after: next })), 'stale');
});

test('`chat` marks all of a 100 KB answer as read, and no other mail', async (t) => {
  const runs = new ScriptedRuns(t, new EmbeddedEnvironment(t));
  const { testEnv } = runs;
  const { human } = await runs.up({ ann: '' });
  const answer = 'word '.repeat(20_000).trim();
  runs.scriptTurns('ann', () => answer);
  assert.equal((await testEnv.json(['chat', 'ann', 'Tell me all.'])).answer, answer);
  assert.equal((await human.call('inbox.read')).messages.length, 0);

  await human.call('message.send', { to: 'human', text: 'Unread' });
  await testEnv.json(['chat', 'ann', 'Again.']);
  assert.equal((await human.call('inbox.read')).messages[0].text, 'Unread');
});
