import { readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** The Git processes of a daemon that died get SIGKILL after 2 s, so a lock that outlasts this has no owner. */
const ORPHAN_LIFETIME_MS = 3000;
const LOCK_FILE = /\.lock$|^packed-refs\.new$/;

/**
 * Removes the lock files that a killed Git left in `gitDir`, one of usher's own repositories. The caller must have no Git
 * running there that takes locks. A recent lock is first given time to be released by its owner.
 */
export async function removeStaleLocks(gitDir: string): Promise<void> {
  const listNames = (directory: string, recursive: boolean) => readdir(directory, { recursive }).catch(() => []);
  const refs = (await listNames(join(gitDir, 'refs'), true)).map((name) => join('refs', name));
  const names = [...(await listNames(gitDir, false)), ...refs].filter((name) => LOCK_FILE.test(name));
  await Promise.all(names.map((name) => removeIfUnchanged(join(gitDir, name))));
}

async function removeIfUnchanged(path: string): Promise<void> {
  const readModifiedTime = async () => (await stat(path).catch(() => undefined))?.mtimeMs;
  const modifiedMs = await readModifiedTime();
  if (modifiedMs === undefined) return;
  await sleep(Math.max(0, Math.min(ORPHAN_LIFETIME_MS, modifiedMs + ORPHAN_LIFETIME_MS - Date.now())));
  if ((await readModifiedTime()) === modifiedMs) await rm(path, { force: true });
}
