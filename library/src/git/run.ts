import { spawn } from 'node:child_process';
import { pipeline, Readable } from 'node:stream';
import { isMainThread } from 'node:worker_threads';
import type { Environment } from '#bus/ports/host.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { buildGitEnvironment, GIT_SETTINGS, stripUrlCredentials } from './environment.ts';
import { killOnExit } from './orphan-reaper.ts';

const MAX_STDERR_LENGTH = 8192;
/** Output is parsed in the daemon's memory, at several times its size. This lists about half a million files. */
const OUTPUT_BYTES = 64 * 1024 * 1024;
/** How long Git gets to remove its lock files once it has been told to stop. */
const GRACE_MS = 2000;

export interface GitOptions {
  /** The team's environment. */
  env: Environment;
  /** The repository's Git directory. Without it or `cwd`, Git runs in no repository. */
  gitDir?: string;
  cwd?: string;
  /** Ends Git and everything that it started. The run then fails with the signal's reason. */
  signal?: AbortSignal;
  input?: string | Uint8Array | Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>;
  /** Settings for this run, as with `-c`. */
  config?: Readonly<Record<string, string>>;
  /** Variables of usher's own, such as GIT_INDEX_FILE or GIT_AUTHOR_NAME. */
  variables?: Environment;
  /** Exit codes besides 0 that are answers, and not failures. */
  allow?: readonly number[];
  /** The most output that is buffered. Past it, the run fails with `quota-exceeded`. */
  maxBytes?: number;
  /** Gets standard error as it comes, which is where Git reports progress. */
  onStderr?(text: string): void;
}

export interface GitExit {
  code: number;
  /** Its end, without credentials. It may name host paths, so it is not for agents. */
  stderr: string;
}

/** Git failed. The message is Git's own, without credentials. It may name host paths, so it is not for agents. */
export class GitError extends Error {
  override readonly name = 'GitError';

  constructor(
    command: string,
    readonly exit: GitExit,
  ) {
    const lines = exit.stderr.split('\n').map((line) => line.slice(line.trimEnd().lastIndexOf('\r') + 1).trim());
    const said = lines.filter((line) => line && !/^hint:|, done\.$|^remote: Total /.test(line));
    super(said.slice(-6).join(' ') || `git ${command} ended with code ${exit.code}`);
  }
}

/** Runs Git without a shell, hooks or prompts. Read `stdout` to its end, or abort, and then await `exit`. */
export function spawnGit(args: readonly string[], options: GitOptions): { stdout: Readable; exit: Promise<GitExit> } {
  const { gitDir, signal, input, allow = [] } = options;
  signal?.throwIfAborted();
  const settings = Object.entries({ ...GIT_SETTINGS, ...options.config }).flatMap((entry) => ['-c', entry.join('=')]);
  const all = ['--no-pager', ...(gitDir ? [`--git-dir=${gitDir}`] : []), ...settings, ...args];
  const begin = (mark?: string) =>
    spawn('git', mark ? ['-c', mark, ...all] : all, {
      cwd: options.cwd ?? '/',
      env: buildGitEnvironment(options.env, options.variables),
      // In a session of its own, ssh has no terminal to ask on, and one signal reaches every process.
      detached: true,
    });
  // A worker's Git is local and ends with its pipes, and a worker that has ended could not reap its warden.
  const child = isMainThread ? killOnExit(begin) : begin();

  const exit = new Promise<GitExit>((resolve, reject) => {
    let stderr = '';
    let failure: unknown;
    let killer: NodeJS.Timeout | undefined;
    const stop = (reason: unknown) => {
      failure ??= reason;
      signalGroup(child.pid, 'SIGTERM');
      killer ??= setTimeout(() => signalGroup(child.pid, 'SIGKILL'), GRACE_MS).unref();
      child.stdout.destroy();
      child.stderr.destroy();
    };
    const abort = () => stop(signal?.reason);
    signal?.addEventListener('abort', abort);

    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      stderr = stripUrlCredentials(stderr + text).slice(-MAX_STDERR_LENGTH);
      options.onStderr?.(text);
    });
    // Git may end without reading its input, and its exit code then tells more than the broken pipe.
    child.stdin.on('error', () => {});
    if (input === undefined || typeof input === 'string' || input instanceof Uint8Array) child.stdin.end(input);
    else pipeline(Readable.from(withErrorCallback(input, stop), { objectMode: false }), child.stdin, () => {});

    child.on('error', (error: NodeJS.ErrnoException) => {
      failure ??= error.code === 'ENOENT' && !options.cwd ? createGitMissingError() : error;
    });
    child.on('close', (code) => {
      clearTimeout(killer);
      signal?.removeEventListener('abort', abort);
      const ended = { code: code ?? -1, stderr };
      if (failure) reject(failure);
      else if (ended.code === 0 || allow.includes(ended.code)) resolve(ended);
      else reject(new GitError(args[0] ?? '', ended));
    });
  });
  // The caller is still reading `stdout` when a failure comes, and must not be taken to have ignored it.
  exit.catch(() => {});
  return { stdout: child.stdout, exit };
}

/** Runs Git and gives its output as it comes. Leaving the loop early ends Git, and a failure is thrown at the end. */
export async function* streamGit(args: readonly string[], options: GitOptions): AsyncGenerator<Buffer, GitExit> {
  const left = new AbortController();
  const leave = () => left.abort(options.signal?.reason);
  options.signal?.throwIfAborted();
  options.signal?.addEventListener('abort', leave);
  const { stdout, exit } = spawnGit(args, { ...options, signal: left.signal });
  try {
    yield* stdout;
    return await exit;
  } catch (error) {
    if (left.signal.aborted) await exit;
    throw error;
  } finally {
    options.signal?.removeEventListener('abort', leave);
    left.abort();
  }
}

/** Runs Git and gives all its output. */
export async function runGit(args: readonly string[], options: GitOptions): Promise<GitExit & { stdout: Buffer }> {
  const { maxBytes = OUTPUT_BYTES } = options;
  const chunks: Buffer[] = [];
  const output = streamGit(args, options);
  for (let size = 0; ; ) {
    const next = await output.next();
    if (next.done) return { ...next.value, stdout: Buffer.concat(chunks) };
    chunks.push(next.value);
    size += next.value.length;
    if (size > maxBytes) await output.throw(new Refusal('quota-exceeded', `Git gave more than ${maxBytes} bytes.`));
  }
}

/** Runs Git and gives its output as text, without the last line end. */
export async function readGitOutput(args: readonly string[], options: GitOptions): Promise<string> {
  return (await runGit(args, options)).stdout.toString().replace(/\n$/, '');
}

/** Git must not take input that broke off for input that is complete. */
async function* withErrorCallback<T>(
  input: Iterable<T> | AsyncIterable<T>,
  fail: (error: unknown) => void,
): AsyncIterable<T> {
  try {
    for await (const chunk of input) yield chunk;
  } catch (error) {
    fail(error);
  }
}

function signalGroup(pid: number | undefined, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // It has ended already.
  }
}

function createGitMissingError(): Refusal {
  return new Refusal('unavailable', 'Git is not installed, or not on the PATH. Install it, then run `usher up` again.');
}
