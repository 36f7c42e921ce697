import type { Answers, Queries, SearchResult, SecretList } from '#bus/ports/library.ts';
import type { NoteScope } from '#bus/protocol/library.ts';
import { KiB } from '#bus/protocol/limits/core.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { foldText } from '../fold.ts';
import { compileSearchPattern, findPattern } from '../index/ngram-filter.ts';
import {
  findCharacterStart,
  findFloorIndex,
  getEscapedSize,
  type Segment,
  toFoldedOffset,
  toTextOffset,
} from '../index/segment.ts';
import type { Note, Universe } from '../index/universe.ts';
import type { Sliced } from '../time-slicing.ts';
import { PAGE_BYTES, resolveBook, resolveScope } from './arguments.ts';
import { findSecretEnd, listSecretsIn } from './secrets.ts';

/** Notes that follow each other both in the results' order and in one segment, so they are searched as one text. */
interface NoteRange {
  segment: Segment;
  notes: Note[];
  /** Where each of them begins in the folded text. */
  starts: number[];
  end: number;
}

interface SearchCursor {
  run: number;
  at: number;
  /** How many results come before it. */
  passed: number;
}

/** What is kept for a universe: its runs by scope and book, and where recent pages ended. */
const searchCaches = new WeakMap<Universe, { runs: Map<string, NoteRange[]>; bookmarks: Map<string, SearchCursor> }>();

const MAX_CURSORS = 256;
/** How much is searched, and how many results are passed over, between two chances to pause. */
const STRIDE = { bytes: 512 * KiB, results: 512 };
/** What a result takes besides its path and text. */
const HIT_BYTES = 80;

function listNoteRanges({ notes }: Universe, scope: NoteScope, book: string | undefined): NoteRange[] {
  const runs: NoteRange[] = [];
  for (const note of notes) {
    const { segment, from, to } = note.content;
    if (from === to || note.scope !== scope || (book !== undefined && note.book !== book)) continue;
    let run = runs.at(-1);
    if (run?.segment !== segment || run.end !== from) {
      run = { segment, notes: [], starts: [], end: to };
      runs.push(run);
    }
    run.notes.push(note);
    run.starts.push(from);
    run.end = to;
  }
  return runs;
}

export function* searchText(
  universe: Universe,
  query: Queries['search'],
  withheld: SecretList,
): Sliced<Answers['search']> {
  const { offset = 0 } = query;
  const scope = resolveScope(query.scope);
  const book = query.book === undefined ? undefined : resolveBook(universe, query.book);
  const text = foldText(query.text);
  const results: SearchResult[] = [];
  if (text.includes('\n')) return { results, next: null };

  const memory = searchCaches.get(universe) ?? {
    runs: new Map<string, NoteRange[]>(),
    bookmarks: new Map<string, SearchCursor>(),
  };
  const part = `${scope}\n${book ?? ''}`;
  const runs = memory.runs.get(part) ?? listNoteRanges(universe, scope, book);
  searchCaches.set(universe, memory);
  memory.runs.set(part, runs);

  // Without bookmarks, paging to the end would pass over all the earlier results again for each page.
  const bookmarkAt = (passed: number) => `${part}\n${withheld.secrets.length}\n${passed}\n${text}`;
  let {
    run: index,
    at,
    passed,
  } = (offset > 0 && memory.bookmarks.get(bookmarkAt(offset))) || { run: 0, at: 0, passed: 0 };
  const needle = compileSearchPattern(text);
  let room = PAGE_BYTES;

  for (let searched = 0; index < runs.length; index++, at = 0) {
    const run = runs[index] as NoteRange;
    const { segment } = run;
    const { shifts, lineStarts } = segment;
    for (at = Math.max(at, run.starts[0] as number); at < run.end; ) {
      if (searched > STRIDE.bytes) {
        searched = 0;
        yield;
      }
      const until = Math.min(run.end, at + STRIDE.bytes);
      const found = findPattern(segment.folded, needle, at, until);
      searched += (found < 0 ? until : found) - at + STRIDE.bytes / STRIDE.results;
      if (found < 0) {
        at = until;
        continue;
      }
      const from = toTextOffset(shifts, found);
      const to = toTextOffset(shifts, found + needle.bytes.length - 1) + 1;
      const presentSecrets = listSecretsIn(segment, withheld.secrets);
      const secretEnd = findSecretEnd(segment.text, presentSecrets, from, to);
      // If a part of a credential gave a result, the rest could be guessed letter by letter.
      if (secretEnd !== undefined) {
        at = Math.max(found + 1, toFoldedOffset(shifts, secretEnd));
        continue;
      }
      const line = findFloorIndex(lineStarts, from);
      const start = lineStarts[line] as number;
      const end = (lineStarts[line + 1] as number) - 1;
      if (passed >= offset) {
        const note = run.notes[findFloorIndex(run.starts, found)] as Note;
        const [left, right] = getExcerptBounds(segment.text, start, end, from, to);
        room -= HIT_BYTES + note.pathBytes + getEscapedSize(segment.text, left, right);
        if (results.length === LIBRARY_LIMITS.results || (room < 0 && results.length > 0)) {
          if (memory.bookmarks.size === MAX_CURSORS) memory.bookmarks.clear();
          memory.bookmarks.set(bookmarkAt(passed), { run: index, at: found, passed });
          return { results, next: passed };
        }
        const isSecret = findSecretEnd(segment.text, presentSecrets, start, end) !== undefined;
        const shown = isSecret ? withheld.marker : segment.text.toString('utf8', left, right);
        const hit: SearchResult = { path: note.path, line: line - note.content.firstLine + 1, text: shown, scope };
        if (!isSecret && right - left < end - start) hit.excerpt = true;
        results.push(hit);
      }
      passed++;
      at = toFoldedOffset(shifts, end + 1);
    }
  }
  return { results, next: null };
}

/** The part of a line that shows a match, with as much on both sides as fits. */
function getExcerptBounds(
  text: Buffer,
  start: number,
  end: number,
  from: number,
  to: number,
): [left: number, right: number] {
  // The margin keeps the whole of the match's first and last letter, with their marks.
  const width = Math.max(LIBRARY_LIMITS.excerpt, to - from + 32);
  if (end - start <= width) return [start, end];
  const left = Math.max(start, Math.min(end - width, (from + to - width) >> 1));
  return [findCharacterStart(text, left), findCharacterStart(text, left + width)];
}
