import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { VERSION } from '#bus/protocol/version.ts';
import { DIST, type Home } from '../session/home.ts';

export const DAEMON_PATH = join(DIST, 'daemon.js');
/** Limits V8's young generation, which would otherwise retain 32 MB. It can only be set at startup. */
export const HEAP_FLAG = '--max-semi-space-size=8';
/** Limits glibc's malloc arenas. By default each worker thread gets one, which is retained after the thread exits. */
export const MALLOC_ARENA_MAX = '2';
export const DAEMON_ARGS = [HEAP_FLAG, DAEMON_PATH, '--report'];

/** Identifies the build of a home's daemon. Every command reads it, so it is a file instead of a call. */
interface BuildRecord {
  version: string;
  program: string;
  changed: number;
  digest: string;
  isForeground: boolean;
  /** A daemon of store format 1 recorded neither its process id nor the script on its command line. */
  pid?: number;
  entryPoint?: string;
}

const getRecordPath = (home: Home) => join(home.path, 'store', 'daemon.json');
const hashDaemonBundle = () => process.getBuiltinModule('node:crypto').hash('sha256', readFileSync(DAEMON_PATH));

export function recordBuild(home: Home, isForeground: boolean): void {
  const build = {
    version: VERSION,
    program: DAEMON_PATH,
    changed: statSync(DAEMON_PATH).ctimeMs,
    digest: hashDaemonBundle(),
    isForeground,
    pid: process.pid,
    entryPoint: basename(process.argv[1] ?? ''),
  };
  writeFileSync(getRecordPath(home), JSON.stringify(build satisfies BuildRecord));
}

/** Returns undefined if no daemon has run in `home`, or one is still starting. */
export function readBuildRecord(home: Home): BuildRecord | undefined {
  try {
    return JSON.parse(readFileSync(getRecordPath(home), 'utf8'));
  } catch {
    return undefined;
  }
}

/** Returns the last daemon's build if it is an earlier version, or if this installation has changed since. */
export function findOlderBuild(home: Home): BuildRecord | undefined {
  const build = readBuildRecord(home);
  if (!build) return undefined;
  const isOlder =
    build.program === DAEMON_PATH
      ? build.changed !== statSync(DAEMON_PATH).ctimeMs && build.digest !== hashDaemonBundle()
      : build.version !== VERSION && build.version.localeCompare(VERSION, 'en', { numeric: true }) < 0;
  return isOlder ? build : undefined;
}
