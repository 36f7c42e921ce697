import type { Endpoint } from '../ports/listeners.ts';
import type { CommitGroup } from '../ports/store.ts';
import { Refusal } from '../protocol/errors.ts';
import { type AuthorizationState, authorize } from './authorize.ts';
import type { Broker } from './broker.ts';
import type { Operation } from './call.ts';
import { type Caller, type Cancellable, Context } from './context.ts';
import type { HostEffect, Outcome, Scope, Steps, Wait } from './effects.ts';
import type { Handle } from './handles.ts';

export type ExecutionResult = { ok: true; value: unknown } | { ok: false; error: Refusal };

/** Where a task came from, and where its end is reported. */
export interface Origin {
  readonly caller: Caller;
  readonly handle?: Handle;
  readonly deadlineMs?: number;
  /** Called for each wait for news. It throws if the task may not wait. @returns what to call when the wait is over */
  registerWait?(cutShort: () => void): () => void;
  onDisconnect?(action: () => void): void;
  onEnd(end: ExecutionResult, task: Execution): void;
}

type LastStep = (ctx: Context) => void;

/** One call or job on its way through the driver: its steps, the waits between them, and its end. */
export class Execution implements Cancellable, Scope {
  readonly ctx: Context;
  /** Whether the current step needs no authority. Such a step records an outcome, so no quota refuses it. */
  isInUncheckedStep = false;
  #steps: Steps<unknown> | undefined;
  /** `committed` is past the commit point, where only a failed write can still refuse it. */
  #state: 'live' | 'committed' | 'ended' = 'live';
  #isWatched = false;
  /** How many groups of writes that it depends on are not on disk yet, and what goes on when none is. */
  #unsynced = 0;
  #whenSynced: (() => void) | undefined;
  #stopWaiting: (() => void) | undefined;
  #cancelDeadline: (() => void) | undefined;
  #abort: AbortController | undefined;
  #afterCommitActions: (() => void)[] | undefined;
  #deferred: LastStep[] | undefined;

  constructor(
    readonly broker: Broker,
    private readonly origin: Origin,
    readonly authorization: AuthorizationState,
  ) {
    this.ctx = new Context(this, origin.caller, origin.handle);
  }

  get signal(): AbortSignal {
    this.#abort ??= new AbortController();
    if (this.#state === 'ended') this.#abort.abort();
    return this.#abort.signal;
  }

  createEndpoint(handle: Handle): Endpoint {
    return this.broker.createEndpoint(handle);
  }

  start(): void {
    this.#advance(() => {
      const { operation: work, args, guarded, decider: asks } = this.authorization;
      this.#steps = asks
        ? this.broker.table.ask(this.ctx, work as Operation, args, asks)
        : (work as Operation).run(this.ctx, args, guarded);
      return this.#steps.next();
    });
    this.#isWatched = this.#state === 'live';
    if (this.#isWatched) this.broker.executor.watch(this);
  }

  /** Authorizes it again, and ends it if it is refused. @returns whether it goes on */
  check(): boolean {
    if (this.#state !== 'live') return false;
    const step = this.#runStep(() => authorize(this.ctx, this.authorization));
    if (!step.ok) this.cancel(step.error);
    return step.ok;
  }

  /** Ends it without resuming its generator, so that no `catch` there can swallow the refusal. */
  cancel(reason: unknown): void {
    if (this.#state === 'live') this.#end({ ok: false, error: this.broker.toRefusal(reason, this.authorization.name) });
  }

  afterCommit(action: () => void): void {
    this.#afterCommitActions ??= [];
    this.#afterCommitActions.push(action);
  }

  defer(step: LastStep): void {
    this.#deferred ??= [];
    this.#deferred.push(step);
  }

  onDisconnect(step: LastStep): void {
    this.origin.onDisconnect?.(() => this.runUncheckedStep(step));
  }

  /** Runs a step that needs no authority, such as recording an outcome. `then` follows once it is on disk, or failed. */
  runUncheckedStep(step: LastStep, then?: () => void): void {
    this.isInUncheckedStep = true;
    const result = this.#runStep(() => step(this.ctx));
    this.isInUncheckedStep = false;
    if (!result.ok)
      this.broker.logger.error({ err: result.error, work: this.authorization.name }, 'bookkeeping failed');
    if (then) this.#onceSynced(then);
    this.broker.executor.runPendingRechecks();
  }

  #runStep<T>(body: () => T): Outcome<T> & { wrote: boolean } {
    const { store } = this.broker;
    try {
      const value = body();
      const { wrote } = store;
      this.#addDependency(store.commitStep(), this.#afterCommitActions);
      return { ok: true, value, wrote };
    } catch (error) {
      this.#addDependency(store.rollBackStep());
      return { ok: false, error, wrote: false };
    }
  }

  #addDependency(group: CommitGroup | undefined, after?: (() => void)[]): void {
    this.#afterCommitActions = undefined;
    if (!group) {
      if (after) queueMicrotask(() => this.#runAll(after));
      return;
    }
    this.#unsynced++;
    group.whenSettled((failure) => {
      if (failure) this.#end({ ok: false, error: this.broker.toRefusal(failure, this.authorization.name) });
      else if (after) this.#runAll(after);
      if (--this.#unsynced > 0) return;
      const then = this.#whenSynced;
      this.#whenSynced = undefined;
      then?.();
    });
  }

  #runAll(actions: (() => void)[]): void {
    for (const action of actions) {
      try {
        action();
      } catch (err) {
        this.broker.logger.error({ err, work: this.authorization.name }, 'an action after a commit failed');
      }
    }
  }

  #onceSynced(then: () => void): void {
    if (this.#unsynced === 0) then();
    else this.#whenSynced = then;
  }

  #advance(resume: () => IteratorResult<HostEffect | Wait, unknown>): void {
    if (this.#state !== 'live') return;
    const step = this.#runStep(() => {
      authorize(this.ctx, this.authorization);
      return resume();
    });
    if (!step.ok) this.cancel(step.error);
    else if (step.value.done) this.#finish(step.value.value, step.wrote);
    else if ('topics' in step.value.value) this.#wait(step.value.value);
    else this.#whenAllowed(this.#perform.bind(this, step.value.value));
    this.broker.executor.runPendingRechecks();
  }

  #resume(outcome: Outcome<unknown>): void {
    const steps = this.#steps as Steps<unknown>;
    this.#advance(() => (outcome.ok ? steps.next(outcome.value) : steps.throw(outcome.error)));
  }

  /** Goes on once all that it depends on is on disk. If that took a wait, it is authorized again in the same tick. */
  #whenAllowed(then: () => void): void {
    if (this.#unsynced === 0) then();
    else this.#whenSynced = () => this.check() && then();
  }

  #finish(value: unknown, wrote: boolean): void {
    this.#steps = undefined;
    const succeed = () => this.#end({ ok: true, value });
    if (wrote && !this.authorization.operation?.readOnly) {
      this.#state = 'committed';
      this.#onceSynced(succeed);
    } else this.#whenAllowed(succeed);
  }

  #perform({ perform, record }: HostEffect): void {
    const settle = (outcome: Outcome<unknown>) => {
      if (record) this.runUncheckedStep((ctx) => record(ctx, outcome));
      this.#resume(outcome);
    };
    let result: unknown;
    try {
      result = perform(this.broker.host, this);
    } catch (error) {
      result = Promise.reject(error);
    }
    if (!(result instanceof Promise)) {
      settle({ ok: true, value: result });
      return;
    }
    this.#startDeadline();
    const settled = result.then(
      (value) => settle({ ok: true, value }),
      (error) => settle({ ok: false, error }),
    );
    if (record) this.broker.executor.trackRecordedEffect(this.origin.caller.team, settled);
  }

  #wait({ topics, ms, writes }: Wait): void {
    const wake = (hasNews: boolean) => {
      this.#stopWaiting?.();
      this.#stopWaiting = undefined;
      this.#resume({ ok: true, value: hasNews });
    };
    try {
      const leave = this.origin.registerWait?.(() => wake(false));
      const onNews = writes ? () => wake(true) : () => queueMicrotask(() => this.#stopWaiting === stop && wake(true));
      const unsubscribe = this.broker.executor.subscribe(topics, onNews);
      const cancelTimer = Number.isFinite(ms) ? this.broker.clock.after(ms, () => wake(false)) : undefined;
      const stop = () => {
        leave?.();
        unsubscribe();
        cancelTimer?.();
      };
      this.#stopWaiting = stop;
    } catch (error) {
      this.cancel(error);
    }
  }

  #startDeadline(): void {
    const { deadlineMs } = this.origin;
    if (deadlineMs === undefined) return;
    this.#cancelDeadline ??= this.broker.clock.after(deadlineMs, () => {
      this.cancel(new Refusal('timeout', `The host took over ${deadlineMs / 1000} s. Try again later.`));
    });
  }

  #end(end: ExecutionResult): void {
    if (this.#state === 'ended') return;
    this.#state = 'ended';
    // An error's stack trace can keep this task alive, and the generator's variables may hold a team's keys.
    this.#steps = undefined;
    this.#whenSynced = undefined;
    if (this.#isWatched) this.broker.executor.unwatch(this);
    this.#stopWaiting?.();
    this.#stopWaiting = undefined;
    this.#cancelDeadline?.();
    this.#abort?.abort(end.ok ? undefined : end.error);
    if (this.#deferred) for (const step of this.#deferred.reverse()) this.runUncheckedStep(step);
    this.origin.onEnd(end, this);
  }
}
