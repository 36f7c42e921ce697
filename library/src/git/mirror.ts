import { existsSync, writeFileSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import querystring from 'node:querystring';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { formatList } from '#bus/protocol/suggestions.ts';
import { GitError, type GitOptions, readGitOutput, runGit } from './run.ts';
import { removeStaleLocks } from './stale-locks.ts';

/** What the source last gave, whether or not it is served. */
export const FETCHED_REF = 'refs/usher/fetched';
/** Only there to keep the served commit from being collected once the source has dropped it. */
const SERVED_REF = 'refs/usher/served';

/** The mirror is repacked once it has more packs or loose objects, or more loose bytes than both of the last two. */
const REPACK_THRESHOLDS = { packs: 8, looseObjects: 1000, looseKiB: 1024, shareOfPacked: 0.25 };

export type GitAccess = Pick<GitOptions, 'env' | 'signal'>;

export interface ServedCommit {
  commit: string;
  /** The entries of `exclude` that named something in it. */
  excluded: readonly string[];
}

/** The project that a mirror's directory belongs to. Its name is the project's, a dash, and a digest of the source. */
export const getMirrorProject = (name: string) => name.slice(0, name.lastIndexOf('-'));

export async function replaceFile(path: string, text: string): Promise<void> {
  await writeFile(`${path}.new`, text, { flush: true });
  await rename(`${path}.new`, path);
}

/** A bare repository of usher's own, and the record of which of its commits is served. */
export class LibraryMirror {
  readonly gitDir: string;
  readonly discardMarker: string;
  readonly #record: string;
  readonly #purgeMarker: string;

  constructor(readonly folder: string) {
    this.gitDir = join(folder, 'git');
    this.#record = join(folder, 'served');
    this.discardMarker = join(folder, 'discarded');
    this.#purgeMarker = join(folder, 'purge');
  }

  options(access: GitAccess): GitOptions {
    return { ...access, gitDir: this.gitDir };
  }

  /** Makes it if need be. @returns what was last served, if anything */
  async open(access: GitAccess): Promise<ServedCommit | undefined> {
    await removeStaleLocks(this.gitDir);
    if (existsSync(this.#record)) {
      const [commit = '', ...excluded] = (await readFile(this.#record, 'latin1')).trim().split('\n');
      if (/^[0-9a-f]{40}$/.test(commit))
        return { commit, excluded: excluded.map((entry) => querystring.unescape(entry)) };
      throw new Error('Its record of the served commit is damaged.');
    }
    await mkdir(this.gitDir, { recursive: true, mode: 0o700 });
    await readGitOutput(['init', '--quiet', '--bare'], this.options(access));
    return undefined;
  }

  async serve({ commit, excluded }: ServedCommit, access: GitAccess): Promise<void> {
    await readGitOutput(['update-ref', SERVED_REF, commit], this.options(access));
    await replaceFile(
      this.#record,
      `${[commit, ...excluded.map((entry) => querystring.escape(entry.toWellFormed()))].join('\n')}\n`,
    );
  }

  /** Fetches a branch, or the remote's own. @returns its commit */
  async fetch(
    { remote, branch }: { remote: string; branch?: string },
    access: GitAccess,
    onProgress: (done: number, total: number) => void,
  ): Promise<string> {
    const silent = new AbortController();
    const { silenceMs } = LIBRARY_LIMITS;
    const timer = setTimeout(() => silent.abort(new Error(`It was silent for ${silenceMs / 1000} s.`)), silenceMs);
    const options: GitOptions = {
      ...this.options(access),
      signal: AbortSignal.any(access.signal ? [access.signal, silent.signal] : [silent.signal]),
      onStderr(text) {
        timer.refresh();
        const [, done, total] = /^.*\((\d+)\/(\d+)\)/s.exec(text) ?? [];
        if (total) onProgress(Number(done), Number(total));
      },
    };
    const flags = ['--progress', '--no-tags', '--no-prune', '--no-write-fetch-head', '--update-shallow'];
    const fetchRef = (ref: string) =>
      readGitOutput(['fetch', ...flags, '--', remote, `+${ref}:${FETCHED_REF}`], options);
    try {
      await fetchRef(branch === undefined ? 'HEAD' : `refs/heads/${branch}`);
    } catch (error) {
      if (!(error instanceof GitError && error.message.includes("couldn't find remote ref"))) throw error;
      await fetchRef(await findSoleBranch(remote, branch, options));
    } finally {
      clearTimeout(timer);
    }
    return readGitOutput(['rev-parse', '--verify', `${FETCHED_REF}^{commit}`], this.options(access));
  }

  async isDescendant(commit: string, from: string, access: GitAccess): Promise<boolean> {
    const options = { ...this.options(access), allow: [1] };
    return (await runGit(['merge-base', '--is-ancestor', from, commit], options)).code === 0;
  }

  /** The directories of the mirrors of the same project's earlier sources. */
  async listReplaced(): Promise<string[]> {
    const [parent, own] = [dirname(this.folder), basename(this.folder)];
    const names = await readdir(parent);
    return names
      .filter((name) => name !== own && getMirrorProject(name) === getMirrorProject(own))
      .map((name) => join(parent, name));
  }

  async removeReplaced(): Promise<void> {
    // Each is moved here first, so that a crash leaves no half of a mirror to be opened again.
    const bin = join(this.folder, 'replaced');
    const empty = () => rm(bin, { recursive: true, force: true });
    await empty();
    for (const directory of await this.listReplaced()) {
      await rename(directory, bin);
      await empty();
    }
  }

  /** Records that old snapshots may have content which is now withheld. It survives a restart. */
  requestPurge(): void {
    writeFileSync(this.#purgeMarker, '', { flush: true });
  }

  get hasServed(): boolean {
    return existsSync(this.#record);
  }

  get isPurgeRequested(): boolean {
    return existsSync(this.#purgeMarker);
  }

  /** Whether the last snapshot's objects were deleted, so that the next one must write every file again. */
  get isSnapshotDiscarded(): boolean {
    return existsSync(this.discardMarker);
  }

  /** Deletes the fetched snapshot, which is held because it may have withheld notes under other paths. */
  async discardSnapshot(served: string | undefined, access: GitAccess): Promise<void> {
    await writeFile(this.discardMarker, '', { flush: true });
    await readGitOutput(
      served ? ['update-ref', FETCHED_REF, served] : ['update-ref', '-d', FETCHED_REF],
      this.options(access),
    );
    await this.repack(served, false, access);
  }

  async isRepackDue(access: GitAccess): Promise<boolean> {
    const counts = await readGitOutput(['count-objects', '-v'], this.options(access));
    const getCount = (name: string) => Number(new RegExp(`^${name}: (\\d+)`, 'm').exec(counts)?.[1]);
    const { packs, looseObjects, looseKiB, shareOfPacked } = REPACK_THRESHOLDS;
    const maxLooseKiB = Math.max(looseKiB, getCount('size-pack') * shareOfPacked);
    return getCount('packs') > packs || getCount('count') > looseObjects || getCount('size') > maxLooseKiB;
  }

  /**
   * Packs `served` and the fetched commit, and deletes every other object. No sync may run beside it.
   *
   * @param hasHistory whether versions of a file are worth searching for deltas, which those of one snapshot are not
   */
  async repack(served: string | undefined, hasHistory: boolean, access: GitAccess): Promise<void> {
    const options = this.options(access);
    // After a crash in `serve`, the ref can be ahead of the record.
    if (served) await readGitOutput(['update-ref', SERVED_REF, served], options);
    const config = { 'repack.writeBitmaps': 'false', 'pack.threads': '1', 'pack.windowMemory': '64m' };
    await readGitOutput(['repack', '-a', '-d', '-q', '-n', ...(hasHistory ? [] : ['--window=0'])], {
      ...options,
      config,
    });
    await readGitOutput(['prune', '--expire=now'], options);
    const fetched = await readGitOutput(['rev-parse', '-q', '--verify', FETCHED_REF], { ...options, allow: [1] });
    if (served === undefined || served === fetched) await rm(this.#purgeMarker, { force: true });
  }
}

/** A bare repository's HEAD often names a branch that was never pushed. If it has just one, that is what is meant. */
async function findSoleBranch(remote: string, requested: string | undefined, options: GitOptions): Promise<string> {
  const heads = await readGitOutput(['ls-remote', '--heads', '--', remote], options);
  const branches = heads.match(/(?<=\trefs\/heads\/).*/g) ?? [];
  if (requested === undefined && branches.length === 1) return `refs/heads/${branches[0]}`;
  if (branches.length === 0) throw new Error('It has no commits. Commit the notes, or use `folder:` for them.');
  const lack = requested === undefined ? 'default branch' : `branch "${requested}"`;
  throw new Error(`It has no ${lack}. Set \`branch\` to one of: ${formatList(branches)}.`);
}
