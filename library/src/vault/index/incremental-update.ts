import { isDeepStrictEqual } from 'node:util';
import type { TreeEntry } from '../../git/objects.ts';
import { foldText } from '../fold.ts';
import { TEMPLATE_SETTINGS } from '../mapping/listing.ts';
import { isNote, stripExtension } from '../paths.ts';
import { APP_SETTINGS } from '../privacy/obsidian-filters.ts';
import type { IndexedBlob, NoteMetadata } from './segment.ts';
import type { Note, Universe } from './universe.ts';

/** A served note whose text has changed. */
export interface NoteEdit {
  universe: string;
  index: number;
  oid: string;
}

/** The changed files as edits, or nothing if one of them could change which notes are served. */
export function toNoteEdits(
  universes: ReadonlyMap<string, Universe>,
  changed: readonly TreeEntry[],
): NoteEdit[] | undefined {
  const edits: NoteEdit[] = [];
  for (const { path, oid } of changed) {
    if (TEMPLATE_SETTINGS.test(path) || APP_SETTINGS.test(path)) return undefined;
    if (!isNote(path)) continue;
    const key = foldText(stripExtension(path));
    const [edit] = [...universes].flatMap(([universe, { notes, byKey }]) => {
      const index = byKey.get(key) ?? -1;
      return notes[index]?.path === path ? { universe, index, oid } : [];
    });
    if (!edit) return undefined;
    edits.push(edit);
  }
  return edits;
}

const getNoteMetadata = ({ oid, segment, firstLine, lineCount, from, to, ...facts }: IndexedBlob): NoteMetadata =>
  facts;

/**
 * The universes with the edits' new text, or nothing if a note's names, type or links changed too. Most saves change
 * only prose, and then all that was worked out from the notes still holds.
 */
export function applyNoteEdits(
  universes: ReadonlyMap<string, Universe>,
  edits: readonly NoteEdit[],
  contents: ReadonlyMap<string, IndexedBlob>,
): Map<string, Universe> | undefined {
  const all = new Map(universes);
  for (const { universe: name, index, oid } of edits) {
    const universe = all.get(name) as Universe;
    const [old, content] = [universe.notes[index] as Note, contents.get(oid)];
    if (!content || !isDeepStrictEqual(getNoteMetadata(content), getNoteMetadata(old.content))) return undefined;
    const note = { ...old, content };
    const books = new Map(universe.books);
    const book = old.book === null ? undefined : books.get(old.book);
    if (book) {
      const chapters = book[old.scope].map((chapter) => (chapter.note === old ? { ...chapter, note } : chapter));
      books.set(old.book as string, { ...book, [old.scope]: chapters });
    }
    all.set(name, { ...universe, notes: universe.notes.with(index, note), books });
  }
  return all;
}
