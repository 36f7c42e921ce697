export type SqlValue = string | number | null;

/** Who the broker says did something. */
export type ActorKind = 'agent' | 'human' | 'tester' | 'reader' | 'guest' | 'usher';

/** A row of the one log. Agents and humans are named `TEAM/ADDRESS` throughout. */
export interface LogRow {
  seq: number;
  at: number;
  team: string;
  type: string;
  actor: string;
  kind: ActorKind;
  /** The inbox or room that the row belongs to. Those who follow the stream may read its body. */
  stream: string | null;
  /**
   * Which of those followers get it in their inbox: `*` for all but the actor, or names between spaces. On a team's
   * board, who may read it.
   */
  audience: string | null;
  /** The task, decision or commit that it is about. */
  ref: string | null;
  /** The rate that it counts against. */
  meter: string | null;
  /** Who, what and when, as JSON. The whole team sees these, so they hold no free text. */
  facts: string;
  body: string | null;
  hash: string;
}

/** Values derived from the store and kept in memory, at most `most` of them. */
export interface Cache<V> {
  load(store: Store, key: string): V;
  readonly maxEntries: number;
}

/** The store as one step sees it: a synchronous transaction, undone if the step fails. */
export interface Store {
  get<Row>(sql: string, ...values: SqlValue[]): Row | undefined;
  all<Row>(sql: string, ...values: SqlValue[]): Row[];
  /** Rows one at a time, for a page that may fill early. Nothing may be written until the loop ends. */
  iterate<Row>(sql: string, ...values: SqlValue[]): Iterable<Row>;
  /** @returns how many rows changed */
  run(sql: string, ...values: SqlValue[]): number;
  /** @returns the row's `seq` */
  append(row: Omit<LogRow, 'seq' | 'hash'>): number;
  /** Milliseconds until the meter has counted fewer than `perMinute` rows in the last minute; 0 if it has now. */
  getRetryDelay(meter: string, perMinute: number, now: number): number;
  /** The bytes that `TEAM/ROLE` or `TEAM/@guest` has added to the log since midnight UTC, this step's included. */
  getBytesStoredToday(account: string, now: number): number;
  /** A reply that is built only from cached values waits for no unrelated write to reach the disk. */
  getCached<V>(cache: Cache<V>, key: string): V;
  /** Call this with each write that changes what the cache would load. */
  invalidateCache(cache: Cache<unknown>, key: string): void;
  /** Drops every cached value, after a write that may have changed any of them. */
  invalidateAllCaches(): void;
  /** Shrinks the store's file by up to `maxBytes` of unused pages. @returns the bytes, or 0 if there are none */
  releaseFreePages(maxBytes: number): number;
  /** Wakes those who wait on the topic, if the step succeeds. Appending a row announces its stream and its team. */
  announce(topic: string): void;
}

/** Writes that reach the disk together, or fail together. */
export interface CommitGroup {
  whenSettled(listener: (failure?: Error) => void): void;
}

/** The store as the driver sees it. Steps never nest. */
export interface SteppedStore extends Store {
  /** Whether the current step has written. */
  readonly wrote: boolean;
  /** Ends the step. @returns the newest group, not yet on disk, that it wrote to or may have read from */
  commitStep(): CommitGroup | undefined;
  /** Ends the step, taking back its writes. @returns as `keep` does, for what it read */
  rollBackStep(): CommitGroup | undefined;
  /** Sets who is told of announced topics. It is called between steps, just before a commit. */
  onAnnouncement(listener: (topics: Iterable<string>) => void): void;
  /** Waits for every write so far to reach the disk, then closes. */
  close(): Promise<void>;
}
