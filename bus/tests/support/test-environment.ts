// The build makes msgpackr keep a leading U+FEFF. Tests run the source, and get the same from its native decoder.
import 'msgpackr';
import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Args, type Client, connect, type Result, type WireError } from '../../src/protocol/client.ts';

export const USHER = join(import.meta.dirname, '../../../dist/usher.cjs');

/** Polls `condition` until it returns a truthy value, and returns that value. Throws after `timeoutMs`. */
export async function waitUntil<T>(condition: () => T | Promise<T>, timeoutMs = 20_000) {
  const deadline = Date.now() + timeoutMs;
  while (true) {
    const value = await condition();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Timed out after ${timeoutMs} ms waiting for: ${condition}`);
    await sleep(20);
  }
}

/** Returns the error with which `call` is refused. Rejects if the call succeeds. */
export function expectRefusal(call: Promise<unknown>): Promise<WireError> {
  return call.then(
    (result) => Promise.reject(new Error(`Expected a refusal, but got ${JSON.stringify(result)}`)),
    (error) => (error.name === 'Refusal' ? error.toJSON() : Promise.reject(error)),
  );
}

export async function expectErrorCode(call: Promise<unknown>) {
  return (await expectRefusal(call)).code;
}

/** Kills a process that the test started, and waits until its sockets have closed. */
export async function killAndWait(pid: number, client: Client) {
  process.kill(pid, 'SIGKILL');
  await client.closed;
}

interface RunOptions {
  input?: string;
  env?: Record<string, string>;
  cwd?: string;
}

interface CommandOutput {
  code: number | null;
  stdout: string;
  stderr: string;
}

/** A temporary directory with its own usher home, in which the built `usher` runs as a user would run it. */
export class TestEnvironment {
  dir = realpathSync(mkdtempSync(join(tmpdir(), 'usher-')));
  home = join(this.dir, 'home');
  /** All environment variables of its commands. */
  env = { PATH: process.env.PATH, HOME: join(this.dir, 'user'), USHER_HOME: this.home, LANG: 'C.UTF-8' };
  /** The build that its commands run. */
  program = USHER;
  #clients: Client[] = [];
  #files = new Set<string>();

  /** If `t` is given, the environment is closed when that test ends. */
  constructor(t?: { after(action: () => unknown): void }) {
    mkdirSync(this.env.HOME);
    t?.after(() => this.close());
  }

  /** Writes the file `name`, relative to `dir`. @returns its absolute path */
  write(name: string, content: string | Uint8Array) {
    const path = join(this.dir, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
    return path;
  }

  git(directory: string, ...args: string[]) {
    const identity = ['-c', 'user.name=Ada', '-c', 'user.email=ada@example.com'];
    return execFileSync('git', [...identity, ...args], {
      cwd: join(this.dir, directory),
      env: this.env,
      encoding: 'utf8',
      stdio: 'pipe',
    }).trim();
  }

  /**
   * Writes `files` in the repository `directory`, initializing it if needed, and commits everything. @returns the
   * commit id
   */
  commit(directory: string, files: Record<string, string | Uint8Array>) {
    for (const [name, content] of Object.entries(files)) this.write(join(directory, name), content);
    this.git(directory, 'init', '-q', '-b', 'main');
    this.git(directory, 'add', '-A');
    this.git(directory, 'commit', '-q', '--allow-empty', '-m', 'Write');
    return this.git(directory, 'rev-parse', 'HEAD');
  }

  /** Runs `usher` and waits for it to exit. */
  usher(args: string[], { input = '', env = {}, cwd = this.dir }: RunOptions = {}): Promise<CommandOutput> {
    return new Promise((resolve) => {
      const options = { cwd, env: { ...this.env, ...env }, maxBuffer: 2 ** 28 };
      const child = execFile(process.execPath, [this.program, ...args], options, (_, stdout, stderr) =>
        resolve({ code: child.exitCode, stdout, stderr }),
      );
      child.stdin?.on('error', () => {}).end(input);
    });
  }

  /** Runs `usher --json`, which must succeed. */
  async json(args: string[], options?: RunOptions) {
    const { code, stdout, stderr } = await this.usher(['--json', ...args], options);
    if (code !== 0) throw new Error(`usher ${args.join(' ')} exited with ${code}: ${stderr}`);
    return JSON.parse(stdout);
  }

  async connect(socket: string) {
    const client = await connect(socket);
    this.#clients.push(client);
    return client;
  }

  /** Applies a team file. */
  async apply(yaml: string, file: string): Promise<Result<'team.apply'>> {
    this.#files.add(this.write(file, yaml));
    return this.json(['up', '-f', file]);
  }

  /** Applies a team file, and returns the human's client and factories for other handles. */
  async up(yaml: string, file = 'usher.yaml') {
    const applied = await this.apply(yaml, file);
    const human = await this.connect(applied.socket);
    const handle = async (kind: Args<'handle.new'>['kind'], role?: string) => {
      const { id, socket } = await human.call('handle.new', { kind, role });
      return Object.assign(await this.connect(socket), { id, socket });
    };
    /** Returns a client that has claimed `address`. Its role needs `sandbox: none`. */
    const agent = async (address: string) => {
      const client = await handle('launch', address);
      await client.call('role.claim');
      return client;
    };
    return { ...applied, human, handle, agent };
  }

  async stop() {
    for (const file of this.#files) await this.usher(['down', '-f', file]);
  }

  async close() {
    for (const client of this.#clients) client.close();
    await this.stop();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }
}
