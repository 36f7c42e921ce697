import { posix } from 'node:path';
import { ROOT } from '#bus/protocol/library.ts';
import { getParentPath, listAncestors } from '../paths.ts';
import { forEachSliced, type Sliced } from '../time-slicing.ts';
import type { NoteMetadata } from './segment.ts';

/** How many links are resolved between two chances to pause. */
const LINKS_PER_STEP = 256;

interface LinkSource {
  key: string;
  content: NoteMetadata;
}

/** For each note, by its index, the indexes of others: those from `starts[i]` up to `starts[i + 1]` of `notes`. */
export interface Edges {
  starts: Uint32Array;
  notes: Uint32Array;
}

export function getEdges({ starts, notes }: Edges, index: number): Uint32Array {
  return notes.subarray(starts[index], starts[index + 1]);
}

/** Resolves links as Obsidian does, but among these notes only: to a link, another universe doesn't exist. */
export function* buildLinkGraph(
  notes: readonly LinkSource[],
  byKey: ReadonlyMap<string, number>,
): Sliced<Record<'out' | 'in', Edges>> {
  const keyAt = (index: number) => (notes[index] as LinkSource).key;
  /** For each way of ending a path, the first note that ends so, and all of them where there are several. */
  const byEnding = new Map<string, number>();
  const rivals = new Map<string, number[]>();
  yield* forEachSliced(notes, ({ key }, index) => {
    for (let slash = key.indexOf('/'); slash >= 0; slash = key.indexOf('/', slash + 1)) {
      const ending = key.slice(slash + 1);
      const first = byEnding.get(ending);
      if (first === undefined) byEnding.set(ending, index);
      else if (rivals.has(ending)) rivals.get(ending)?.push(index);
      else rivals.set(ending, [first, index]);
    }
  });

  /** For each shared ending that a link has asked for, the shortest path that ends so under each folder. */
  const shortest = new Map<string, Map<string, number>>();
  const nearest = (ending: string, directory: string): number | undefined => {
    let under = shortest.get(ending);
    if (!under) {
      under = new Map();
      for (const index of rivals.get(ending) ?? []) {
        for (const above of listAncestors(getParentPath(keyAt(index)))) {
          const best = under.get(above);
          if (best === undefined || keyAt(index).length < keyAt(best).length) under.set(above, index);
        }
      }
      shortest.set(ending, under);
    }
    return under.get(directory) ?? under.get(ROOT);
  };

  const resolve = (target: string, from: string): number | undefined => {
    if (target[0] === '/') return byKey.get(target.slice(1));
    if (target[0] === '.' || target.includes('/.')) return byKey.get(posix.join(getParentPath(from), target));
    return byKey.get(target) ?? (rivals.has(target) ? nearest(target, getParentPath(from)) : byEnding.get(target));
  };

  const targets: number[] = [];
  const starts = new Uint32Array(notes.length + 1);
  const backStarts = new Uint32Array(notes.length + 1);
  const lastLinkedFrom = new Int32Array(notes.length).fill(-1);
  let stepCount = 0;
  for (const [index, { key, content }] of notes.entries()) {
    for (const target of content.links ? content.links.split('\n') : []) {
      stepCount++;
      if (stepCount % LINKS_PER_STEP === 0) yield;
      const found = resolve(target, key);
      if (found === undefined || found === index || lastLinkedFrom[found] === index) continue;
      lastLinkedFrom[found] = index;
      targets.push(found);
      (backStarts[found + 1] as number)++;
    }
    starts[index + 1] = targets.length;
    if (index % LINKS_PER_STEP === 0) yield;
  }

  for (let i = 0; i < notes.length; i++) (backStarts[i + 1] as number) += backStarts[i] as number;
  const sources = new Uint32Array(targets.length);
  const free = backStarts.slice();
  yield* forEachSliced(notes, (_, index) => {
    for (let i = starts[index] as number; i < (starts[index + 1] as number); i++) {
      sources[(free[targets[i] as number] as number)++] = index;
    }
  });
  return { out: { starts, notes: Uint32Array.from(targets) }, in: { starts: backStarts, notes: sources } };
}
