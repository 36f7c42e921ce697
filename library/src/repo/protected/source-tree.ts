import { dirname, join } from 'node:path';
import type { Repo } from '#bus/ports/repos.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { readBlobs } from '../../git/objects.ts';
import { isRegular, listTreeEntries, type TreeEntry } from '../files.ts';
import type { ProjectMirror } from '../mirror.ts';

export const SYMLINK_MODE = '120000';
/** A longer path or link target is not analysed, and counts as protected. */
export const MAX_PATH_LENGTH = 1024;
const MAX_LINK_DEPTH = 8;

export type GlobCompiler = (pattern: string) => (path: string) => boolean;

/** Returns `path` and each of its parent directories, the longest first. */
export function listPathPrefixes(path: string): string[] {
  const prefixes: string[] = [];
  for (let end = path.length; end > 0; end = path.lastIndexOf('/', end - 1)) prefixes.push(path.slice(0, end));
  return prefixes;
}

/** Yields the text of each blob in order, or undefined for one that is over `REPO_LIMITS.fileBytes`. */
export async function* readBlobTexts(
  mirror: ProjectMirror,
  repo: Repo,
  ids: string[],
): AsyncGenerator<string | undefined> {
  for await (const { bytes } of readBlobs(ids, REPO_LIMITS.fileBytes, mirror.options(repo))) yield bytes?.toString();
}

/** The files of one commit, with the targets of its symbolic links. */
export class SourceTree {
  readonly entries = new Map<string, TreeEntry>();
  readonly directories = new Set<string>();
  /** By link, its target as a path from the root. It is undefined if the target is absolute or has `..` inside it. */
  readonly linkTargets = new Map<string, string | undefined>();
  readonly #texts = new Map<string, string>();
  #packageScripts: Map<string, Record<string, unknown>> | undefined;

  private constructor(
    private readonly mirror: ProjectMirror,
    private readonly repo: Repo,
    private readonly compileGlob: GlobCompiler,
  ) {}

  static async load(mirror: ProjectMirror, repo: Repo, commit: string, compileGlob: GlobCompiler): Promise<SourceTree> {
    const tree = new SourceTree(mirror, repo, compileGlob);
    const entries = await listTreeEntries(mirror, repo, commit);
    for (const entry of entries) {
      tree.entries.set(entry.path, entry);
      const parent = dirname(entry.path);
      if (!tree.directories.has(parent)) for (const prefix of listPathPrefixes(parent)) tree.directories.add(prefix);
    }
    const links = entries.filter(({ mode }) => mode === SYMLINK_MODE);
    for await (const [{ path }, text] of tree.#readEntries(links)) {
      const target = join(dirname(path), text).replace(/\/$/, '');
      const isResolvable =
        text !== '' &&
        text.length <= MAX_PATH_LENGTH &&
        !/^\/|[^./]\.*\/+(\.\/+)*\.\.(\/|$)/.test(text) &&
        !/^\.\.(\/|$)/.test(target);
      tree.linkTargets.set(path, isResolvable ? target : undefined);
    }
    return tree;
  }

  /** Returns the paths that match a glob pattern. */
  expandGlob(pattern: string): string[] {
    return [...this.entries.keys()].filter(this.compileGlob(pattern));
  }

  /** Returns the text of the file at `path`, following symbolic links, or '' if there is none or it is too large. */
  async readText(path: string, depth = 0): Promise<string> {
    const link = listPathPrefixes(path).find((prefix) => this.linkTargets.has(prefix));
    const target = link && this.linkTargets.get(link);
    if (link && target && depth < MAX_LINK_DEPTH)
      return this.readText(join(target, path.slice(link.length)), depth + 1);
    const entry = this.entries.get(path);
    if (!entry || !isRegular(entry)) return '';
    if (!this.#texts.has(path)) for await (const [, text] of this.#readEntries([entry])) this.#texts.set(path, text);
    return this.#texts.get(path) ?? '';
  }

  /** Returns the `scripts` of each package.json, by its directory. */
  async loadPackageScripts(): Promise<ReadonlyMap<string, Record<string, unknown>>> {
    if (this.#packageScripts) return this.#packageScripts;
    this.#packageScripts = new Map();
    const manifests = [...this.entries.values()].filter(
      (entry) => isRegular(entry) && /(^|\/)package\.json$/.test(entry.path) && !entry.path.includes('node_modules/'),
    );
    for await (const [{ path }, text] of this.#readEntries(manifests)) {
      try {
        this.#packageScripts.set(dirname(path), { ...JSON.parse(text.replace(/^\ufeff/, '')).scripts });
      } catch {
        // No package manager can run the scripts of a manifest that doesn't parse.
      }
    }
    return this.#packageScripts;
  }

  async *#readEntries(entries: TreeEntry[]): AsyncGenerator<[TreeEntry, string]> {
    let index = 0;
    const ids = entries.map(({ id }) => id);
    for await (const text of readBlobTexts(this.mirror, this.repo, ids)) {
      yield [entries[index] as TreeEntry, text ?? ''];
      index++;
    }
  }
}
