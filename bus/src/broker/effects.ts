import type { Host } from '../ports/host.ts';
import type { Endpoint } from '../ports/listeners.ts';
import type { Context } from './context.ts';
import type { Handle } from './handles.ts';

export type Outcome<T> = { ok: true; value: T } | { ok: false; error: unknown };

/** What an adapter gets to know of the work that it serves. */
export interface Scope {
  /** Aborted when the work ends, for whatever reason. */
  readonly signal: AbortSignal;
  /** Returns the broker's side of `handle`, for `listeners.open`. */
  createEndpoint(handle: Handle): Endpoint;
}

export interface HostEffect<T = unknown> {
  perform(host: Host, scope: Scope): T | Promise<T>;
  record?(ctx: Context, outcome: Outcome<T>): void;
}

export interface Wait {
  topics: readonly string[];
  ms: number;
  /** Whether it will write when it wakes. Then it is woken before the commit, to share its sync; otherwise, during the sync. */
  writes: boolean;
}

/** A handler, or part of one. Between two yields it is one transaction, and it is authorized anew after each. */
export type Steps<T> = Generator<HostEffect | Wait, T, unknown>;

/**
 * Uses one adapter method, once all that was written so far is on disk. What the adapter throws is thrown here.
 *
 * @param record writes down the outcome of a change to the outside world. It runs in a step of its own, even if the
 *   work has been refused meanwhile.
 */
export function* runEffect<T>(perform: HostEffect<T>['perform'], record?: HostEffect<T>['record']): Steps<T> {
  return (yield { perform, record }) as T;
}

/** A host object with methods of its own, such as a running harness. A handler may keep it, but use it only by an effect. */
export class HostResource<T> {
  readonly #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  /** Like `effect`, for a method of this resource. */
  use<Result>(perform: (value: T, scope: Scope) => Result | Promise<Result>): Steps<Result> {
    return runEffect((_, scope) => perform(this.#value, scope));
  }
}

/** Waits for news on any of the topics. @returns false if the time ran out first, or the client has hung up */
export function* waitFor(topics: readonly string[], ms = Number.POSITIVE_INFINITY, writes = true): Steps<boolean> {
  return (yield { topics, ms, writes }) as boolean;
}

export function* sleep(ms: number): Steps<void> {
  yield* waitFor([], ms);
}

/** Reads until there is something to return, waiting for news in between, for `seconds` at most. */
export function* longPoll<T>(
  ctx: Context,
  seconds: number | undefined,
  topics: () => readonly string[],
  read: () => { result: T; isEmpty: boolean },
  { writes } = { writes: false },
): Steps<T> {
  const until = ctx.now + (seconds ?? 0) * 1000;
  for (let isLast = false; ; isLast = !(yield* waitFor(topics(), until - ctx.now, writes))) {
    const { result, isEmpty } = read();
    if (!isEmpty || isLast || ctx.now >= until) return result;
  }
}
