import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import type { Environment } from '#bus/ports/host.ts';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { Home } from '../session/home.ts';
import { recordBuild } from './build.ts';
import { createDaemonLogger } from './logger.ts';
import { HomeLockedError, startServer } from './serve.ts';

export interface DaemonOptions {
  isForeground?: boolean;
  /** Each team's environment, from the daemon that this one replaces. */
  environments?: Record<string, Environment>;
}

/** The IPC message that a background daemon sends to its parent. */
export interface StartupReport {
  started: boolean;
  failure?: string;
}

/** Tunes V8 at runtime instead of with command-line flags, so that it also applies to a foreground daemon. */
function tuneRuntime(): void {
  // By default V8 lets the heap grow to several times the live size.
  setFlagsFromString('--heap-growing-percent=30');
  // The young generation is small: on a loaded machine, waiting for helper threads costs more than the scavenge.
  setFlagsFromString('--no-parallel-scavenge');
  // Frames of up to half this size are allocated from the shared buffer pool.
  Buffer.poolSize = 128 * 1024;
}

/** Runs the daemon in this process until it receives a stop request or signal. */
export async function runDaemon({ isForeground = false, environments }: DaemonOptions): Promise<void> {
  tuneRuntime();
  const logger = createDaemonLogger();
  process.on('unhandledRejection', (err) => logger.error({ err }, 'unhandled promise rejection'));
  const home = Home.fromEnvironment();
  const onReady = () => recordBuild(home, isForeground);
  // In the foreground, `usher up` may have failed and set the exit code.
  const exit = (code: number) => process.exit(code || process.exitCode);
  const daemon = await startServer({ home, logger, environments, onReady, exit });
  for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, daemon.stop);
}

if (process.argv[2] === '--report') {
  const sendReport = (message: StartupReport) => process.send?.(message, () => message.started || process.exit(1));
  once(process, 'message')
    .then(([options]) => runDaemon(options))
    .then(
      () => sendReport({ started: true }),
      (error) =>
        sendReport({ started: false, failure: error instanceof HomeLockedError ? undefined : getErrorMessage(error) }),
    );
}
