// A backup is a directory with a manifest, and the same layout as the part of the home that it copies.
import { createHash } from 'node:crypto';
import { constants, copyFileSync, createReadStream, existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { VERSION } from '#bus/protocol/version.ts';
import { syncPath } from '#bus/store/open.ts';

export const STORE_PATH = 'store/usher.db';
export const MANIFEST_FILE = 'backup.json';
/** The home's repository directories, each laid out as TEAM/PROJECT. */
export const REPOSITORY_DIRECTORIES = ['repos', 'libraries'];

export interface BackupManifest {
  usher: string;
  at: string;
  /** Each file's SHA-256. It is empty for the state that a restore replaced. */
  files: Record<string, string>;
}

export function writeManifest(directory: string, files: BackupManifest['files']): void {
  const manifest: BackupManifest = { usher: VERSION, at: new Date().toISOString(), files };
  writeFileSync(join(directory, MANIFEST_FILE), `${JSON.stringify(manifest, null, 2)}\n`, { flush: true });
}

/** Returns a name that sorts chronologically and is valid on every file system. */
export const createTimestampName = () =>
  new Date().toISOString().replace(/[-:]/g, '').replace('.', '-').replace('Z', '');

export function listDirectories(directory: string): string[] {
  const entries = existsSync(directory) ? readdirSync(directory, { withFileTypes: true }) : [];
  return entries.flatMap((entry) => (entry.isFile() ? [] : entry.name)).sort();
}

export async function hashFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash);
  return hash.digest('hex');
}

/** Copies the directory `from` to `to`, and fsyncs the copy. Skips files that Git deletes during the copy. */
export function copyTree(from: string, to: string, shouldCopy: (path: string) => boolean = () => true): void {
  const ignoreIfDeleted = (copy: () => void, source: string) => {
    try {
      copy();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ENOENT' || existsSync(source)) throw error;
    }
  };
  mkdirSync(to, { recursive: true, mode: 0o700 });
  for (const entry of readdirSync(from, { withFileTypes: true })) {
    const [source, target] = [join(from, entry.name), join(to, entry.name)];
    if (!shouldCopy(source)) continue;
    if (entry.isDirectory()) ignoreIfDeleted(() => copyTree(source, target, shouldCopy), source);
    else if (entry.isFile()) {
      ignoreIfDeleted(() => {
        copyFileSync(source, target, constants.COPYFILE_FICLONE);
        syncPath(target);
      }, source);
    }
  }
  syncPath(to);
}
