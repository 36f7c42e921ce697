import type { LibraryProblem, Mapping, Overview } from '#bus/ports/library.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { getJsonSize } from '#bus/protocol/pagination.ts';
import { type Books, buildBooks, createNoteClassifier, type NoteClassification } from '../mapping/classify-notes.ts';
import type { ListedNote } from '../mapping/listing.ts';
import { getBaseName } from '../paths.ts';
import { forEachSliced, type Sliced } from '../time-slicing.ts';
import { buildLinkGraph, type Edges } from './links.ts';
import { buildNgramFilter, type FilteredText } from './ngram-filter.ts';
import type { IndexedBlob } from './segment.ts';

export interface NoteSource extends ListedNote {
  content: IndexedBlob;
}

export interface Note extends Omit<NoteSource, 'oid'>, NoteClassification {
  /** What its path takes in a reply. */
  pathBytes: number;
}

/** All that a lookup can reach. It holds nothing of another universe, so there is nothing to filter out. */
export interface Universe {
  mapping: Mapping;
  notes: Note[];
  /** The index of the first note with each key. */
  byKey: Map<string, number>;
  books: Books<Note>;
  links: Record<'out' | 'in', Edges>;
  /** Every note's names, with a line feed before and after each, and where each note's begin. */
  names: FilteredText;
  nameStarts: Uint32Array;
  counts: Overview['counts'];
}

/** A scene that names no note becomes a problem with a message of about this length. */
const SCENE_OVERHEAD = 64;
const TOO_MUCH_METADATA = `Its universe exceeds the limit of ${LIBRARY_LIMITS.metadata} characters of names, links and scenes, so it is served without its own. Leave some notes out with \`exclude\`.`;

/** It is charged for each path, since Git stores one blob for any number of copies, and each is indexed by itself here. */
function getMetadataCost({ names, links, longform }: IndexedBlob): number {
  const scenesLength = longform?.scenes?.reduce((sum, scene) => sum + scene.length + SCENE_OVERHEAD, 0) ?? 0;
  return Math.max(0, names.length + links.length + scenesLength - LIBRARY_LIMITS.freeMetadata);
}

export function* buildUniverse(
  mapping: Mapping,
  sources: readonly NoteSource[],
  problems: LibraryProblem[],
): Sliced<Universe> {
  const shelfOf = createNoteClassifier(mapping);
  const notes: Note[] = [];
  const byKey = new Map<string, number>();
  const counts: Universe['counts'] = { canon: 0, playground: 0 };
  const names = ['\n'];
  const nameStarts = new Uint32Array(sources.length + 1).fill(1);
  let metadataBudget: number = LIBRARY_LIMITS.metadata;
  yield* forEachSliced(sources, (source, index) => {
    const { path, folder: directory, key } = source;
    let { content } = source;
    const metadataCost = getMetadataCost(content);
    if (metadataCost <= metadataBudget) metadataBudget -= metadataCost;
    else content = { ...content, names: '', links: '', longform: undefined, flaw: TOO_MUCH_METADATA };
    const { scope, book, type } = shelfOf(source);
    notes.push({ path, folder: directory, key, content, scope, book, type, pathBytes: getJsonSize(path) });
    if (!byKey.has(key)) byKey.set(key, index);
    counts[scope] = (counts[scope] ?? 0) + 1;
    if (type && scope === 'canon') counts[type] = (counts[type] ?? 0) + 1;
    const own = `${getBaseName(key)}\n${content.names}`;
    names.push(own);
    nameStarts[index + 1] = (nameStarts[index] as number) + Buffer.byteLength(own);
    if (content.warning) problems.push({ path, message: content.warning });
    if (content.flaw) problems.push({ path, message: content.flaw });
  });
  return {
    mapping,
    notes,
    byKey,
    books: yield* buildBooks(mapping, notes, problems),
    links: yield* buildLinkGraph(notes, byKey),
    names: yield* buildNgramFilter(Buffer.from(names.join(''))),
    nameStarts,
    counts,
  };
}
