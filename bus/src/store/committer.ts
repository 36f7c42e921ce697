import { closeSync, fdatasync, fsyncSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Database, Statement } from 'better-sqlite3';
import type { CommitGroup } from '../ports/store.ts';
import { trackFileIdentity } from './file-identity.ts';
import { syncPath } from './open.ts';
import { SyncWatermark } from './sync-watermark.ts';

export class WriteGroup implements CommitGroup {
  settled = false;
  /** The steps that have written to it. */
  steps = 0;
  readonly #listeners: ((failure?: Error) => void)[] = [];

  constructor(readonly number: number) {}

  whenSettled(listener: (failure?: Error) => void): void {
    this.#listeners.push(listener);
  }

  settle(failure?: Error): void {
    this.settled = true;
    for (const listener of this.#listeners.splice(0)) listener(failure);
  }
}

interface Hooks {
  /** The last chance to add to the group. @returns the log's last `seq` */
  beforeCommit(): number;
  /** The open group was rolled back. @returns the error for those who depended on it */
  rolledBack(cause: unknown): Error;
  /** The sync failed, or the store's files are gone. Nothing can be known about what is on disk, so the process must end. */
  fatal(cause: Error): void;
}

/** A sync that leaves the daemon idle for less than this is too quick for waiting to pay. */
const SLOW_SYNC_MS = 1;
const MAX_BATCH_DELAY_MS = 3;

/**
 * Group commit. While one group's sync runs on another thread, the next group gathers in an open transaction.
 *
 * On a slow disk, those who were just answered would miss the next sync by a moment, and the writers would settle into
 * two halves that take turns. So there the next commit waits for as many steps as were under way, though never for as
 * long as a sync takes. A lone writer doesn't wait.
 */
export class Committer {
  readonly #db: Database;
  readonly #hooks: Hooks;
  readonly #wal: number;
  readonly #watermark: SyncWatermark;
  readonly #isWalInPlace: () => boolean;
  readonly #isDatabaseInPlace: () => boolean;
  readonly #begin: Statement;
  readonly #commit: Statement;
  #open: WriteGroup | undefined;
  #syncing: WriteGroup | undefined;
  #count = 0;
  #mustCheckpoint = false;
  #batching: { steps: number; timer: NodeJS.Timeout } | undefined;

  constructor(db: Database, hooks: Hooks) {
    this.#db = db;
    this.#hooks = hooks;
    this.#begin = db.prepare('BEGIN IMMEDIATE');
    this.#commit = db.prepare('COMMIT');
    // SQLite holds no lock on this file, so a second descriptor for it disturbs nothing.
    this.#wal = openSync(`${db.name}-wal`, 'r+');
    fsyncSync(this.#wal);
    this.#isWalInPlace = trackFileIdentity(`${db.name}-wal`);
    this.#isDatabaseInPlace = trackFileIdentity(db.name);
    this.#watermark = new SyncWatermark(db.name);
    syncPath(dirname(db.name));
  }

  /** The newest group that isn't on disk yet. */
  get newest(): WriteGroup | undefined {
    return this.#open ?? this.#syncing;
  }

  /** Returns an error if the store's files were deleted, moved or replaced, so that no later daemon would see a write. */
  findDetachment(): Error | undefined {
    if (this.#isWalInPlace() && this.#isDatabaseInPlace()) return undefined;
    return new Error(`The store ${this.#db.name} was deleted, moved or replaced while the daemon was running.`);
  }

  /** The group that a write made now belongs to. */
  join(): WriteGroup {
    if (!this.#open) {
      this.#begin.run();
      this.#open = new WriteGroup(++this.#count);
      if (!this.#syncing) setImmediate(this.#commitOpen);
    }
    return this.#open;
  }

  /** Says that a step has written to the open group. */
  countStep(): void {
    if (this.#open && ++this.#open.steps >= (this.#batching?.steps ?? Number.POSITIVE_INFINITY)) this.#stopBatching();
  }

  /** Has the open group's commit followed by a checkpoint, without which the files don't shrink. */
  requestCheckpoint(): void {
    this.#mustCheckpoint = true;
  }

  /** Fails every write of the open group. */
  rollBack(cause: unknown): Error {
    const group = this.#open;
    this.#open = undefined;
    if (this.#db.inTransaction) this.#db.exec('ROLLBACK');
    const failure = this.#hooks.rolledBack(cause);
    // A step may be running, and the listeners start steps of their own.
    if (group) queueMicrotask(() => group.settle(failure));
    return failure;
  }

  async close(): Promise<void> {
    for (let group = this.newest; group; group = this.newest) {
      await new Promise((resolve) => group?.whenSettled(resolve));
    }
    closeSync(this.#wal);
    this.#watermark.close();
  }

  /** It waits for no reader, such as a backup. If it can't finish, SQLite's next automatic checkpoint does. */
  #checkpoint(): void {
    this.#mustCheckpoint = false;
    const busyTimeoutMs = this.#db.pragma('busy_timeout', { simple: true });
    this.#db.pragma('busy_timeout = 0');
    try {
      this.#db.pragma('wal_checkpoint(TRUNCATE)');
    } catch {
      // The commit is in the write-ahead log, whose sync follows.
    }
    this.#db.pragma(`busy_timeout = ${busyTimeoutMs}`);
  }

  readonly #stopBatching = (): void => {
    clearTimeout(this.#batching?.timer);
    this.#batching = undefined;
    if (this.#open) setImmediate(this.#commitOpen);
  };

  readonly #commitOpen = (): void => {
    const group = this.#open;
    if (!group || this.#syncing || this.#batching) return;
    // Those whom the commit itself wakes can't be waited for.
    const arrivals = group.steps;
    let seq: number;
    try {
      seq = this.#hooks.beforeCommit();
      if (group !== this.#open) return;
      this.#commit.run();
    } catch (cause) {
      this.rollBack(cause);
      return;
    }
    if (this.#mustCheckpoint) this.#checkpoint();
    this.#open = undefined;
    this.#syncing = group;
    const idleBefore = performance.nodeTiming.idleTime;
    let detachment: Error | undefined;
    fdatasync(this.#wal, (error) => {
      const failure = error ?? detachment;
      if (failure) return this.#hooks.fatal(failure);
      this.#watermark.set(seq);
      this.#syncing = undefined;
      const idleMs = performance.nodeTiming.idleTime - idleBefore;
      const steps = arrivals + (this.#open?.steps ?? 0);
      if (idleMs >= SLOW_SYNC_MS && steps > 1) {
        this.#batching = { steps, timer: setTimeout(this.#stopBatching, Math.min(idleMs, MAX_BATCH_DELAY_MS)) };
      } else if (this.#open) setImmediate(this.#commitOpen);
      group.settle();
    });
    // This overlaps the sync, which runs on another thread, so it adds no latency.
    detachment = this.findDetachment();
  };
}
