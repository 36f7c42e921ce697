import type { LauncherPorts } from './launcher.ts';
import type { LibraryPorts } from './library.ts';
import type { Listeners } from './listeners.ts';
import type { NotifierPorts } from './notifier.ts';
import type { RepoPorts } from './repos.ts';
import type { WebPorts } from './web.ts';
import type { Workspaces } from './workspaces.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** The host's adapters. A handler reaches them only by yielding an effect. */
export interface Host extends LibraryPorts, LauncherPorts, NotifierPorts, RepoPorts, WebPorts {
  listeners: Listeners;
  diskReserve: DiskReserve;
  workspaces: Workspaces;
  paths: {
    /** Resolves every symbolic link in `path`. @returns undefined if the path doesn't exist or can't be searched */
    resolve(path: string): Promise<string | undefined>;
  };
  daemon: {
    pid: number;
    /** Ends the daemon once the replies that are due have been sent. */
    stop(): void;
  };
}

/** Disk space that is set aside for halting, stopping and pruning, which are writes too. No method throws for lack of space. */
export interface DiskReserve {
  isDiskFull(): boolean;
  /** Frees the space, if it is set aside. */
  release(): void;
  /** Sets the space aside, unless it already is or the disk can't spare it. */
  refill(): void;
}

export interface Clock {
  now(): number;
  /** @returns a function that cancels the timer */
  after(ms: number, then: () => void): () => void;
}

/** The daemon's own diagnostics, as opposed to the log in the store. */
export interface Logger {
  info(fields: object, message: string): void;
  error(fields: object, message: string): void;
}
