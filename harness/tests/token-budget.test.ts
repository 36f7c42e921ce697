import assert from 'node:assert/strict';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { TestEnvironment, waitUntil } from '../../bus/tests/support/test-environment.ts';
import { createRelay } from '../src/relay/relay.ts';
import { onLoopback } from './support/launch-host.ts';

const TEXT = 'word '.repeat(5000);
const PICTURE = Buffer.alloc(4_875_000, 'picture').toString('base64');
const PICTURE_URL = `data:image/png;base64,${PICTURE}`;
const RESPONSE_ITEM = { type: 'message', content: [{ type: 'output_text', text: TEXT }] };
const createChatChunk = (delta) => ({ id: 'chat_1', model: 'm', choices: [{ index: 0, delta }] });
const createBlockDelta = (delta) => ({ type: 'content_block_delta', index: 0, delta });

/** Each API's messages, with no usage. Every entry of `outputs` and of `replies` carries `TEXT` once. */
const APIS = {
  anthropic: {
    path: '/v1/messages',
    picture: { type: 'image', source: { type: 'base64', media_type: 'image/png', data: PICTURE } },
    outputs: [
      Array(5000).fill(createBlockDelta({ type: 'text_delta', text: 'word ' })),
      [createBlockDelta({ thinking: TEXT }), createBlockDelta({ signature: PICTURE.slice(0, 50_000) })],
      [createBlockDelta({ type: 'input_json_delta', partial_json: TEXT })],
    ],
    end: { type: 'message_stop' },
    failure: { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } },
    replies: [{ content: [{ type: 'text', text: TEXT }] }, { content: [{ type: 'tool_use', input: { a: TEXT } }] }],
  },
  openai: {
    path: '/v1/responses',
    picture: { type: 'input_image', image_url: PICTURE_URL },
    outputs: [
      [
        { type: 'response.output_text.delta', delta: TEXT },
        { type: 'response.output_text.done', text: TEXT },
        { type: 'response.content_part.done', part: RESPONSE_ITEM.content[0] },
        { type: 'response.output_item.done', item: RESPONSE_ITEM },
      ],
      [{ type: 'response.function_call_arguments.delta', delta: TEXT }],
      [{ type: 'response.output_item.done', item: RESPONSE_ITEM }],
    ],
    end: { type: 'response.completed', response: { output: [RESPONSE_ITEM], usage: null } },
    failure: { type: 'response.failed', response: { error: { code: 'server_error' }, output: [], usage: null } },
    replies: [{ output: [RESPONSE_ITEM], error: null, instructions: TEXT }],
  },
  'openai-chat': {
    path: '/v1/chat/completions',
    picture: { type: 'image_url', image_url: { url: PICTURE_URL } },
    outputs: [
      [createChatChunk({ content: TEXT }), { choices: [], usage: { prompt_tokens: 0, completion_tokens: 0 } }],
      [createChatChunk({ reasoning_content: TEXT })],
      [createChatChunk({ tool_calls: [{ function: { arguments: TEXT } }] })],
    ],
    end: '[DONE]',
    failure: { error: { message: 'The server had an error.' } },
    replies: [{ choices: [{ message: { role: 'assistant', content: TEXT } }] }],
  },
};

const formatEvents = (events) =>
  events.map((event) => `data: ${typeof event === 'string' ? event : JSON.stringify(event)}\n\n`).join('');
const beginStream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });

function assertNear(actual, expected) {
  assert.ok(actual >= expected && actual <= expected + 100, `counted ${actual}, expected about ${expected}`);
}

/** Starts a relay, and returns a function that makes one call through it and returns the tokens that it counted. */
async function startRelay(t, provider) {
  let respond = (response) => response.end();
  const upstream = createServer((request, response) => request.resume().on('end', () => respond(response)));
  const counts = [];
  const relay = createRelay({
    upstream: { provider, baseUrl: `http://127.0.0.1:${await onLoopback(t, upstream)}` },
    env: {},
    key: 'run-key',
    hasProviderSearch: false,
    models: [],
    ensureOpen() {},
    notice() {},
    count: (_, tokens) => counts.push(tokens),
  });
  const url = `http://127.0.0.1:${await onLoopback(t, relay)}${APIS[provider].path}`;
  return async (respondWith, { parts = [], abortAfterBytes = Number.POSITIVE_INFINITY } = {}) => {
    const abort = new AbortController();
    respond = (response) => respondWith(response, abort);
    const content = [{ type: 'text', text: 'word '.repeat(800) }, ...parts];
    const body = JSON.stringify({ model: 'm', messages: [{ role: 'user', content }] });
    const readReply = async () => {
      const reply = await fetch(url, {
        method: 'POST',
        headers: { 'x-api-key': 'run-key' },
        body,
        signal: abort.signal,
      });
      let byteCount = 0;
      for await (const chunk of reply.body) {
        byteCount += chunk.length;
        if (byteCount >= abortAfterBytes) break;
      }
    };
    await readReply().catch(() => {});
    await waitUntil(() => counts.length > 0);
    return counts.pop();
  };
}

for (const [provider, { picture, outputs, end, failure, replies }] of Object.entries(APIS)) {
  test(`${provider}: output that passed is counted where the provider gives no count`, async (t) => {
    const countCall = await startRelay(t, provider);
    for (const events of outputs) {
      const { input, output } = await countCall((response) =>
        beginStream(response).end(formatEvents([...events, end])),
      );
      assertNear(output, 6250);
      assertNear(input, 1000);
    }
    for (const body of [...replies.map((reply) => JSON.stringify(reply)), formatEvents(outputs[0])]) {
      assertNear((await countCall((response) => response.end(body))).output, 6250);
    }
  });

  test(`${provider}: a call that the harness aborts is counted up to there, without its base64`, async (t) => {
    const countCall = await startRelay(t, provider);
    const start = { type: 'message_start', message: { usage: { input_tokens: 1000, output_tokens: 1 } } };
    const sent = formatEvents([...(provider === 'anthropic' ? [start] : []), ...outputs[0]]);
    const options = { parts: [picture], abortAfterBytes: sent.length };
    const { input, output } = await countCall((response) => beginStream(response).write(sent), options);
    assertNear(output, 6250);
    assertNear(input, 1000);
    assertNear((await countCall((_, abort) => abort.abort(), options)).input, 1000);
  });

  test(`${provider}: no input is estimated for a failed call`, async (t) => {
    const countCall = await startRelay(t, provider);
    const failures = [
      (response) => beginStream(response).end(formatEvents([failure])),
      (response) => beginStream(response).write(': ping\n\n', () => response.destroy()),
      (response) => response.end(JSON.stringify({ error: { message: 'Overloaded' } })),
      (response) => response.end('<html>Bad gateway</html>'),
    ];
    for (const fail of failures) {
      assert.deepEqual(await countCall(fail, { parts: [picture] }), { input: 0, output: 0, cached: 0 });
    }
    const partial = await countCall((response) => beginStream(response).end(formatEvents([...outputs[0], failure])));
    assert.equal(partial.input, 0);
    assertNear(partial.output, 6250);
  });
}

test('a stream with no usage event spends `tokens_per_day`, even if the run is stopped during it', async (t) => {
  const testEnv = new TestEnvironment(t);
  const events = formatEvents(APIS.anthropic.outputs[2]);
  const upstream = createServer((_, response) => beginStream(response).write(events));
  testEnv.write(
    'bot.mjs',
    `const { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: key } = process.env;
     const reply = await fetch(url + '/v1/messages', { method: 'POST', headers: { 'x-api-key': key }, body: '{}' });
     let length = 0;
     for await (const chunk of reply.body) {
       length += chunk.length;
       if (length === ${events.length}) console.log('{"type": "text", "text": "received"}');
     }`,
  );
  const base_url = `http://127.0.0.1:${await onLoopback(t, upstream)}`;
  const launch = { harness: 'command', command: ['node', './bot.mjs'], provider: 'anthropic', base_url };
  const roles = { bot: { can: ['send'], tokens_per_day: 1000, ...launch } };
  const { human } = await testEnv.up(JSON.stringify({ team: 'budget', roles }));
  const findEvent = async (type) =>
    (await human.call('run.log', { address: 'bot' })).events.find((event) => event.type === type);
  await human.call('message.send', { to: 'bot', text: 'Begin.' });
  await waitUntil(() => findEvent('text'));
  await human.call('run.stop', { address: 'bot' });
  assertNear((await waitUntil(() => findEvent('usage'))).output, 6250);
  await human.call('message.send', { to: 'bot', text: 'Continue.' });
  await waitUntil(async () => (await human.call('run.list')).agents[0].state === 'over-budget');
});
