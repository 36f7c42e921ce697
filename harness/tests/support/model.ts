import { once } from 'node:events';
import { createServer } from 'node:http';
import { text as readAll } from 'node:stream/consumers';
import { buildReplyEvents } from './model-events.ts';

const getContentString = (content) =>
  typeof content === 'string' ? content : (content ?? []).map((p) => p.text ?? '').join('\n');
const stripToolPrefix = (name) => name.replace(/^mcp__usher__/, '');

/** The conversation in a call to any of the three APIs, as `{role, text}`, where a tool's result has the role `tool`. */
function listConversationEntries({ messages, input }) {
  return [messages ?? input ?? []].flat().flatMap((item) => {
    if (item.type?.endsWith('call_output')) return { role: 'tool', text: getContentString(item.output) };
    const results = Array.isArray(item.content) ? item.content.filter(({ type }) => type === 'tool_result') : [];
    if (results.length > 0) return results.map(({ content }) => ({ role: 'tool', text: getContentString(content) }));
    return item.role ? { role: item.role, text: getContentString(item.content) } : [];
  });
}

function listOfferedTools({ tools = [] }) {
  return tools.flatMap((tool) =>
    tool.type === 'namespace'
      ? tool.tools.map(({ type, name = type }) => ({ name, namespace: tool.name }))
      : { name: tool.name ?? tool.function?.name ?? tool.type },
  );
}

/**
 * A model server on loopback that speaks Anthropic's and OpenAI's APIs, and answers as its script says.
 *
 * The script gets each call: `{path, headers, body, model, system, entries, tools, mail, results}`. `tools` has the
 * offered names without usher's prefix, `mail` is the last thing that the user said, and `results` has what tools have
 * answered since. It returns `{text}`, `{tool, args}`, or `{status, message}` for an error. With `between`, that is
 * awaited before each event of the stream.
 */
export class ScriptedModel {
  calls = [];
  url = '';
  #server = createServer((asked, answer) => this.#answer(asked, answer).catch((error) => answer.destroy(error)));

  constructor(script) {
    this.script = script;
  }

  /** It is closed when the test `t` ends. */
  static async start(t, script = () => ({ text: 'Done.' })) {
    const model = new ScriptedModel(script);
    await once(model.#server.listen(0, '127.0.0.1'), 'listening');
    model.url = `http://127.0.0.1:${model.#server.address().port}`;
    t?.after(() => model.close());
    return model;
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  async #answer(asked, answer) {
    const { url: path, headers } = asked;
    const body = JSON.parse(await readAll(asked));
    if (path.includes('count_tokens'))
      return answer.setHeader('content-type', 'application/json').end('{"input_tokens":9}');
    const entries = listConversationEntries(body);
    const offered = listOfferedTools(body);
    const last = entries.findLastIndex(({ role }) => role === 'user');
    const instructions = entries
      .filter(({ role }) => role === 'system' || role === 'developer')
      .map(({ text }) => text);
    const call = {
      path,
      headers,
      body,
      entries,
      model: body.model,
      system: [getContentString(body.system ?? body.instructions), ...instructions].join('\n'),
      tools: offered.map(({ name }) => stripToolPrefix(name)),
      mail: entries[last]?.text ?? '',
      results: entries.slice(last + 1).flatMap(({ role, text }) => (role === 'tool' ? text : [])),
    };
    const id = this.calls.push(call);
    const reply = await this.script(call);
    if (reply.status) {
      answer.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers });
      return answer.end(
        JSON.stringify({ type: 'error', error: { type: reply.type ?? 'api_error', message: reply.message } }),
      );
    }
    const tool =
      reply.tool && (offered.find(({ name }) => stripToolPrefix(name) === reply.tool) ?? { name: reply.tool });
    answer.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const event of buildReplyEvents(path, id, body.model, { text: reply.text, tool, args: reply.args ?? {} })) {
      await reply.between?.(event);
      answer.write(event);
    }
    answer.end();
  }
}
