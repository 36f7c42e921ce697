import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Repo } from '#bus/ports/repos.ts';
import { type GitOptions, readGitOutput, runGit } from '../git/run.ts';
import { removeStaleLocks } from '../git/stale-locks.ts';
import { KeyedMutex } from './keyed-mutex.ts';

export const OBJECT_ID = /^([0-9a-f]{40}|[0-9a-f]{64})$/;
const HEADS = 'refs/heads/';
const PACKS_BEFORE_REPACK = 24;

/** Nothing is ever pruned: a commit that a rewritten branch had can still be asked for by its id. */
const SETTINGS = { 'gc.auto': '0', 'fetch.unpackLimit': '1', 'core.attributesFile': '/dev/null' };

export const splitNonEmptyLines = (text: string): string[] => text.split('\n').filter(Boolean);

/** usher's own bare repository for one project. Only this daemon writes to it, so it keeps the refs in memory. */
export class ProjectMirror {
  readonly mutex = new KeyedMutex();
  #refs: Map<string, string> | undefined;
  #isRepacking = false;
  #activeFetchCount = 0;

  constructor(
    readonly path: string,
    /** Aborted as the daemon stops. */
    readonly stopping: AbortSignal,
  ) {}

  get objects(): string {
    return join(this.path, 'objects');
  }

  /** Where objects from agents wait until they have been checked. */
  get quarantine(): string {
    return join(this.path, 'incoming');
  }

  options({ env, signal }: Repo, more?: Partial<GitOptions>): GitOptions {
    return { env, signal, gitDir: this.path, ...more, config: { ...SETTINGS, ...more?.config } };
  }

  git(repo: Repo, args: readonly string[], more?: Partial<GitOptions>): Promise<string> {
    return readGitOutput(args, this.options(repo, more));
  }

  /** Makes the repository, unless it is there. `sample` is an object id of the remote's, whose hash function it takes. */
  async create({ env, signal }: Repo, sample: string): Promise<void> {
    if (existsSync(this.path)) return;
    const draft = `${this.path}.new`;
    await rm(draft, { recursive: true, force: true });
    await mkdir(draft, { recursive: true, mode: 0o700 });
    await readGitOutput(['init', '-q', '--bare', `--object-format=${getObjectFormat(sample)}`, draft], { env, signal });
    await rename(draft, this.path);
  }

  async refs(repo: Repo): Promise<ReadonlyMap<string, string>> {
    return this.#refs ?? this.mutex.runExclusive('refs', repo.signal, () => this.#loadRefs(repo));
  }

  /** The pushed branches, by their short names. */
  async branches(repo: Repo): Promise<Map<string, string>> {
    const pushed = [...(await this.refs(repo))].filter(([ref]) => ref.startsWith(HEADS));
    return new Map(pushed.map(([ref, id]) => [ref.slice(HEADS.length), id]));
  }

  /** Sets or deletes refs, in the order given. Once it has begun, no signal stops it. */
  setRefs(repo: Repo, changes: Record<string, string | null>, config?: GitOptions['config']): Promise<void> {
    return this.mutex.runExclusive('refs', repo.signal, async () => {
      const refs = this.#refs ?? (await this.#loadRefs(repo));
      repo.signal.throwIfAborted();
      for (const [ref, id] of Object.entries(changes)) {
        if (refs.get(ref) === (id ?? undefined)) continue;
        try {
          await this.git(repo, id === null ? ['update-ref', '-d', ref] : ['update-ref', ref, id], {
            signal: undefined,
            config,
          });
        } catch (error) {
          this.#refs = undefined;
          throw error;
        }
        if (id === null) refs.delete(ref);
        else refs.set(ref, id);
      }
    });
  }

  /** Runs `git fetch`, which locks and changes refs itself. They are read again afterwards, and stale locks removed. */
  async fetch(repo: Repo, args: readonly string[], signal: AbortSignal): Promise<void> {
    this.#activeFetchCount++;
    try {
      await this.git(repo, ['fetch', ...args], { signal });
    } finally {
      this.#activeFetchCount--;
      await this.invalidateRefs();
    }
  }

  /** Call this after Git itself may have changed refs. */
  invalidateRefs(): Promise<void> {
    return this.mutex.runExclusive('refs', undefined, async () => {
      this.#refs = undefined;
    });
  }

  async contains(repo: Repo, commit: string, ancestor: string): Promise<boolean> {
    if (commit === ancestor) return true;
    const options = this.options(repo, { allow: [1] });
    return (await runGit(['merge-base', '--is-ancestor', ancestor, commit], options)).code === 0;
  }

  /** Each push and sync adds a pack, and many packs slow every command. This joins them in the background. */
  async repackIfNeeded(repo: Repo): Promise<void> {
    const packs = (await readdir(join(this.objects, 'pack'))).filter((name) => name.endsWith('.pack'));
    if (packs.length < PACKS_BEFORE_REPACK || this.#isRepacking) return;
    this.#isRepacking = true;
    const repack = ['repack', '-q', '-d', '-n', '--geometric=2', '--no-write-bitmap-index'];
    void this.mutex
      .runExclusive('repack', this.stopping, () => this.git({ ...repo, signal: this.stopping }, repack))
      // Nothing depends on it, and the next push tries again.
      .catch(() => {})
      .then(() => {
        this.#isRepacking = false;
      });
  }

  async #loadRefs(repo: Repo): Promise<Map<string, string>> {
    if (this.#refs) return this.#refs;
    if (!existsSync(this.path)) return new Map();
    if (this.#activeFetchCount === 0) await removeStaleLocks(this.path);
    const lines = splitNonEmptyLines(await this.git(repo, ['for-each-ref', '--format=%(refname) %(objectname)']));
    this.#refs = new Map(lines.map((line) => line.split(' ') as [string, string]));
    return this.#refs;
  }
}

export function getObjectFormat(objectId: string): 'sha1' | 'sha256' {
  return objectId.length === 64 ? 'sha256' : 'sha1';
}
