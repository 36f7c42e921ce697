import type { Answers, FoundNote, Queries, SecretList } from '#bus/ports/library.ts';
import { NOTE_TYPES } from '#bus/protocol/library.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { getJsonSize } from '#bus/protocol/pagination.ts';
import { foldText } from '../fold.ts';
import { compileSearchPattern, findPattern } from '../index/ngram-filter.ts';
import { findFloorIndex } from '../index/segment.ts';
import type { Note, Universe } from '../index/universe.ts';
import { getFileStem } from '../mapping/chapters.ts';
import { isNote, stripExtension } from '../paths.ts';
import type { Sliced } from '../time-slicing.ts';
import { PAGE_BYTES, requireOneOf, resolveBook, resolveScope } from './arguments.ts';

/** What a result takes besides its path, its book and its name. */
const FOUND_BYTES = 96;

/** Notes that have just that name come first, and then those that have it as a part. */
export function* findNotes(
  universe: Universe,
  query: Queries['find'],
  { secrets }: SecretList,
): Sliced<Answers['find']> {
  const { offset = 0 } = query;
  const scope = resolveScope(query.scope);
  const type = query.type === undefined ? undefined : requireOneOf('type', query.type, NOTE_TYPES);
  const book = query.book === undefined ? undefined : resolveBook(universe, query.book);
  const results: FoundNote[] = [];
  if (query.query.includes('\n')) return { results, next: null };

  const { notes, names, nameStarts } = universe;
  const name = foldText(stripExtension(query.query));
  const passes = name === '' ? [''] : [`\n${name}\n`, isNote(query.query) ? `${name}\n` : name];
  const hidden = secrets.map(foldText);
  const seen = new Set<number>();
  let room = PAGE_BYTES;
  let steps = 0;
  for (const pass of passes) {
    const needle = compileSearchPattern(pass);
    const lead = pass[0] === '\n' ? 1 : 0;
    for (let at = 1 - lead; at < names.bytes.length; ) {
      if (++steps % 256 === 0) yield;
      const found = pass === '' ? at : findPattern(names, needle, at, names.bytes.length);
      if (found < 0) break;
      // A name that holds a credential matches nothing, or the credential could be guessed letter by letter.
      if (pass !== '' && hidden.length > 0 && containsSecret(names.bytes, found + lead, hidden)) {
        at = names.bytes.indexOf(10, found + lead) + 1 - lead;
        continue;
      }
      const index = findFloorIndex(nameStarts, found + lead);
      const note = notes[index] as Note;
      at = (nameStarts[index + 1] as number) - lead;
      const isWanted = note.scope === scope && (!type || note.type === type) && (!book || note.book === book);
      if (!isWanted || seen.has(index) || seen.add(index).size <= offset) continue;

      const { title } = note.content;
      // A note's book and file name are parts of its path, unless the book keeps its chapters elsewhere.
      room -= FOUND_BYTES + note.pathBytes + (title ? getJsonSize(title) : note.pathBytes) + getBookNameBytes(note);
      if (results.length === LIBRARY_LIMITS.results || room < 0) return { results, next: offset + results.length };
      results.push({ path: note.path, name: title ?? getFileStem(note), type: note.type, book: note.book, scope });
    }
  }
  return { results, next: null };
}

function getBookNameBytes({ book, path, pathBytes }: Note): number {
  return book === null ? 0 : path.startsWith(book) ? pathBytes : getJsonSize(book);
}

function containsSecret(names: Buffer, at: number, secrets: readonly string[]): boolean {
  const name = names.toString('utf8', names.lastIndexOf(10, at - 1) + 1, names.indexOf(10, at));
  return secrets.some((secret) => name.includes(secret));
}
