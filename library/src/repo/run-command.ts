import { stripVTControlCharacters } from 'node:util';
import type { CommandResult, ProjectCommand } from '#bus/ports/repos.ts';
import type { Sandbox, SandboxJob, SandboxResult } from '#bus/ports/sandbox.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';

/** As timeout(1) has it. */
const TIMED_OUT = 124;

/** Runs a project's own command, `setup` or a gate, with its toolchain and whatever else `job` mounts. */
export async function runCommand(sandbox: Sandbox, command: ProjectCommand, job: SandboxJob): Promise<CommandResult> {
  const { env, network, hidden, timeoutMs } = command;
  const began = performance.now();
  const { ended, code, stdout, isCut } = await sandbox.run({
    ...job,
    env: { ...job.env, ...env },
    network,
    hidden,
    timeoutMs,
    mounts: [...(command.mounts ?? []), ...(job.mounts ?? [])],
    mergeOutput: true,
    maxOutput: REPO_LIMITS.gateOutput,
  });
  const timedOut = ended === 'timeout';
  const plain = stripVTControlCharacters(stdout.toString()).replace(/\r\n?/g, '\n');
  const bytes = Buffer.from(plain.replace(/[^\P{Cc}\t\n]/gu, ''));
  const text = bytes.subarray(-REPO_LIMITS.gateOutput).toString();
  // A cut falls anywhere, so the first line may be half of a character, or of a credential.
  const output =
    isCut || bytes.length > REPO_LIMITS.gateOutput ? `[…]\n${text.slice(text.slice(0, 1024).indexOf('\n') + 1)}` : text;
  return { code: timedOut ? TIMED_OUT : code, timedOut, output, seconds: Math.round(performance.now() - began) / 1000 };
}

/** The end of what a failed script said. */
export const getStderrTail = ({ stderr }: SandboxResult) => stderr.toString().trim().slice(-600);
