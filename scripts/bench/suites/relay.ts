import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Bench, measureInterleaved, type Suite } from '../measurement.ts';

const REPLY_MS = 100;
const DELTAS = 50;

/** A harness that calls the model with a conversation of as many KB as its mail says, and reports the median time. */
const HARNESS = `
async function time(kb) {
  const messages = Array.from({ length: kb }, () => ({ role: 'user', content: [{ type: 'text', text: 'ebb '.repeat(250) }] }));
  const body = JSON.stringify({ model: 'm', stream: true, messages });
  const { ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: key } = process.env;
  const times = [];
  while (times.length < 5) {
    const start = performance.now();
    const reply = await fetch(url + '/v1/messages', { method: 'POST', headers: { 'x-api-key': key }, body });
    if (!(await reply.text()).includes('message_stop')) throw new Error('The reply was cut short.');
    times.push(performance.now() - start);
  }
  console.log(JSON.stringify({ text: String(times.sort((a, b) => a - b)[2]) }));
}
process.stdin.on('data', (line) => time(Number(JSON.parse(line).messages[0].text)));
`;

/** A model whose every reply is many small events, the last of them sent 100 ms after the call has arrived. */
async function slowModel(bench: Bench): Promise<string> {
  const events = [
    { type: 'message_start', message: { usage: { input_tokens: 100 } } },
    ...Array(DELTAS).fill({ type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text: 'flow ' } }),
    { type: 'message_delta', usage: { output_tokens: DELTAS } },
    { type: 'message_stop' },
  ].map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`);
  const server = createServer(async (asked, answer) => {
    await once(asked.resume(), 'end');
    const start = performance.now();
    answer.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const [i, event] of events.entries()) {
      const early = start + (REPLY_MS * (i + 1)) / events.length - performance.now();
      if (early > 0) await sleep(early);
      answer.write(event);
    }
    answer.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  bench.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const relay: Suite = async (bench) => {
  const testEnv = bench.createEnvironment();
  const harness = testEnv.write('harness.cjs', HARNESS);
  Object.assign(testEnv.env, {
    ANTHROPIC_BASE_URL: await slowModel(bench),
    ANTHROPIC_API_KEY: 'sk-made-up-0a1b2c3d4e',
  });
  await testEnv.up(`
team: bench
roles:
  bot: {can: [], harness: command, command: [node, ./harness.cjs], provider: anthropic}
`);
  const direct = spawn(process.execPath, [harness], { env: testEnv.env, stdio: ['pipe', 'pipe', 'inherit'] });
  bench.after(() => direct.kill());

  for (const kb of ['20', '500']) {
    const figures = await measureInterleaved(6, {
      usher: async () => Number((await testEnv.json(['chat', 'bot', kb])).answer),
      async peer() {
        direct.stdin.write(JSON.stringify({ messages: [{ text: kb }] }));
        const [line] = await once(direct.stdout, 'data');
        return Number(JSON.parse(line).text);
      },
    });
    bench.report({
      work: `a streamed reply of ${REPLY_MS} ms to a call of ${kb} KB, from a sandbox through the relay`,
      unit: 'ms',
      usher: figures.usher,
      peer: ['straight to the model', figures.peer],
      target: { atMost: 1.1 },
    });
  }
};

export default relay;
