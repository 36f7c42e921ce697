import { KiB } from '#bus/protocol/limits/core.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { checkCount, type Listing } from '../mapping/listing.ts';
import { forEachSliced } from '../time-slicing.ts';
import type { IndexedBlob, Segment } from './segment.ts';

/** A segment is indexed anew once less than this share of it is in use. */
const MIN_LIVE_RATIO = 0.75;
/** Each change leaves a small segment, and past this many they are indexed anew as one. */
const SMALL = { bytes: 128 * KiB, most: 32 };

/** Splits the blobs that are needed into those that are indexed already, and the rest in reading order. */
export function* partitionIndexedBlobs(
  { universes }: Listing,
  indexed: (ReadonlyMap<string, IndexedBlob> | undefined)[],
) {
  const needed = new Set<string>();
  checkCount([...universes.values()].reduce((sum, notes) => sum + notes.length, 0));
  for (const notes of universes.values()) yield* forEachSliced(notes, ({ oid }) => needed.add(oid));

  const inUse = new Map<Segment, number>();
  const known = (oid: string) => indexed.find((contents) => contents?.has(oid))?.get(oid);
  yield* forEachSliced(needed, (oid) => {
    const content = known(oid);
    if (content) inUse.set(content.segment, (inUse.get(content.segment) ?? 0) + content.to - content.from);
  });
  const small = [...inUse.keys()].filter(({ text }) => text.length < SMALL.bytes);
  if (small.length > SMALL.most) for (const segment of small) inUse.delete(segment);
  for (const [segment, used] of inUse) if (used < segment.folded.bytes.length * MIN_LIVE_RATIO) inUse.delete(segment);

  const contents = new Map<string, IndexedBlob>();
  const missing: string[] = [];
  yield* forEachSliced(needed, (oid) => {
    const content = known(oid);
    if (content && inUse.has(content.segment)) contents.set(content.oid, content);
    else missing.push(oid);
  });
  return { contents, missing, bytes: [...inUse.values()].reduce((sum, used) => sum + used, 0) };
}

/** What edits replace stays in memory until the next whole build, so that must come before there is much of it. */
export function hasCapacityForEdits(
  built: ReadonlyMap<string, IndexedBlob>,
  edited: typeof built,
  count: number,
): boolean {
  const [held, added] = [sumContentBytes(built), sumContentBytes(edited)];
  const fits = held + added + count * LIBRARY_LIMITS.note <= LIBRARY_LIMITS.text;
  return fits && edited.size + count <= SMALL.most && added <= held * (1 - MIN_LIVE_RATIO) + SMALL.bytes;
}

function sumContentBytes(contents: ReadonlyMap<string, IndexedBlob>): number {
  let bytes = 0;
  for (const { from, to } of contents.values()) bytes += to - from;
  return bytes;
}
