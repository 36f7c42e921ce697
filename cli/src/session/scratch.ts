import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CliError, EXIT_CODES } from '../terminal/cli-error.ts';
import { Home } from './home.ts';

/** Under a longer temporary directory, socket paths would exceed the platform's length limit. */
const MAX_TMP_PATH_LENGTH = 40;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/**
 * Runs `use` with a temporary directory, then deletes it. SIGINT, SIGTERM and SIGHUP only abort `signal`, so that `use`
 * can still stop a daemon that runs there.
 *
 * @param excludedDirectory a directory that must not contain the temporary one
 */
export async function withScratchDirectory<T>(
  use: (directory: string, signal: AbortSignal) => Promise<T>,
  excludedDirectory?: string,
): Promise<T> {
  const tmp = realpathSync(tmpdir());
  const isUnsuitable =
    tmp.length > MAX_TMP_PATH_LENGTH || (excludedDirectory !== undefined && tmp.startsWith(excludedDirectory));
  const directory = mkdtempSync(join(isUnsuitable ? '/tmp' : tmp, 'usher-try-'));
  const abortController = new AbortController();
  const interrupt = () => abortController.abort(new CliError('Interrupted.', EXIT_CODES.interrupted));
  for (const name of SIGNALS) process.on(name, interrupt);
  return use(directory, abortController.signal).finally(() => {
    for (const name of SIGNALS) process.off(name, interrupt);
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
    abortController.signal.throwIfAborted();
  });
}

/** Runs `use` with a temporary home, so that a check does not modify the user's home. */
export function withScratchHome<T>(use: (home: Home, signal: AbortSignal) => Promise<T>): Promise<T> {
  return withScratchDirectory((directory, signal) => use(new Home(directory), signal));
}
