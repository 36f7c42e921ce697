import { execFile } from 'node:child_process';
import { closeSync, constants, mkdirSync, openSync } from 'node:fs';
import { Socket } from 'node:net';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { promisify } from 'node:util';
import type { Sandbox, SandboxJob, SandboxResult } from '#bus/ports/sandbox.ts';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';
import { createSandboxError, SupervisedProcess } from './child-process.ts';
import { type LaunchHost, ProcessEnvironment } from './process-environment.ts';
import { OutputTail } from './streams.ts';

/** One of an address's own folders. Only the host can write their parent, so none of them can be made a link. */
export function getAgentDirectory(site: LaunchHost, team: string, address: string, name: string): string {
  const [role = '', thread = '_'] = address.split(':');
  const path = join(site.state, 'agents', team, role, thread, name);
  mkdirSync(path, { recursive: true, mode: 0o700 });
  return path;
}

export function createSandbox(site: LaunchHost): Sandbox {
  return {
    workspace: (team, address) => getAgentDirectory(site, team, address, 'workspace'),
    home: (team, address) => getAgentDirectory(site, team, address, 'home'),
    async run(job) {
      const stage = new ProcessEnvironment(site, !job.unconfined, process.env.PATH, 'repositories');
      try {
        return await runJob(stage, job);
      } finally {
        await stage.close();
      }
    },
  };
}

async function runJob(stage: ProcessEnvironment, job: SandboxJob): Promise<SandboxResult> {
  const { signal, stdin, maxOutput = LAUNCH_LIMITS.jobOutput } = job;
  const plan = await stage.plan(job);
  signal?.throwIfAborted();
  const merged = job.mergeOutput ? await openPipe(stage) : undefined;
  const child = new SupervisedProcess(plan, [
    stdin === undefined ? 'ignore' : 'pipe',
    merged?.fd ?? 'pipe',
    merged?.fd ?? 'pipe',
  ]);
  if (merged) closeSync(merged.fd);
  const output = merged?.reader ?? (child.process.stdout as Readable);
  const drained = new Promise((resolve) => output.on('close', resolve));

  let ended: SandboxResult['ended'] = 'exit';
  const kill = () => {
    child.kill();
    output.unpipe().resume();
  };
  const giveUp = (explanation: typeof ended) => {
    if (ended === 'exit') ended = explanation;
    kill();
  };
  const timer = job.timeoutMs === undefined ? undefined : setTimeout(giveUp, job.timeoutMs, 'timeout');
  signal?.addEventListener('abort', kill);
  if (signal?.aborted) kill();

  let failure: unknown;
  const fail = (error: unknown) => {
    failure ??= error;
    kill();
  };
  const input = child.process.stdin;
  if (typeof stdin === 'string' || stdin instanceof Uint8Array) input?.end(stdin);
  else if (input) stdin?.on('error', fail).pipe(input);

  const [out, err] = [new OutputTail(maxOutput), new OutputTail(maxOutput)];
  child.process.stderr?.on('data', err.push);
  if (job.stdout) {
    let room = job.stdout.maxBytes;
    output.on('data', (chunk: Buffer) => {
      room -= chunk.length;
      if (room < 0) giveUp('overflow');
    });
    output.pipe(job.stdout.to.on('error', fail), { end: false });
  } else output.on('data', out.push);

  const { code, isUnstarted } = await child.ended;
  // With no sandbox, a process that left its group may hold the pipe open for good.
  const patience = job.unconfined ? setTimeout(() => output.destroy(), LAUNCH_LIMITS.graceMs) : undefined;
  await drained;
  for (const each of [timer, patience]) clearTimeout(each);
  signal?.removeEventListener('abort', kill);
  signal?.throwIfAborted();
  if (failure) throw failure;
  if (isUnstarted) throw createSandboxError(`${merged ? out.bytes : err.bytes}`);
  return { ended, code, stdout: out.bytes, stderr: err.bytes, isCut: out.isCut || err.isCut };
}

/** A real pipe. Node's own are sockets, on which a script's `> /dev/stderr` fails. */
async function openPipe(stage: ProcessEnvironment): Promise<{ fd: number; reader: Readable }> {
  const path = join(stage.folder('output').host, 'pipe');
  await promisify(execFile)('mkfifo', [path]);
  const readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  return { fd: openSync(path, 'w'), reader: new Socket({ fd: readEnd, writable: false }) };
}
