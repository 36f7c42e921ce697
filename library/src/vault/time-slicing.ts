import { setImmediate as nextTurn } from 'node:timers/promises';
import { LIMITS } from '#bus/protocol/limits/core.ts';

/** Work on the daemon's own thread that yields wherever it can be paused. */
export type Sliced<T> = Generator<void, T, void>;

/** Runs the work in slices, with everyone else's turn in between. What fits one slice is done at once. */
export function runSliced<T>(work: Sliced<T>): T | Promise<T> {
  for (const until = performance.now() + LIMITS.sliceMs; ; ) {
    const step = work.next();
    if (step.done) return step.value;
    if (performance.now() > until) return nextTurn().then(() => runSliced(work));
  }
}

/** Does a little work for each item, pausing now and then. */
export function* forEachSliced<T>(items: Iterable<T>, visit: (item: T, index: number) => void): Sliced<void> {
  let index = 0;
  for (const item of items) {
    visit(item, index);
    if (++index % 32 === 0) yield;
  }
}
