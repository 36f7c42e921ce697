// The process that load.ts starts.

import type { Load, Measured } from './load.ts';
import { getPercentile } from './measurement.ts';
import { type LoadTarget, openRequester, type Requester } from './targets.ts';

const target: LoadTarget = JSON.parse(process.argv[2] ?? '');
const opened: Requester[] = [];

process.on('message', async ({ connections, inFlight, ms }: Load) => {
  while (opened.length < connections) opened.push(await openRequester(target, opened.length));
  const times: number[] = [];
  const start = performance.now();
  const loop = async ({ prepare, request }: Requester) => {
    for (let sent = start; sent < start + ms; ) {
      if (prepare) {
        await prepare();
        sent = performance.now();
      }
      await request();
      const answered = performance.now();
      times.push(answered - sent);
      sent = answered;
    }
  };
  await Promise.all(opened.slice(0, connections).flatMap((one) => Array.from({ length: inFlight }, () => loop(one))));
  const perSecond = (times.length / (performance.now() - start)) * 1000;
  process.send?.({ perSecond, p50Ms: getPercentile(times, 0.5), p99Ms: getPercentile(times, 0.99) } satisfies Measured);
});
