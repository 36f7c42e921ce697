import { closeSync, constants, fstatSync, openSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { LibraryProblem } from '#bus/ports/library.ts';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { NOT_FOLLOWED, TEMPLATE_SETTINGS, TOO_LARGE } from '../mapping/listing.ts';
import { isNote } from '../paths.ts';

export function createUnreadableProblem(path: string, error: unknown): LibraryProblem {
  const { code } = error as NodeJS.ErrnoException;
  const cause = path.includes('\ufffd') ? 'its name is not valid UTF-8' : code;
  return { path, message: cause ? `It could not be read (${cause}), so it is not served.` : getErrorMessage(error) };
}

/**
 * The notes under a folder, and the settings that say where its templates are. Hidden folders are not entered, nor is
 * `avoid`, and links are never followed. `otherPaths` has every other entry, parents first.
 */
export function walkVault(
  root: string,
  avoid?: string,
): { paths: string[]; otherPaths: string[]; problems: LibraryProblem[] } {
  const otherPaths: string[] = [];
  const paths: string[] = [];
  const problems: LibraryProblem[] = [];
  const visit = (prefix: string): void => {
    for (const entry of readdirSync(join(root, prefix), { withFileTypes: true })) {
      const path = prefix + entry.name;
      const isHidden = path.startsWith('.') || path.includes('/.');
      const isListed =
        !entry.isDirectory() && !entry.isSymbolicLink() && (isNote(path) || TEMPLATE_SETTINGS.test(path));
      (isListed ? paths : otherPaths).push(path);
      if (entry.isDirectory()) {
        if (join(root, path) === avoid || (isHidden && !isSettingsPath(path))) continue;
        try {
          visit(`${path}/`);
        } catch (error) {
          problems.push(createUnreadableProblem(path, error));
        }
      } else if (entry.isSymbolicLink()) {
        if (!isHidden && (isNote(path) || isLinkToDirectory(join(root, path))))
          problems.push({ path, message: NOT_FOLLOWED });
      } else if (/^\..+\.md\.icloud$/.test(entry.name)) {
        problems.push({ path, message: 'iCloud has not downloaded this note. Keep the vault downloaded.' });
      }
      if (paths.length > LIBRARY_LIMITS.notes) return;
    }
  };
  visit('');
  return { paths, otherPaths, problems };
}

function isSettingsPath(path: string): boolean {
  return /(^|\/)\.obsidian(\/plugins(\/templater-obsidian)?)?$/.test(path);
}

function isLinkToDirectory(link: string): boolean {
  try {
    return statSync(link).isDirectory();
  } catch {
    return false;
  }
}

/** A regular file's bytes. It neither follows a link nor waits on a pipe that has taken the file's place. */
export function readPlainFile(path: string): Buffer {
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const stats = fstatSync(fd);
    if (!stats.isFile()) throw new Error('It is not a regular file, so it is not served.');
    if (stats.size > LIBRARY_LIMITS.note) throw new Error(TOO_LARGE);
    return readFileSync(fd);
  } finally {
    closeSync(fd);
  }
}

/** The bytes of a regular file, or undefined if `readPlainFile` fails. */
export function tryReadFile(path: string): Buffer | undefined {
  try {
    return readPlainFile(path);
  } catch {
    return undefined;
  }
}
