import type { LibraryProblem, Mapping, MappingReport } from '#bus/ports/library.ts';
import { NOTE_TYPES, type NoteScope, type NoteType } from '#bus/protocol/library.ts';
import { findDeepestMatch, getBaseName, getOrCreateList, isWithin, listAncestors } from '../paths.ts';
import { forEachSliced, type Sliced } from '../time-slicing.ts';
import { type Chapter, findSceneDirectory, listChapters, type NoteInfo } from './chapters.ts';
import { inferMapping } from './infer.ts';
import { findDirectoryMeaning } from './vocabulary.ts';

/** What a mapping makes of a note. */
export interface NoteClassification {
  scope: NoteScope;
  book: string | null;
  type: NoteType | null;
}

export type Books<Note> = Map<string, Record<NoteScope, Chapter<Note>[]>>;

/** @returns a function that gives a note's shelf. It is quickest when a folder's notes come together. */
export function createNoteClassifier({
  books = {},
  types = {},
  playground = [],
}: Mapping): (note: NoteInfo) => NoteClassification {
  const bookAt = new Map<string, string>();
  for (const [book, chapters] of Object.entries(books)) bookAt.set(chapters, book);
  for (const book of Object.keys(books)) bookAt.set(book, book);
  const typeAt = new Map(NOTE_TYPES.flatMap((type) => (types[type] ?? []).map((directory) => [directory, type])));
  const scopeAt = new Map(playground.map((directory) => [directory, 'playground' as const]));

  let last: { folder: string; shelf: NoteClassification } | undefined;
  return ({ folder: directory, content: { type } }) => {
    if (last?.folder !== directory) {
      const [scope = 'canon', book = null] = [
        findDeepestMatch(scopeAt, directory),
        findDeepestMatch(bookAt, directory),
      ] as const;
      last = { folder: directory, shelf: { scope, book, type: findDeepestMatch(typeAt, directory) ?? null } };
    }
    return type && type !== 'chapter' ? { ...last.shelf, type } : last.shelf;
  };
}

/** Each book's chapters in each scope. */
export function* buildBooks<Note extends NoteInfo & NoteClassification>(
  { books = {} }: Mapping,
  notes: readonly Note[],
  problems: LibraryProblem[],
): Sliced<Books<Note>> {
  const byBook = new Map<string | null, Note[]>();
  yield* forEachSliced(notes, (note) => note.book !== null && getOrCreateList(byBook, note.book).push(note));
  const all: Books<Note> = new Map();
  for (const [book, directory] of Object.entries(books)) {
    const own = byBook.get(book) ?? [];
    // Where chapters share the book's folder with everything else, a note that has a type is not one of them,
    // unless an index says so.
    const isMixed = directory === book && !own.some((note) => findSceneDirectory(note) === directory);
    const canon = own.filter((note) => note.scope === 'canon' && !(isMixed && note.type));
    const trials = own.filter((note) => note.scope === 'playground' && note.type === null);
    all.set(book, {
      canon: yield* listChapters(directory, book, canon, problems),
      playground: yield* listChapters(findPlaygroundChapters(directory, trials), '', trials, []),
    });
  }
  return all;
}

/** A playground's chapters are those among the book's own, or in a folder named for them, or else all its notes. */
function findPlaygroundChapters(chapters: string, trials: readonly NoteInfo[]): string {
  const directories = [...new Set(trials.map(({ folder: directory }) => directory))];
  if (directories.some((directory) => isWithin(directory, chapters))) return chapters;
  const above = directories.flatMap(listAncestors);
  const named = above.find((directory) => findDirectoryMeaning(getBaseName(directory)) === 'chapter');
  return named ?? above.find((one) => directories.every((directory) => isWithin(directory, one))) ?? chapters;
}

/** A mapping with what it leaves out inferred, and how many notes each of its parts takes in. */
export function* buildMappingReport(declared: Mapping, notes: readonly NoteInfo[]): Sliced<MappingReport> {
  const guess = yield* inferMapping(notes);
  const { folders: directories, books = guess.books, types = guess.types, playground = guess.playground } = declared;
  const mapping = { ...declared, folders: directories, books, types, playground };
  const shelfOf = createNoteClassifier(mapping);
  const shelved: (NoteInfo & NoteClassification)[] = [];
  const counts = new Map([...Object.values(types).flat(), ...playground].map((directory) => [directory, 0]));
  yield* forEachSliced(notes, (note) => {
    shelved.push({ ...note, ...shelfOf(note) });
    for (const directory of listAncestors(note.folder))
      if (counts.has(directory)) counts.set(directory, (counts.get(directory) ?? 0) + 1);
  });
  const chapters = [...(yield* buildBooks(mapping, shelved, []))].map(([book, { canon }]) => [book, canon.length]);
  const named = new Set([...Object.keys(books), ...counts.keys()]);
  const guessed = [...Object.keys(guess.books), ...Object.values(guess.types).flat(), ...guess.playground];
  return {
    mapping,
    unlisted: guessed.filter((directory) => !named.has(directory)),
    inferred: (['books', 'types', 'playground'] as const).filter((key) => declared[key] === undefined),
    notes: notes.length,
    chapters: Object.fromEntries(chapters),
    counts: Object.fromEntries(counts),
  };
}
