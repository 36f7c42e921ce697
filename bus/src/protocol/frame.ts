import { Packr } from 'msgpackr/pack';
import { Unpackr } from 'msgpackr/unpack';
import { Refusal } from './errors.ts';
import { LIMITS } from './limits/core.ts';
import { checkStructure } from './structure.ts';

export const PROTOCOL = 1;

const HEADER = 4;
const NO_BYTES = Buffer.alloc(0);
const packr = new Packr({ useRecords: false, variableMapSize: true, skipValues: [undefined] });
const unpackr = new Unpackr({ useRecords: false, mapsAsObjects: true, int64AsType: 'number' });

// msgpackr makes a new buffer of this size whenever it has filled one, and each costs about as much as ten replies.
packr.useBuffer(Buffer.allocUnsafeSlow(128 * 1024));

/** One value as MessagePack. A map's undefined entries are left out. */
export function encodeValue(value: unknown): Buffer {
  return packr.pack(value);
}

/** Encoded values as one frame. */
export function encodeFrame(values: readonly Uint8Array[]): Buffer {
  const length = values.reduce((sum, value) => sum + value.length, 0);
  const bytes = Buffer.allocUnsafe(HEADER + length);
  let at = bytes.writeUInt32BE(length);
  for (const value of values) {
    bytes.set(value, at);
    at += value.length;
  }
  return bytes;
}

/** The values in a frame from the broker. */
export function decodeFrame(payload: Uint8Array): unknown[] {
  return unpackr.unpackMultiple(payload) as unknown[];
}

export type Request = [id: number, call: string, args: Record<string, unknown> | Refusal];

/** The requests in a frame from a client. Arguments that can't be decoded faithfully arrive as their refusal. */
export function decodeRequests(payload: Uint8Array): Request[] {
  const { withProtoKey, oversized } = checkStructure(payload);
  const values = decodeFrame(payload);
  if (!values.every(isRequest)) {
    throw new Refusal('invalid-frame', 'Send each request as [id, call, args]: an unsigned integer, a string, a map.');
  }
  // Validation builds an error for each wrong element, which takes a hundred times as long as decoding it.
  for (const index of oversized) {
    const message = `The request exceeds the limit of ${LIMITS.elements} elements in its lists and maps. Shorten them.`;
    const details = { reason: 'too-many-elements', limit: LIMITS.elements } as const;
    (values[index] as Request)[2] = new Refusal('invalid-request', message, details);
  }
  for (const index of withProtoKey) {
    (values[index] as Request)[2] = new Refusal('invalid-request', '"__proto__" cannot be a key. Choose another name.');
  }
  return values;
}

function isRequest(value: unknown): value is Request {
  if (!Array.isArray(value) || value.length !== 3) return false;
  const [id, call, args] = value;
  const isMap = typeof args === 'object' && args !== null && !Array.isArray(args);
  return Number.isSafeInteger(id) && id >= 0 && typeof call === 'string' && isMap;
}

/** Cuts a stream of bytes into frames. However the bytes arrive, each is copied a bounded number of times. */
export class FrameReader {
  #bytes: Buffer = NO_BYTES;
  #start = 0;
  #end = 0;

  constructor(private readonly maxLength: number) {}

  push(chunk: Buffer): void {
    const held = this.#end - this.#start;
    if (held === 0) {
      this.#bytes = chunk;
      this.#start = 0;
      this.#end = chunk.length;
      return;
    }
    if (this.#end + chunk.length > this.#bytes.length) {
      const larger = Buffer.allocUnsafe(2 * (held + chunk.length));
      this.#end = this.#bytes.copy(larger, 0, this.#start, this.#end);
      this.#start = 0;
      this.#bytes = larger;
    }
    this.#end += chunk.copy(this.#bytes, this.#end);
  }

  /** The next whole frame's payload. An oversized frame is refused as soon as its length is known. */
  next(): Buffer | undefined {
    const from = this.#start + HEADER;
    if (from > this.#end) return undefined;
    const length = this.#bytes.readUInt32BE(this.#start);
    if (length === 0 || length > this.maxLength) {
      throw new Refusal(
        'invalid-frame',
        `This frame's length is ${length}. Send a 4-byte big-endian length, then 1 to ${this.maxLength} bytes.`,
      );
    }
    if (from + length > this.#end) return undefined;
    this.#start = from + length;
    const payload = this.#bytes.subarray(from, this.#start);
    // An idle connection would otherwise keep the whole block that its last bytes were cut from.
    if (this.#start === this.#end) this.#bytes = NO_BYTES;
    return payload;
  }
}
