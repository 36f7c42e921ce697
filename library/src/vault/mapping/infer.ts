import type { Mapping } from '#bus/ports/library.ts';
import { ROOT } from '#bus/protocol/library.ts';
import { findDeepestMatch, getBaseName, getOrCreateList, getParentPath, listAncestors } from '../paths.ts';
import { forEachSliced, type Sliced } from '../time-slicing.ts';
import { findSceneDirectory, getFileStem, type NoteInfo } from './chapters.ts';
import { findLeadingNumber, isCalledChapter } from './reading-order.ts';
import { findDirectoryMeaning, type Meaning, toNoteType } from './vocabulary.ts';

/** Where a book has several such folders, the first of these is its manuscript. */
const HOLDS_CHAPTERS: readonly (Meaning | undefined)[] = ['chapter', 'manuscript', 'scene'];
const VOLUME = /^[^\p{L}]*(book|volume|vol|novel|novella)(?!\p{L})/iu;
const PART = /^[^\p{L}]*(part|act)(?!\p{L})/iu;

export type InferredMapping = Required<Pick<Mapping, 'books' | 'types' | 'playground'>>;

/** Works out books, types and playgrounds from the names of folders and notes, front matter and Longform indexes. */
export function* inferMapping(notes: readonly NoteInfo[]): Sliced<InferredMapping> {
  const byDirectory = new Map<string, NoteInfo[]>();
  yield* forEachSliced(notes, (note) => getOrCreateList(byDirectory, note.folder).push(note));
  const meanings = new Map<string, Meaning>();
  yield* forEachSliced(new Set([...byDirectory.keys()].flatMap(listAncestors)), (directory) => {
    const meaning = findDirectoryMeaning(getBaseName(directory));
    if (meaning) meanings.set(directory, meaning);
  });

  const inferred: InferredMapping = { books: {}, types: {}, playground: [] };
  for (const [directory, meaning] of meanings) {
    if (findDeepestMatch(meanings, getParentPath(directory)) === meaning) continue;
    const type = toNoteType(meaning);
    if (type) {
      inferred.types[type] ??= [];
      inferred.types[type].push(directory);
    }
    if (meaning === 'playground') inferred.playground.push(directory);
  }

  const books = new Map<string, { chapters: string; rank: number }>();
  const propose = (book: string, chapters: string, rank: number) => {
    if (rank < (books.get(book)?.rank ?? Number.POSITIVE_INFINITY)) books.set(book, { chapters, rank });
  };
  for (const [directory, own] of byDirectory) {
    const above = listAncestors(directory);
    if (above.some((one) => meanings.get(one) === 'playground')) continue;
    const indexes = own.filter(({ content }) => content.longform);
    for (const index of indexes)
      propose(directory, findSceneDirectory(index) ?? directory, index.content.longform?.scenes ? -2 : -1);
    // `Research/Chapters` and `Summaries/Chapter 1` are about chapters.
    if (above.some((one) => toNoteType(meanings.get(one)))) continue;

    const named = above.filter((one) => HOLDS_CHAPTERS.includes(meanings.get(one)));
    const volume = above
      .slice(0, Math.max(0, above.indexOf(named[0] ?? '')))
      .find((one) => VOLUME.test(getBaseName(one)));
    if (volume) propose(volume, volume, HOLDS_CHAPTERS.length);
    else if (named[0])
      propose(findBookDirectory(named[0], meanings), named[0], HOLDS_CHAPTERS.indexOf(meanings.get(named[0])));
    else if (yield* areChapters(own, VOLUME.test(getBaseName(directory)) || PART.test(getBaseName(directory)))) {
      const whole = above.find((one) => !PART.test(getBaseName(one)) && !isCalledChapter(getBaseName(one))) ?? ROOT;
      propose(whole, whole, HOLDS_CHAPTERS.length);
    }
  }
  // The scenes of a Longform book are not a second book.
  const taken = new Set([...books].filter(([book, { chapters }]) => book !== chapters).map(([, one]) => one.chapters));
  const found = [...books].filter(([book]) => !taken.has(book));
  inferred.books = Object.fromEntries(found.map(([book, { chapters }]) => [book, chapters]));
  return inferred;
}

function findBookDirectory(chapters: string, meanings: ReadonlyMap<string, Meaning>): string {
  return listAncestors(chapters).find((one) => !HOLDS_CHAPTERS.includes(meanings.get(one))) ?? ROOT;
}

/** Whether most of a folder's notes call themselves chapters. In a folder called a book, a number is enough. */
function* areChapters(notes: readonly NoteInfo[], isBook: boolean): Sliced<boolean> {
  let count = 0;
  yield* forEachSliced(notes, (note) => {
    const stem = getFileStem(note);
    if (note.content.type === 'chapter' || isCalledChapter(stem) || (isBook && findLeadingNumber(stem))) count++;
  });
  return count * 2 >= notes.length;
}
