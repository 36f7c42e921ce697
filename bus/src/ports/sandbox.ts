import type { Readable, Writable } from 'node:stream';
import type { HostRule } from './dialer.ts';

/** Where a run's workspace is, inside its sandbox. */
export const WORKSPACE = '/workspace';
/** `HOME` inside a sandbox. It is empty and thrown away, unless something is mounted there. */
export const SANDBOX_HOME = '/home/agent';

export interface Mount {
  /** On the host. It is followed if it is a link, so it must never lie below a folder that an agent can write. */
  source: string;
  /** Inside the sandbox. */
  target: string;
  writable?: boolean;
}

/** What a sandbox has besides the system's folders, an empty `/tmp`, and `usher` and `node` on its PATH. */
export interface SandboxOptions {
  mounts?: readonly Mount[];
  /** Added to HOME, PATH and LANG. A PATH given here goes before the sandbox's own. */
  env?: Readonly<Record<string, string>>;
  /** With none, there is no network at all. */
  network?: readonly HostRule[];
  /** Host paths to mask where they lie under a system folder or a mount. The user's home and usher's always are. */
  hidden?: readonly string[];
}

export interface SandboxJob extends SandboxOptions {
  command: readonly string[];
  /** Inside the sandbox. The default is its home folder. */
  cwd?: string;
  /** Runs it with no sandbox, for a role with `sandbox: none`. `cwd` is then on the host, and mounts mean nothing. */
  unconfined?: boolean;
  /** A handle's socket on the host, which becomes `USHER_SOCKET`. */
  socket?: string;
  stdin?: string | Uint8Array | Readable;
  /** Takes standard output in place of the result. Past `maxBytes` the job is killed, and ends as `overflow`. */
  stdout?: { to: Writable; maxBytes: number };
  /** Sends standard error where standard output goes, so that the two keep their order. */
  mergeOutput?: boolean;
  /** Bytes that are kept of each output: the last ones. The default is 1 MiB. */
  maxOutput?: number;
  timeoutMs?: number;
  /** Kills the job, and `run` then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface SandboxResult {
  ended: 'exit' | 'timeout' | 'overflow';
  /** As a shell gives it: 128 and up for a signal, 127 for a command that isn't there. */
  code: number;
  stdout: Buffer;
  stderr: Buffer;
  /** Whether the beginning of either output was dropped. */
  isCut: boolean;
}

export interface Sandbox {
  /** An address's workspace on the host, made if need be. The agent can write there: mount it, and never look inside. */
  workspace(team: string, address: string): string;
  /** The folder that an address's runs have as HOME. The same holds for it. */
  home(team: string, address: string): string;
  /** Runs a command in a sandbox of its own, leaving no process. It is `unavailable` if no sandbox can be made. */
  run(job: SandboxJob): Promise<SandboxResult>;
}

/** How to start one process. It is plain data and holds no credential, so `usher run` can start it on its own terminal. */
export interface SpawnPlan {
  isSandboxed: boolean;
  program: string;
  args: string[];
  cwd: string;
  env: Record<string, string>;
  /** What the program reads from its descriptors, from 5 on. */
  inputs: string[];
}
