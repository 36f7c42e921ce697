import { foldText, JOINING, MAX_MARKS } from '../fold.ts';
import { OffsetList } from './offset-list.ts';
import type { OffsetMap } from './segment.ts';

/** A text may fold this many distinct combining sequences, and one more for each `BYTES_PER_SEQUENCE` of its length. */
const BASE_SEQUENCE_COUNT = 16_384;
const BYTES_PER_SEQUENCE = 512;
const MAX_CACHED_SEQUENCES = 65_536;
/** A few characters fold to three times their bytes. A text may grow by half, and by this much besides. */
const BASE_GROWTH_BYTES = 65_536;

const UNKNOWN = 0;
const STAYS = 1;
const CHANGES = 2;
const JOINS = 3;

const kinds = new Uint8Array(0x110000);
const replacements = new Map<number, Buffer>();
const LOWER = Uint8Array.from({ length: 128 }, (_, byte) => (byte >= 65 && byte <= 90 ? byte + 32 : byte));

const getUtf8Length = (lead: number) => (lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4);

function decodeCodePoint(text: Buffer, at: number, width: number): number {
  let point = (text[at] as number) & (0x7f >> width);
  for (let i = 1; i < width; i++) point = (point << 6) | ((text[at + i] as number) & 0x3f);
  return point;
}

function classifyCodePoint(point: number): number {
  if (kinds[point] === UNKNOWN) {
    const character = String.fromCodePoint(point);
    const folded = foldText(character);
    kinds[point] = JOINING.test(character) ? JOINS : folded === character ? STAYS : CHANGES;
    if (kinds[point] === CHANGES) replacements.set(point, Buffer.from(folded));
  }
  return kinds[point] as number;
}

/** Where the marks that begin at `at` end. */
function skipCombiningMarks(text: Buffer, at: number): number {
  let end = at;
  for (let marks = 0; marks < MAX_MARKS && end < text.length && (text[end] as number) >= 0xcc; marks++) {
    const width = getUtf8Length(text[end] as number);
    if (classifyCodePoint(decodeCodePoint(text, end, width)) !== JOINS) break;
    end += width;
  }
  return end;
}

/** Folds a letter with its marks. That takes microseconds, and a language repeats few sequences, so they are cached. */
class SequenceFolder {
  readonly #cache = new Map<number, { start: number; length: number; folded: Buffer }>();
  readonly #maxMissCount: number;
  #missCount = 0;

  constructor(private readonly text: Buffer) {
    this.#maxMissCount = BASE_SEQUENCE_COUNT + Math.floor(text.length / BYTES_PER_SEQUENCE);
  }

  foldRange(start: number, end: number): Buffer {
    const { text } = this;
    const length = end - start;
    let hash = 0;
    for (let offset = start; offset < end; offset++) hash = Math.imul(hash ^ (text[offset] as number), 0x01000193);
    // 30 bits, so that the key is a small integer to V8.
    const key = hash >>> 2;
    const cached = this.#cache.get(key);
    if (cached?.length === length) {
      let equalCount = 0;
      while (equalCount < length && text[start + equalCount] === text[cached.start + equalCount]) equalCount++;
      if (equalCount === length) return cached.folded;
    }
    this.#missCount++;
    if (this.#missCount > this.#maxMissCount) {
      throw new RangeError(`It has more than ${this.#maxMissCount} distinct sequences of combining marks`);
    }
    const folded = Buffer.from(foldText(text.toString('utf8', start, end)));
    if (this.#cache.size < MAX_CACHED_SEQUENCES) this.#cache.set(key, { start, length, folded });
    return folded;
  }
}

/**
 * `fold` for a great deal of valid UTF-8, noting where the folded text gains or loses bytes.
 * @throws RangeError if `text` has more distinct combining sequences than its length allows, or grows too much
 */
export function foldBytes(text: Buffer): { folded: Buffer; shifts: OffsetMap } {
  const { length } = text;
  const maxLength = length + (length >> 1) + BASE_GROWTH_BYTES;
  const inText = new OffsetList();
  const inFolded = new OffsetList();
  const sequences = new SequenceFolder(text);
  let folded = Buffer.allocUnsafeSlow(length);
  let out = 0;
  for (let at = 0; at < length; ) {
    const lead = text[at] as number;
    if (lead < 0x80) {
      folded[out++] = LOWER[lead] as number;
      at++;
      continue;
    }
    const width = getUtf8Length(lead);
    const point = decodeCodePoint(text, at, width);
    const kind = classifyCodePoint(point);
    const end = skipCombiningMarks(text, at + width);
    const isAlone = kind !== JOINS && end === at + width;
    if (isAlone && kind === STAYS) {
      while (at < end) folded[out++] = text[at++] as number;
      continue;
    }
    // A mark on an ASCII letter takes back that letter, which has been written already.
    const before = text[at - 1] ?? 10;
    if (kind === JOINS && before < 0x80 && before !== 10) {
      at--;
      out--;
    }
    const bytes = isAlone ? (replacements.get(point) as Buffer) : sequences.foldRange(at, end);
    const needed = out + bytes.length + length - end;
    if (needed > maxLength) throw new RangeError(`It grows to over ${maxLength} bytes when it is normalized`);
    if (needed > folded.length) folded = Buffer.concat([folded], needed + (needed >> 2) + 8192);
    for (let i = 0; i < bytes.length; i++) folded[out++] = bytes[i] as number;
    if (bytes.length !== end - at) {
      inText.push(end);
      inFolded.push(out);
    }
    at = end;
  }
  const shifts = { inText: inText.toArray(), inFolded: inFolded.toArray() };
  return { folded: folded.subarray(0, out), shifts };
}
