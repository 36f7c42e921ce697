import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { checkEnd, checkPages, copyDatabase, readDatabase, syncPath, withStoreErrors } from '#bus/store/open.ts';
import { verifyChain } from '#bus/store/verify.ts';
import { readGitOutput } from '#library/git/run.ts';
import type { Home } from '../../session/home.ts';
import { CliError } from '../../terminal/cli-error.ts';
import {
  copyTree,
  createTimestampName,
  hashFile,
  listDirectories,
  REPOSITORY_DIRECTORIES,
  STORE_PATH,
  writeManifest,
} from './backup-directory.ts';

const MAX_ATTEMPTS = 3;

export interface Backup {
  path: string;
  rows: number;
  seq: number;
  repositories: string[];
  bytes: number;
  /** Integrity problems of the original, which the copy shares. */
  problems: string[];
}

/** Creates a backup in `directory`, even while the daemon runs. It is renamed into place once complete and fsynced. */
export async function createBackup(home: Home, directory: string): Promise<Backup> {
  const db = checkEnd(readDatabase(home.store));
  const path = join(directory, `usher-${createTimestampName()}`);
  const stagingDirectory = `${path}.partial`;
  try {
    mkdirSync(join(stagingDirectory, 'store'), { recursive: true, mode: 0o700 });
    // Copy the store first: a commit exists in its repository before any row references it, and is never removed.
    withStoreErrors(home.store, () => copyDatabase(db, join(stagingDirectory, STORE_PATH)));
    db.close();
    const copy = readDatabase(join(stagingDirectory, STORE_PATH));
    checkPages(copy);
    const { rows, tip, problems: chainProblems } = verifyChain(copy);
    copy.close();
    const problems = chainProblems.map(({ message }) => message);

    const repositories = listRepositories(home);
    for (const name of repositories) {
      const problem = await copyRepository(join(home.path, name), join(stagingDirectory, name));
      if (problem) problems.push(`${name} is damaged: ${problem}`);
    }
    const bytes = await finalizeBackup(stagingDirectory);
    renameSync(stagingDirectory, path);
    syncPath(directory);
    return { path, rows, seq: tip.seq, repositories, bytes, problems };
  } catch (error) {
    if (existsSync(stagingDirectory)) rmSync(stagingDirectory, { recursive: true });
    throw new CliError(`No backup was made in ${directory}: ${getErrorMessage(error)}`);
  }
}

function listRepositories(home: Home): string[] {
  const listChildren = (directory: string) =>
    listDirectories(join(home.path, directory)).map((name) => join(directory, name));
  return REPOSITORY_DIRECTORIES.flatMap(listChildren)
    .flatMap(listChildren)
    .filter((name) => !name.endsWith('.git.new'));
}

/**
 * Copies the files directly, because a clone would omit the commits of rewritten branches. Refs are copied before
 * objects, so every ref resolves unless a concurrent repack moved its objects.
 *
 * @returns the `git fsck` error that remains after `MAX_ATTEMPTS`, if any
 */
async function copyRepository(from: string, to: string): Promise<string | undefined> {
  const getGitDir = (directory: string) => (directory.endsWith('.git') ? directory : join(directory, 'git'));
  for (let attempt = 1; ; attempt++) {
    rmSync(to, { recursive: true, force: true });
    const objects = join(getGitDir(from), 'objects');
    // `incoming` holds pushes that have not been validated yet.
    const skippedPaths = [objects, join(from, 'incoming')];
    copyTree(from, to, (path) => !skippedPaths.includes(path) && !path.endsWith('.lock'));
    if (existsSync(objects))
      copyTree(objects, join(getGitDir(to), 'objects'), (path) => !/^\.?tmp/.test(basename(path)));
    try {
      await readGitOutput(['fsck', '--connectivity-only', '--no-dangling'], {
        env: process.env,
        gitDir: getGitDir(to),
      });
      return undefined;
    } catch (error) {
      if (attempt === MAX_ATTEMPTS) return getErrorMessage(error);
    }
  }
}

/** Writes the manifest, and fsyncs every directory. Returns the total size in bytes. */
async function finalizeBackup(directory: string): Promise<number> {
  const files: Record<string, string> = {};
  let bytes = 0;
  for (const name of readdirSync(directory, { recursive: true, encoding: 'utf8' }).sort()) {
    const path = join(directory, name);
    const stat = statSync(path);
    if (stat.isDirectory()) syncPath(path);
    else {
      files[name] = await hashFile(path);
      bytes += stat.size;
    }
  }
  writeManifest(directory, files);
  syncPath(directory);
  return bytes;
}
