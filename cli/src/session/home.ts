import { mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { getSocketPath } from '#bus/host/socket/socket-path.ts';
import { getSocketDirectory } from '#bus/protocol/socket-directory.ts';

/** The directory that contains all of usher's state and sockets. */
export class Home {
  constructor(readonly path: string) {}

  /**
   * XDG_RUNTIME_DIR is not used for sockets: it is emptied at logout and unset under cron, while the daemon persists.
   */
  static fromEnvironment({ USHER_HOME, XDG_STATE_HOME } = process.env): Home {
    return new Home(resolve(USHER_HOME || join(XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'usher')));
  }

  /** Creates the subdirectory `names` with mode 0700 if it is missing, and returns its path. */
  ensureDirectory(...names: string[]): string {
    const path = join(this.path, ...names);
    mkdirSync(path, { recursive: true, mode: 0o700 });
    return path;
  }

  get sockets(): string {
    return join(this.path, 'run');
  }

  getSocketPath(kind: 'control' | 'human' | 'launch', id = ''): string {
    return getSocketPath(this.sockets, getSocketDirectory({ kind, id }));
  }

  get store(): string {
    return join(this.path, 'store', 'usher.db');
  }

  get daemonLog(): string {
    return join(this.ensureDirectory('logs'), 'daemon.log');
  }
}

/** Defined by scripts/build.mjs, so undefined when the source runs. */
declare const USHER_VERSION: string | undefined;

/** The build's output directory: that of the running bundle, or `dist` beside `cli` when the source runs. */
export const DIST =
  typeof USHER_VERSION === 'undefined'
    ? join(import.meta.dirname.slice(0, import.meta.dirname.lastIndexOf('/cli/src')), 'dist')
    : import.meta.dirname;
