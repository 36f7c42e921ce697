import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { waitUntil } from '../../bus/tests/support/test-environment.ts';
import { extractErrorMessage } from '../src/drivers/driver.ts';
import { createRelay } from '../src/relay/relay.ts';
import { onLoopback } from './support/launch-host.ts';
import { ScriptedModel } from './support/model.ts';
import { USAGE } from './support/model-events.ts';

const SECRET = 'sk-made-up-0a1b2c3d4e';
const PATHS = { anthropic: '/v1/messages', openai: '/v1/responses', 'openai-chat': '/v1/chat/completions' };

async function relayTo(t, baseUrl, provider, settings = {}) {
  const [counts, notices] = [[], []];
  const relay = createRelay({
    ensureOpen() {},
    upstream: { provider, baseUrl, credential: { source: 'A_KEY', secret: SECRET, kind: 'key' } },
    env: {},
    key: 'of-this-run',
    hasProviderSearch: false,
    models: [],
    count: (model, tokens) => counts.push({ model, ...tokens }),
    notice: (text) => notices.push(text),
    ...settings,
  });
  const url = `http://127.0.0.1:${await onLoopback(t, relay)}`;
  const post = (body = {}, { path = PATHS[provider], headers = {}, ...options } = {}) =>
    fetch(url + path, {
      method: 'POST',
      headers: { authorization: 'Bearer of-this-run', ...headers },
      body: typeof body === 'string' ? body : JSON.stringify({ model: 'first', stream: true, ...body }),
      ...options,
    });
  const statusOf = async (...args) => {
    const reply = await post(...args);
    await reply.text();
    return reply.status;
  };
  return { post, statusOf, counts, notices };
}

for (const provider of Object.keys(PATHS)) {
  test(`${provider}: the relay adds the credential, streams the reply, and counts its tokens`, async (t) => {
    const seen = [];
    let sent = 0;
    // The model sends each event only once the last has arrived, so a relay that held the reply back would never end.
    const between = () => waitUntil(() => seen.length >= sent).then(() => sent++);
    const model = await ScriptedModel.start(t, () => ({ text: 'Ebb and flöw', between }));
    const { post, counts } = await relayTo(t, model.url, provider);
    const reply = await post({}, { headers: { 'openai-organization': 'another', cookie: 'a=b' } });
    for await (const chunk of reply.body) seen.push(chunk);
    assert.match(`${Buffer.concat(seen)}`, /Ebb and flöw/);
    assert.deepEqual(counts, [{ model: 'first', ...USAGE }]);
    const { path, headers } = model.calls[0];
    assert.equal(path, PATHS[provider]);
    assert.equal(provider === 'anthropic' ? headers['x-api-key'] : headers.authorization.slice(7), SECRET);
    assert.doesNotMatch(JSON.stringify(headers), /of-this-run|another|a=b/);
  });
}

test("only model calls of the role's provider are forwarded, and only for the run's key", async (t) => {
  const model = await ScriptedModel.start(t);
  const { statusOf } = await relayTo(t, `${model.url}/gateway/v1/?version=2`, 'anthropic');
  for (const path of [
    '/v1/files',
    '/v1/messages/batches',
    '/v1/responses',
    '/v1/messages/../files',
    '/v1/messages%2f..',
  ]) {
    assert.equal(await statusOf({}, { path }), 403, path);
  }
  assert.equal(await statusOf({}, { method: 'PUT' }), 403);
  assert.equal(await statusOf({}, { headers: { authorization: 'Bearer of-this-ruñ' } }), 401);
  for (const body of ['{', '[]', 'null']) assert.equal(await statusOf(body), 400);
  assert.equal(await statusOf(JSON.stringify({ text: 'x'.repeat(33 * 2 ** 20) })), 413);
  assert.deepEqual(model.calls, []);
  assert.equal(await statusOf({}, { path: '/v1/messages?beta=true&version=3' }), 200);
  assert.equal(model.calls[0].path, '/gateway/v1/messages?version=2&beta=true');
});

test("the provider's search is only for a role with `web`, and its other tools are for none", async (t) => {
  const model = await ScriptedModel.start(t);
  const closed = await relayTo(t, model.url, 'openai');
  const open = await relayTo(t, model.url, 'openai', { hasProviderSearch: true });
  const said = (...content) => ({ messages: [{ role: 'user', content }] });
  const url = 'https://example.com/?secret';
  const searches = [
    { tools: [{ type: 'web_search_20250305', name: 'web_search' }] },
    { tools: [{ type: 'namespace', name: 'n', tools: [{ type: 'web_search' }] }] },
    { input: [{ type: 'additional_tools', tools: [{ type: 'web_search_preview' }] }] },
    said({ type: 'tool_addition', tool: { type: 'tool_definition', definition: { type: 'web_search_20260209' } } }),
    { web_search_options: {} },
    { model: 'gpt-5-search-api' },
  ];
  const hosted = [
    ...['web_fetch_20250910', 'code_execution_20250825', 'mcp', 'shell', 'not_yet_known'].map((type) => ({
      tools: [{ type }],
    })),
    { mcp_servers: [{ url }] },
    { prompt: { id: 'stored' } },
    said({ type: 'tool_result', content: [{ type: 'image', source: { type: 'url', url } }] }),
    said({ type: 'image_url', image_url: { url } }),
    { input: [{ type: 'function_call_output', output: [{ type: 'input_file', file_url: url }] }] },
  ];
  for (const body of [...searches, ...hosted]) assert.equal(await closed.statusOf(body), 403, JSON.stringify(body));
  for (const body of hosted) assert.equal(await open.statusOf(body), 403, JSON.stringify(body));
  assert.deepEqual(model.calls, []);
  assert.match(closed.notices[0], /refused.*web_search_20250305/);

  const ordinary = [
    {
      tools: [
        { name: 'web_search', input_schema: { type: 'object' } },
        { type: 'function', name: 'web_fetch' },
      ],
    },
    said(
      { type: 'tool_use', input: { type: 'url', image_url: url, tools: [{ type: 'mcp' }] } },
      { type: 'text', text: url },
    ),
    said({ type: 'input_image', image_url: 'data:image/png;base64,AAAA' }),
  ];
  for (const body of ordinary) assert.equal(await closed.statusOf(body), 200, JSON.stringify(body));
  for (const body of searches) assert.equal(await open.statusOf(body), 200, JSON.stringify(body));
});

test('the fallback takes over when the first model is unavailable, and not when the call is wrong', async (t) => {
  let status = 0;
  const model = await ScriptedModel.start(t, (call) =>
    call.model === 'first' ? { status, message: 'No' } : { text: 'Yes' },
  );
  const { statusOf, counts } = await relayTo(t, model.url, 'openai', { fallback: 'second' });
  for (status of [404, 429, 503, 529]) assert.equal(await statusOf(), 200);
  for (status of [400, 401]) assert.equal(await statusOf(), status);
  assert.deepEqual(
    counts.map(({ model }) => model),
    Array(4).fill('second'),
  );
});

test('an error never carries the credential back, and a redirect is not followed', async (t) => {
  const elsewhere = await ScriptedModel.start(t);
  const model = await ScriptedModel.start(t, () => ({ status: 401, message: `Wrong key: ${SECRET}` }));
  const { post, notices } = await relayTo(t, model.url, 'anthropic');
  assert.match(await (await post()).text(), /Wrong key: \[withheld\]/);
  assert.match(notices[0], /refused the credential from A_KEY/);
  model.script = () => ({ status: 307, headers: { location: `${elsewhere.url}/v1/messages` } });
  assert.equal((await post()).status, 307);
  assert.deepEqual(elsewhere.calls, []);
  model.close();
  assert.match((await (await post()).json()).error.message, /could not be reached/);
});

test('a reply that is not streamed is counted, and so is one that the harness hangs up on', async (t) => {
  let hasHungUp = false;
  const provider = createServer((asked, answer) => {
    if (asked.headers.accept === 'application/json')
      return answer.end('{"usage":{"input_tokens":5,"output_tokens":3}}');
    answer.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: {}\n\n');
    answer.on('close', () => {
      hasHungUp = true;
    });
  });
  const { post, statusOf, counts } = await relayTo(t, `http://127.0.0.1:${await onLoopback(t, provider)}`, 'openai');
  await statusOf({}, { headers: { accept: 'application/json' } });
  assert.deepEqual(counts, [{ model: 'first', input: 5, output: 3, cached: 0 }]);
  await (await post({ input: 'word '.repeat(800) })).body.cancel();
  await waitUntil(() => hasHungUp && counts[1]?.input > 1000);
});

test("a failed turn is explained in the provider's sentence, not its JSON", () => {
  assert.equal(extractErrorMessage('400 {"type":"error","error":{"message":"No credit."}}'), 'No credit.');
  assert.equal(extractErrorMessage('The stream ended at {'), 'The stream ended at {');
});
