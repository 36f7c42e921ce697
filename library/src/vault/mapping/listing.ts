import { posix } from 'node:path';
import type { Layout, LibraryProblem, LibraryStatus, Mapping } from '#bus/ports/library.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { INFERRED_UNIVERSE, ROOT } from '#bus/protocol/library.ts';
import { MiB } from '#bus/protocol/limits/core.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import type { TreeEntry } from '../../git/objects.ts';
import { foldText } from '../fold.ts';
import {
  findDeepestMatch,
  getBaseName,
  getOrCreateList,
  getParentPath,
  isNote,
  listAncestors,
  stripExtension,
} from '../paths.ts';
import type { GuardedNote } from '../privacy/moved-notes.ts';
import type { PrivacyPolicy } from '../privacy/policy.ts';
import { forEachSliced, type Sliced } from '../time-slicing.ts';
import { findDirectoryMeaning, isTemplateName } from './vocabulary.ts';

export const NOT_FOLLOWED = 'It is a symbolic link, and those are never followed.';
export const TOO_LARGE = `It is larger than ${LIBRARY_LIMITS.note / MiB} MiB, so it is not served. Split it.`;

/** Where Obsidian and its Templater plugin keep the name of the templates' folder. */
export const TEMPLATE_SETTINGS = /(?:^|\/)\.obsidian\/(?:templates|plugins\/templater-obsidian\/data)\.json$/;

/** A note that is to be served. */
export interface ListedNote {
  path: string;
  oid: string;
  /** In composed form, as the mapping's folders are. */
  folder: string;
  /** Its folded path without the extension, as a link would name it. */
  key: string;
}

export interface Listing {
  /** Each universe's notes, in natural order. */
  universes: Map<string, ListedNote[]>;
  /** The universe that each mapped folder belongs to. */
  owners: Map<string, string>;
  /** Every folder that holds a file. */
  folders: Set<string>;
  /** The entries of `exclude` that name something. */
  excluded: ReadonlySet<string>;
  /** The notes that only their paths withhold. */
  guarded: GuardedNote[];
  /** The directories that contain withheld notes. */
  withheldDirectories: Set<string>;
  unserved: LibraryStatus['unserved'];
  problems: LibraryProblem[];
}

export interface ListingRules {
  policy: PrivacyPolicy;
  /** The directories that settings name for templates. */
  templates: readonly string[];
  /** Paths that are withheld whatever `policy` says, and that count as private if it has no reason of its own. */
  withheldPaths: ReadonlySet<string>;
}

export function countUnserved(listing: Listing, reason: keyof Listing['unserved']): void {
  listing.unserved[reason] = (listing.unserved[reason] ?? 0) + 1;
}

export function listMappings({ universes }: Layout): [name: string, mapping: Mapping][] {
  return Object.entries(universes ?? { [INFERRED_UNIVERSE]: { folders: [ROOT] } });
}

export function checkCount(notes: number): void {
  if (notes <= LIBRARY_LIMITS.notes) return;
  throw new Refusal('quota-exceeded', `It has over ${LIBRARY_LIMITS.notes} notes. Make a library of a part of it.`);
}

/** The folder of templates that a settings file names, if it names one. */
export function parseTemplateDirectory(path: string, bytes: Buffer | undefined): string[] {
  try {
    const { folder: directory, templates_folder: templates_directory } = JSON.parse(String(bytes));
    const vault = path.replace(TEMPLATE_SETTINGS, '') || ROOT;
    const named = posix.join(vault, directory ?? templates_directory).replace(/\/$/, '');
    return named === vault ? [] : [named];
  } catch {
    return [];
  }
}

function getDirectoryOwners(layout: Layout): Map<string, string> {
  const mappings = listMappings(layout);
  const owners = new Map(
    mappings.flatMap(([name, { folders: directories }]) => directories.map((directory) => [directory, name])),
  );
  // A playground may lie beside its universe's folders, but it takes nothing from another's.
  for (const [name, { playground = [] }] of mappings) {
    for (const directory of playground)
      if (findDeepestMatch(owners, directory) === undefined) owners.set(directory, name);
  }
  return owners;
}

/** Sorts in the order of a key in which 2 comes before 10. */
function sortNaturally<T>(items: T[], getName: (item: T) => string): T[] {
  const keyed = items.map((item) => ({
    item,
    key: getName(item).replace(/\d+/g, (digits) => digits.padStart(12, '0')),
  }));
  return keyed.sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0)).map(({ item }) => item);
}

/** Decides, from paths alone, which files are served and to whom. */
export function* buildListing(files: Iterable<TreeEntry>, layout: Layout, rules: ListingRules): Sliced<Listing> {
  const { policy, templates, withheldPaths } = rules;
  const owners = getDirectoryOwners(layout);
  const universes = new Map(listMappings(layout).map(([name]): [string, ListedNote[]] => [name, []]));
  const listing: Listing = {
    universes,
    owners,
    folders: new Set([ROOT]),
    excluded: policy.matchedExclusions,
    guarded: [],
    withheldDirectories: new Set(),
    unserved: {},
    problems: [],
  };
  const templateDirectories = new Set(templates.map(foldText));

  const holdsTemplates = (directory: string) =>
    !owners.has(directory) &&
    (templateDirectories.has(foldText(directory)) || findDirectoryMeaning(getBaseName(directory)) === 'template');
  const reasonToLeave = (directory: string): keyof Listing['unserved'] | undefined => {
    const above = listAncestors(directory);
    if (above.some((one) => one !== ROOT && getBaseName(one).startsWith('.'))) return 'hidden';
    if (above.some(holdsTemplates)) return 'template';
    return findDeepestMatch(owners, directory) === undefined ? 'unmapped' : undefined;
  };

  const byDirectory = new Map<string, TreeEntry[]>();
  yield* forEachSliced(files, (file) => getOrCreateList(byDirectory, getParentPath(file.path)).push(file));
  for (const stored of sortNaturally([...byDirectory.keys()], (name) => foldText(name).replaceAll('/', '\0'))) {
    const directory = stored.normalize();
    for (const one of listAncestors(directory)) listing.folders.add(one);
    const directoryReason = reasonToLeave(directory);
    const notes: ListedNote[] = [];
    yield* forEachSliced(byDirectory.get(stored) ?? [], (file) => {
      const { path, oid } = file;
      const key = foldText(stripExtension(path));
      const name = getBaseName(path);
      const verdict = policy.getFileVerdict(path);
      const withheld = verdict.reason ?? (withheldPaths.has(path) ? 'private' : undefined);
      const skipped = directoryReason ?? (/^\.(?!md$)/.test(name) ? 'hidden' : undefined);
      // Writers often add their templates to "Excluded files", and copy them all the time.
      const reason = withheld === 'ignored' && skipped === 'template' ? skipped : (withheld ?? skipped);
      const message = reason ? undefined : findServingProblem(file, name);
      if (message) listing.problems.push({ path, message });
      else if (!isNote(name)) return;
      else if (reason) countUnserved(listing, reason);
      else notes.push({ path, oid, folder: directory, key });
      if (withheld) listing.withheldDirectories.add(directory);
      // To rename a conflict copy is how a writer resolves the conflict.
      if (verdict.origin && reason === verdict.reason && reason !== 'conflict') {
        listing.guarded.push({ path, oid, origin: verdict.origin });
      }
    });
    const owned = universes.get(findDeepestMatch(owners, directory) ?? '');
    for (const note of sortNaturally(notes, ({ key }) => getBaseName(key))) owned?.push(note);
    yield;
  }
  return listing;
}

function findServingProblem({ path, kind }: TreeEntry, name: string): string | undefined {
  if (kind === 'submodule') return 'It is a submodule, and those are never followed. `folder:` would serve its notes.';
  if (kind === 'symlink') return isNote(name) || !name.includes('.') ? NOT_FOLLOWED : undefined;
  if (!isNote(name)) return undefined;
  if (name === '.md') return 'It has no name, so it is not served. Give it one.';
  if (isTemplateName(stripExtension(name), getBaseName(getParentPath(path)))) {
    return 'Its name marks it as a template, so it is not served. If it is not one, rename it.';
  }
  const isLong = path.length * 3 > LIBRARY_LIMITS.path && Buffer.byteLength(path) > LIBRARY_LIMITS.path;
  return isLong ? `Its path is longer than ${LIBRARY_LIMITS.path} bytes, so it is not served.` : undefined;
}

/** Takes the notes for which `isPrivate` holds out of `listing`, and counts them. */
export function* removePrivateNotes(listing: Listing, isPrivate: (note: ListedNote) => boolean): Sliced<void> {
  for (const [name, notes] of listing.universes) {
    const served: ListedNote[] = [];
    yield* forEachSliced(notes, (note) => {
      if (!isPrivate(note)) return served.push(note);
      countUnserved(listing, 'private');
      listing.withheldDirectories.add(note.folder);
    });
    listing.universes.set(name, served);
  }
}
