import { join } from 'node:path';
import { parentPort, Worker } from 'node:worker_threads';
import { type ErrorCode, getErrorMessage, Refusal } from '#bus/protocol/errors.ts';

type WorkerMessage<Progress, Result> = { news: Progress } | { result: Result } | { failure: string; code?: ErrorCode };

/** What a worker thread does: one job, with news on the way. */
export type WorkerJob<Input, Progress, Result> = (
  input: Input,
  emit: (event: Progress, transfer?: ArrayBuffer[]) => void,
  signal: AbortSignal,
) => Promise<Result>;

/** The thread ended without a result or a failure of its job, as when its heap is full. */
export class ThreadCrash extends Error {}

/** A thread that lives for one job, so that all the memory which the job churned goes back with it. */
export class Thread<Input, Progress, Result> {
  readonly #worker: Worker;
  readonly #ended: Promise<Result>;
  #onNews: (event: Progress) => void = () => {};

  /** It starts loading at once, which takes long enough to be worth doing beside other work. */
  constructor(directory: string, name: string) {
    // Recent versions of V8 otherwise map 512 MiB for each thread's code, all of which counts against `ulimit -d`.
    const resourceLimits = { codeRangeSizeMb: 32, maxYoungGenerationSizeMb: 6 };
    this.#worker = new Worker(join(directory, `${name}.worker.js`), { execArgv: [], resourceLimits });
    this.#ended = new Promise((resolve, reject) => {
      this.#worker.on('error', (error) => reject(new ThreadCrash(getErrorMessage(error))));
      this.#worker.on('exit', () => reject(new ThreadCrash('A worker thread ended early.')));
      this.#worker.on('message', (message: WorkerMessage<Progress, Result>) => {
        if ('news' in message) this.#onNews(message.news);
        else if ('result' in message) resolve(message.result);
        else reject(message.code ? new Refusal(message.code, message.failure) : new Error(message.failure));
      });
    });
    this.#ended.catch(() => {});
  }

  async run(input: Input, signal: AbortSignal | undefined, onEvent?: (event: Progress) => void): Promise<Result> {
    signal?.throwIfAborted();
    if (onEvent) this.#onNews = onEvent;
    // It is asked to stop, since only the thread itself can end the Git that it started.
    const stop = () => this.#worker.postMessage('stop');
    signal?.addEventListener('abort', stop);
    this.#worker.postMessage(input);
    return this.#ended.finally(() => signal?.removeEventListener('abort', stop));
  }

  end(): void {
    void this.#worker.terminate();
  }
}

/** Makes this thread do the job that its `Thread` is given. */
export function runWorkerJob<Input, Progress, Result>(job: WorkerJob<Input, Progress, Result>): void {
  const stopped = new AbortController();
  const post = (message: WorkerMessage<Progress, Result>, transfer?: ArrayBuffer[]) =>
    parentPort?.postMessage(message, transfer);
  parentPort?.once('message', (input: Input) => {
    parentPort?.once('message', () => stopped.abort());
    job(input, (event, transfer) => post({ news: event }, transfer), stopped.signal).then(
      (result) => post({ result }),
      (error) => post({ failure: getErrorMessage(error), code: error instanceof Refusal ? error.code : undefined }),
    );
  });
}
