import type { NoteType } from '#bus/protocol/library.ts';
import type { FilteredText } from './ngram-filter.ts';

/** Pairs of positions that stand for the same place. From each pair to the next, the two texts keep step. */
export interface OffsetMap {
  inText: Uint32Array;
  inFolded: Uint32Array;
}

/** The text of many notes, end to end, outside the JavaScript heap. It never changes, and commits share it. */
export interface Segment {
  /** UTF-8, with a line feed after every line. */
  text: Buffer;
  /** Where each line begins, and then where the text ends. */
  lineStarts: Uint32Array;
  folded: FilteredText;
  shifts: OffsetMap;
}

/** A Longform index: the folder of its scenes, from its own, and their names in reading order. */
export interface Longform {
  folder: string;
  /** Missing if the note is the whole manuscript. */
  scenes?: string[];
}

/** What a note's bytes say, whatever its path. */
export interface NoteMetadata {
  title?: string;
  /** Its folded title, opening heading and aliases, each followed by a line feed. */
  names: string;
  type?: NoteType | 'chapter';
  longform?: Longform;
  /** Whether it has the property or the tag `private`. */
  isPrivate?: true;
  /** The folded targets of its links, with line feeds between. */
  links: string;
  /** What is wrong with its text, for whoever reads it. */
  warning?: string;
  /** What is wrong with its front matter or its links, for its writer. */
  flaw?: string;
}

/** A blob in its segment. */
export interface IndexedBlob extends NoteMetadata {
  oid: string;
  segment: Segment;
  firstLine: number;
  lineCount: number;
  /** Its place in the folded text. */
  from: number;
  to: number;
}

/** The index of the last value that is not above this one. */
export function findFloorIndex(sorted: ArrayLike<number>, value: number): number {
  let low = 0;
  for (let high = sorted.length - 1; low < high; ) {
    const middle = (low + high + 1) >> 1;
    if ((sorted[middle] as number) <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

function mapOffset(here: Uint32Array, there: Uint32Array, at: number): number {
  const i = findFloorIndex(here, at);
  const moved = (there[i] as number) + at - (here[i] as number);
  // A place inside a letter that folding made longer stays inside that letter.
  return i + 1 < there.length ? Math.min(moved, (there[i + 1] as number) - 1) : moved;
}

export function toTextOffset({ inText, inFolded }: OffsetMap, at: number): number {
  return mapOffset(inFolded, inText, at);
}

export function toFoldedOffset({ inText, inFolded }: OffsetMap, at: number): number {
  return mapOffset(inText, inFolded, at);
}

/** The start of the character that a byte is part of. */
export function findCharacterStart(text: Buffer, at: number): number {
  let start = at;
  while (((text[start] as number) & 0xc0) === 0x80) start--;
  return start;
}

/** What each byte takes in a JSON string, which is how an agent gets it. */
export const JSON_BYTES = Uint8Array.from({ length: 256 }, (_, byte) =>
  byte < 128 ? JSON.stringify(String.fromCharCode(byte)).length - 2 : 1,
);

export function getEscapedSize(text: Buffer, from: number, to: number): number {
  let size = 0;
  for (let at = from; at < to; at++) size += JSON_BYTES[text[at] as number] as number;
  return size;
}
