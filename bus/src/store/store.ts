import Database, { type Statement } from 'better-sqlite3';
import type { Clock } from '../ports/host.ts';
import type { Cache, CommitGroup, LogRow, SqlValue, SteppedStore } from '../ports/store.ts';
import { getErrorMessage, Refusal } from '../protocol/errors.ts';
import { Committer, type WriteGroup } from './committer.ts';
import { HashChain } from './hash-chain.ts';
import { openDatabase } from './open.ts';
import { QuotaCounters } from './quota-counters.ts';
import { type Charge, getCharge } from './usage.ts';

/** A cached value, and the group that wasn't on disk yet when it was loaded. */
interface CacheEntry {
  value: unknown;
  group: WriteGroup | undefined;
}
type CacheEntries = Map<string, CacheEntry>;

const isSqliteError = (error: unknown, codes: RegExp) =>
  error instanceof Database.SqliteError && codes.test(error.code);

/** What the current step has done. */
class Step {
  needs: WriteGroup | undefined;
  wrote = false;
  hasSavepoint = false;
  readonly rows: { row: Omit<LogRow, 'seq' | 'hash'>; charge: Charge | undefined }[] = [];
  readonly topics: string[] = [];
  /** Cache entries that may show the step's own writes. */
  readonly loaded: [CacheEntries, string][] = [];

  constructor(readonly tip: HashChain['head']) {}
}

/** SQLite behind the store's port. All that it keeps in memory is derived from SQLite, and dropped with a failed write. */
export class SqliteStore implements SteppedStore {
  readonly #db: Database.Database;
  readonly #committer: Committer;
  readonly #chain: HashChain;
  readonly #statements = new Map<string, Statement<SqlValue[]>>();
  readonly #caches = new Map<Cache<unknown>, CacheEntries>();
  #counters: QuotaCounters;
  #step: Step;
  #announcedTopics = new Set<string>();
  #onAnnouncement: (topics: Iterable<string>) => void = () => {};

  constructor(path: string, clock: Clock, fatal: (cause: Error) => void) {
    this.#db = openDatabase(path);
    this.#chain = new HashChain(this.#db);
    this.#counters = new QuotaCounters(this.#db, clock.now());
    this.#step = new Step(this.#chain.head);
    this.#committer = new Committer(this.#db, {
      fatal,
      beforeCommit: () => {
        // Those who are woken now read within this group, and so share its sync.
        while (this.#announcedTopics.size > 0) {
          const topics = this.#announcedTopics;
          this.#announcedTopics = new Set();
          this.#onAnnouncement(topics);
        }
        this.#chain.seal();
        this.#counters.saveIfDue(this.#chain.head.seq, clock.now());
        return this.#chain.head.seq;
      },
      rolledBack: (cause) => {
        this.#caches.clear();
        this.#announcedTopics.clear();
        this.#chain.reload();
        this.#counters = new QuotaCounters(this.#db, clock.now());
        this.#step = new Step(this.#chain.head);
        const advice = isSqliteError(cause, /CORRUPT/)
          ? 'It is damaged. The human can go back to a backup with `usher restore`.'
          : "Check the space on the disk that holds usher's state, then try again.";
        return new Refusal(
          'store-failed',
          `The store failed: ${getErrorMessage(cause)}. Nothing was changed. ${advice}`,
        );
      },
    });
  }

  get wrote(): boolean {
    return this.#step.wrote;
  }

  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined {
    return this.#execute(sql, false, (statement) => statement.get(...values) as Row | undefined);
  }

  all<Row>(sql: string, ...values: SqlValue[]): Row[] {
    return this.#execute(sql, false, (statement) => statement.all(...values) as Row[]);
  }

  *iterate<Row>(sql: string, ...values: SqlValue[]): Iterable<Row> {
    const rows = this.#execute(sql, false, (statement) => statement.iterate(...values) as Iterable<Row>);
    try {
      yield* rows;
    } catch (error) {
      throw this.#toStoreError(error);
    }
  }

  run(sql: string, ...values: SqlValue[]): number {
    return this.#execute(sql, true, (statement) => statement.run(...values).changes);
  }

  append(row: Omit<LogRow, 'seq' | 'hash'>): number {
    this.#join();
    this.#step.rows.push({ row, charge: getCharge(row) });
    return this.#chain.append(row);
  }

  announce(topic: string): void {
    this.#join();
    this.#step.topics.push(topic);
  }

  getRetryDelay(meter: string, perMinute: number, now: number): number {
    return this.#counters.meters.getRetryDelay(meter, perMinute, now);
  }

  getBytesStoredToday(account: string, now: number): number {
    let { bytes } = this.#counters.usage.getToday(account, now);
    for (const { charge } of this.#step.rows) if (charge?.account === account) bytes += charge.bytes;
    return bytes;
  }

  getCached<V>(cache: Cache<V>, key: string): V {
    const entry = this.#caches.get(cache)?.get(key) ?? this.#load(cache, key);
    if (entry.group?.settled) entry.group = undefined;
    else this.#addDependency(entry.group);
    return entry.value as V;
  }

  invalidateCache(cache: Cache<unknown>, key: string): void {
    this.#caches.get(cache)?.delete(key);
  }

  invalidateAllCaches(): void {
    this.#caches.clear();
  }

  releaseFreePages(maxBytes: number): number {
    const sql = 'SELECT freelist_count AS count, page_size AS size FROM pragma_freelist_count, pragma_page_size';
    const before = this.get(sql) as { count: number; size: number };
    if (before.count === 0) return 0;
    // The pragma frees one page for each row that it is stepped through.
    this.#execute(sql, true, () => this.#db.exec(`PRAGMA incremental_vacuum(${Math.ceil(maxBytes / before.size)})`));
    this.#committer.requestCheckpoint();
    return (before.count - (this.get(sql) as typeof before).count) * before.size;
  }

  commitStep(): CommitGroup | undefined {
    const { wrote, hasSavepoint, rows, topics } = this.#step;
    if (!wrote) return this.#endStep();
    if (hasSavepoint) this.#prepare('RELEASE step').run();
    for (const { row, charge } of rows) {
      const { team, stream } = row;
      this.#counters.count(row, charge);
      if (stream !== null) this.#announcedTopics.add(stream);
      this.#announcedTopics.add(team);
    }
    for (const topic of topics) this.#announcedTopics.add(topic);
    this.#committer.countStep();
    return this.#endStep();
  }

  rollBackStep(): CommitGroup | undefined {
    const { hasSavepoint, loaded, tip } = this.#step;
    if (hasSavepoint) this.#db.exec('ROLLBACK TO step; RELEASE step');
    for (const [entries, key] of loaded) entries.delete(key);
    this.#chain.rewind(tip);
    return this.#endStep();
  }

  onAnnouncement(listener: (topics: Iterable<string>) => void): void {
    this.#onAnnouncement = listener;
  }

  /** Returns an error if the store's files were deleted, moved or replaced. */
  findDetachment(): Error | undefined {
    return this.#committer.findDetachment();
  }

  async close(): Promise<void> {
    await this.#committer.close();
    this.#db.close();
  }

  #load(cache: Cache<unknown>, key: string): CacheEntry {
    const entry = { value: cache.load(this, key), group: this.#committer.newest };
    const entries = this.#caches.get(cache) ?? new Map();
    if (entries.size >= cache.maxEntries) entries.clear();
    this.#caches.set(cache, entries.set(key, entry));
    if (this.#step.wrote) this.#step.loaded.push([entries, key]);
    return entry;
  }

  #endStep(): CommitGroup | undefined {
    const { needs, wrote } = this.#step;
    if (needs || wrote) this.#step = new Step(this.#chain.head);
    return needs;
  }

  #addDependency(group: WriteGroup | undefined): void {
    if (group && !group.settled && group.number > (this.#step.needs?.number ?? 0)) this.#step.needs = group;
  }

  #join(): void {
    this.#step.needs = this.#committer.join();
    this.#step.wrote = true;
  }

  #execute<T>(sql: string, writes: boolean, use: (statement: Statement<SqlValue[]>) => T): T {
    const step = this.#step;
    try {
      if (writes) this.#join();
      if (step.wrote && !step.hasSavepoint) {
        this.#chain.flush(step.tip.seq);
        this.#prepare('SAVEPOINT step').run();
        step.hasSavepoint = true;
      }
      this.#chain.flush();
      this.#addDependency(this.#committer.newest);
      return use(this.#prepare(sql));
    } catch (error) {
      throw this.#toStoreError(error);
    }
  }

  #toStoreError(error: unknown): unknown {
    // After these, SQLite may have rolled the whole transaction back by itself.
    return isSqliteError(error, /FULL|IOERR|NOMEM|BUSY|CORRUPT/) ? this.#committer.rollBack(error) : error;
  }

  #prepare(sql: string): Statement<SqlValue[]> {
    let statement = this.#statements.get(sql);
    if (!statement) {
      statement = this.#db.prepare(sql);
      this.#statements.set(sql, statement);
    }
    return statement;
  }
}
