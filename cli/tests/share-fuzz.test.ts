import assert from 'node:assert/strict';
import { Agent, request } from 'node:http';
import { test } from 'node:test';
import { createRandom, mutateBytes, mutateValue } from '../../bus/tests/fuzz/inputs.ts';
import { SEED, SOAK } from '../../bus/tests/support/soak.ts';
import { connectGuest, startBlogTeam, startSharing } from './support/share.ts';

const INPUTS = SOAK ? 10_000 : 300;
const SECRET = 's'.repeat(32);
const PATHS = ['/', '/live?after=3', '/?after=card&before=9', `/guest/${SECRET}`];
const HEADERS = {
  'content-type': 'application/json',
  accept: 'application/json, text/event-stream',
  'mcp-session-id': SECRET,
  'mcp-protocol-version': '2025-06-18',
  'last-event-id': '1',
};
const message = (method, params) => ({ jsonrpc: '2.0', id: 1, method, params });
const MESSAGES = [
  message('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'a', version: '1' } }),
  message('tools/list', { cursor: 'a' }),
  message('tools/call', { name: 'room_preview', arguments: { code: 'USH-7F3K-92QD-M4XA-READER' }, _meta: {} }),
  message('tools/call', { name: 'room_ask', arguments: { text: 'Why?' } }),
  { jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 1 } },
];

/** A request with one part spoiled, as far as HTTP can carry it. Each claims its own source, to stay under the rates. */
function requestOf(random, i) {
  const { below, pick } = random;
  const spoiled = (text) =>
    mutateBytes(random, [text], ['/', '?', '&', '=', '%', ';'])
      .toString('latin1', 0, 8000)
      .replace(/[^!-~]/g, '%00');
  const headers = { ...HEADERS, 'x-forwarded-for': `192.0.2.${i % 256}` };
  const [part, key, path, body] = [
    below(4),
    pick([...Object.keys(headers), 'host', 'origin']),
    pick(PATHS),
    pick(MESSAGES),
  ];
  if (part === 0) headers[key] = spoiled(headers[key] ?? 'http://localhost');
  const method = part < 2 ? pick(['GET', 'POST', 'DELETE']) : 'POST';
  const json = JSON.stringify(part === 2 ? mutateValue(random, body) : body);
  return {
    options: { method, headers, path: part === 1 ? `/${spoiled(path).slice(1)}` : pick([path, '/']) },
    body: method !== 'POST' ? undefined : part === 3 ? mutateBytes(random, [json]) : json,
  };
}

test('no request crashes the gateway, or is left unanswered', async (t) => {
  const { testEnv, room, code } = await startBlogTeam(t);
  const gateway = await startSharing(t, testEnv, [room, '--port', '0', '--proxies', '1']);
  const { hostname: host, port } = new URL(gateway.url);
  const agent = new Agent({ keepAlive: true });
  t.after(() => agent.destroy());
  const statusOf = ({ options, body }) =>
    new Promise((resolve) => {
      const sent = request({ ...options, host, port, agent, servername: '', timeout: 60_000 }, (response) => {
        if (options.method === 'GET') response.destroy();
        response.on('close', () => resolve(response.statusCode)).resume();
      });
      sent.on('timeout', () => resolve('no answer')).on('error', (error) => resolve(error.code));
      sent.end(body);
    });

  const counts = {};
  const failures = [];
  for (let i = 0; i < INPUTS && failures.length < 5; i++) {
    const input = requestOf(createRandom(SEED, i), i);
    const status = await statusOf(input);
    counts[status] = (counts[status] ?? 0) + 1;
    // A body past the limit may be hung up on before it is all sent.
    const isHungUpOn = /ECONNRESET|EPIPE/.test(status) && input.body?.length > 16_384;
    if (!(status < 500) && !isHungUpOn)
      failures.push(`${status}: ${JSON.stringify(input.options).slice(0, 400)} ${input.body?.slice(0, 300)}`);
  }
  t.diagnostic(`${INPUTS} requests, answered ${JSON.stringify(counts)}`);
  assert.deepEqual(failures, []);
  assert.ok(counts[200] > INPUTS / 20, 'too few requests get past the door');
  await (await connectGuest(t, gateway.url)).join(code);
});
