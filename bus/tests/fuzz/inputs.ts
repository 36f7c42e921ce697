const MAX_LENGTH = 64 * 1024;

/** Strings that commonly break text parsers. */
const EDGE_CASE_TEXTS = [
  '\n',
  '\r\n',
  '\r',
  '\t',
  ' ',
  '\0',
  '\ufeff',
  '\u2028',
  '\u202e',
  '\u0301',
  'İ',
  'ß',
  '😀',
  '\\',
  '"',
  "'",
  '%',
  '%ff',
  '__proto__',
  'constructor',
  'toString',
  '../',
  '-1',
  '1e999',
  '9007199254740993',
  'null',
  '[',
  ']',
  '{',
  '}',
  ':',
  ',',
];

/** Creates a deterministic generator of integers below a bound, seeded with `keys`. */
export function createRandom(...keys) {
  let state = keys.reduce((mixed, key) => Math.imul(mixed ^ key, 0x9e3779b1) ^ (mixed >>> 15), 0x2545f491);
  const below = (bound) => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) % bound;
  };
  return { below, pick: (items) => items[below(items.length)] };
}

/**
 * Returns one of `samples` after a few random edits. Occasionally repeats a fragment up to 64 KiB, to expose
 * superlinear running time.
 */
export function mutateBytes({ below, pick }, samples, dictionary = []) {
  let bytes = Buffer.from(pick(samples));
  const pickFragment = () => {
    const source = Buffer.from(pick(samples));
    const from = below(source.length);
    return Buffer.from(
      pick([
        pick(EDGE_CASE_TEXTS),
        pick(dictionary.length > 0 ? dictionary : EDGE_CASE_TEXTS),
        [below(256)],
        source.subarray(from, from + below(24)),
      ]),
    );
  };
  for (let edits = 1 + below(4); edits > 0; edits--) {
    const offset = below(bytes.length + 1);
    let added = below(5) === 0 ? Buffer.alloc(0) : pickFragment();
    if (below(1000) === 0)
      added = Buffer.alloc(
        below(MAX_LENGTH),
        Buffer.concat([
          pickFragment(),
          below(2) ? pickFragment() : Buffer.alloc(0),
          added.length ? added : Buffer.from(' '),
        ]),
      );
    bytes = Buffer.concat([bytes.subarray(0, offset), added, bytes.subarray(offset + pick([0, 0, 1, below(16)]))]);
  }
  return bytes.subarray(0, MAX_LENGTH);
}

const EDGE_CASE_VALUES = [
  null,
  true,
  false,
  0,
  -1,
  0.5,
  2 ** 31,
  2 ** 53 - 1,
  1e300,
  '',
  ' ',
  [],
  {},
  [null],
  [[]],
  { type: null },
];

/** Returns `value` with one part replaced, removed or edited, so that it still serializes to valid syntax. */
export function mutateValue(random, value) {
  const { below, pick } = random;
  const keys = typeof value === 'object' && value !== null ? Object.keys(value) : [];
  if (keys.length > 0 && below(8) > 0) {
    const key = pick(keys);
    return Object.assign(Array.isArray(value) ? [] : {}, value, {
      [key]: below(8) ? mutateValue(random, value[key]) : undefined,
    });
  }
  if (typeof value === 'string' && value && below(3) > 0)
    return mutateBytes(random, [value]).toString().slice(0, 30_000);
  return below(2) ? pick(EDGE_CASE_VALUES) : pick(EDGE_CASE_TEXTS);
}

/** Yields `bytes` in chunks of random size, as a pipe might. */
export function* splitIntoChunks({ below }, bytes) {
  for (let offset = 0, size = 0; offset < bytes.length; offset += size) {
    size = 1 + below(bytes.length);
    yield bytes.subarray(offset, offset + size);
  }
}
