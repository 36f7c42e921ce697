import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { USHER } from '../../../bus/tests/support/test-environment.ts';
import { type Bench, measureInterleaved, measureMedianMs, readResidentMb, type Suite } from '../measurement.ts';

/** The official SDK at its fastest: lasting sessions, plain JSON replies, and a tool that answers from memory. */
const BARE = `
import { createServer } from 'node:http';
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node';
import { McpServer } from '@modelcontextprotocol/server';
const sessions = new Map();
async function begin() {
  const server = new McpServer({ name: 'bare', version: '1' });
  server.registerTool('surface_read', {}, () => ({ content: [{ type: 'text', text: process.argv[1] }] }));
  const id = String(sessions.size);
  sessions.set(id, new NodeStreamableHTTPServerTransport({ sessionIdGenerator: () => id, enableJsonResponse: true }));
  await server.connect(sessions.get(id));
  return sessions.get(id);
}
const http = createServer(async (request, response) =>
  (sessions.get(request.headers['mcp-session-id']) ?? (await begin())).handleRequest(request, response));
http.listen(0, '127.0.0.1', () => console.log(JSON.stringify({ url: 'http://127.0.0.1:' + http.address().port })));
`;

/** Asks for the page as fast as it can, from one source, until it is ended. */
const FLOOD = `
import { Agent, get } from 'node:http';
const options = { agent: new Agent({ keepAlive: true }), headers: { 'x-forwarded-for': '203.0.113.1' } };
const again = () => get(process.argv[1], options, (response) => response.resume().on('end', again));
for (let i = 0; i < 32; i++) again();
console.log('{}');
`;

const GUESTS = 500;

/** Starts Node, and gives the JSON of its first line. */
async function start(bench: Bench, args: string[], options: { cwd?: string; env?: NodeJS.ProcessEnv } = {}) {
  const child = spawn(process.execPath, args, {
    cwd: join(USHER, '../..'),
    ...options,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  const stop = () => child.kill() && exited;
  bench.after(stop);
  const failed = exited.then(() => Promise.reject(new Error('A server ended as it started.')));
  const [line] = await Promise.race([once(createInterface(child.stdout), 'line'), failed]);
  return { url: JSON.parse(line).url as string, pid: child.pid as number, stop };
}

const script = (source: string, argument: string) => ['--input-type=module', '-e', source, argument];

/** The official client, as a proxy would pass it on from the nth of many addresses. */
async function clientAt(bench: Bench, url: string, n: number) {
  const client = new Client({ name: 'bench', version: '1' });
  const headers = { 'x-forwarded-for': `10.0.${n >> 8}.${n & 255}` };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
  bench.after(() => client.close());
  return async (name: string, args = {}) => {
    const { isError, content } = await client.callTool({ name, arguments: args });
    const { text } = content[0] as { text: string };
    if (isError) throw new Error(text);
    return JSON.parse(text);
  };
}

const share: Suite = async (bench) => {
  const testEnv = bench.createEnvironment();
  const team = await testEnv.up('team: bench\nroles:\n  bot: {can: [read_team], sandbox: none}');
  const { human } = team;
  const { room } = await human.call('room.open', { name: 'blog', preset: 'social', public: true });
  const { code } = await human.call('room.invite', { room, role: 'guest', permanent: true });
  await human.call('surface.write', { room, key: 'first', text: 'The tide turns at a quarter past four. '.repeat(10) });
  const args = [USHER, '--json', 'share', room, '--port', '0', '--proxies', '1'];
  const gateway = await start(bench, args, { cwd: testEnv.dir, env: testEnv.env });
  async function guest(n: number) {
    const use = await clientAt(bench, gateway.url, n);
    await use('room_join', { token: (await use('room_preview', { code })).token });
    return use;
  }

  const idle = readResidentMb(gateway.pid);
  const guests = [];
  for (let n = 0; n < GUESTS; n++) guests.push(await guest(n));
  const { seq: after } = await human.call('room.send', { room, text: 'Wait for it.' });
  const waits = Promise.all(guests.map((use) => use('room_read', { after, wait: 50 })));
  await Promise.all(guests.map((use) => use('surface_read')));
  await sleep(1000);
  const waiting = readResidentMb(gateway.pid);
  const { seq } = await human.call('room.send', { room, text: 'Here it is.' });
  if ((await waits).some(({ next }) => next !== seq)) throw new Error('A guest was not waiting.');
  bench.report({
    work: `the gateway's memory with ${GUESTS} waiting guests, above that with none`,
    unit: 'MB',
    usher: waiting - idle,
    peer: ['allowed', 100],
    target: { atMost: 1 },
  });

  // Each round is another guest's, since one address may make only so many requests in a minute.
  const bare = await start(bench, script(BARE, JSON.stringify(await human.call('surface.read', { room }))));
  const round = async (use: (name: string) => Promise<unknown>) => measureMedianMs(() => use('surface_read'), 200);
  for (let warm = 0; warm < 10; warm++) await round(await clientAt(bench, bare.url, 0));
  const calls = await measureInterleaved(12, {
    usher: async (n) => round(await guest(GUESTS + n)),
    peer: async () => round(await clientAt(bench, bare.url, 0)),
  });
  bench.report({
    work: "a guest's tool call",
    unit: 'ms',
    usher: calls.usher,
    peer: ['a bare SDK HTTP server', calls.peer],
    target: { atMost: 1.3 },
  });

  const bot = await team.agent('bot');
  const teamCall = () => measureMedianMs(() => bot.call('agent.list'), 3000);
  const during = await measureInterleaved(4, {
    async flood() {
      const flood = await start(bench, script(FLOOD, gateway.url));
      await sleep(300);
      return teamCall().finally(flood.stop);
    },
    quiet: teamCall,
  });
  bench.report({
    work: "a team's call while the gateway is flooded from the same machine",
    unit: 'ms',
    usher: during.flood,
    peer: ['with no flood', during.quiet],
  });
};

export default share;
