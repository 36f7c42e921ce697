import { foldText } from '../fold.ts';
import { stripExtension } from '../paths.ts';

/** Finds the entries of `exclude` or `include` that match a path key itself, whatever matches its ancestors. */
export type PathMatcher = (key: string) => readonly string[];

const GLOB_SYNTAX = /[*?[{]/;
const NO_ENTRIES: readonly string[] = [];

/** A path without what is easily mistyped: case, normal form, the kind of slash, and spaces around a name. */
export function getPathKey(path: string): string {
  const key = foldText(path);
  if (!/\\|\s\/|\/\s|^\s|\s$/.test(key)) return key;
  const names = key.split(/[\\/]/).map((name) => name.trim());
  return names.filter((name) => name !== '' && name !== '.').join('/');
}

/** Only `*` proves that an entry is a pattern: `[Old] Diary` and `Who am I?` may be mistyped names. */
export function isPattern(entry: string): boolean {
  return entry.includes('*');
}

/** The directory that a pattern begins with, or "" if its first name has a wildcard. */
export function getPatternBase(entry: string): string {
  const key = getPathKey(entry);
  return key.slice(0, Math.max(0, key.lastIndexOf('/', key.search(/[*?{]/))));
}

/** Each entry is tried both as a literal path and as a glob pattern, since to match too little would be a leak. */
export async function compilePathMatcher(entries: readonly string[]): Promise<PathMatcher> {
  const literals = new Map<string, string[]>();
  const patterns: [entry: string, matches: (key: string) => boolean][] = [];
  for (const entry of entries) {
    const key = getPathKey(entry);
    const literal = stripExtension(key);
    literals.set(literal, [...(literals.get(literal) ?? []), entry]);
    if (!GLOB_SYNTAX.test(key)) continue;
    const { default: picomatch } = await import('picomatch');
    // As in .gitignore, a pattern with no slash applies at any depth.
    const glob = isPattern(key) && !key.includes('/') ? `**/${key}` : key;
    const spellings = [glob.replace(/[()|"+!]/g, '\\$&'), glob.replace(/[()|"+![\]{}]/g, '\\$&')];
    patterns.push([entry, picomatch(spellings, { dot: true, nonegate: true, noextglob: true, flags: 's' })]);
  }
  return (key) => {
    const stem = stripExtension(key);
    let matched = literals.get(stem) ?? NO_ENTRIES;
    for (const [entry, matches] of patterns) {
      if (matches(key) || (stem !== key && matches(stem))) matched = [...matched, entry];
    }
    return matched;
  };
}
