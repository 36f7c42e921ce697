import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '#bus/protocol/client.ts';
import { DaemonUnresponsive } from '#bus/protocol/heartbeat.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import type { Home } from '../session/home.ts';
import { connectWithHeartbeat, isDaemonGone, tryConnect } from '../session/session.ts';
import { CliError } from '../terminal/cli-error.ts';
import { printNotice } from '../terminal/output.ts';
import { DAEMON_ARGS, findOlderBuild, MALLOC_ARENA_MAX } from './build.ts';
import { filterDaemonEnvironment } from './environment.ts';
import type { DaemonOptions, StartupReport } from './main.ts';

const START_TIMEOUT_MS = 15_000;

/** Connects to the daemon of `home`. Starts one if there is none, and replaces one from an older build. */
export function connectToDaemon(home: Home): Promise<Client> {
  return withUpgradeLock(home, () => connectOrStart(home));
}

/** Replaces a running daemon that is older than this usher, or waits for the command that is doing so. */
export function upgradeDaemon(home: Home): Promise<void> {
  return withUpgradeLock(home, async () => {
    const running = await tryConnect(home.getSocketPath('control'));
    running?.close();
    if (running) (await connectOrStart(home)).close();
  });
}

/**
 * Serializes commands during an upgrade. Between the old daemon's exit and the new one's start, only the upgrading
 * command has the teams' credentials, and a concurrent command would start a daemon without them.
 */
async function withUpgradeLock<T>(home: Home, action: () => Promise<T>): Promise<T> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (findOlderBuild(home)) {
    const { acquireLock } = await import('#bus/store/open.ts');
    const unlock = acquireLock(join(home.ensureDirectory('store'), 'upgrade-lock'));
    if (unlock) return action().finally(unlock);
    if (Date.now() > deadline)
      throw new CliError('Another command is restarting the daemon. Try again when it has ended.');
  }
  return action();
}

async function connectOrStart(home: Home): Promise<Client> {
  let options: DaemonOptions = {};
  const deadline = Date.now() + START_TIMEOUT_MS;
  while (Date.now() < deadline) {
    const control = await tryConnect(home.getSocketPath('control'));
    const olderBuild = control && findOlderBuild(home);
    if (control && !olderBuild) return control;
    if (control && olderBuild?.isForeground) {
      printNotice(`The daemon is an older usher (${olderBuild.version}). Restart the service that runs it.`);
      return control;
    }
    if (control) {
      printNotice('usher has changed since its daemon started. Restarting the daemon.');
      // If it is stopping already, the connection just closes.
      options = await control.call('daemon.hand-over').catch((error) => {
        if (error instanceof DaemonUnresponsive) throw error;
        return options;
      });
      await control.closed;
    }
    // Connect even if the deadline has passed: migrating a large store can take longer.
    if (await startDaemon(home, options)) return connectWithHeartbeat(home.getSocketPath('control'));
    // Another daemon holds the lock but has no socket, so it is starting or stopping.
    await sleep(100);
  }
  throw new CliError(
    `Another daemon holds ${home.path}, but doesn't answer. End it, then try again. See ${home.daemonLog}.`,
  );
}

/** Stops the daemon if no team is up, and waits for it to exit. */
export async function retireDaemon(control: Client): Promise<void> {
  const { stopping } = await control.call('daemon.retire').catch((error) => {
    // Another command retired it first.
    if (isDaemonGone(error)) return { stopping: true };
    throw error;
  });
  if (stopping) await control.closed;
}

/** Returns false if another daemon holds the lock of `home`. */
async function startDaemon(home: Home, options: DaemonOptions): Promise<boolean> {
  const logBytes = statSync(home.daemonLog, { throwIfNoEntry: false })?.size ?? 0;
  if (logBytes > LIMITS.daemonLog) renameSync(home.daemonLog, `${home.daemonLog}.old`);
  const log = openSync(home.daemonLog, 'a', 0o600);
  const env = { MALLOC_ARENA_MAX, ...filterDaemonEnvironment(process.env), USHER_HOME: home.path };
  const child = spawn(process.execPath, DAEMON_ARGS, {
    cwd: '/',
    env,
    detached: true,
    stdio: ['ignore', log, log, 'ipc'],
  });
  closeSync(log);
  child.send(options, () => {});
  const [report] = (await Promise.race([once(child, 'message'), once(child, 'disconnect')])) as [StartupReport?];
  if (child.connected) child.disconnect();
  child.unref();
  if (!report) throw new CliError(`The daemon ended as it started. ${home.daemonLog} has the cause.`);
  if (report.failure) throw new CliError(report.failure);
  return report.started;
}
