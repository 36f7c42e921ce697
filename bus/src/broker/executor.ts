import type { Broker } from './broker.ts';
import type { Operation } from './call.ts';
import type { Caller, Cancellable, Context } from './context.ts';
import { Execution, type ExecutionResult } from './execution.ts';

/** Work that no client is waiting for. */
export interface SpawnRequest<Args = unknown, Guarded = unknown> {
  /** It is authorized at every step as this caller, though without a handle or a claim. */
  caller: Caller;
  operation: Operation<Args, unknown, Guarded>;
  args: Args;
  /** Whether a decision has allowed it, where its verb is under `ask`. */
  approved?: boolean;
  /** Asked at the moment that it would begin, which it doesn't if the answer is no. */
  mayStart?(): boolean;
  /** A last step, unauthorized, unless the work ends because the daemon is stopping. */
  onEnd?(ctx: Context, end: ExecutionResult): void;
}

/** Keeps the tasks that are between two steps, and wakes or checks them when something has happened. */
export class Executor {
  readonly #watched = new Set<Execution>();
  readonly #subscribers = new Map<string, Set<() => void>>();
  /** The effects in progress whose outcome is yet to be recorded, each with its team. */
  readonly #recordedEffects = new Map<Promise<void>, string>();
  #mustRecheck = false;
  isStopping = false;

  constructor(private readonly broker: Broker) {
    broker.store.onAnnouncement((topics) => {
      const woken = new Set<() => void>();
      for (const topic of topics) for (const wake of this.#subscribers.get(topic) ?? []) woken.add(wake);
      for (const wake of woken) wake();
    });
  }

  spawn<Args, Guarded>({
    caller,
    operation: work,
    args,
    approved,
    mayStart: admit,
    onEnd: ended,
  }: SpawnRequest<Args, Guarded>): Cancellable | undefined {
    if (this.isStopping || admit?.() === false) return undefined;
    const onEnd = (end: ExecutionResult) => {
      if (ended && !this.isStopping) execution.runUncheckedStep((ctx) => ended(ctx, end));
    };
    const execution = new Execution(
      this.broker,
      { caller, onEnd: onEnd },
      { name: work.name, operation: work, args, approved },
    );
    execution.start();
    return execution;
  }

  watch(execution: Execution): void {
    this.#watched.add(execution);
  }

  unwatch(execution: Execution): void {
    this.#watched.delete(execution);
  }

  subscribe(topics: readonly string[], wake: () => void): () => void {
    for (const topic of topics) {
      const subscribers = this.#subscribers.get(topic) ?? new Set();
      this.#subscribers.set(topic, subscribers.add(wake));
    }
    return () => {
      for (const topic of topics) {
        const subscribers = this.#subscribers.get(topic);
        if (subscribers?.delete(wake) && subscribers.size === 0) this.#subscribers.delete(topic);
      }
    };
  }

  /** @param recorded settles once the effect has ended and its outcome is recorded */
  trackRecordedEffect(team: string, recorded: Promise<void>): void {
    const tracked: Promise<void> = recorded.finally(() => this.#recordedEffects.delete(tracked));
    this.#recordedEffects.set(tracked, team);
  }

  async waitForRecordedEffects(team: string): Promise<void> {
    await Promise.allSettled([...this.#recordedEffects].flatMap(([effect, owner]) => (owner === team ? [effect] : [])));
  }

  recheckSoon(): void {
    this.#mustRecheck = true;
  }

  /**
   * Called after each step. If the step took authority away, every waiting task is checked before any other step runs,
   * so that a halt which is undone a moment later still stops what was in flight.
   */
  runPendingRechecks(): void {
    if (!this.#mustRecheck) return;
    this.#mustRecheck = false;
    for (const execution of [...this.#watched]) execution.check();
  }

  /** Ends every task, as the daemon stops. */
  stop(reason: unknown): void {
    this.isStopping = true;
    for (const execution of [...this.#watched]) execution.cancel(reason);
  }
}
