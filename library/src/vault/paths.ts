import { ROOT } from '#bus/protocol/library.ts';

const EXTENSION = /\.(md|markdown)$/i;

export function isNote(path: string): boolean {
  return EXTENSION.test(path);
}

export function stripExtension(path: string): string {
  return path.replace(EXTENSION, '');
}

export function getParentPath(path: string): string {
  const slash = path.lastIndexOf('/');
  return slash < 0 ? ROOT : path.slice(0, slash);
}

export function getBaseName(path: string): string {
  return path.slice(path.lastIndexOf('/') + 1);
}

/** A folder and those above it, the root last. */
export function listAncestors(directory: string): string[] {
  return directory === ROOT ? [ROOT] : [directory, ...listAncestors(getParentPath(directory))];
}

/** Whether a path is the folder or lies in it, by whole names. */
export function isWithin(path: string, directory: string): boolean {
  return (
    directory === ROOT ||
    (path.startsWith(directory) && (path.length === directory.length || path[directory.length] === '/'))
  );
}

/** The value of the deepest folder that is this one or holds it. */
export function findDeepestMatch<T>(byDirectory: ReadonlyMap<string, T>, directory: string): T | undefined {
  return (
    byDirectory.get(directory) ??
    (directory === ROOT ? undefined : findDeepestMatch(byDirectory, getParentPath(directory)))
  );
}

/** The list at a key, made if need be. */
export function getOrCreateList<K, T>(lists: Map<K, T[]>, key: K): T[] {
  let list = lists.get(key);
  if (!list) {
    list = [];
    lists.set(key, list);
  }
  return list;
}
