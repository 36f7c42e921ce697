import type { WireError } from '../protocol/errors.ts';
import type { NoteScope, NoteType } from '../protocol/library.ts';
import type { Environment } from './host.ts';

/** Where a universe's notes are. Folders go from the library's root, in composed form, and `.` is the root. */
export interface Mapping {
  folders: string[];
  /** Each book's folder, with the folder of its chapters. */
  books?: Record<string, string>;
  types?: Partial<Record<NoteType, string[]>>;
  playground?: string[];
  hybrid?: Record<string, unknown>;
  draft?: Record<string, unknown>;
}

/** Which of a library's notes are served, and to which universe. */
export interface Layout {
  universes?: Record<string, Mapping>;
  /** Directories, notes and glob patterns that are never served. */
  exclude: string[];
  /** Directories, notes and glob patterns that are served although a default would withhold them. */
  include?: string[];
}

/** `private` is a directory's name or a marker in the note, and `ignored` is Obsidian's "Excluded files". */
export type WithholdingReason = 'excluded' | 'private' | 'ignored' | 'chat' | 'conflict';

export interface PrunedMirror {
  project: string;
  freed_bytes: number;
}

export type LibrarySource = { remote: string; branch?: string } | { folder: string };

/** A library as the team file declares it now. */
export interface LibrarySpec extends Layout {
  team: string;
  project: string;
  source: LibrarySource;
  /** Differs whenever anything else here does. */
  key: string;
}

export interface LibraryRef {
  spec: LibrarySpec;
  env: Environment;
}

export interface LinePage {
  path: string;
  lines: [line: number, text: string][];
  next: number | null;
  /** Where the last line goes on, if it was cut. */
  next_column?: number;
  /** Why the text may not be what its writer sees. */
  warning?: string;
}

export interface NoteLink {
  path: string;
  scope?: 'playground';
}

export interface FoundNote {
  path: string;
  name: string;
  type: NoteType | null;
  book: string | null;
  scope: NoteScope;
}

export interface SearchResult {
  path: string;
  line: number;
  text: string;
  scope: NoteScope;
  /** Whether `text` is only a part of the line. */
  excerpt?: true;
}

export interface Overview extends Required<Pick<Mapping, 'types' | 'playground'>>, Pick<Mapping, 'hybrid' | 'draft'> {
  books: string[];
  chapters?: string[];
  /** How many notes there are in each scope, and of each type in canon. */
  counts: Partial<Record<NoteScope | NoteType, number>>;
  next: number | null;
}

/** Each lookup's arguments besides its universe. */
export interface Queries {
  find: { query: string; type?: string; book?: string; scope?: string; offset?: number };
  get: { path: string; from?: number; column?: number; links_from?: number };
  search: { text: string; book?: string; scope?: string; offset?: number };
  manuscript: { book: string; scope?: string; chapter?: string | number; from?: number; column?: number; to?: number };
  universe: { book?: string; offset?: number };
}

export interface Answers {
  find: { results: FoundNote[]; next: number | null };
  get: (LinePage & { links_out: NoteLink[]; links_in: NoteLink[]; links_next: number | null }) | null;
  search: { results: SearchResult[]; next: number | null };
  manuscript: LinePage & { chapter: string; next_chapter: string | null };
  universe: Overview;
}

export type Lookup = keyof Queries;
export type LookupResult<Answer> = Answer extends null ? null : Answer & { commit: string; stale?: true };

/** The credentials that no answer may show or confirm, even in part, and what stands in for a line that holds one. */
export interface SecretList {
  secrets: readonly string[];
  marker: string;
}

export interface LibraryProblem {
  path: string;
  message: string;
}

export interface SyncProgress {
  step: 'fetching' | 'indexing';
  /** Objects or notes, where the number is known. */
  done: number;
  total: number;
}

export interface LibraryStatus {
  project: string;
  source: string;
  served: string | null;
  /** When the last attempt ended, failed or not. */
  last_fetch: string | null;
  last_error: WireError | null;
  /** The commit that waits to be accepted. */
  diverged: string | null;
  syncing: SyncProgress | null;
  /** The number of notes in each universe. */
  universes: Record<string, number>;
  /** How many notes are left out on purpose, by the reason. */
  unserved: Partial<Record<'hidden' | 'template' | 'unmapped' | WithholdingReason, number>>;
  problems: LibraryProblem[];
  /** How many more there are than are listed. */
  more_problems: number;
}

/** A universe's mapping for its writer to check, with what is missing from the team file inferred. */
export interface MappingReport {
  mapping: Mapping;
  /** The keys of `mapping` that the team file doesn't give. */
  inferred: (keyof Mapping)[];
  /** Folders that look like a book, a type or a playground, and that the team file doesn't list. */
  unlisted: string[];
  notes: number;
  /** The chapters of each book. */
  chapters: Record<string, number>;
  /** The notes under each folder of `types` and `playground`. */
  counts: Record<string, number>;
}

export interface SyncRequest {
  /** Whether a sync that is under way is too old to count, so that another must follow it. */
  force?: boolean;
  /** The commit to serve even though it rewrites history, or may disclose withheld notes. */
  accept?: string;
  /** How long to wait. Without it, until the sync ends. */
  waitMs?: number;
}

/** The mirrors and their indexes. Only `lookup` words its refusals for an agent. */
export interface Libraries {
  /** Names the team's libraries. Its others are closed now, and these once the signal aborts and none takes over. */
  keep(team: string, projects: readonly string[], signal: AbortSignal): void;
  /** How many milliseconds a lookup should wait for a sync, or nothing if the library is fresh. */
  getSyncWaitMs(library: LibraryRef): number | undefined;
  /** A failure is not thrown, but shows in the status. */
  sync(library: LibraryRef, request: SyncRequest): Promise<void>;
  /** @param waitMs how long to wait for the syncs that are under way */
  status(library: LibraryRef, waitMs?: number): Promise<LibraryStatus>;
  lookup<Name extends Lookup>(
    library: LibraryRef,
    name: Name,
    query: Queries[Name] & { universe: string },
    withheld: SecretList,
  ): LookupResult<Answers[Name]> | Promise<LookupResult<Answers[Name]>>;
  file(library: LibraryRef, path: string): Promise<{ commit: string; path: string; text: string; warning?: string }>;
  map(library: LibraryRef): Promise<{ commit: string; universes: Record<string, MappingReport> }>;
  /**
   * Drops every snapshot that is neither served nor held from the mirrors of `libraries`, which must be all of the
   * team's, and removes the mirrors of its former libraries. It rejects if Git fails.
   */
  prune(team: string, libraries: readonly LibraryRef[]): Promise<PrunedMirror[]>;
  /** Whether a clone of `repoRemote` would bypass what `library` withholds. It reads only this machine's files. */
  isInRepository(library: LibraryRef, repoRemote: string): Promise<boolean>;
}

export interface LibraryPorts {
  libraries: Libraries;
}
