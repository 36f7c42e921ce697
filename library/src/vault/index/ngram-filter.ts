import type { Sliced } from '../time-slicing.ts';

/**
 * Folded text with a filter that says which of its 4 KiB blocks can hold a needle. Every run of 3 and of 5 bytes is
 * hashed to a row, and a row has one bit for each block. So a few rows, ANDed, rule out 32 blocks at a time.
 */
export interface FilteredText {
  bytes: Buffer;
  /** Row after row, each of as many words as the blocks need. */
  filter: Int32Array;
}

export interface SearchPattern {
  bytes: Buffer;
  /** The rows in which a block's bit is set if the needle begins there. */
  rows: number[];
  /** For a long needle, the Knuth-Morris-Pratt failure function: the length of each prefix's longest border. */
  borders?: Int32Array;
}

const BLOCK_BITS = 12;
const WORD_BITS = BLOCK_BITS + 5;
const ROW_BITS = 14;
const ROWS = 1 << ROW_BITS;
/** A block also covers this much of the next, and only this much of a needle is hashed, so no match falls between. */
const OVERLAP = 48;
/** `Buffer.indexOf` takes the product of both lengths on periodic text, so a longer needle is matched in linear time. */
const MAX_NATIVE_NEEDLE_BYTES = 48;

/** Both take the last four bytes, the newest lowest. */
const hashTrigram = (last: number) => Math.imul(last << 8, 0x9e3779b1) >>> (32 - ROW_BITS);
const hashFiveGram = (last: number, fifth: number) =>
  (Math.imul(last, 0x85ebca6b) + Math.imul(fifth + 1, 0xc2b2ae35)) >>> (32 - ROW_BITS);

function markBlock(column: Int32Array, bytes: Buffer, block: number): void {
  const bit = 1 << (block & 31);
  const end = Math.min(bytes.length, ((block + 1) << BLOCK_BITS) + OVERLAP);
  let last = 0;
  for (let at = block << BLOCK_BITS; at < end; at++) {
    const fifth = last >>> 24;
    last = (last << 8) | (bytes[at] as number);
    (column[hashTrigram(last)] as number) |= bit;
    (column[hashFiveGram(last, fifth)] as number) |= bit;
  }
}

export function* buildNgramFilter(bytes: Buffer): Sliced<FilteredText> {
  const words = Math.ceil(bytes.length / (1 << WORD_BITS));
  const filter = new Int32Array(words * ROWS);
  // One word of every row, which unlike the whole filter stays in the processor's cache.
  const column = new Int32Array(ROWS);
  for (let word = 0; word < words; word++) {
    column.fill(0);
    for (let block = word * 32; block < (word + 1) * 32; block++) {
      markBlock(column, bytes, block);
      yield;
    }
    for (let row = 0; row < ROWS; row++) filter[row * words + word] = column[row] as number;
  }
  return { bytes, filter };
}

export function compileSearchPattern(folded: string): SearchPattern {
  const bytes = Buffer.from(folded);
  const long: number[] = [];
  const short: number[] = [];
  for (let at = 0, last = 0; at < Math.min(bytes.length, OVERLAP); at++) {
    const fifth = last >>> 24;
    last = (last << 8) | (bytes[at] as number);
    if (at >= 2) short.push(hashTrigram(last));
    if (at >= 4) long.push(hashFiveGram(last, fifth));
  }
  return {
    bytes,
    rows: long.concat(short),
    borders: bytes.length > MAX_NATIVE_NEEDLE_BYTES ? listBorders(bytes) : undefined,
  };
}

/** @returns how many bytes of `pattern` are matched after `byte`, given `matchedLength` before it */
function extendMatch(pattern: Buffer, borders: Int32Array, matchedLength: number, byte: number | undefined): number {
  let length = matchedLength;
  while (length > 0 && pattern[length] !== byte) length = borders[length - 1] as number;
  return pattern[length] === byte ? length + 1 : 0;
}

function listBorders(pattern: Buffer): Int32Array {
  const borders = new Int32Array(pattern.length);
  for (let i = 1; i < pattern.length; i++)
    borders[i] = extendMatch(pattern, borders, borders[i - 1] as number, pattern[i]);
  return borders;
}

function findNeedle(text: Buffer, { bytes, borders }: SearchPattern): number {
  if (!borders) return text.indexOf(bytes);
  let matchedLength = 0;
  for (let offset = 0; offset < text.length; offset++) {
    matchedLength = extendMatch(bytes, borders, matchedLength, text[offset]);
    if (matchedLength === bytes.length) return offset + 1 - matchedLength;
  }
  return -1;
}

/** Where the needle first begins, from `from` up to `to`, or -1. */
export function findPattern({ bytes, filter }: FilteredText, pattern: SearchPattern, from: number, to: number): number {
  const { rows } = pattern;
  const words = filter.length >> ROW_BITS;
  for (let word = from >> WORD_BITS; word << WORD_BITS < to; word++) {
    let blocks = word === from >> WORD_BITS ? -1 << ((from >> BLOCK_BITS) & 31) : -1;
    for (let i = 0; blocks !== 0 && i < rows.length; i++) {
      blocks &= filter[(rows[i] as number) * words + word] as number;
    }
    for (; blocks !== 0; blocks &= blocks - 1) {
      const block = word * 32 + 31 - Math.clz32(blocks & -blocks);
      const start = Math.max(from, block << BLOCK_BITS);
      if (start >= to) return -1;
      const end = Math.min(to, (block + 1) << BLOCK_BITS) + pattern.bytes.length - 1;
      const found = findNeedle(bytes.subarray(start, end), pattern);
      if (found >= 0) return start + found;
    }
  }
  return -1;
}
