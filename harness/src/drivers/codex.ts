import { VERSION } from '#bus/protocol/version.ts';
import { PROMPT_FILE } from '../bundle/file-names.ts';
import { buildCodexSettings, getModel } from './codex-settings.ts';
import {
  createToolErrorEvent,
  createToolEvent,
  extractErrorMessage,
  getContentText,
  type HarnessDriver,
  type HarnessSession,
  type HarnessTransport,
  type Json,
  listOf,
  toStringValue,
} from './driver.ts';

/** The app server speaks JSON-RPC, without the version field. */
class AppServer implements HarnessSession {
  readonly #pending = new Map<unknown, (reply: Json) => void>();
  #lastId = 0;
  #thread: Promise<string>;
  #finalResponse = '';
  #kept = false;

  constructor(
    private readonly wire: HarnessTransport,
    private readonly overrides: object,
  ) {
    this.#thread = this.#open();
    this.#thread.catch(() => {});
  }

  turn(text: string): void {
    this.#finalResponse = '';
    this.#kept = false;
    this.#thread
      .then((threadId) => this.#request('turn/start', { threadId, input: [{ type: 'text', text }] }))
      .catch((error: Error) => this.wire.report({ type: 'turn-end', text: '', error: error.message }));
  }

  receive(line: Json): void {
    const { id, method, params } = line ?? {};
    if (method === undefined) this.#pending.get(id)?.(line);
    else if (id !== undefined) this.wire.send({ id, error: { code: -32601, message: 'Nobody is here to ask.' } });
    else if (toStringValue(method) === 'item/started') this.#started(params?.item);
    else if (toStringValue(method) === 'item/completed') this.#completed(params?.item);
    else if (toStringValue(method) === 'turn/completed') {
      const status = toStringValue(params?.turn?.status);
      const error = extractErrorMessage(params?.turn?.error?.message) || `The turn was ${status}.`;
      this.wire.report({
        type: 'turn-end',
        text: this.#finalResponse,
        ...(status !== 'completed' && { error, kept: this.#kept }),
      });
    }
  }

  /** Codex is asked for the address's conversation, since the host never looks where an agent can write. */
  async #open(): Promise<string> {
    await this.#request('initialize', { clientInfo: { name: 'usher', version: VERSION } });
    this.wire.send({ method: 'initialized' });
    const listed = await this.#request('thread/list', { limit: 1, sortKey: 'updated_at' });
    const threadId = toStringValue(listOf(listed?.data)[0]?.id);
    const opened = threadId
      ? await this.#request('thread/resume', { ...this.overrides, threadId, excludeTurns: true })
      : await this.#request('thread/start', this.overrides);
    return toStringValue(opened?.thread?.id);
  }

  #request(method: string, params: object): Promise<Json> {
    const id = ++this.#lastId;
    this.wire.send({ id, method, params });
    return new Promise((resolve, reject) => {
      this.#pending.set(id, (reply) => {
        this.#pending.delete(id);
        if (reply?.error) reject(new Error(`Codex refused ${method}: ${toStringValue(reply.error.message)}`));
        else resolve(reply?.result);
      });
    });
  }

  #started(item: Json): void {
    const { report } = this.wire;
    const type = toStringValue(item?.type);
    if (type === 'mcpToolCall') report(createToolEvent(item?.tool, item?.arguments));
    if (type === 'commandExecution') report(createToolEvent('shell', { command: item?.command }));
    if (type === 'fileChange')
      report(
        createToolEvent(
          'apply_patch',
          listOf(item?.changes).map((change) => change?.path),
        ),
      );
    if (type === 'webSearch') report(createToolEvent('web_search', { query: item?.query }));
  }

  #completed(item: Json): void {
    const type = toStringValue(item?.type);
    if (type === 'userMessage') this.#kept = true;
    if (type === 'agentMessage') {
      this.#finalResponse = toStringValue(item?.text);
      this.wire.report({ type: 'text', text: this.#finalResponse });
    }
    if (type === 'mcpToolCall' && toStringValue(item?.status) === 'failed') {
      this.wire.report(
        createToolErrorEvent(item?.tool, toStringValue(item?.error?.message) || getContentText(item?.result?.content)),
      );
    }
  }
}

/** The interface stops to ask about a folder that it doesn't trust, even one with no settings in it. */
const TRUST_IF_BARE = 'if [ -e .codex ]; then exec "$@"; else exec "$@" --config "$0"; fi';

export const codexDriver: HarnessDriver = {
  program: { name: 'codex', package: '@openai/codex' },
  conversations: 'sessions',
  buildSettings: buildCodexSettings,

  invoke(_, places, relayed, isInterface) {
    const projects = (trust: string) => `{${JSON.stringify(places.workspace)} = {trust_level = "${trust}"}}`;
    const settings = {
      model_instructions_file: JSON.stringify(`${places.bundle}/${PROMPT_FILE}`),
      'model_providers.usher.base_url': JSON.stringify(`${relayed?.url}/v1`),
      // Trust would let a `.codex` folder in the workspace change these settings.
      projects: projects('untrusted'),
    };
    const overrides = Object.entries(settings).flatMap(([key, value]) => ['--config', `${key}=${value}`]);
    return {
      ...(isInterface && { through: ['/bin/sh', '-c', TRUST_IF_BARE, `projects=${projects('trusted')}`] }),
      args: [...(isInterface ? ['resume', '--last'] : ['app-server']), ...overrides],
      env: { CODEX_HOME: places.config, USHER_RELAY_KEY: relayed?.key ?? '' },
    };
  },

  // A resumed conversation would otherwise keep the model that it began with.
  createSession: (wire, spec, places) => new AppServer(wire, { model: getModel(spec), cwd: places.workspace }),
};
