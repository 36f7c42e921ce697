import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { type Bench, type Figure, getPercentile, mapValues, measureInRounds, toFigure } from './measurement.ts';
import type { LoadTarget } from './targets.ts';

export interface Load {
  connections: number;
  /** Requests in flight on each connection. */
  inFlight: number;
  ms: number;
}

export interface Measured {
  perSecond: number;
  p50Ms: number;
  p99Ms: number;
}

/** Runs one round. */
export type LoadClient = (load: Load) => Promise<Measured>;

/** Starts a client in a process of its own, which stays warm between rounds. */
export function loadClient(bench: Bench, target: LoadTarget): LoadClient {
  const child = fork(join(import.meta.dirname, 'load-client.ts'), [JSON.stringify(target)]);
  const exited = once(child, 'exit').then(() => Promise.reject(new Error('The load client failed.')));
  exited.catch(() => {});
  bench.after(() => child.kill());
  return async (load) => {
    child.send(load);
    return (await Promise.race([once(child, 'message'), exited]))[0];
  };
}

const ROUNDS = 7;

/** Puts the same load on each server in interleaved rounds. @returns one of the measures, with the rounds' median p99 */
export async function compareUnderLoad<Name extends string>(
  clients: Record<Name, LoadClient>,
  load: Load,
  measure: 'perSecond' | 'p50Ms',
): Promise<Record<Name, Figure>> {
  const rounds = await measureInRounds<Name, Measured>(
    ROUNDS,
    mapValues(clients, (client) => () => client(load)),
  );
  return mapValues(rounds, (all) => ({
    ...toFigure(all.map((round) => round[measure])),
    p99Ms: getPercentile(
      all.map((round) => round.p99Ms),
      0.5,
    ),
  }));
}
