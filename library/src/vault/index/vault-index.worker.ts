import type { Environment } from '#bus/ports/host.ts';
import { getErrorMessage, Refusal } from '#bus/protocol/errors.ts';
import { MiB } from '#bus/protocol/limits/core.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { readBlobs } from '../../git/objects.ts';
import { readNote } from '../notes/note.ts';
import { runSliced } from '../time-slicing.ts';
import { runWorkerJob } from '../workers.ts';
import { foldBytes } from './fold-bytes.ts';
import { checkAvailableMemory } from './memory.ts';
import { buildNgramFilter } from './ngram-filter.ts';
import { OffsetList } from './offset-list.ts';
import { type IndexedBlob, type NoteMetadata, type Segment, toFoldedOffset } from './segment.ts';

/** A segment is what a change can make us index again, and what the daemon takes in without a pause. */
const SEGMENT_BYTES = 2 * MiB;
const SEGMENT_NOTES = 1000;
const SHORT_LINE_BYTES = 8;
const LINE_FEED = 0x0a;
/** UTF-16 grows by at most half when it is decoded. Only invalid bytes grow more, to three bytes each. */
const MAX_DECODED_BYTES = LIBRARY_LIMITS.note * 1.5;

export interface IndexInput {
  gitDir: string;
  env: Environment;
  /** The blobs in reading order, with line feeds between. */
  oids: string;
  /** How many more bytes the library may hold. */
  room: number;
  /** Shared memory, in which the thread keeps the index in `oids` of the blob that it is at. */
  cursor: Int32Array;
}

/** A finished segment. Each of its contents refers to it. */
export type IndexedSegment = { segment: Segment; contents: IndexedBlob[] };

/** A blob that could not be indexed. */
export type IndexFailure = { oid: string; cause: string };

export type IndexEvent = IndexedSegment | IndexFailure;

interface PendingNote {
  oid: string;
  facts: NoteMetadata;
  text: string;
  size: number;
}

async function buildSegment(notes: readonly PendingNote[]): Promise<IndexedSegment> {
  const size = notes.reduce((sum, note) => sum + note.size, 0);
  const text = Buffer.allocUnsafeSlow(size);
  const starts = new OffsetList();
  const firstLines = [0];
  let end = 0;
  for (const note of notes) {
    const start = end;
    end += text.write(note.text, end);
    firstLines.push((firstLines.at(-1) as number) + pushLineStarts(starts, text, start, end));
  }
  const { folded, shifts } = foldBytes(text);
  const lineStarts = starts.toArray();
  const segment = { text, lineStarts, folded: await runSliced(buildNgramFilter(folded)), shifts };
  const contents = notes.map(({ oid, facts }, i): IndexedBlob => {
    const [firstLine = 0, nextLine = 0] = firstLines.slice(i, i + 2);
    const [from = 0, to = 0] = [firstLine, nextLine].map((line) => toFoldedOffset(shifts, lineStarts[line] ?? 0));
    return { oid, segment, firstLine, lineCount: nextLine - firstLine, from, to, ...facts };
  });
  return { segment, contents };
}

/** @returns the number of lines from `start` up to `end` */
function pushLineStarts(starts: OffsetList, text: Buffer, start: number, end: number): number {
  let lineCount = 0;
  for (let offset = start; offset < end; lineCount++) {
    // A call of `indexOf` costs as much as reading a short line.
    const scanEnd = offset + SHORT_LINE_BYTES;
    while (offset < scanEnd && text[offset] !== LINE_FEED) offset++;
    offset = (offset < scanEnd ? offset : text.indexOf(LINE_FEED, offset)) + 1;
    starts.push(offset);
  }
  return lineCount;
}

async function parseBlob(oid: string, bytes: Buffer): Promise<PendingNote> {
  const { text, facts } = await readNote(bytes);
  const size = Buffer.byteLength(text);
  if (size > MAX_DECODED_BYTES + 1) throw new RangeError(`It has over ${MAX_DECODED_BYTES / MiB} MiB as UTF-8`);
  return { oid, facts, text, size };
}

runWorkerJob<IndexInput, IndexEvent, void>(async ({ gitDir, env, oids, room, cursor }, tell, signal) => {
  let pending: PendingNote[] = [];
  let size = 0;
  let left = room;

  /** Sends `notes` as one segment. If that fails it bisects them, so that only the notes at fault are left out. */
  const sendSegment = async (notes: readonly PendingNote[]): Promise<void> => {
    try {
      const news = await buildSegment(notes);
      const { text, lineStarts, folded, shifts } = news.segment;
      const arrays = [text, lineStarts, folded.bytes, folded.filter, shifts.inText, shifts.inFolded];
      tell(
        news,
        arrays.map(({ buffer }) => buffer as ArrayBuffer),
      );
    } catch (error) {
      if (notes.length === 1) return tell({ oid: (notes[0] as PendingNote).oid, cause: getErrorMessage(error) });
      await sendSegment(notes.slice(0, notes.length >> 1));
      await sendSegment(notes.slice(notes.length >> 1));
    }
  };
  const flush = async () => {
    if (pending.length > 0) await sendSegment(pending);
    pending = [];
    size = 0;
  };

  let blobCount = 0;
  for await (const { oid, bytes } of readBlobs(oids.split('\n'), LIBRARY_LIMITS.note, { gitDir, env, signal })) {
    cursor[0] = blobCount++;
    if (!bytes) continue;
    if (pending.length === SEGMENT_NOTES || size + bytes.length > SEGMENT_BYTES) await flush();
    let note: PendingNote;
    try {
      // One check covers a segment, since a note that would overfill one begins the next.
      if (pending.length === 0) checkAvailableMemory(Math.max(bytes.length, SEGMENT_BYTES));
      note = await parseBlob(oid, bytes);
    } catch (error) {
      tell({ oid, cause: getErrorMessage(error) });
      continue;
    }
    left -= note.size;
    if (left < 0) {
      const limit = LIBRARY_LIMITS.text / MiB;
      throw new Refusal('quota-exceeded', `It has over ${limit} MiB of notes. Leave some out with \`exclude\`.`);
    }
    pending.push(note);
    size += note.size;
    if (size >= SEGMENT_BYTES) await flush();
  }
  await flush();
});
