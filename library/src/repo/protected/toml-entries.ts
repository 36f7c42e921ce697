import { parse } from 'smol-toml';

export interface TomlEntry {
  /** The full dotted key. A segment that is not a bare word is in double quotes. */
  key: string;
  value: string;
}

const MAX_KEY_LENGTH = 256;

/**
 * Flattens a TOML document into its `key = value` pairs, for comparison with another version. The tables of an array
 * of tables share their keys.
 *
 * @throws if `text` is not valid TOML, or a key is longer than `MAX_KEY_LENGTH`
 */
export function listTomlEntries(text: string): TomlEntry[] {
  return [...flattenValue('', parse(text.replace(/^\ufeff/, ''), { integersAsBigInt: true }))];
}

function isTable(value: unknown): value is object {
  return typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Date);
}

function* flattenValue(key: string, value: unknown): Iterable<TomlEntry> {
  if (key.length > MAX_KEY_LENGTH) throw new SyntaxError(`A TOML key is longer than ${MAX_KEY_LENGTH} characters.`);
  if (isTable(value)) {
    for (const [name, member] of Object.entries(value)) {
      const segment = /^[\w-]+$/.test(name) ? name : JSON.stringify(name);
      yield* flattenValue(key === '' ? segment : `${key}.${segment}`, member);
    }
  } else if (Array.isArray(value) && value.length > 0 && value.every(isTable)) {
    for (const table of value) yield* flattenValue(key, table);
  } else {
    yield { key, value: JSON.stringify(value, (_, item) => (typeof item === 'bigint' ? `${item}n` : item)) };
  }
}
