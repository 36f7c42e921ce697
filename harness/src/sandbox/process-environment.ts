import { once, setMaxListeners } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, writeFileSync } from 'node:fs';
import type { Server, Socket } from 'node:net';
import { basename, dirname, join } from 'node:path';
import type { Dialer } from '#bus/ports/dialer.ts';
import { type Mount, SANDBOX_HOME, type SandboxOptions, type SpawnPlan } from '#bus/ports/sandbox.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { quoteShellWord } from '#bus/protocol/format.ts';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';
import type { ForwarderConfig } from '../network/forward.ts';
import { createProxy, createTunnel, getLoopbackPorts, getProxyVariables } from '../network/proxy.ts';
import { findBubblewrap, planSandbox, type SandboxPurpose, USHER_MOUNT } from './bubblewrap.ts';
import { PARENT_LIVENESS_FD } from './child-process.ts';
import { removeDirectory } from './remove-directory.ts';
import { SYSTEM_PATH } from './system.ts';

/** What the sandbox and the launcher are given of the host. */
export interface LaunchHost {
  /** usher's home, which no sandbox sees. */
  state: string;
  /** Where each stage gets its folder. It is short enough for sockets. */
  stages: string;
  /** The built code that runs in a sandbox. */
  inside: string;
  userHome: string;
  dialer: Dialer;
}

export interface ProcessSpec extends SandboxOptions {
  command: readonly string[];
  cwd?: string;
  socket?: string;
}

const INSIDE = '/run/usher';
/** A file in the directory of a stage that has no sandbox. A sandbox can't create it: only subdirectories are mounted. */
const UNSANDBOXED_MARKER = 'unsandboxed';

/**
 * Removes the stage directories that exist at the time of the call, which an earlier daemon left. The process of a
 * `usher run` can outlive its daemon. @returns the errors of those that could not be removed
 */
export async function removeOrphanedStages(host: LaunchHost, searchPath: string | undefined): Promise<unknown[]> {
  const errors: unknown[] = [];
  for (const name of existsSync(host.stages) ? readdirSync(host.stages) : []) {
    const directory = join(host.stages, name);
    const isSandboxWritable = !existsSync(join(directory, UNSANDBOXED_MARKER));
    await removeDirectory(host, directory, { isSandboxWritable, searchPath }).catch((error) => errors.push(error));
  }
  return errors;
}

/** The host name that stands for one of a stage's servers, until the forwarder has a port for it. */
export const getPlaceholderHost = (server: 'relay' | 'proxy') => `usher-${server}.invalid`;

/** All that the host keeps for one process while it runs: a folder, the servers that it may reach, and its mounts. */
export class ProcessEnvironment {
  readonly #mounts: Mount[] = [];
  readonly #ports: ForwarderConfig['ports'] = {};
  readonly #fixed: Record<number, string> = {};
  readonly #servers: Server[] = [];
  readonly #connections = new Set<Socket>();
  readonly #closing = new AbortController();
  readonly #notices = new Set<string>();
  readonly #bwrap: string | undefined;
  #folder: string | undefined;
  #isCutOff = false;
  #isSandboxWritable = false;

  /** @param path the PATH on which bubblewrap is found, or which a process with no sandbox gets */
  constructor(
    private readonly site: LaunchHost,
    readonly isSandboxed: boolean,
    private readonly path: string | undefined,
    purpose: SandboxPurpose,
    private readonly tell: (notice: string, lasting?: true) => void = () => {},
  ) {
    this.#bwrap = isSandboxed ? findBubblewrap(path, purpose) : undefined;
    setMaxListeners(0, this.#closing.signal);
  }

  /** Makes a host path reachable. @returns where the process finds it */
  mount(source: string, target: string, writable = false): string {
    this.#mounts.push({ source, target, writable });
    return this.isSandboxed ? target : source;
  }

  /** A new folder with these files, there for as long as the stage. `at` is where the process finds it. */
  folder(name: string, files: Record<string, string> = {}, writable = false): { host: string; at: string } {
    this.#folder ??= this.#createDirectory();
    if (writable && this.isSandboxed) this.#isSandboxWritable = true;
    const host = join(this.#folder, name);
    mkdirSync(host);
    for (const [file, text] of Object.entries(files)) {
      mkdirSync(dirname(join(host, file)), { recursive: true });
      writeFileSync(join(host, file), text, { mode: text.startsWith('#!') ? 0o700 : 0o600 });
    }
    return { host, at: this.mount(host, `${INSIDE}/${name}`, writable) };
  }

  /** Lets the process reach a server, at its stand-in name or at a port of the sandbox's loopback. */
  async serve(name: 'relay' | 'proxy' | number, server: Server): Promise<void> {
    const { host, at } = this.folder(String(name));
    if (typeof name === 'number') this.#fixed[name] = `${at}/sock`;
    else this.#ports[getPlaceholderHost(name)] = `${at}/sock`;
    this.#servers.push(server);
    server.maxConnections = LAUNCH_LIMITS.connections;
    server.on('connection', (socket) => {
      this.#connections.add(socket.on('close', () => this.#connections.delete(socket)));
    });
    await once(server.listen(`${host}/sock`), 'listening');
  }

  /** Tells the human something, once. */
  readonly notice = (text: string, lasting?: true): void => {
    if (this.#notices.has(text) || this.#notices.size >= LAUNCH_LIMITS.notices) return;
    this.#notices.add(text);
    this.tell(text, lasting);
  };

  /** While this is on, the process reaches neither its model nor the network. */
  cutOff(isCutOff: boolean): void {
    this.#isCutOff = isCutOff;
    if (isCutOff) for (const socket of this.#connections) socket.destroy();
  }

  /**
   * Each server asks this before it passes anything on, and answers with the refusal. To hang up on a new connection
   * would say nothing, and Node 20's `fetch` can miss that and wait for ever.
   */
  readonly ensureOpen = (): void => {
    if (this.#isCutOff) throw new Refusal('halted', 'The team is halted. Try again after `usher resume`.');
  };

  async plan({ command, cwd, socket, mounts = [], env: given = {}, network = [], hidden = [] }: ProcessSpec) {
    const { site: host } = this;
    const env: Record<string, string> = { HOME: SANDBOX_HOME, LANG: 'C.UTF-8' };
    if (socket) env.USHER_SOCKET = join(this.mount(dirname(socket), `${INSIDE}/handle`), basename(socket));
    if (this.isSandboxed && network.length > 0) {
      const dialer: Dialer = {
        dial: async (...args) => {
          this.ensureOpen();
          return host.dialer.dial(...args);
        },
      };
      await this.serve('proxy', createProxy(dialer, network, this.#closing.signal, this.notice));
      Object.assign(env, getProxyVariables(getPlaceholderHost('proxy')));
      for (const [port, host] of getLoopbackPorts(network))
        await this.serve(port, createTunnel(dialer, { host, port }, network, this.#closing.signal));
    }
    const path = this.isSandboxed ? [USHER_MOUNT.bin, SYSTEM_PATH] : [this.#hostBin(), this.path ?? SYSTEM_PATH];
    Object.assign(env, given, { PATH: [given.PATH, ...path].filter(Boolean).join(':') });
    // The shell gives a command that isn't there its usual message and exit code.
    const words = ['/bin/sh', '-c', 'exec "$@"', 'usher', ...command];

    if (!this.#bwrap) {
      const args = [
        `${host.inside}/forward.mjs`,
        JSON.stringify({ ports: this.#ports, lifeline: PARENT_LIVENESS_FD }),
        ...words,
      ];
      const home = given.HOME ?? this.folder('home').host;
      const plan = { program: process.execPath, args, cwd: cwd ?? home, env: { ...env, HOME: home }, inputs: [] };
      return { isSandboxed: false, ...plan } satisfies SpawnPlan;
    }
    const forwarding = JSON.stringify({ ports: this.#ports, fixed: this.#fixed });
    const forwarder = [`${USHER_MOUNT.bin}/node`, `${USHER_MOUNT.inside}/forward.mjs`, forwarding];
    return planSandbox(this.#bwrap, host.inside, {
      command: this.#servers.length > 0 ? [...forwarder, ...words] : words,
      cwd: cwd ?? SANDBOX_HOME,
      env,
      mounts: [...mounts, ...this.#mounts],
      hidden: [host.userHome, host.state, dirname(host.stages), ...hidden],
    });
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.cutOff(true);
    for (const server of this.#servers) server.close();
    if (!this.#folder) return;
    const options = { isSandboxWritable: this.#isSandboxWritable, searchPath: this.path };
    // This fails if a live process keeps creating files. The next daemon retries.
    await removeDirectory(this.site, this.#folder, options).catch(() => {});
  }

  #createDirectory(): string {
    mkdirSync(this.site.stages, { recursive: true, mode: 0o700 });
    const directory = mkdtempSync(`${this.site.stages}/`);
    if (!this.isSandboxed) writeFileSync(join(directory, UNSANDBOXED_MARKER), '');
    return directory;
  }

  /** A folder with the `usher` that agents get, which has none of the human's commands. */
  #hostBin(): string {
    const quoted = [process.execPath, `${this.site.inside}/usher.mjs`].map(quoteShellWord);
    return this.folder('bin', { usher: `#!/bin/sh\nexec ${quoted.join(' ')} "$@"\n` }).host;
  }
}
