import { isDeepStrictEqual } from 'node:util';
import type { Clock, Logger } from '#bus/ports/host.ts';
import type { LibraryProblem, LibraryRef, LibraryStatus, SyncProgress, SyncRequest } from '#bus/ports/library.ts';
import { getErrorMessage, Refusal } from '#bus/protocol/errors.ts';
import { abbreviateCommit } from '#bus/protocol/format.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { stripUrlCredentials } from '../../git/environment.ts';
import type { GitAccess, LibraryMirror, ServedCommit } from '../../git/mirror.ts';
import { buildLibraryIndex, type IndexBuildOptions, type LibraryIndex } from '../index/library-index.ts';
import { UnmappableCommitError } from '../mapping/mapping-problems.ts';
import { findNewlyWithheld, readCommitRules } from '../privacy/commit-rules.ts';
import { NO_HISTORY, type PrivacyRecord } from '../privacy/moved-notes.ts';
import { loadPrivacyRecord, savePrivacyRecord } from '../privacy/record.ts';
import { fetchSource, getSourceName } from './source.ts';

export interface LibraryDependencies {
  /** usher's home. */
  home: string;
  /** The folder of the built workers. */
  workers: string;
  clock: Clock;
  logger: Logger;
}

/** What the last attempt to sync came to. */
interface SyncAttempt {
  at: number;
  error?: Refusal;
  problems: LibraryProblem[];
}

interface Sync {
  ended: Promise<void>;
  /** Missing while it waits for its turn. */
  startedAt?: number;
}

/** One source under one mapping: its mirror, the edition that is served, and its syncs, which run one at a time. */
export class Library {
  libraryIndex: LibraryIndex | undefined;
  /** Settles once the commit that was last served has been indexed again, or couldn't be. */
  readonly loaded: Promise<void>;
  #attempt: SyncAttempt | undefined;
  #loadFailure: Refusal | undefined;
  /** The sync under way, and those that wait for it. */
  readonly #syncs: Sync[] = [];
  #queue: Promise<void>;
  #progress: SyncProgress = { step: 'fetching', done: 0, total: 0 };
  #diverged: string | null = null;
  /** The last commit that the mapping kept from being served. */
  #held: { commit: string; error: UnmappableCommitError } | undefined;
  #privacy: PrivacyRecord = NO_HISTORY;
  /** The last commit that was not served, and was checked for what it withholds. */
  #inspectedCommit: string | undefined;
  /** The last commit after whose arrival the mirror's size was checked. */
  #measuredCommit: string | undefined;
  #fetchedCommit: string | undefined;
  /** Whether somebody gave up waiting for a sync that is still under way. */
  #overdue = false;
  #inherited: LibraryIndex | undefined;
  readonly #closed = new AbortController();

  /** @param predecessor the same project as it was declared before, whose indexed text is used again */
  constructor(
    public ref: LibraryRef,
    readonly mirror: LibraryMirror,
    private readonly surroundings: LibraryDependencies,
    predecessor: Promise<LibraryIndex | undefined> | undefined,
  ) {
    this.loaded = (async () => {
      this.#inherited = await predecessor;
      await this.#load().catch((error) => {
        this.#loadFailure = this.#toRefusal(error);
      });
    })();
    this.#queue = this.loaded;
  }

  get access(): GitAccess {
    return { env: this.ref.env, signal: this.#closed.signal };
  }

  get #isDue(): boolean {
    const age = this.surroundings.clock.now() - (this.#attempt?.at ?? Number.NEGATIVE_INFINITY);
    return age < 0 || age > LIBRARY_LIMITS.syncMs;
  }

  /** Whether the source may have something newer that a lookup should have seen. */
  get isStale(): boolean {
    return this.#isDue || this.#attempt?.error !== undefined || this.#overdue;
  }

  /** Why nothing is served, in words for an agent. */
  get unavailableError(): Refusal {
    const next = 'Ask the human to run `usher library status`.';
    if ((this.#attempt?.error ?? this.#loadFailure)?.code === 'library-state-invalid') {
      return new Refusal('library-state-invalid', `The library's mirror is unreadable. ${next}`);
    }
    const explanation = this.#attempt
      ? `has no commit that can be served. ${next}`
      : 'is in its first sync. Try again shortly.';
    return new Refusal('library-commit', `The library ${explanation}`);
  }

  getSyncWaitMs(): number | undefined {
    if (!this.#isDue) return undefined;
    // A remote that hangs costs the lookups of its first seconds, and not every lookup until it is given up.
    return this.#overdue && this.libraryIndex ? 0 : LIBRARY_LIMITS.syncWaitMs;
  }

  async sync({ force: anew, accept, waitMs }: SyncRequest): Promise<void> {
    const last = this.#syncs.at(-1);
    const joins = last && accept === undefined && (!anew || last.startedAt === undefined);
    const sync = joins ? last : this.#enqueue(accept);
    if (waitMs !== 0 && !(await this.#within(sync.ended, waitMs))) this.#overdue = true;
  }

  async status(waitMs: number): Promise<LibraryStatus> {
    if (!this.#attempt && this.#syncs.length === 0) this.#enqueue(undefined);
    if (waitMs > 0) await this.#within(this.#queue, waitMs);
    const { libraryIndex } = this;
    const { at, error, problems: found = [] } = this.#attempt ?? {};
    const problems = [...found, ...(libraryIndex?.problems ?? [])];
    return {
      project: this.ref.spec.project,
      source: getSourceName(this.ref.spec.source),
      served: libraryIndex?.commit ?? null,
      last_fetch: at === undefined ? null : new Date(at).toISOString(),
      last_error: error?.toJSON() ?? null,
      diverged: this.#diverged,
      syncing: this.#syncs.length > 0 ? this.#progress : null,
      universes: Object.fromEntries(
        [...(libraryIndex?.universes ?? [])].map(([name, { notes }]) => [name, notes.length]),
      ),
      unserved: libraryIndex?.unserved ?? {},
      problems: problems.slice(0, LIBRARY_LIMITS.problems),
      more_problems: Math.max(0, problems.length - LIBRARY_LIMITS.problems),
    };
  }

  /** Drops from the mirror every commit but the served and the fetched one, between two syncs. */
  prune(): Promise<void> {
    const pruned = this.#queue.then(() => this.#repack());
    this.#queue = pruned.catch(() => {});
    return pruned;
  }

  /** Ends its Git processes and threads. @returns what it had indexed */
  async close(): Promise<LibraryIndex | undefined> {
    this.#closed.abort(new Error('The library was closed.'));
    await this.#queue;
    return this.libraryIndex ?? this.#inherited;
  }

  /** @returns whether the work ended in time */
  #within(work: Promise<void>, ms: number | undefined): Promise<boolean> {
    return new Promise((resolve) => {
      const cancel = ms === undefined ? undefined : this.surroundings.clock.after(ms, () => resolve(false));
      void work.then(() => {
        cancel?.();
        resolve(true);
      });
    });
  }

  #enqueue(accept: string | undefined): Sync {
    const { clock, logger } = this.surroundings;
    const sync: Sync = {
      ended: this.#queue.then(async () => {
        sync.startedAt = clock.now();
        const problems: LibraryProblem[] = [];
        const error = await this.#update(accept, problems).catch((failure) => {
          if (failure instanceof UnmappableCommitError) problems.unshift(failure.problem);
          return this.#toRefusal(failure);
        });
        if (error && error.message !== this.#attempt?.error?.message && !this.#closed.signal.aborted) {
          const { team, project } = this.ref.spec;
          logger.info({ team, project, code: error.code }, 'a library could not be synced');
        }
        this.#attempt = { at: clock.now(), error, problems };
        this.#syncs.shift();
        this.#overdue &&= this.#syncs.length > 0;
      }),
    };
    this.#syncs.push(sync);
    this.#queue = sync.ended.then(() => this.#repackIfDue().catch(() => {}));
    return sync;
  }

  async #repack(): Promise<void> {
    const served = await this.mirror.open(this.access);
    await this.mirror.repack(served?.commit, 'remote' in this.ref.spec.source, this.access);
  }

  async #repackIfDue(): Promise<void> {
    if (this.#measuredCommit === this.#fetchedCommit) return;
    this.#measuredCommit = this.#fetchedCommit;
    if (await this.mirror.isRepackDue(this.access)) await this.#repack();
  }

  /** @returns what the mirror has on record as served */
  async #load(): Promise<ServedCommit | undefined> {
    const served = await this.mirror.open(this.access);
    if (this.libraryIndex) return served;
    this.#privacy = await loadPrivacyRecord(this.mirror);
    if (served === undefined) return undefined;
    try {
      const libraryIndex = await this.#build(served.commit, { served });
      await this.#savePrivacy(libraryIndex.privacy);
      if (!isDeepStrictEqual(libraryIndex.excluded, served.excluded))
        await this.mirror.serve(libraryIndex, this.access);
      this.#adopt(libraryIndex);
      return libraryIndex;
    } catch (error) {
      // The mapping may be written for a newer commit, which the sync will bring.
      if (!(error instanceof UnmappableCommitError || error instanceof Refusal)) throw error;
      return served;
    }
  }

  async #update(accept: string | undefined, problems: LibraryProblem[]): Promise<undefined> {
    const { mirror, access } = this;
    const { source } = this.ref.spec;
    const lastServed = await this.#load();
    const served = lastServed?.commit;
    const layout = { exclude: this.ref.spec.exclude, include: this.ref.spec.include };
    const heldCommit = accept === undefined ? this.#held?.commit : undefined;
    const report = this.#createProgressReporter('fetching');
    const pulled = await fetchSource(source, {
      layout,
      heldCommit,
      mirror,
      access,
      ...this.surroundings,
      served: this.libraryIndex,
      report,
    });
    const { commit } = pulled;
    this.#fetchedCommit = commit;
    for (const problem of pulled.problems) problems.push(problem);

    const isRewritten =
      'remote' in source && served && commit !== served && !(await mirror.isDescendant(commit, served, access));
    this.#diverged = isRewritten ? commit : null;
    const isAccepted = accept !== undefined && commit.startsWith(accept);
    if (isRewritten && !isAccepted) {
      const message = `The library's history was rewritten, so ${abbreviateCommit(served)} is still served. To serve the new history, run \`usher library sync --accept ${commit}\`.`;
      await this.#suppressNewlyWithheld(commit);
      throw new Refusal('library-diverged', message, { commit, served });
    }
    // To accept a new history is not to accept what it does to `exclude`, until the human has been told of that too.
    const held = this.#held?.commit === commit ? this.#held : undefined;
    if (held && !isAccepted) {
      await this.#discardHeldSnapshot(served);
      throw held.error;
    }
    if (commit !== served || this.libraryIndex?.commit !== commit || this.#privacy.suppressedPaths.length > 0) {
      await this.#serve(commit, lastServed, held !== undefined);
    }
    // The sync waits for this, so that a backup which follows it has none of what is withheld.
    if (mirror.isPurgeRequested) await this.#repack();
    // A source with no notes may be a slip in the team file, and the earlier mirror may then be wanted again.
    if (this.libraryIndex?.contents.size) await mirror.removeReplaced().catch(() => {});
  }

  async #serve(commit: string, served: ServedCommit | undefined, isAccepted: boolean): Promise<void> {
    const libraryIndex = await this.#build(commit, { served, isAccepted, isNewest: true }).catch(async (error) => {
      if (error instanceof UnmappableCommitError || error instanceof Refusal) await this.#suppressNewlyWithheld(commit);
      if (error instanceof UnmappableCommitError) {
        this.#held = { commit, error };
        await this.#discardHeldSnapshot(served?.commit);
      }
      throw error;
    });
    // The record never leads the served commit, or a crash could lift a suppression from the older one.
    await this.mirror.serve(libraryIndex, this.access);
    this.#adopt(libraryIndex);
    this.#diverged = null;
    this.#held = undefined;
    this.#inspectedCommit = undefined;
    await this.#savePrivacy(libraryIndex.privacy);
  }

  async #discardHeldSnapshot(served: string | undefined): Promise<void> {
    if ('folder' in this.ref.spec.source && !this.mirror.isSnapshotDiscarded) {
      await this.mirror.discardSnapshot(served, this.access);
    }
  }

  async #savePrivacy(record: PrivacyRecord): Promise<void> {
    if (isDeepStrictEqual(record, this.#privacy)) return;
    await savePrivacyRecord(this.mirror, record);
    this.#privacy = record;
  }

  /** While `commit` is not served, the older one stops serving the notes that `commit` withholds. */
  async #suppressNewlyWithheld(commit: string): Promise<void> {
    const { libraryIndex } = this;
    if (!libraryIndex || this.#inspectedCommit === commit) return;
    const { spec } = this.ref;
    const options = this.mirror.options(this.access);
    const rules = await readCommitRules(commit, spec, 'folder' in spec.source, options);
    const notes = [...libraryIndex.universes.values()].flatMap((universe) => universe.notes);
    const paths = await findNewlyWithheld(notes, rules, options);
    if (paths.length > 0) {
      await this.#savePrivacy({ ...this.#privacy, suppressedPaths: [...this.#privacy.suppressedPaths, ...paths] });
      this.#adopt(await this.#build(libraryIndex.commit, { served: libraryIndex }));
    }
    this.#inspectedCommit = commit;
  }

  #build(
    commit: string,
    options: Pick<IndexBuildOptions, 'served'> & Partial<Pick<IndexBuildOptions, 'isAccepted' | 'isNewest'>>,
  ): Promise<LibraryIndex> {
    const { mirror, access } = this;
    const previous = this.libraryIndex ?? this.#inherited;
    const onProgress = this.#createProgressReporter('indexing');
    return buildLibraryIndex(commit, this.ref.spec, {
      mirror,
      access,
      workers: this.surroundings.workers,
      previous,
      isSameLayout: previous === this.libraryIndex,
      isSnapshot: 'folder' in this.ref.spec.source,
      privacy: this.#privacy,
      isAccepted: false,
      isNewest: false,
      ...options,
      onProgress,
    });
  }

  #adopt(libraryIndex: LibraryIndex): void {
    this.libraryIndex = libraryIndex;
    this.#inherited = undefined;
  }

  #createProgressReporter(step: SyncProgress['step']): (done: number, total: number) => void {
    this.#progress = { step, done: 0, total: 0 };
    return (done, total) => {
      this.#progress = { step, done, total };
    };
  }

  /** Whatever is neither the source's fault nor the mapping's is the mirror's. */
  #toRefusal(error: unknown): Refusal {
    if (error instanceof Refusal) return error;
    if (error instanceof UnmappableCommitError)
      return new Refusal('library-fetch-failed', error.message, error.details);
    const cause = stripUrlCredentials(getErrorMessage(error));
    const cure = `To start it afresh, remove ${this.mirror.folder} and run \`usher library sync\`.`;
    return new Refusal('library-state-invalid', `The library's mirror cannot be used: ${cause} ${cure}`);
  }
}
