import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import {
  acquireLock,
  checkEnd,
  checkPages,
  copyDatabase,
  getRestoringPath,
  openDatabase,
  readDatabase,
  syncPath,
} from '#bus/store/open.ts';
import { type ReplacedStore, type RestoreResult, revokeRestoredCredentials } from '#bus/store/restore.ts';
import { getWatermarkPath } from '#bus/store/sync-watermark.ts';
import type { Home } from '../../session/home.ts';
import { tryConnect } from '../../session/session.ts';
import { CliError } from '../../terminal/cli-error.ts';
import {
  type BackupManifest,
  copyTree,
  createTimestampName,
  hashFile,
  listDirectories,
  MANIFEST_FILE,
  REPOSITORY_DIRECTORIES,
  STORE_PATH,
  writeManifest,
} from './backup-directory.ts';

/**
 * Replaces the state of `home` with `backup`, and keeps the previous state. A backup without repositories, such as a
 * pre-migration copy of the store, leaves the home's repositories unchanged.
 */
export async function restoreBackup(home: Home, backup: string): Promise<RestoreResult & { replaced: string | null }> {
  if (!existsSync(backup)) throw new CliError(`There is no backup at ${backup}.`);
  const isDirectory = statSync(backup).isDirectory();
  if (isDirectory) await checkManifest(backup);
  const unlock = acquireLock(join(home.ensureDirectory('store'), 'lock'));
  if (!unlock) throw await createDaemonRunningError(home);
  const stagingDirectory = join(home.path, 'restoring');
  try {
    rmSync(stagingDirectory, { recursive: true, force: true });
    mkdirSync(join(stagingDirectory, 'store'), { recursive: true, mode: 0o700 });
    const restored = prepareStore(
      isDirectory ? join(backup, STORE_PATH) : backup,
      join(stagingDirectory, STORE_PATH),
      home,
    );
    const directories = REPOSITORY_DIRECTORIES.filter((name) => existsSync(join(backup, name)));
    for (const name of directories) copyTree(join(backup, name), join(stagingDirectory, name));
    return { ...restored, replaced: swapHomeContents(home, stagingDirectory, directories) };
  } finally {
    rmSync(stagingDirectory, { recursive: true, force: true });
    unlock();
  }
}

async function checkManifest(directory: string): Promise<void> {
  if (!existsSync(join(directory, MANIFEST_FILE))) {
    const newest = listDirectories(directory).findLast((name) => existsSync(join(directory, name, MANIFEST_FILE)));
    const hint = newest ? ` The newest one in it is ${join(directory, newest)}.` : '';
    throw new CliError(`${directory} is not a backup: it has no ${MANIFEST_FILE}.${hint}`);
  }
  try {
    const { files } = JSON.parse(readFileSync(join(directory, MANIFEST_FILE), 'utf8')) as BackupManifest;
    for (const [name, digest] of Object.entries(files)) {
      if ((await hashFile(join(directory, name))) !== digest) throw new Error(`${name} has changed since it was made`);
    }
  } catch (error) {
    throw new CliError(
      `The backup ${directory} is damaged: ${getErrorMessage(error)}. Nothing was changed. Try another.`,
    );
  }
}

async function createDaemonRunningError(home: Home): Promise<CliError> {
  const control = await tryConnect(home.getSocketPath('control'));
  const teams = (await control?.call('daemon.describe'))?.teams ?? [];
  control?.close();
  const commands = teams.map(({ file }) => `\n  usher down -f ${file}`).join('');
  return new CliError(`A restore replaces every team's state, so the daemon must be stopped first.${commands}`);
}

function prepareStore(from: string, to: string, home: Home): RestoreResult {
  const source = readDatabase(from);
  checkPages(source);
  const isEmpty = source.pragma('user_version', { simple: true }) === 0;
  if (!isEmpty) copyDatabase(source, to);
  source.close();
  if (isEmpty) throw new CliError(`${from} holds no store of usher's.`);
  const db = openDatabase(to);
  const replaced = openReplacedStore(home);
  try {
    return revokeRestoredCredentials(db, Date.now(), replaced);
  } finally {
    replaced?.db.close();
    db.close();
    syncPath(to);
  }
}

/** Returns undefined if the store is missing or corrupt, which is the usual reason for a restore. */
function openReplacedStore(home: Home): ReplacedStore | undefined {
  const tryOpen = (check: (db: ReplacedStore['db']) => void) => {
    try {
      const db = readDatabase(home.store);
      check(db);
      return db;
    } catch {
      return undefined;
    }
  };
  const db = tryOpen(checkPages);
  if (!db || db.pragma('user_version', { simple: true }) === 0) return undefined;
  const complete = tryOpen(checkEnd);
  complete?.close();
  return { db, isComplete: complete !== undefined };
}

/**
 * Swaps in the restored state using only renames. No daemon can start between the first and the last.
 *
 * @returns the directory that now holds the previous state, if any
 */
function swapHomeContents(home: Home, stagingDirectory: string, directories: string[]): string | null {
  const move = (from: string, to: string) => {
    if (!existsSync(from)) return;
    mkdirSync(dirname(to), { recursive: true, mode: 0o700 });
    renameSync(from, to);
    for (const path of [from, to]) syncPath(dirname(path));
  };
  const replacedDirectory = join(home.path, 'replaced', createTimestampName());
  move(join(stagingDirectory, STORE_PATH), getRestoringPath(home.store));
  const replacedPaths = [
    STORE_PATH,
    `${STORE_PATH}-wal`,
    `${STORE_PATH}-shm`,
    getWatermarkPath(STORE_PATH),
    ...directories,
  ];
  for (const name of replacedPaths) move(join(home.path, name), join(replacedDirectory, name));
  if (existsSync(replacedDirectory)) writeManifest(replacedDirectory, {});
  for (const name of directories) move(join(stagingDirectory, name), join(home.path, name));
  move(getRestoringPath(home.store), home.store);
  return existsSync(replacedDirectory) ? replacedDirectory : null;
}
