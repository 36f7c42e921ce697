// Pauses one call or job of an in-process daemon at any one of its wait points. It patches the call table and the
// store, so it works for every call.
import { callTable } from '../../src/features/call-table.ts';
import { SqliteStore } from '../../src/store/store.ts';

/** Every intercepted event wait also subscribes to this topic, so mail to the human of `away` wakes it. */
export const WAKE_TOPIC = 'away/human';

let nextInterceptor = null;
/** A promise that the current step's commit must wait for, in addition to the disk sync. */
let commitDelay = null;

const { commitStep: originalCommitStep } = SqliteStore.prototype;
SqliteStore.prototype.commitStep = function () {
  const [group, delay] = [originalCommitStep.call(this), commitDelay];
  commitDelay = null;
  if (!delay) return group;
  // A read-only step also waits like this whenever another caller has just written.
  const synced = group && new Promise((resolve) => group.whenSettled(resolve));
  return { whenSettled: (callback) => delay.then(() => synced).then(callback) };
};

function interceptOperation(name, work) {
  const { run } = work;
  return (ctx, ...rest) => {
    const steps = run(ctx, ...rest);
    if (nextInterceptor?.name !== name || (work.handles && callTable.find(name) && !ctx.handle)) return steps;
    const interceptor = nextInterceptor;
    nextInterceptor = null;
    return interceptor.interceptSteps(ctx, steps, callTable.find(name)?.readOnly);
  };
}

for (const call of callTable.calls) call.run = interceptOperation(call.name, call);
for (const job of callTable.jobs.values()) {
  const { plan } = job;
  job.plan = (...args) => {
    const planned = plan(...args);
    return { ...planned, work: { ...planned.work, run: interceptOperation(`job ${job.name}`, planned.work) } };
  };
}

function createDeferred() {
  let resolvePromise = null;
  const promise = new Promise((resolve) => {
    resolvePromise = resolve;
  });
  return Object.assign(promise, { resolve: resolvePromise });
}

export class WaitInterceptor {
  /** The wait points so far: `disk`, `host`, `event`, or `commit` for the sync of a final step that wrote. */
  points = [];
  /** The steps and effects that the operation has run since it was paused. */
  activityAfterPause = [];
  reached = createDeferred();
  released = createDeferred();
  ended = createDeferred();
  /** Whether the outcome of the paused effect has yet to be recorded. */
  hasUnrecordedOutcome = false;

  /**
   * Intercepts the next execution of the call `name`, or of `job NAME`.
   *
   * @param pauseIndex the index of the wait point to pause at, if any
   * @param publishEvent ends a wait for an event
   */
  constructor(name, pauseIndex, publishEvent) {
    Object.assign(this, { name, pauseIndex, publishEvent });
    nextInterceptor = this;
  }

  get point() {
    return this.points[this.pauseIndex];
  }

  static reset() {
    nextInterceptor = null;
  }

  *interceptSteps(ctx, steps, isReadOnly) {
    ctx.defer(() => this.ended.resolve());
    for (let resume = () => steps.next(); ; ) {
      if (this.point) this.activityAfterPause.push('a step');
      const { done, value } = resume();
      const isEventWait = !done && 'topics' in value;
      const isCommit = done && ((ctx.store.wrote && !isReadOnly) || !ctx.handle);
      if (!isEventWait) {
        const shouldPause = this.#recordPoint(isCommit ? 'commit' : 'disk');
        if (shouldPause) commitDelay = this.released;
      }
      if (done) return value;
      try {
        const result = isEventWait ? yield* this.#interceptEventWait(value) : yield this.#interceptEffect(value);
        resume = () => steps.next(result);
      } catch (error) {
        resume = () => steps.throw(error);
      }
    }
  }

  /** Records a wait point. @returns whether to pause at it */
  #recordPoint(point) {
    const isPausePoint = this.points.length === this.pauseIndex;
    this.points.push(point);
    if (isPausePoint) this.reached.resolve();
    return isPausePoint;
  }

  *#interceptEventWait({ topics, ms }) {
    let isPaused = this.#recordPoint('event');
    (isPaused ? this.released : Promise.resolve()).then(() => {
      isPaused = false;
      this.publishEvent();
    });
    let hasEvent = false;
    // An early event must not resume the operation before its authority has been revoked.
    do hasEvent = yield { topics: [...topics, WAKE_TOPIC], ms };
    while (isPaused);
    // Report a timeout to a long poll, so that it returns.
    return hasEvent && !Number.isFinite(ms);
  }

  #interceptEffect({ perform, record }) {
    return {
      perform: async (host, scope) => {
        if (this.point) this.activityAfterPause.push('an effect');
        try {
          return await perform(host, scope);
        } finally {
          const shouldPause = this.#recordPoint('host');
          if (shouldPause) {
            this.scope = scope;
            this.hasUnrecordedOutcome = record !== undefined;
            await this.released;
          }
        }
      },
      record:
        record &&
        ((ctx, outcome) => {
          this.hasUnrecordedOutcome = false;
          record(ctx, outcome);
        }),
    };
  }
}
