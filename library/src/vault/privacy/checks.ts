import { distance } from 'fastest-levenshtein';
import type { Layout, LibraryProblem } from '#bus/ports/library.ts';
import { abbreviateCommit, formatCount } from '#bus/protocol/format.ts';
import { ROOT } from '#bus/protocol/library.ts';
import { findClosestMatch, formatList, quoteValue } from '#bus/protocol/suggestions.ts';
import type { Listing } from '../mapping/listing.ts';
import { UnmappableCommitError } from '../mapping/mapping-problems.ts';
import { getBaseName, getParentPath, isNote, stripExtension } from '../paths.ts';
import type { MovedNote } from './moved-notes.ts';
import { getPathKey, getPatternBase, isPattern } from './path-rules.ts';
import { PrivacyPolicy } from './policy.ts';

const HIDDEN_PATH = /(^|\/)\.[^/]/;
/** Typographic quotes or a list marker that YAML kept as text, or several entries written as one. */
const PUNCTUATION_MISTAKE = /^["'`«–—•-]|^[^{]*[,;]/;
const MAX_TYPO_DISTANCE = 2;
/** A shorter name is within `MAX_TYPO_DISTANCE` of too many unrelated ones. */
const MIN_TYPO_LENGTH = 5;
const MAX_LISTED_PATHS = 5;

/** An entry of `exclude` that matches nothing although it should. */
export interface UnmatchedEntry {
  entry: string;
  nearestPath: string | undefined;
}

const getStem = (path: string) => stripExtension(getBaseName(getPathKey(path)));

/** Prefers a path with the same last name, which is what a wrong or an absolute prefix leaves intact. */
function findNearestPath(entry: string, paths: readonly string[]): string | undefined {
  const stem = getStem(entry);
  const sameName = paths.filter((path) => getStem(path) === stem);
  return findClosestMatch(entry, sameName.length > 0 ? sameName : paths);
}

/** Whether `entry` is a hidden path inside the library, and not a path from outside it through a hidden directory. */
function isHiddenEntry(entry: string, directoryKeys: ReadonlySet<string>): boolean {
  const key = getPathKey(entry);
  const hiddenIndex = key.search(HIDDEN_PATH);
  if (hiddenIndex === -1) return false;
  const parent = key.slice(0, hiddenIndex);
  return parent === '' || isPattern(parent) || directoryKeys.has(parent);
}

/** Finds a directory whose name is nearly, but not exactly, one of the names in the pattern `key`. */
function findMistypedDirectory(key: string, directories: readonly string[]): string | undefined {
  const stems = directories.map(getStem);
  const names = key.split('/').map((name) => name.replace(/^\*+|\*+$/g, ''));
  const missingNames = names.filter(
    (name) => name.length >= MIN_TYPO_LENGTH && !name.includes('.') && !stems.some((stem) => stem.includes(name)),
  );
  return directories.find((path) => missingNames.some((name) => distance(getStem(path), name) <= MAX_TYPO_DISTANCE));
}

/**
 * A pattern may match nothing yet, unless it has stray punctuation, or a directory that it names is missing and a real
 * one has nearly that name.
 * A hidden path is never served, so an entry for one needs no check.
 */
export function findUnmatchedEntries(
  { exclude }: Layout,
  { folders, excluded }: Listing,
  filePaths: readonly string[],
): UnmatchedEntry[] {
  const entries = exclude.filter((entry) => !excluded.has(entry));
  if (entries.length === 0) return [];
  const directories = [...folders].filter((path) => path !== ROOT && !HIDDEN_PATH.test(path));
  const notes = filePaths.filter((path) => isNote(path) && !HIDDEN_PATH.test(path));
  const directoryKeys = new Set(directories.map(getPathKey));
  return entries.flatMap((entry): UnmatchedEntry[] => {
    if (isHiddenEntry(entry, directoryKeys)) return [];
    if (!isPattern(entry)) {
      const candidates = isNote(entry) || directories.length === 0 ? notes : directories;
      return [{ entry, nearestPath: findNearestPath(entry, candidates) }];
    }
    const key = getPathKey(entry);
    if (PUNCTUATION_MISTAKE.test(key)) return [{ entry, nearestPath: undefined }];
    const isUnanchored = key.startsWith('**/');
    const base = getPatternBase(isUnanchored ? key.slice('**/'.length) : key);
    const isBase = (path: string) => path === base || (isUnanchored && path.endsWith(`/${base}`));
    if (base === '' || [...directoryKeys].some(isBase)) {
      const nearestPath = findMistypedDirectory(key, directories);
      return nearestPath === undefined ? [] : [{ entry, nearestPath }];
    }
    const similar = directories.filter((path) => distance(getStem(path), getStem(base)) <= MAX_TYPO_DISTANCE);
    return similar.length > 0 ? [{ entry, nearestPath: findNearestPath(base, similar) }] : [];
  });
}

function describeUnmatchedEntry({ entry, nearestPath }: UnmatchedEntry): string {
  const hint = nearestPath === undefined ? '' : ` The nearest is ${JSON.stringify(nearestPath)}.`;
  if (isPattern(entry)) return `\`exclude\` has the pattern ${quoteValue(entry)}, which matches nothing.${hint}`;
  return `\`exclude\` names the ${isNote(entry) ? 'note' : 'folder'} ${quoteValue(entry)}, which is missing.${hint}`;
}

/** The entries of `exclude` and `include` that match nothing, for the status of a commit that is served. */
export function listUnusedEntries(layout: Layout, policy: PrivacyPolicy): LibraryProblem[] {
  const describe = (key: string, entries: readonly string[], matched: ReadonlySet<string>) =>
    entries
      .filter((entry) => !matched.has(entry) && !HIDDEN_PATH.test(entry))
      .map((path) => ({ path, message: `This entry of \`${key}\` matches nothing in the library.` }));
  return [
    ...describe('exclude', layout.exclude, policy.matchedExclusions),
    ...describe('include', layout.include ?? [], policy.matchedInclusions),
  ];
}

const describeAcceptance = (commit: string) =>
  `To serve all that is not excluded now, run \`usher library sync --accept ${abbreviateCommit(commit)}\`.`;

/** @param removedEntries entries that `exclude` had when a commit was last served, and that still match something */
export function createUnmatchedError(
  commit: string,
  unmatched: readonly UnmatchedEntry[],
  removedEntries: readonly string[],
): UnmappableCommitError {
  const message = [
    ...unmatched.map(describeUnmatchedEntry),
    ...removedEntries.map((entry) => `It no longer names ${quoteValue(entry)}, which is still there.`),
    'Excluded notes could show, so this commit is not served.',
    "Give each entry from the library's root, as it is spelled there, or remove it. Then run `usher up`.",
    describeAcceptance(commit),
  ].join(' ');
  const entries = unmatched.map(({ entry, nearestPath }) => ({ entry, nearest: nearestPath ?? null }));
  return new UnmappableCommitError(
    { path: unmatched[0]?.entry ?? ROOT, message },
    { reason: 'exclude-unmatched', commit, entries },
  );
}

export function createMovedError(commit: string, moved: readonly MovedNote[]): UnmappableCommitError {
  const [{ path, source }] = moved as [MovedNote];
  const directories = [...new Set(moved.map((note) => getParentPath(note.path)))];
  const message = [
    `${quoteValue(path)} looks like a renamed or copied ${quoteValue(source)}, which is withheld.`,
    ...(moved.length > 1
      ? [
          `In all, ${formatCount(moved.length, 'note')} do, in ${formatList(directories.map(quoteValue), MAX_LISTED_PATHS)}.`,
        ]
      : []),
    'Excluded notes could show, so this commit is not served.',
    'To withhold the new path, add it to `exclude` and run `usher up`.',
    describeAcceptance(commit),
  ].join(' ');
  return new UnmappableCommitError({ path, message }, { reason: 'withheld-notes-moved', commit, path, source });
}

/** The entries among `entries` that match one of `paths`. */
export async function findMatchingEntries(entries: string[], paths: readonly string[]): Promise<string[]> {
  if (entries.length === 0) return [];
  const policy = await PrivacyPolicy.create({ exclude: entries }, new Map(), paths);
  for (const path of paths) policy.getFileVerdict(path);
  return [...policy.matchedExclusions];
}
