// What `halt` and `down` do when the daemon doesn't answer.
import { execFileSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DaemonUnresponsive } from '#bus/protocol/heartbeat.ts';
import type { Home } from '../session/home.ts';
import { tryConnect } from '../session/session.ts';
import { CliError } from '../terminal/cli-error.ts';
import { printNotice } from '../terminal/output.ts';
import { readBuildRecord } from './build.ts';

const EXIT_TIMEOUT_MS = 10_000;
const POLL_MS = 50;

/** Whether the process has the home's lock file open. Only Linux shows that, so elsewhere its command line is checked. */
function isDaemonProcess(home: Home, pid: number, entryPoint: string): boolean {
  if (process.platform !== 'linux')
    return execFileSync('ps', ['-ww', '-o', 'args=', '-p', `${pid}`]).includes(entryPoint);
  const lock = statSync(join(dirname(home.store), 'lock'));
  return readdirSync(`/proc/${pid}/fd`).some((descriptor) => {
    const file = statSync(`/proc/${pid}/fd/${descriptor}`, { throwIfNoEntry: false });
    return file?.ino === lock.ino && file.dev === lock.dev;
  });
}

/** The recorded pid would be another process's if the daemon ran in another PID namespace, so it is verified. */
function findDaemonPid(home: Home): number | undefined {
  const { pid, entryPoint } = readBuildRecord(home) ?? {};
  try {
    return pid && entryPoint && isDaemonProcess(home, pid, entryPoint) ? pid : undefined;
  } catch {
    return undefined;
  }
}

async function waitForExit(home: Home, pid: number): Promise<void> {
  const deadline = Date.now() + EXIT_TIMEOUT_MS;
  while (Date.now() < deadline) {
    const control = await tryConnect(home.getSocketPath('control'));
    if (!control) return;
    control.close();
    await sleep(POLL_MS);
  }
  throw new CliError(
    `The daemon (process ${pid}) has not exited after SIGKILL. Check the disk that holds ${home.path}.`,
  );
}

/**
 * Runs `request`. If the daemon doesn't answer, sends it SIGCONT and tries again. If it still doesn't, kills it, which
 * ends its agents and loses no acknowledged write, and runs `afterKill`.
 */
export async function withDaemonRecovery<T>(home: Home, request: () => Promise<T>, afterKill = request): Promise<T> {
  const attempt = async (signal: 'SIGCONT' | 'SIGKILL'): Promise<{ result: T } | { pid: number }> => {
    try {
      return { result: await request() };
    } catch (error) {
      const pid = error instanceof DaemonUnresponsive && findDaemonPid(home);
      if (!pid) throw error;
      printNotice(`The daemon (process ${pid}) does not answer. Sending it ${signal}.`);
      process.kill(pid, signal);
      return { pid };
    }
  };
  const first = await attempt('SIGCONT');
  const last = 'result' in first ? first : await attempt('SIGKILL');
  if ('result' in last) return last.result;
  await waitForExit(home, last.pid);
  printNotice('Every team of that daemon has stopped, and starts again with its own `usher up`.');
  return afterKill();
}
