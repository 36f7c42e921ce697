import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { TestEnvironment, waitUntil } from '../../bus/tests/support/test-environment.ts';

/** A median, and how far the rounds lay apart as a share of it. */
export interface Figure {
  median: number;
  spread: number;
  /** The time within which 99% of the requests were answered. */
  p99Ms?: number;
}

export interface Row {
  work: string;
  /** Such as `ms`, `MB` or `ops/s`. A unit that ends in `/s` is better when higher, and any other when lower. */
  unit: string;
  usher: Figure | number;
  /** What usher is held against, and its figure. */
  peer: [name: string, figure: Figure | number];
  /** The target: this many times faster than the peer, or at most this many times its cost. `goal` is a further one. */
  target?: ({ faster: number } | { atMost: number }) & { goal?: number };
}

/** A file in suites/ exports one of these as `default`. */
export type Suite = (bench: Bench) => Promise<void>;

export function getPercentile(values: readonly number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] ?? Number.NaN;
}

export function toFigure(values: readonly number[]): Figure {
  const median = getPercentile(values, 0.5);
  return { median, spread: (getPercentile(values, 0.9) - getPercentile(values, 0.1)) / median };
}

export function mapValues<Name extends string, From, To>(from: Record<Name, From>, map: (value: From) => To) {
  return Object.fromEntries(Object.entries<From>(from).map(([name, value]) => [name, map(value)])) as Record<Name, To>;
}

/** Measures each contender in turn, round after round, so that a slow moment hits them alike. One round warms up. */
export async function measureInRounds<Name extends string, Sample>(
  rounds: number,
  contenders: Record<Name, (round: number) => Sample | Promise<Sample>>,
): Promise<Record<Name, Sample[]>> {
  const samples = mapValues(contenders, (): Sample[] => []);
  for (let round = 0; round <= rounds; round++) {
    for (const name of Object.keys(contenders) as Name[]) {
      const sample = await contenders[name](round);
      if (round > 0) samples[name].push(sample);
    }
  }
  return samples;
}

export async function measureInterleaved<Name extends string>(
  rounds: number,
  contenders: Record<Name, (round: number) => number | Promise<number>>,
): Promise<Record<Name, Figure>> {
  return mapValues(await measureInRounds<Name, number>(rounds, contenders), toFigure);
}

/** The median milliseconds of `count` runs of the work, one after another. */
export async function measureMedianMs(work: (run: number) => unknown, count = 1): Promise<number> {
  const times: number[] = [];
  for (let run = 0; run < count; run++) {
    const start = performance.now();
    await work(run);
    times.push(performance.now() - start);
  }
  return getPercentile(times, 0.5);
}

/** Numbers from 0 up to 1 that are the same for the same seed. */
export function createSeededRandom(seed: number): () => number {
  let state = seed;
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

/** A process's resident memory in MB. */
export function readResidentMb(pid: number): number {
  return Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)], { encoding: 'utf8' })) / 1024;
}

/** What a suite is given. All that it starts through this is ended when the suite is over. */
export class Bench {
  readonly rows: Row[] = [];
  readonly #cleanUps: (() => unknown)[] = [];
  #closing = Promise.resolve();

  constructor(private readonly onRow: (row: Row) => void) {}

  report(row: Row): void {
    this.rows.push(row);
    this.onRow(row);
  }

  after(cleanUp: () => unknown): void {
    this.#cleanUps.push(cleanUp);
  }

  /** A scratch home for the built usher. */
  createEnvironment(): TestEnvironment {
    return new TestEnvironment(this);
  }

  /** Starts a server, and waits for its socket, or another file that it makes. */
  async serve(socket: string, command: string, args: string[], env?: NodeJS.ProcessEnv): Promise<ChildProcess> {
    const child = spawn(command, args, { stdio: ['ignore', 'ignore', 'inherit'], env });
    await once(child, 'spawn');
    this.after(() => child.kill() && once(child, 'exit'));
    await waitUntil(() => existsSync(socket));
    return child;
  }

  /** It may be called again, also while an earlier call is under way. */
  close(): Promise<void> {
    this.#closing = this.#closing.then(async () => {
      for (const cleanUp of this.#cleanUps.splice(0).reverse()) await cleanUp();
    });
    return this.#closing;
  }
}
