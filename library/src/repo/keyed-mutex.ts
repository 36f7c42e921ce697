/** Runs the tasks of one key one after another. */
export class KeyedMutex {
  readonly #last = new Map<string, Promise<unknown>>();

  /** A task whose signal is aborted while it waits never starts. */
  runExclusive<T>(key: string, signal: AbortSignal | undefined, task: () => Promise<T>): Promise<T> {
    const result = (this.#last.get(key) ?? Promise.resolve()).then(() => {
      signal?.throwIfAborted();
      return task();
    });
    const done: Promise<unknown> = result
      .catch(() => {})
      .then(() => this.#last.get(key) === done && this.#last.delete(key));
    this.#last.set(key, done);
    return result;
  }

  async waitUntilIdle(): Promise<void> {
    while (this.#last.size > 0) await Promise.all(this.#last.values());
  }
}
