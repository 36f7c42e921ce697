import type { Run, RunEvent } from '#bus/ports/launcher.ts';
import type { SpawnPlan } from '#bus/ports/sandbox.ts';
import { escapeControlCharacters } from '#bus/protocol/control-characters.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';
import { type HarnessEvent, type HarnessSession, type HarnessTransport, parseJson } from '../drivers/driver.ts';
import { createSandboxError, type ExitStatus, SupervisedProcess } from '../sandbox/child-process.ts';
import { OutputTail, splitLines, truncateBytes } from '../sandbox/streams.ts';

const BYTES: Record<string, number> = { args: LAUNCH_LIMITS.toolArgs, tool: 200, code: 200, model: 200 };

/** What a run has to tell, kept until the broker asks. */
export class EventQueue {
  #waiting: RunEvent[] = [];
  #exit: RunEvent | undefined;
  readonly #wakers = new Set<() => void>();

  get isFull(): boolean {
    return this.#waiting.length >= LAUNCH_LIMITS.events;
  }

  readonly push = (event: RunEvent): void => {
    if (this.#exit) return;
    if (event.type === 'exit') this.#exit = event;
    this.#waiting.push(truncateEvent(event));
    for (const wake of this.#wakers) wake();
  };

  async take(signal?: AbortSignal): Promise<RunEvent[]> {
    if (this.#waiting.length === 0 && !this.#exit && !signal?.aborted) {
      await new Promise<void>((resolve) => {
        const wake = () => {
          this.#wakers.delete(wake);
          signal?.removeEventListener('abort', wake);
          resolve();
        };
        this.#wakers.add(wake);
        signal?.addEventListener('abort', wake);
      });
    }
    if (signal?.aborted) return [];
    return this.#waiting.length === 0 && this.#exit ? [this.#exit] : this.#waiting.splice(0);
  }
}

function truncateEvent(event: RunEvent): RunEvent {
  const fields = Object.entries(event).map(([key, value]) => {
    const isLastWords = event.type === 'turn-end' && key === 'text';
    if (typeof value !== 'string') return [key, value];
    return [key, (isLastWords ? value : truncateBytes(value, BYTES[key] ?? LIMITS.text)).toWellFormed()];
  });
  return Object.fromEntries(fields);
}

/** One process of a harness, spoken to in JSON lines. */
export class HarnessRun implements Run {
  /** Settles once the exit has been reported. */
  readonly ended: Promise<void>;
  readonly #child: SupervisedProcess;
  readonly #conversation: HarnessSession;
  readonly #errors = new OutputTail(LAUNCH_LIMITS.lastErrors);
  #isInTurn = false;
  #isStopped = false;
  #fault: string | undefined;

  /** @param cleanUp runs when no process is left, before the exit is reported */
  constructor(
    plan: SpawnPlan,
    private readonly events: EventQueue,
    converse: (wire: HarnessTransport) => HarnessSession,
    cleanUp: () => Promise<void>,
  ) {
    this.#child = new SupervisedProcess(plan, ['pipe', 'pipe', 'pipe']);
    const { stdin, stdout, stderr } = this.#child.process;
    // Some line readers also split at the Unicode separators, which JSON leaves as they are and `visible` escapes.
    const send = (message: object) => void stdin?.write(`${escapeControlCharacters(JSON.stringify(message))}\n`);
    this.#conversation = converse({ send, report: this.#report });
    stderr?.on('data', this.#errors.push);
    const tooLong = () => this.#fail(`The harness wrote a line of more than ${LAUNCH_LIMITS.line} bytes.`);
    stdout?.on('data', splitLines(LAUNCH_LIMITS.line, this.#receive, tooLong));
    this.ended = this.#child.ended.then(async (ending) => {
      await cleanUp();
      events.push({ type: 'exit', stopped: this.#isStopped, reason: this.#reason(ending) });
    });
  }

  turn(text: string, messages: readonly object[] = []): void {
    this.#isInTurn = true;
    this.#conversation.turn(text, messages);
  }

  async next(signal?: AbortSignal): Promise<RunEvent[]> {
    const events = await this.events.take(signal);
    this.#child.process.stdout?.resume();
    return events;
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#child.process.stdin?.end();
    await this.#child.stop(this.#isInTurn ? 0 : LAUNCH_LIMITS.quitMs);
    await this.ended;
  }

  readonly kill = (): void => {
    this.#isStopped = true;
    this.#child.kill();
  };

  readonly #receive = (line: string): void => {
    const message = parseJson(line);
    try {
      if (message) this.#conversation.receive(message);
      else if (line.trim()) this.#errors.push(Buffer.from(`${line}\n`));
    } catch {
      this.#fail('The harness wrote a line that usher could not read.');
    }
  };

  readonly #report = (event: HarnessEvent): void => {
    if (event.type === 'turn-end') {
      // A turn that is cut short by a stop has not handled its mail, whatever the harness says as it goes.
      if (!this.#isInTurn || this.#isStopped) return;
      this.#isInTurn = false;
    }
    if (event.type !== 'text' || event.text.trim()) this.events.push(event);
    if (this.events.isFull) this.#child.process.stdout?.pause();
  };

  #fail(explanation: string): void {
    this.#fault ??= explanation;
    this.#child.kill();
  }

  #reason({ code, isUnstarted }: ExitStatus): string {
    const said = `${this.#errors.bytes}`.trim();
    if (this.#isStopped) return 'It was stopped.';
    if (isUnstarted) return createSandboxError(said).message;
    return this.#fault ?? `The harness exited with code ${code}.${said && ` It said: ${said}`}`;
  }
}
