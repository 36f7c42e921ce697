import { PassThrough } from 'node:stream';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { type CallToolResult, Server, type Tool } from '@modelcontextprotocol/server';
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio';
import { connect, type Result } from '#bus/protocol/client.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { RUN_LIMITS } from '#bus/protocol/limits/runs.ts';
import { ToolResultPager } from '#bus/protocol/tool-result-pager.ts';
import { VERSION } from '#bus/protocol/version.ts';
import { ReconnectingClient } from './reconnecting-client.ts';

type Description = Result<'session.describe'>;

const asText = (value: unknown): CallToolResult['content'] => [{ type: 'text', text: JSON.stringify(value) }];

/** MCP in front of one launch handle. It decides nothing: every call goes to the broker, listed or not. */
class Bridge {
  readonly inFlight = new Set<Promise<unknown>>();
  readonly #pager = new ToolResultPager();
  /** The list that the client last got, and the server that gave it. */
  #listed: { json: string; server: Server } | undefined;

  constructor(
    private readonly link: ReconnectingClient,
    private tools: Description['tools'],
  ) {}

  server(): Server {
    const server = new Server({ name: 'usher', version: VERSION }, { capabilities: { tools: { listChanged: true } } });
    server.setRequestHandler('tools/list', () => this.#track(this.#list(server)));
    server.setRequestHandler('tools/call', ({ params }) => this.#track(this.#call(params.name, params.arguments)));
    return server;
  }

  /** Tells the client if the role's tools are no longer those that it was given. */
  async pollToolList(): Promise<void> {
    if (!this.#listed) return;
    await this.#refresh();
    const listed = this.#listed;
    if (!listed || listed.json === JSON.stringify(this.tools)) return;
    this.#listed = undefined;
    await listed.server.sendToolListChanged().catch(() => {});
  }

  /** While the broker is away the last list stands, so that a restart doesn't cost the session its tools. */
  async #refresh(): Promise<void> {
    const described = await this.link.request('session.describe', {}, true).catch(() => undefined);
    this.tools = (described as Description | undefined)?.tools ?? this.tools;
  }

  async #list(server: Server): Promise<{ tools: Tool[] }> {
    await this.#refresh();
    this.#listed = { json: JSON.stringify(this.tools), server };
    const tools = this.tools.map(({ name, description, parameters, read_only }) => ({
      name,
      description,
      inputSchema: parameters as Tool['inputSchema'],
      ...(read_only && { annotations: { readOnlyHint: true } }),
    }));
    return { tools };
  }

  async #call(name: string, args: object = {}): Promise<CallToolResult> {
    const tool = this.tools.find((each) => each.name === name);
    const request = () => this.link.request(name, args, tool?.read_only);
    try {
      const text = await this.#pager.getResultText({ args, parameters: tool?.parameters }, request);
      return { content: [{ type: 'text', text }] };
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.code === 'verb-required') void this.pollToolList();
      return { content: asText(error), isError: true };
    }
  }

  #track<T>(work: Promise<T>): Promise<T> {
    const done = () => this.inFlight.delete(work);
    this.inFlight.add(work);
    work.then(done, done);
    return work;
  }
}

/** The SDK stops reading at a message that is too long, and its client would wait for ever. */
function exitIfMessageTooLong({ message }: Error): void {
  if (!message.includes('exceeded maximum size')) return;
  console.error(`usher: an MCP message may be ${RUN_LIMITS.mcpLine} bytes at most.`);
  process.stdin.destroy();
}

/** `usher mcp`: serves on standard input and output until the input ends or a signal comes, then ends the process. */
export async function runBridge(socket: string | undefined): Promise<never> {
  const ended = new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, resolve);
    process.stdin.once('close', resolve).once('end', resolve);
    // A client that has gone away is no failure, and the claim must still be released.
    process.stdout.removeAllListeners('error').on('error', resolve);
  });
  const client = await connect(socket);
  const [{ claimed }, { tools }] = await Promise.all([
    client.call('role.claim'),
    client.call('session.describe'),
  ]).catch((error) => {
    client.close();
    process.stdin.destroy();
    throw error;
  });
  const link = new ReconnectingClient(socket, client);
  const bridge = new Bridge(link, tools);

  // The SDK drops calls in flight when its input ends, which would leave `echo REQUEST | usher mcp` unanswered.
  const input = process.stdin.pipe(new PassThrough(), { end: false });
  const transport = new StdioServerTransport(input, process.stdout, { maxBufferSize: RUN_LIMITS.mcpLine });
  serveStdio(() => bridge.server(), { transport, onerror: exitIfMessageTooLong });
  setInterval(() => bridge.pollToolList(), RUN_LIMITS.toolListMs);

  await ended;
  await nextTurn();
  await Promise.race([Promise.allSettled(bridge.inFlight), sleep(RUN_LIMITS.drainMs)]);
  if (claimed) await link.request('role.release', {}).catch(() => {});
  await nextTurn();
  await new Promise((resolve) => process.stdout.write('', resolve));
  process.exit(0);
}
