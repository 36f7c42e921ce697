import type { Answers, LinePage, NoteLink, Queries, SecretList } from '#bus/ports/library.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { getJsonSize } from '#bus/protocol/pagination.ts';
import { formatList, formatUnknownValue, quoteValue } from '#bus/protocol/suggestions.ts';
import { foldText } from '../fold.ts';
import { getEdges } from '../index/links.ts';
import { findCharacterStart, getEscapedSize, JSON_BYTES } from '../index/segment.ts';
import type { Note, Universe } from '../index/universe.ts';
import type { Chapter } from '../mapping/chapters.ts';
import { findLeadingNumber } from '../mapping/reading-order.ts';
import { stripExtension } from '../paths.ts';
import type { Sliced } from '../time-slicing.ts';
import { createArgumentError, PAGE_BYTES, resolveBook, resolveScope } from './arguments.ts';
import { findSecretEnd, listSecretsIn } from './secrets.ts';

/** What a line takes besides its text, and a link besides its path. */
const LINE_BYTES = 14;
const LINK_BYTES = 32;

interface Range {
  from?: number;
  /** A byte in the first line. */
  column?: number;
  to?: number;
}

function readLines(note: Note, range: Range, bytes: number, { secrets, marker }: SecretList): LinePage {
  const { segment, firstLine, lineCount, warning } = note.content;
  const { from = 1, column = 0, to = lineCount } = range;
  const { text, lineStarts } = segment;
  const presentSecrets = listSecretsIn(segment, secrets);
  const page: LinePage = { path: note.path, lines: [], next: null };
  if (warning) page.warning = warning;

  let room = bytes - note.pathBytes;
  for (let line = from; line <= Math.min(to, lineCount); line++) {
    const lineStart = lineStarts[firstLine + line - 1] as number;
    const end = (lineStarts[firstLine + line] as number) - 1;
    const start = line === from ? findCharacterStart(text, Math.min(end, lineStart + column)) : lineStart;
    // The whole line goes, since a page could end in the middle of the credential.
    const isSecret = findSecretEnd(text, presentSecrets, lineStart, end) !== undefined;
    const size = isSecret ? marker.length : end - start > room ? end - start : getEscapedSize(text, start, end);
    room -= LINE_BYTES;
    if (size <= room && page.lines.length < LIBRARY_LIMITS.lines) {
      page.lines.push([line, isSecret ? marker : start === end ? '' : text.toString('utf8', start, end)]);
      room -= size;
      continue;
    }
    page.next = line;
    if (line > from) break;
    let cut = start;
    for (; room >= 6; cut++) room -= JSON_BYTES[text[cut] as number] as number;
    cut = findCharacterStart(text, cut);
    page.lines.push([line, text.toString('utf8', start, cut)]);
    page.next_column = cut - lineStart;
    break;
  }
  return page;
}

/** The note at just that path, or else the one whose path differs only as a link's may. */
function indexAt({ notes, byKey }: Universe, path: string): number | undefined {
  const first = byKey.get(foldText(stripExtension(path)));
  if (first === undefined || notes[first]?.path === path) return first;
  const exact = notes.findIndex((note) => note.path === path);
  return exact < 0 ? first : exact;
}

export function* readNoteLines(
  universe: Universe,
  query: Queries['get'],
  withheld: SecretList,
): Sliced<Answers['get']> {
  const index = indexAt(universe, query.path);
  if (index === undefined) return null;
  const { notes, links } = universe;
  const outward = getEdges(links.out, index);
  const inward = getEdges(links.in, index);
  const links_out: NoteLink[] = [];
  const links_in: NoteLink[] = [];
  let used = 0;
  const add = (list: NoteLink[], other: number | undefined) => {
    if (other === undefined) return;
    const { path, scope, pathBytes } = notes[other] as Note;
    list.push(scope === 'playground' ? { path, scope } : { path });
    used += pathBytes + LINK_BYTES;
  };

  // Both lists go on from the same place, so the first page shows some of each.
  const { links_from = 0 } = query;
  const longest = Math.max(outward.length, inward.length);
  let at = links_from;
  for (; at < Math.min(longest, links_from + LIBRARY_LIMITS.results) && used < PAGE_BYTES / 3; at++) {
    add(links_out, outward[at]);
    add(links_in, inward[at]);
  }
  const page = readLines(notes[index] as Note, query, PAGE_BYTES - used, withheld);
  return Object.assign(page, { links_out, links_in, links_next: at < longest ? at : null });
}

function resolveChapter(chapters: readonly Chapter<Note>[], requested: string): Chapter<Note> {
  const exact = chapters.find(({ name }) => name === requested);
  if (exact) return exact;
  const folded = foldText(stripExtension(requested));
  const number = /^\d+(\.\d+)*$/.test(requested) ? findLeadingNumber(requested) : undefined;
  const matches = chapters.filter((one) => (number ? one.number === number : foldText(one.name) === folded));
  if (matches.length === 1) return matches[0] as Chapter<Note>;
  const names = (matches.length > 0 ? matches : chapters).map(({ name }) => name);
  if (matches.length === 0) throw createArgumentError(formatUnknownValue('chapter', requested, names), names);
  throw createArgumentError(
    `Several chapters go by ${quoteValue(requested)}. Ask for one by name: ${formatList(names)}.`,
    names,
  );
}

export function* readManuscript(
  universe: Universe,
  query: Queries['manuscript'],
  withheld: SecretList,
): Sliced<Answers['manuscript']> {
  const scope = resolveScope(query.scope);
  const book = resolveBook(universe, query.book);
  const chapters = universe.books.get(book)?.[scope] ?? [];
  const chapter = query.chapter === undefined ? chapters[0] : resolveChapter(chapters, String(query.chapter));
  if (!chapter)
    throw createArgumentError(`${quoteValue(book)} has no ${scope} chapters. Use library_find to see its notes.`, []);
  const place = { chapter: chapter.name, next_chapter: chapters[chapters.indexOf(chapter) + 1]?.name ?? null };
  return Object.assign(readLines(chapter.note, query, PAGE_BYTES - getJsonSize(place), withheld), place);
}
