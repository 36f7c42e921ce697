import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { USHER } from '../../../bus/tests/support/test-environment.ts';
import { measureInterleaved, measureMedianMs, type Suite } from '../measurement.ts';

/** The official SDK with one tool that answers from memory: no broker, no check and no store. */
const BARE = `
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
serveStdio(() => {
  const server = new McpServer({ name: 'bare', version: '1' });
  server.registerTool('list_agents', {}, () => ({ content: [{ type: 'text', text: process.argv[1] }] }));
  return server;
});
`;
/** Calls that each side makes before any is timed, so that both are compiled. */
const WARM_UP = 3000;
const PEER = 'a bare SDK server';

async function open(args: string[]): Promise<Client> {
  const client = new Client({ name: 'bench', version: '1' });
  await client.connect(new StdioClientTransport({ command: process.execPath, args, cwd: join(USHER, '../..') }));
  await client.listTools();
  return client;
}

async function use(client: Client): Promise<void> {
  const { isError, content } = await client.callTool({ name: 'list_agents', arguments: {} });
  if (isError) throw new Error(JSON.stringify(content));
}

const bridge: Suite = async (bench) => {
  const team = await bench.createEnvironment().up('team: bench\nroles:\n  bot: {definition: chief, sandbox: none}');
  const bot = await team.agent('bot');
  const ours = [join(USHER, '../inside/usher.mjs'), 'mcp', '--socket', bot.socket];
  const theirs = ['--input-type=module', '-e', BARE, JSON.stringify(await bot.call('agent.list'))];

  const start = async (args: string[]) => {
    let client: Client | undefined;
    const ms = await measureMedianMs(async () => {
      client = await open(args);
    });
    await client?.close();
    return ms;
  };
  const starts = await measureInterleaved(8, { usher: () => start(ours), peer: () => start(theirs) });
  bench.report({
    work: 'the MCP bridge, from its start to its tool list',
    unit: 'ms',
    usher: starts.usher,
    peer: [PEER, starts.peer],
  });

  const [usher, peer] = [await open(ours), await open(theirs)];
  bench.after(() => Promise.all([usher.close(), peer.close()]));
  for (const client of [usher, peer]) await measureMedianMs(() => use(client), WARM_UP);
  const calls = await measureInterleaved(40, {
    usher: () => measureMedianMs(() => use(usher), 200),
    peer: () => measureMedianMs(() => use(peer), 200),
  });
  bench.report({
    work: 'a tool call through the MCP bridge',
    unit: 'ms',
    usher: calls.usher,
    peer: [PEER, calls.peer],
    target: { atMost: 2.5, goal: 1.5 },
  });
};

export default bridge;
