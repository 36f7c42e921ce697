import { posix } from 'node:path';
import type { LibraryProblem } from '#bus/ports/library.ts';
import { ROOT } from '#bus/protocol/library.ts';
import { formatList, quoteValue } from '#bus/protocol/suggestions.ts';
import { foldText } from '../fold.ts';
import type { NoteMetadata } from '../index/segment.ts';
import { getBaseName, getOrCreateList, isWithin, stripExtension } from '../paths.ts';
import { forEachSliced, type Sliced } from '../time-slicing.ts';
import { findLeadingNumber, getCommonPrefix, getReadingOrderKey } from './reading-order.ts';

/** What deciding on books and chapters needs to know of a note. */
export interface NoteInfo {
  path: string;
  folder: string;
  content: NoteMetadata;
}

export interface Chapter<Note> {
  /** Its file name without the extension, with its folders too where two share that. */
  name: string;
  number: string | undefined;
  note: Note;
}

const NO_CHAPTER =
  /^[\d\s._-]*(readme([._-]\w{2,5})?|(chapters?[ _-])?index|contents|table of contents|toc|目录|目次)$/;

export const getFileStem = ({ path }: NoteInfo) => stripExtension(getBaseName(path));

/** Where the scenes of a Longform index are, if the note is one. */
export function findSceneDirectory({ folder: directory, content: { longform } }: NoteInfo): string | undefined {
  return longform && posix.join(directory, longform.folder.normalize()).replace(/\/$/, '');
}

/** The chapters in a folder, in reading order. `notes` are those of one book and one scope. */
export function* listChapters<Note extends NoteInfo>(
  directory: string,
  book: string,
  notes: readonly Note[],
  problems: LibraryProblem[],
): Sliced<Chapter<Note>[]> {
  const indexes = notes.filter((note) => findSceneDirectory(note) === directory);
  const index = indexes.find(({ content }) => content.longform?.scenes);
  const below = ({ path }: NoteInfo) =>
    stripExtension(path.normalize()).slice(directory === ROOT ? 0 : directory.length + 1);
  const inside = notes.filter((note) => isWithin(note.folder, directory));

  let ordered: Note[];
  if (index) ordered = listScenes(index, new Map(inside.map((note) => [foldText(below(note)), note])), problems);
  else {
    const kept: Note[] = [];
    yield* forEachSliced(indexes.length > 0 ? indexes : inside, (note) => {
      // A book that keeps its chapters in its own folder keeps other things there too, in folders that aren't parts.
      const isAside = directory === book && note.folder !== directory && findLeadingNumber(below(note)) === undefined;
      const isAbout = NO_CHAPTER.test(foldText(getFileStem(note))) || note.content.longform?.scenes;
      if (!isAside && !isAbout) kept.push(note);
    });
    const lead = getCommonPrefix(kept.map(getFileStem));
    const keyed: { note: Note; key: string }[] = [];
    yield* forEachSliced(kept, (note) => keyed.push({ note, key: getReadingOrderKey(below(note), lead) }));
    ordered = keyed.sort((a, b) => (a.key < b.key ? -1 : a.key > b.key ? 1 : 0)).map(({ note }) => note);
    // A note named after its folder is the folder's index, unless it is all that there is.
    if (ordered.length > 1) ordered = ordered.filter((note) => below(note) !== getBaseName(directory));
  }

  const byStem = new Map<string, Note[]>();
  yield* forEachSliced(ordered, (note) => getOrCreateList(byStem, foldText(getFileStem(note))).push(note));
  const byExactStem = new Map<string, Note[]>();
  yield* forEachSliced(ordered, (note) =>
    getOrCreateList(byExactStem, `${note.folder}/${getFileStem(note)}`).push(note),
  );
  const chapters: Chapter<Note>[] = [];
  const byNumber = new Map<string, Chapter<Note>[]>();
  yield* forEachSliced(ordered, (note) => {
    const stem = getFileStem(note);
    const namesakes = byStem.get(foldText(stem)) ?? [];
    const isTwin = getOrCreateList(byExactStem, `${note.folder}/${stem}`).length > 1;
    const name = isTwin ? note.path : namesakes.length > 1 ? below(note) : stem;
    const chapter = { name, number: findLeadingNumber(stem), note };
    chapters.push(chapter);
    if (chapter.number) getOrCreateList(byNumber, `${note.folder}/${chapter.number}`).push(chapter);
  });
  for (const [first, ...others] of byNumber.values()) {
    if (!first || others.length === 0) continue;
    const names = formatList(others.map(({ name }) => quoteValue(name)));
    const message = `It shares the chapter number ${first.number} with ${names}. Each must be asked for by name.`;
    problems.push({ path: first.note.path, message });
  }
  return chapters;
}

function listScenes<Note extends NoteInfo>(index: Note, byName: Map<string, Note>, problems: LibraryProblem[]): Note[] {
  const scenes = new Set<Note>();
  for (const name of index.content.longform?.scenes ?? []) {
    const scene = byName.get(foldText(name));
    if (scene) scenes.add(scene);
    else problems.push({ path: index.path, message: `It lists the scene ${quoteValue(name)}, which is not served.` });
  }
  return [...scenes];
}
