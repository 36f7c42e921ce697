import { KiB, MiB } from './core.ts';

export const LIBRARY_LIMITS = {
  /** Results, books, chapters, links out or backlinks in a page. */
  results: 50,
  /** Lines in a page of a note. */
  lines: 400,
  /** Bytes of a line that a search result shows, unless the match itself is longer. */
  excerpt: 320,
  /** Characters in the text of a `find` or `search`. */
  query: 2000,
  /** Bytes in a note. A larger one is left out and reported. */
  note: 32 * MiB,
  /** Bytes in a note's path. A note with a longer one is left out and reported. */
  path: KiB,
  /** Bytes of front matter that are read for a note's title, aliases and type. */
  frontMatter: 256 * KiB,
  /** YAML tokens in front matter that is more than flat keys and lists. Past it, only the keys that usher uses are read. */
  frontMatterTokens: 10_000,
  /** Characters in a note's title and aliases together. Later aliases are left out and reported. */
  noteNames: 64 * KiB,
  /** Distinct link targets in a note. Later ones are left out and reported. */
  noteLinks: 25_000,
  /** Characters in a note's distinct link targets together. Later ones are left out and reported. */
  noteLinkText: MiB,
  /** Characters of names, link targets and scenes in a universe. A note that doesn't fit is served without its own. */
  metadata: 32 * MiB,
  /** Characters of each note's names, link targets and scenes that don't count towards `metadata`. */
  freeMetadata: 512,
  /** Bytes in Git's listing of a library's files, about 50 for each besides its path. A commit with more is not served. */
  listing: 64 * MiB,
  /** Bytes in a universe's `hybrid` or `draft`. */
  remarks: 4 * KiB,
  /** Notes in a library. A commit with more is not served. */
  notes: 250_000,
  /** Bytes of notes in a library. A commit with more is not served. */
  text: 1024 * MiB,
  /** Problems that a library's status lists. The rest are counted. */
  problems: 1000,
  /** Milliseconds between syncs, and the age at which a lookup syncs first. */
  syncMs: 60_000,
  /** Milliseconds that a lookup, or a message from the human, waits for a sync. */
  syncWaitMs: 5000,
  /** Milliseconds that a remote may stay silent before its fetch is given up. */
  silenceMs: 60_000,
  /** Milliseconds that `library.sync` waits. The sync itself goes on. */
  humanSyncMs: 3_600_000,
} as const;
