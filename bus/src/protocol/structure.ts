import { Refusal } from './errors.ts';
import { LIMITS } from './limits/core.ts';

const PROTO = new TextEncoder().encode('__proto__');

/** Bytes that follow the type byte of nil, a boolean or a number, for types 0xc0 to 0xd3. */
const SCALAR_BYTES = [0, -1, 0, 0, -1, -1, -1, -1, -1, -1, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8];

/**
 * Refuses a payload that holds anything but whole, plain MessagePack values. This runs before decoding because
 * msgpackr has no depth limit, builds records, sets and regular expressions from extension types, and silently renames
 * the key `__proto__`.
 *
 * @returns the positions of the values that hold that key, and of those with more than `LIMITS.elements` elements
 */
export function checkStructure(bytes: Uint8Array): { withProtoKey: number[]; oversized: number[] } {
  const walk = new StructureScanner(bytes);
  const oversized: number[] = [];
  for (; walk.at < bytes.length; walk.index++) {
    walk.elementCount = 0;
    walk.value(1);
    if (walk.elementCount > LIMITS.elements) oversized.push(walk.index);
  }
  return { withProtoKey: walk.withProtoKey, oversized };
}

class StructureScanner {
  readonly withProtoKey: number[] = [];
  at = 0;
  index = 0;
  elementCount = 0;

  constructor(private readonly bytes: Uint8Array) {}

  value(depth: number): void {
    const type = this.byte();
    if (type < 0x80 || type >= 0xe0) return;
    if (type < 0xa0) this.container(type & 0x0f, type < 0x90, depth);
    else if (type >= 0xdc) this.container(this.unsigned(type & 1 ? 4 : 2), type >= 0xde, depth);
    else {
      const length = type < 0xc0 || type >= 0xd9 ? this.stringLength(type) : (SCALAR_BYTES[type - 0xc0] ?? -1);
      if (length < 0) throw createInvalidFrameError('holds a binary or extension type');
      this.take(length);
    }
  }

  private container(count: number, isMap: boolean, depth: number): void {
    if (depth > LIMITS.depth) throw createInvalidFrameError(`nests deeper than ${LIMITS.depth} levels`);
    this.elementCount += count;
    for (let i = 0; i < count; i++) {
      if (isMap) this.key();
      this.value(depth + 1);
    }
  }

  private key(): void {
    const length = this.stringLength(this.byte());
    if (length < 0) throw createInvalidFrameError('has a map key that is not a string');
    const from = this.take(length);
    if (length === PROTO.length && isProto(this.bytes, from)) this.withProtoKey.push(this.index);
  }

  private stringLength(type: number): number {
    if (type >= 0xa0 && type <= 0xbf) return type & 0x1f;
    return type >= 0xd9 && type <= 0xdb ? this.unsigned(1 << (type - 0xd9)) : -1;
  }

  private unsigned(width: number): number {
    let value = 0;
    for (let i = 0; i < width; i++) value = value * 256 + this.byte();
    return value;
  }

  private byte(): number {
    return this.bytes[this.take(1)] as number;
  }

  private take(count: number): number {
    if (count > this.bytes.length - this.at) throw createInvalidFrameError('ends in the middle of a value');
    this.at += count;
    return this.at - count;
  }
}

function isProto(bytes: Uint8Array, from: number): boolean {
  return PROTO.every((byte, i) => bytes[from + i] === byte);
}

function createInvalidFrameError(what: string): Refusal {
  return new Refusal(
    'invalid-frame',
    `This frame ${what}. Send MessagePack of nil, booleans, numbers, strings, arrays and maps with string keys.`,
  );
}
