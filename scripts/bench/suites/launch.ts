import { execFileSync } from 'node:child_process';
import { getPercentile, measureInterleaved, measureMedianMs, type Suite } from '../measurement.ts';

/** A harness whose last words are the moment at which its turn came. The monotonic clock is the same in a sandbox. */
const HARNESS = `process.stdin.on('data', () => console.log(JSON.stringify({ text: String(process.hrtime.bigint()) })));`;
const TEAM = `
team: bench
roles:
  bot: {definition: coder, harness: command, command: [node, ./harness.cjs]}
  sink: {can: []}
`;
const BODY = 'x'.repeat(200);
const THREADS = 1000;

const launch: Suite = async (bench) => {
  const testEnv = bench.createEnvironment();
  testEnv.write('harness.cjs', HARNESS);
  const { human } = await testEnv.up(TEAM);
  let after = 0;

  /** Milliseconds from before the send until the harness has read its turn. */
  async function toHarness(): Promise<number> {
    const sent = process.hrtime.bigint();
    await human.call('message.send', { to: 'bot', text: BODY });
    const { messages, next } = await human.call('inbox.read', { after, wait: 20, peek: true });
    after = next;
    return Number(BigInt(messages[0]?.text ?? 'no answer') - sent) / 1e6;
  }

  async function wake(work: string): Promise<void> {
    const figures = await measureInterleaved(8, {
      async usher() {
        const times: number[] = [];
        while (times.length < 100) times.push(await toHarness());
        return getPercentile(times, 0.5);
      },
      peer: () => measureMedianMs(() => human.call('message.send', { to: 'sink', text: BODY }), 100),
    });
    bench.report({
      work,
      unit: 'ms',
      usher: figures.usher,
      peer: ['a synced send', figures.peer],
      target: { atMost: 10 },
    });
  }

  const cold = await measureInterleaved(10, {
    async usher() {
      await human.call('run.stop', { address: 'bot' });
      return toHarness();
    },
    peer: () => measureMedianMs(() => execFileSync(process.execPath, ['-e', '0'], { env: testEnv.env })),
  });
  bench.report({
    work: "a cold launch in the sandbox, from mail to a Node harness's input",
    unit: 'ms',
    usher: cold.usher,
    peer: ['`node -e 0`', cold.peer],
    target: { atMost: 8 },
  });

  await wake("from mail to a running harness's input");
  await Promise.all(
    Array.from({ length: THREADS }, (_, i) => human.call('thread.create', { role: 'bot', thread: `t${i}` })),
  );
  await wake(`from mail to a running harness's input, beside ${THREADS} sleeping threads`);
};

export default launch;
