import { type ChildProcess, fork } from 'node:child_process';
import type { Article, Web } from '../../ports/web.ts';
import { Refusal } from '../../protocol/errors.ts';
import { WEB_LIMITS } from '../../protocol/limits/web.ts';

export type PageInput = Parameters<Web['read']>[0];

/** A converter's answer. `fault` is a failure that the page's size doesn't explain. */
export type ConversionResult = { article?: Article; fault?: string };

const IDLE_MS = 30_000;

/**
 * Processes that turn pages into text, so that a hostile page costs the daemon neither its event loop nor its heap.
 * Threads wouldn't do: one allocation far past a thread's heap limit can abort its whole process.
 */
export class ConverterPool {
  readonly #idle = new Map<ChildProcess, NodeJS.Timeout>();
  readonly #queue: (() => void)[] = [];
  #free: number = WEB_LIMITS.converters;

  constructor(
    private readonly script: string,
    private readonly caps: { convertMs: number; convertHeapMb: number },
  ) {}

  async read(page: PageInput, signal: AbortSignal): Promise<Article> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((turn) => this.#queue.push(turn));
    try {
      signal.throwIfAborted();
      const { article, fault } = await this.#convert(page, signal);
      signal.throwIfAborted();
      if (article) return article;
      if (fault) throw new Error(fault);
      throw new Refusal('quota-exceeded', 'The page is too large or tangled to turn into text. Use another source.');
    } finally {
      const next = this.#queue.shift();
      if (next) next();
      else this.#free++;
    }
  }

  close(): void {
    for (const child of this.#idle.keys()) this.#end(child);
  }

  #convert(page: PageInput, signal: AbortSignal): Promise<ConversionResult> {
    const child = this.#take();
    return new Promise((resolve) => {
      const settle = (converted: ConversionResult) => {
        clearTimeout(timer);
        signal.removeEventListener('abort', giveUp);
        child.off('message', settle).off('error', fail).off('exit', exited);
        if (converted.article) this.#idle.set(child, setTimeout(() => this.#end(child), IDLE_MS).unref());
        else this.#end(child);
        resolve(converted);
      };
      const giveUp = () => settle({});
      const fail = (error: Error) => settle({ fault: `the converter failed: ${error.message}` });
      // Running out of memory ends it with a signal, and so with no code.
      const exited = (code: number | null) => settle(code ? { fault: `the converter exited with ${code}` } : {});
      const timer = setTimeout(giveUp, this.caps.convertMs);
      signal.addEventListener('abort', giveUp);
      child.on('message', settle).on('error', fail).on('exit', exited).send(page);
    });
  }

  #take(): ChildProcess {
    for (const [child, timer] of this.#idle) {
      clearTimeout(timer);
      this.#idle.delete(child);
      return child;
    }
    const child = fork(this.script, {
      execArgv: [`--max-old-space-size=${this.caps.convertHeapMb}`],
      env: {},
      stdio: 'ignore',
      serialization: 'advanced',
    });
    return child.on('error', () => this.#end(child)).on('exit', () => this.#end(child));
  }

  #end(child: ChildProcess): void {
    clearTimeout(this.#idle.get(child));
    this.#idle.delete(child);
    child.kill('SIGKILL');
  }
}
