import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { RUN_LIMITS } from '#bus/protocol/limits/runs.ts';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { killAndWait, TestEnvironment, USHER } from '../../bus/tests/support/test-environment.ts';

const INSIDE = join(USHER, '../inside/usher.mjs');
const HELLO = { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'sh', version: '1' } };
const team = (can = 'send, read_team') => `team: t\nroles:\n  bot: {can: [${can}], sandbox: none}\n`;

async function mcp(t, socket, program = USHER) {
  const client = new Client({ name: 'test', version: '1' });
  t.after(() => client.close());
  await client.connect(
    new StdioClientTransport({ command: process.execPath, args: [program, 'mcp', '--socket', socket] }),
  );
  const use = async (name, args = {}) => {
    const { content, isError } = await client.callTool({ name, arguments: args });
    return { isError: isError === true, value: JSON.parse(content[0].text) };
  };
  return Object.assign(client, { use, names: async () => (await client.listTools()).tools.map(({ name }) => name) });
}

for (const [where, program] of Object.entries({ outside: USHER, inside: INSIDE })) {
  test(`the bridge ${where} lists the role's tools, and leaves every decision to the broker`, async (t) => {
    const { human, handle } = await new TestEnvironment(t).up(team('send'));
    const bot = await handle('launch', 'bot');
    const client = await mcp(t, bot.socket, program);
    assert.deepEqual(await client.names(), ['send_message']);

    const sent = await client.use('send_message', { to: 'human', text: 'Hello' });
    assert.deepEqual(sent, { isError: false, value: { seq: (await human.call('inbox.read')).messages[0].seq } });
    for (const [name, args, code] of [
      ['inbox', {}, 'verb-required'],
      ['team.halt', {}, 'human-required'],
      ['nonsense', {}, 'unknown-call'],
      ['send_message', { to: 'human', text: 'x', from: 'human' }, 'invalid-request'],
      ['send_message', { to: 'human', text: 'x'.repeat(100_000) }, 'invalid-request'],
    ]) {
      const { isError, value } = await client.use(name, args);
      assert.deepEqual([isError, value.code], [true, code]);
    }

    assert.equal((await bot.call('session.describe')).holder, true);
    await client.close();
    assert.equal((await bot.call('session.describe')).holder, false);
  });
}

test('the bridge leaves alone a claim that it did not make, and says who holds a role that it cannot have', async (t) => {
  const testEnv = new TestEnvironment(t);
  const { agent, handle, socket } = await testEnv.up(team());
  const bot = await agent('bot');
  await (await mcp(t, bot.socket)).close();
  assert.equal((await bot.call('session.describe')).holder, true);

  const second = await testEnv.usher(['mcp', '--socket', (await handle('launch', 'bot')).socket]);
  assert.equal(second.code, 3);
  assert.match(second.stderr, new RegExp(`handle revoke ${bot.id}.*role-held`));
  assert.match((await testEnv.usher(['mcp', '--socket', socket])).stderr, /agent-required/);
  assert.equal((await testEnv.usher(['mcp'])).code, 2);
});

test('requests that are piped in are answered before the bridge ends', async (t) => {
  const testEnv = new TestEnvironment(t);
  const { socket } = await (await testEnv.up(team())).handle('launch', 'bot');
  const input = [
    { id: 1, method: 'initialize', params: HELLO },
    { id: 2, method: 'tools/call', params: { name: 'list_agents' } },
  ].map((message) => `${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  const { code, stdout } = await testEnv.usher(['mcp', '--socket', socket], { input: input.join('') });
  assert.equal(code, 0);
  assert.equal(JSON.parse(JSON.parse(stdout.split('\n')[1]).result.content[0].text).agents[0].address, 'bot');
});

test('a cancelled call gets no answer, a malformed one an error, and an endless line ends the bridge', async (t) => {
  const { human, handle } = await new TestEnvironment(t).up(team());
  const bridge = spawn(process.execPath, [INSIDE, 'mcp', '--socket', (await handle('launch', 'bot')).socket]);
  t.after(() => bridge.kill());
  const lines = createInterface({ input: bridge.stdout })[Symbol.asyncIterator]();
  const send = (message) => bridge.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\r\n`);
  const ask = async (id, method, params) => {
    send({ id, method, params });
    const reply = JSON.parse((await lines.next()).value);
    assert.equal(reply.id, id);
    return reply;
  };
  await ask(1, 'initialize', HELLO);
  send({ method: 'notifications/initialized' });
  await ask(2, 'ping');

  send({ id: 3, method: 'tools/call', params: { name: 'inbox', arguments: { wait: 30 } } });
  send({ method: 'notifications/cancelled', params: { requestId: 3 } });
  await ask(4, 'ping');
  await human.call('message.send', { to: 'bot', text: 'Hello' });
  assert.match((await ask(0, 'tools/call', { name: 'inbox' })).result.content[0].text, /Hello/);
  for (const params of [{ name: 'inbox', arguments: [] }, { name: 7 }, undefined]) {
    assert.ok((await ask('odd', 'tools/call', params)).error, JSON.stringify(params));
  }

  bridge.stdin.on('error', () => {}).write('x'.repeat(RUN_LIMITS.mcpLine + 1));
  assert.match(await text(bridge.stderr), /an MCP message may be/);
});

test('a client hears that its tools have changed', async (t) => {
  const testEnv = new TestEnvironment(t);
  const client = await mcp(t, (await (await testEnv.up(team())).handle('launch', 'bot')).socket);
  const changed = new Promise((resolve) => client.setNotificationHandler('notifications/tools/list_changed', resolve));
  assert.ok((await client.names()).includes('inbox'));
  await testEnv.up(team('send'));
  assert.equal((await client.use('inbox')).value.code, 'verb-required');
  await changed;
  assert.deepEqual(await client.names(), ['send_message']);
});

test('after the daemon is killed the bridge reconnects, and repeats no write', async (t) => {
  const testEnv = new TestEnvironment(t);
  const { pid, human, handle } = await testEnv.up(team());
  const client = await mcp(t, (await handle('launch', 'bot')).socket);
  process.kill(pid, 'SIGSTOP');
  const write = client.use('send_message', { to: 'human', text: 'Once at most' });
  await client.ping();
  await killAndWait(pid, human);
  assert.match((await write).value.message, /Check whether it took effect/);

  const again = await testEnv.up(team());
  assert.equal((await client.use('send_message', { to: 'human', text: 'After' })).isError, false);
  assert.deepEqual(
    (await again.human.call('inbox.read')).messages.map(({ text }) => text),
    ['After'],
  );
});

test('a revoked handle gives tool errors, not a dead server', async (t) => {
  const { human, handle } = await new EmbeddedEnvironment(t).up(team());
  const { id, socket } = await handle('launch', 'bot');
  const client = await mcp(t, socket);
  await human.call('handle.revoke', { id });
  assert.match((await client.use('inbox')).value.code, /^(revoked|unavailable)$/);
});
