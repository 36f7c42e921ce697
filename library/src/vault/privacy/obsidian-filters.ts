import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { runInNewContext } from 'node:vm';
import { getErrorMessage, Refusal } from '#bus/protocol/errors.ts';
import { quoteValue } from '#bus/protocol/suggestions.ts';
import { foldText } from '../fold.ts';

export const APP_SETTINGS_FILE = '.obsidian/app.json';
export const APP_SETTINGS = /(?:^|\/)\.obsidian\/app\.json$/;
export const MAX_SETTINGS_BYTES = 1024 * 1024;
const REGEX_TIMEOUT_MS = 2000;

/** Obsidian's "Excluded files". It is all that a snapshot stores of `app.json`. */
export interface IgnoreFilters {
  userIgnoreFilters: string[];
  /** The library's path in the vault with a trailing slash, where the vault begins above the library. */
  libraryPrefix?: string;
}

function createSettingsError(path: string, cause: string): Refusal {
  const message = `Obsidian's "Excluded files" in ${quoteValue(path)} cannot be applied (${cause}), so this commit is not served. Fix that file, then run \`usher library sync\`.`;
  return new Refusal('library-fetch-failed', message, { reason: 'invalid-ignore-filters', path });
}

/** @param bytes undefined if the file is over `MAX_SETTINGS_BYTES` */
export function parseIgnoreFilters(path: string, bytes: Buffer | undefined): IgnoreFilters {
  if (!bytes) throw createSettingsError(path, `it is over ${MAX_SETTINGS_BYTES} bytes`);
  try {
    const { userIgnoreFilters, libraryPrefix } = JSON.parse(bytes.toString().trim() || '{}');
    const filters = [userIgnoreFilters].flat().filter((filter) => typeof filter === 'string');
    return { userIgnoreFilters: filters, ...(typeof libraryPrefix === 'string' && { libraryPrefix }) };
  } catch {
    throw createSettingsError(path, 'it is not a JSON object');
  }
}

/** Follows symbolic links, since vaults often share one `.obsidian`, and only the filters are kept. */
function readSettingsFile(file: string): IgnoreFilters | undefined {
  let bytes: Buffer | undefined;
  try {
    const stats = statSync(file);
    if (!stats.isFile()) return undefined;
    if (stats.size <= MAX_SETTINGS_BYTES) bytes = readFileSync(file);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' || code === 'ENOTDIR') return undefined;
    throw createSettingsError(file, code ?? getErrorMessage(error));
  }
  return parseIgnoreFilters(file, bytes);
}

/** Reads the filters of each vault under `root`, and of the one that contains `root`, by their path in the library. */
export function readIgnoreFilters(root: string, otherPaths: readonly string[]): Map<string, IgnoreFilters> {
  const settings = new Map<string, IgnoreFilters>();
  for (const directory of otherPaths.filter((path) => path.endsWith('/.obsidian'))) {
    const filters = readSettingsFile(join(root, directory, 'app.json'));
    if (filters?.userIgnoreFilters.length) settings.set(`${directory}/app.json`, filters);
  }
  let vault = root;
  while (vault !== dirname(vault) && !existsSync(join(vault, '.obsidian'))) vault = dirname(vault);
  const filters = readSettingsFile(join(vault, APP_SETTINGS_FILE));
  const libraryPrefix = vault === root ? undefined : `${relative(vault, root)}/`;
  if (filters?.userIgnoreFilters.length) settings.set(APP_SETTINGS_FILE, { ...filters, libraryPrefix });
  return settings;
}

const isRegexFilter = (filter: string) => filter.length > 2 && filter.startsWith('/') && filter.endsWith('/');

function compileRegexFilter(filter: string): RegExp[] {
  try {
    return [new RegExp(filter.slice(1, -1), 'i')];
  } catch {
    // Obsidian skips it too.
    return [];
  }
}

/** The paths that Obsidian excludes. A filter is a prefix of the path in its vault, or `/a regular expression/`. */
export function findIgnoredPaths(settings: ReadonlyMap<string, IgnoreFilters>, paths: readonly string[]): Set<string> {
  const ignored = new Set<string>();
  for (const [settingsPath, { userIgnoreFilters, libraryPrefix = '' }] of settings) {
    const filters = userIgnoreFilters.map((filter) => filter.trim().normalize()).filter(Boolean);
    if (filters.length === 0) continue;
    const vaultPrefix = settingsPath.slice(0, -APP_SETTINGS_FILE.length);
    const prefixes = filters.filter((filter) => !isRegexFilter(filter)).map(foldText);
    const regexes = filters.filter(isRegexFilter).flatMap(compileRegexFilter);
    const isIgnored = (path: string) => {
      const vaultPath = (libraryPrefix + path.slice(vaultPrefix.length)).normalize();
      const key = foldText(vaultPath);
      return prefixes.some((prefix) => key.startsWith(prefix)) || regexes.some((regex) => regex.test(vaultPath));
    };
    const scan = () => {
      for (const path of paths) if (path.startsWith(vaultPrefix) && isIgnored(path)) ignored.add(path);
    };
    try {
      // A vault's regular expression can backtrack without end, and only `vm` can interrupt one.
      runInNewContext('scan()', { scan }, { timeout: REGEX_TIMEOUT_MS });
    } catch {
      throw createSettingsError(settingsPath, `matching timed out after ${REGEX_TIMEOUT_MS} ms`);
    }
  }
  return ignored;
}
