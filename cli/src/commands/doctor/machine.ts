import { execFile } from 'node:child_process';
import { accessSync, constants, existsSync, statfsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { promisify } from 'node:util';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { MiB } from '#bus/protocol/limits/core.ts';
import { DIST, type Home } from '../../session/home.ts';
import { createNoteFinding, createOkFinding, createProblemFinding, type Finding, toProblemFinding } from './finding.ts';

const MIN_NODE_VERSION = '20.19';
/** The first Git version with `repack --geometric`. */
const MIN_GIT_VERSION = '2.32';
/** The first Git version with `core.fsync`. */
const FSYNC_GIT_VERSION = '2.36';
const LOW_DISK_BYTES = 200 * MiB;
const VERSION_TIMEOUT_MS = 20_000;

export const isAtLeast = (version: string, minVersion: string) =>
  version.localeCompare(minVersion, 'en', { numeric: true }) >= 0;

/** Returns the version number in the output of `program --version`. */
export async function readProgramVersion(program: string): Promise<string | undefined> {
  const result = promisify(execFile)(program, ['--version'], { timeout: VERSION_TIMEOUT_MS });
  return /\d+(\.\d+)+/.exec((await result.catch(() => undefined))?.stdout ?? '')?.[0];
}

export async function checkNode(): Promise<Finding> {
  const { node } = process.versions;
  if (!isAtLeast(node, MIN_NODE_VERSION))
    return createProblemFinding('node', `${node} is too old.`, `Install Node ${MIN_NODE_VERSION} or later.`);
  try {
    const { default: Database } = await import('better-sqlite3');
    new Database(':memory:').close();
    return createOkFinding('node', node);
  } catch (error) {
    const [cause] = getErrorMessage(error).split('\n');
    const fix = `Run \`npm rebuild better-sqlite3\` in ${dirname(DIST)}. It must be built again for each new Node.`;
    return createProblemFinding('node', `SQLite's addon does not load in Node ${node}: ${cause}`, fix);
  }
}

export async function checkGit(): Promise<Finding> {
  const version = await readProgramVersion('git');
  if (version && isAtLeast(version, FSYNC_GIT_VERSION)) return createOkFinding('git', version);
  const fix = `Install Git ${FSYNC_GIT_VERSION} or later, as with \`sudo apt-get install git\` or \`brew install git\`.`;
  if (version && isAtLeast(version, MIN_GIT_VERSION))
    return createNoteFinding('git', `${version} works, but a power cut can lose its last writes.`, fix);
  return createProblemFinding(
    'git',
    version ? `${version} is too old.` : '`git` is not on the PATH, or does not run.',
    fix,
  );
}

export function checkHome(home: Home): Finding {
  let nearest = home.path;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    home.getSocketPath('launch', 'h-0123456789');
  } catch (error) {
    return toProblemFinding('state', error);
  }
  try {
    accessSync(`${nearest}/`, constants.W_OK);
  } catch {
    return createProblemFinding('state', `${nearest} is not a writable directory.`, 'Set USHER_HOME to one that is.');
  }
  const { bavail, bsize } = statfsSync(nearest);
  if (bavail * bsize >= LOW_DISK_BYTES) return createOkFinding('state', home.path);
  const detail = `The disk of ${home.path} has ${Math.floor((bavail * bsize) / MiB)} MiB left.`;
  return createNoteFinding(
    'state',
    detail,
    'Free some disk space. On a full disk, every call that stores anything is refused.',
  );
}

/** Checks the integrity of every page of the store, read-only. */
export async function checkStore({ store }: Home): Promise<Finding> {
  try {
    const { checkEnd, checkPages, readDatabase } = await import('#bus/store/open.ts');
    const db = readDatabase(store);
    checkPages(checkEnd(db));
    db.close();
    return createOkFinding('store', `${(statSync(store).size / MiB).toFixed(1)} MiB, with no page damaged`);
  } catch (error) {
    return toProblemFinding('store', error);
  }
}
