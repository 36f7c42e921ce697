import { ROOT } from '#bus/protocol/library.ts';
import { foldText } from '../fold.ts';
import { getBaseName, getOrCreateList, getParentPath, listAncestors } from '../paths.ts';
import { forEachSliced, type Sliced } from '../time-slicing.ts';

export const EMPTY_BLOB = 'e69de29bb2d1d6434b8b29ae775ad8c2e48c5391';
/** A sync tool can deliver a rename as a deletion and, syncs later, a creation. */
const MAX_FORMER_NOTES = 10_000;

export interface NoteVersion {
  path: string;
  oid: string;
}

/** A note that only its path withholds, so that a rename or a copy would disclose it. */
export interface GuardedNote extends NoteVersion {
  /** The directory or note that the rule matched. */
  origin: string;
  /** Whether it was already gone when the record was made. */
  isFormer?: true;
}

/** What a library remembers of the commit that it serves, to check the next one against. */
export interface PrivacyRecord {
  guarded: GuardedNote[];
  /** The directories that contain served notes. Missing if nothing was ever served. */
  servedDirectories?: string[];
  /** The served notes whose content equals a guarded note's. */
  servedDuplicates: string[];
  /** The entries of `exclude` that match nothing, and that the human accepted. */
  acceptedEntries: string[];
  /** Notes of the served commit that a newer commit, which is held, withholds. */
  suppressedPaths: string[];
}

export const NO_HISTORY: PrivacyRecord = {
  guarded: [],
  servedDuplicates: [],
  acceptedEntries: [],
  suppressedPaths: [],
};

export interface MovedNote {
  path: string;
  source: string;
}

const getName = (path: string) => foldText(getBaseName(path));

/**
 * Finds the notes of `served` that look like renamed or copied guarded notes. A note that is moved into a directory
 * which is served already is not one of them: that is how a writer publishes it.
 */
export function* findMovedNotes(
  served: readonly NoteVersion[],
  guarded: readonly GuardedNote[],
  record: PrivacyRecord,
): Sliced<MovedNote[]> {
  const moved: MovedNote[] = [];
  if (guarded.length + record.guarded.length === 0) return moved;
  const byOid = new Map<string, GuardedNote[]>();
  const byName = new Map<string, GuardedNote[]>();
  yield* forEachSliced([...guarded, ...record.guarded], (note) => {
    if (note.oid !== EMPTY_BLOB) getOrCreateList(byOid, note.oid).push(note);
    if (!note.isFormer) getOrCreateList(byName, getName(note.path)).push(note);
  });
  const guardedPaths = new Set(guarded.map(({ path }) => path));
  // A guarded path is served only because the human changed the rule that withheld it.
  const knownPaths = new Set([...record.guarded.map(({ path }) => path), ...record.servedDuplicates]);
  const servedDirectories = new Set(record.servedDirectories ?? [ROOT]);
  const hasHistory = record.servedDirectories !== undefined;
  const hasVanished = (note: GuardedNote) => !note.isFormer && !guardedPaths.has(note.path);
  const previousPaths = new Set(record.guarded.map(({ path }) => path));
  // A note that moved to another withheld path is accounted for, so its file name alone identifies no other note.
  const relocatedOids = new Set(guarded.filter(({ path }) => !previousPaths.has(path)).map(({ oid }) => oid));
  const isUnaccountedFor = (note: GuardedNote) => hasVanished(note) && !relocatedOids.has(note.oid);

  yield* forEachSliced(served, ({ path, oid }) => {
    if (knownPaths.has(path)) return;
    const directory = getParentPath(path);
    const identical = hasHistory ? byOid.get(oid) : undefined;
    let source = identical?.find((note) => note.origin === note.path);
    if (!source && !servedDirectories.has(directory)) {
      const name = getName(path);
      const isNamedAfter = ({ origin }: GuardedNote) =>
        listAncestors(directory).some((one) => !servedDirectories.has(one) && getName(one).includes(getName(origin)));
      source =
        identical?.find((note) => getName(note.path) === name || hasVanished(note)) ??
        byName
          .get(name)
          ?.find((note) => isUnaccountedFor(note) || ((hasHistory || note.oid === oid) && isNamedAfter(note)));
    }
    if (source) moved.push({ path, source: source.path });
  });
  return moved;
}

/** The parts of `record` that follow from serving `served`. */
export function* updateGuardedNotes(
  served: readonly NoteVersion[],
  guarded: readonly GuardedNote[],
  record: PrivacyRecord,
): Sliced<Pick<PrivacyRecord, 'guarded' | 'servedDirectories' | 'servedDuplicates'>> {
  const directories = new Set([ROOT]);
  const servedKeys = new Set<string>();
  const guardedKeys = new Set(guarded.flatMap(({ path, oid }) => [path, oid]));
  const servedDuplicates: string[] = [];
  yield* forEachSliced(served, ({ path, oid }) => {
    if (!directories.has(getParentPath(path)))
      for (const one of listAncestors(getParentPath(path))) directories.add(one);
    if (record.guarded.length > 0) servedKeys.add(path).add(oid);
    if (guardedKeys.has(oid)) servedDuplicates.push(path);
  });
  const former = record.guarded
    .filter(({ path, oid }) => !guardedKeys.has(path) && !servedKeys.has(path) && !servedKeys.has(oid))
    .slice(0, MAX_FORMER_NOTES)
    .map((note): GuardedNote => ({ ...note, isFormer: true }));
  return { guarded: [...guarded, ...former], servedDirectories: [...directories], servedDuplicates };
}
