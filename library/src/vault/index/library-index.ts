import type { Layout, LibraryProblem, LibraryStatus, Mapping } from '#bus/ports/library.ts';
import type { GitAccess, LibraryMirror, ServedCommit } from '../../git/mirror.ts';
import { listModifiedFiles } from '../../git/objects.ts';
import { inferMapping } from '../mapping/infer.ts';
import { buildListing, type Listing, listMappings, removePrivateNotes, TOO_LARGE } from '../mapping/listing.ts';
import { checkNesting, isReachableByUniverse, validateMapping } from '../mapping/mapping-problems.ts';
import { listAncestors } from '../paths.ts';
import {
  createMovedError,
  createUnmatchedError,
  findMatchingEntries,
  findUnmatchedEntries,
  listUnusedEntries,
} from '../privacy/checks.ts';
import { readCommitRules } from '../privacy/commit-rules.ts';
import { findMovedNotes, type PrivacyRecord, updateGuardedNotes } from '../privacy/moved-notes.ts';
import { forEachSliced, runSliced } from '../time-slicing.ts';
import { BlobIndexer } from './blob-indexer.ts';
import { applyNoteEdits, toNoteEdits } from './incremental-update.ts';
import type { IndexedBlob } from './segment.ts';
import { hasCapacityForEdits, partitionIndexedBlobs } from './segment-reuse.ts';
import { buildUniverse, type NoteSource, type Universe } from './universe.ts';

/** One commit under one mapping, indexed. It never changes, so a lookup that holds it sees that commit whole. */
export interface LibraryIndex extends ServedCommit {
  universes: Map<string, Universe>;
  /** The blobs as of its last whole build, and those that edits have brought since. */
  contents: Map<string, IndexedBlob>;
  edited: Map<string, IndexedBlob>;
  unserved: LibraryStatus['unserved'];
  problems: LibraryProblem[];
  privacy: PrivacyRecord;
}

export interface IndexBuildOptions {
  mirror: LibraryMirror;
  access: GitAccess;
  /** The folder of the built workers. */
  workers: string;
  /** An edition whose indexed text can be used again. */
  previous: LibraryIndex | undefined;
  /** Whether that was built under this same layout. */
  isSameLayout: boolean;
  /** Whether the commit is a snapshot of a directory. */
  isSnapshot: boolean;
  /** The commit that was last served, if any was. */
  served: ServedCommit | undefined;
  /** What was withheld until now, and must not be served under another path. */
  privacy: PrivacyRecord;
  /** Whether the human accepted the commit, having been told why it is held. */
  isAccepted: boolean;
  /** Whether the commit is what the source has now. */
  isNewest: boolean;
  onProgress(done: number, total: number): void;
}

/** Indexes blobs into `contents`, given how many bytes the library holds besides. */
type IndexBlobs = (oids: readonly string[], held: number, contents: Map<string, IndexedBlob>) => Promise<void>;

export async function buildLibraryIndex(
  commit: string,
  layout: Layout,
  options: IndexBuildOptions,
): Promise<LibraryIndex> {
  const { mirror, access, workers, previous, isSameLayout, served, isAccepted, onProgress } = options;
  const indexer = new BlobIndexer(workers, mirror.gitDir, access, onProgress);
  const index: IndexBlobs = (oids, held, contents) => indexer.indexBlobs(oids, held, contents);

  try {
    const fresh = new Map<string, IndexedBlob>();
    const isServed = commit === served?.commit;
    const isIncremental = previous && isSameLayout && options.privacy.suppressedPaths.length === 0;
    const edited = isIncremental && (await updateIncrementally(previous, commit, options, index, fresh));
    if (edited) return edited;
    const rules = await readCommitRules(commit, layout, options.isSnapshot, mirror.options(access));
    const suppressedPaths = isServed && !options.isNewest ? options.privacy.suppressedPaths : [];
    for (const path of suppressedPaths) rules.withheldPaths.add(path);
    const listing = await runSliced(buildListing(rules.files, layout, rules));
    checkNesting(layout, listing);

    const paths = rules.files.map(({ path }) => path);
    const unmatched = findUnmatchedEntries(layout, listing, paths);
    const unaccepted = unmatched.filter(({ entry }) => !options.privacy.acceptedEntries.includes(entry));
    if (unaccepted.length > 0 && !isAccepted) {
      const removed = served?.excluded.filter((entry) => !layout.exclude.includes(entry)) ?? [];
      throw createUnmatchedError(commit, unaccepted, await findMatchingEntries(removed, paths));
    }

    const { contents, missing, bytes } = await runSliced(
      partitionIndexedBlobs(listing, [previous?.contents, previous?.edited, fresh]),
    );
    await index(missing, bytes, contents);
    await runSliced(
      removePrivateNotes(
        listing,
        ({ path, oid }) => !!contents.get(oid)?.isPrivate && !rules.policy.isNoteIncluded(path),
      ),
    );
    const notes = [...listing.universes.values()].flat();
    const moved =
      isServed || isAccepted ? [] : await runSliced(findMovedNotes(notes, listing.guarded, options.privacy));
    const unincluded = moved.filter(({ path }) => !rules.policy.getFileVerdict(path).isIncluded);
    if (unincluded.length > 0) throw createMovedError(commit, unincluded);

    listing.problems.unshift(...listUnusedEntries(layout, rules.policy));
    const { universes, problems } = await runSliced(assembleUniverses(layout, listing, contents, indexer.failures));
    const privacy = {
      ...(await runSliced(updateGuardedNotes(notes, listing.guarded, options.privacy))),
      acceptedEntries: unmatched.map(({ entry }) => entry),
      suppressedPaths,
    };
    const { excluded, unserved } = listing;
    return { commit, excluded: [...excluded], universes, contents, edited: new Map(), unserved, problems, privacy };
  } finally {
    indexer.end();
  }
}

/** The next edition, if only the prose of a few notes has changed. What it had to index to know is left in `fresh`. */
async function updateIncrementally(
  previous: LibraryIndex,
  commit: string,
  options: IndexBuildOptions,
  index: IndexBlobs,
  fresh: Map<string, IndexedBlob>,
) {
  // A mirror that was started afresh may not have the earlier commit.
  const changed = await listModifiedFiles(previous.commit, commit, options.mirror.options(options.access)).catch(
    () => {},
  );
  const hasRoom = changed && hasCapacityForEdits(previous.contents, previous.edited, changed.length);
  const edits = hasRoom && toNoteEdits(previous.universes, changed);
  if (!edits) return undefined;
  await index([...new Set(edits.map(({ oid }) => oid))], 0, fresh);
  const universes = applyNoteEdits(previous.universes, edits, fresh);
  return universes && { ...previous, commit, universes, edited: new Map([...previous.edited, ...fresh]) };
}

function* assembleUniverses(
  layout: Layout,
  listing: Listing,
  contents: ReadonlyMap<string, IndexedBlob>,
  failures: ReadonlyMap<string, string>,
) {
  const problems = [...(yield* validateMapping(layout, listing)), ...listing.problems];
  const universes = new Map<string, Universe>();
  const withheld = findWithheldDirectories(listing);
  for (const [name, declared] of listMappings(layout)) {
    const sources: NoteSource[] = [];
    yield* forEachSliced(listing.universes.get(name) ?? [], ({ path, oid, folder: directory, key }) => {
      const content = contents.get(oid);
      if (content) sources.push({ path, oid, folder: directory, key, content });
      else problems.push({ path, message: failures.get(oid) ?? TOO_LARGE });
    });
    const isOwn = (directory: string) =>
      isReachableByUniverse(listing.owners, name, directory) && !withheld.has(directory);
    const mapping = restrictMapping({ ...(yield* inferMapping(sources)), ...declared }, isOwn);
    universes.set(name, yield* buildUniverse(mapping, sources, problems));
  }
  return { universes, problems };
}

/** The directories whose every note is withheld, so that not even a written mapping may show their names. */
function findWithheldDirectories({ withheldDirectories, universes }: Listing): Set<string> {
  const withheld = new Set([...withheldDirectories].flatMap(listAncestors));
  if (withheld.size === 0) return withheld;
  const served = new Set([...universes.values()].flatMap((notes) => notes.map(({ folder: directory }) => directory)));
  for (const directory of [...served].flatMap(listAncestors)) withheld.delete(directory);
  return withheld;
}

/** The mapping without the folders that aren't the universe's, whose very names are another's. */
function restrictMapping(mapping: Mapping, isOwn: (directory: string) => boolean): Mapping {
  const { books = {}, types = {}, playground = [] } = mapping;
  return {
    ...mapping,
    books: Object.fromEntries(Object.entries(books).filter((directories) => directories.some(isOwn))),
    types: Object.fromEntries(Object.entries(types).map(([type, directories]) => [type, directories.filter(isOwn)])),
    playground: playground.filter(isOwn),
  };
}
