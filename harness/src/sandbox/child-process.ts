import { type ChildProcess, type IOType, spawn } from 'node:child_process';
import { constants } from 'node:os';
import type { Duplex } from 'node:stream';
import type { SpawnPlan } from '#bus/ports/sandbox.ts';
import { appendFix, Refusal } from '#bus/protocol/errors.ts';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';
import { killDescendantGroups, send } from './process-groups.ts';

/** Where bubblewrap reports the sandbox's first process, and then the command's exit. */
export const STATUS_FD = 3;
/** Held open for as long as the sandbox lives. With no sandbox, the forwarder watches it for our own end. */
export const PARENT_LIVENESS_FD = 4;
export const FIRST_INPUT_FD = 5;

export interface ExitStatus {
  /** As a shell gives it. */
  code: number;
  /** Whether the sandbox could not be made, so that the command never ran. */
  isUnstarted: boolean;
}

/** @param said what bubblewrap wrote, unless the human has seen that already */
export function createSandboxError(said = ''): Refusal {
  const help = 'It needs bubblewrap 0.8 or later and user namespaces: see "When no sandbox starts" in docs/sandbox.md.';
  const detail = `The sandbox did not start. ${said.trim()}`.trimEnd();
  return appendFix(new Refusal('unavailable', detail, { reason: 'sandbox-failed' }), help);
}

type Stdio = IOType | number;

/** A plan's process, and all that it starts. None of them outlives this process. */
export class SupervisedProcess {
  readonly process: ChildProcess;
  /** Settles when its output has been read and no process is left. */
  readonly ended: Promise<ExitStatus>;
  /** The process group that the command is in, once that is known. */
  readonly #group: Promise<number | undefined>;
  readonly #isSandboxed: boolean;
  #hasExited = false;

  constructor(plan: SpawnPlan, stdio: [Stdio, Stdio, Stdio]) {
    const { isSandboxed, program, args, cwd, env, inputs } = plan;
    const pipes = Array<Stdio>(FIRST_INPUT_FD - STATUS_FD + inputs.length).fill('pipe');
    const child = spawn(program, args, { cwd, env, detached: true, stdio: [...stdio, ...pipes] });
    this.process = child;
    this.#isSandboxed = isSandboxed;
    const streams = (child.stdio ?? []) as (Duplex | null)[];
    for (const stream of streams) stream?.on('error', () => {});
    for (const [i, input] of inputs.entries()) streams[FIRST_INPUT_FD + i]?.end(input);
    for (const stream of streams.slice(STATUS_FD)) stream?.resume();

    let status = '';
    this.#group = new Promise((resolve) => {
      if (!isSandboxed) resolve(child.pid);
      streams[STATUS_FD]?.on('data', (chunk) => {
        status += chunk;
        const pid = /"child-pid": *(\d+)\D/.exec(status)?.[1];
        if (pid) resolve(Number(pid));
      });
      child.on('close', () => resolve(undefined));
    });
    child.on('exit', () => {
      this.#hasExited = true;
      if (isSandboxed) return;
      send(-(child.pid as number), 'SIGKILL');
      // A process that left the group may still hold these, and must not keep the run from ending.
      setTimeout(() => streams.map((stream) => stream?.destroy()), LAUNCH_LIMITS.graceMs).unref();
    });
    this.ended = new Promise((resolve) => {
      child.on('error', () => {});
      child.on('close', (code, signal) => {
        const isUnstarted = child.pid === undefined || (isSandboxed && code === 1 && !status.includes('"exit-code"'));
        resolve({ code: signal ? 128 + constants.signals[signal] : Math.abs(code ?? 1), isUnstarted });
      });
    });
  }

  /** Signals the command as a terminal would: with its whole group. */
  signal(name: NodeJS.Signals): void {
    void this.#group.then((group) => {
      if (!group || this.#hasExited) return;
      if (!this.#isSandboxed && (name === 'SIGTERM' || name === 'SIGKILL')) killDescendantGroups(group);
      send(-group, name);
    });
  }

  /** The kernel ends every process of a sandbox with its first one. */
  kill(): void {
    this.signal('SIGKILL');
    void this.#group.then((group) => group && !this.#hasExited && send(group, 'SIGKILL'));
  }

  /** Asks it to end, unless it does so by itself within `patienceMs`, and kills it if it hasn't a moment later. */
  async stop(timeoutMs = 0): Promise<void> {
    const asking = setTimeout(() => this.signal('SIGTERM'), timeoutMs);
    const killing = setTimeout(() => this.kill(), timeoutMs + LAUNCH_LIMITS.graceMs);
    await this.ended;
    clearTimeout(asking);
    clearTimeout(killing);
  }
}
