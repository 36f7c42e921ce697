import type { Database, Statement } from 'better-sqlite3';
import type { LogRow, SqlValue } from '../ports/store.ts';
import { computeRowHash } from '../protocol/log-hash.ts';

export type ChainHead = Pick<LogRow, 'seq' | 'hash'>;

const COLUMNS = 13;
/** Rows to a statement. Inserting several at once costs a third less for each. */
const BATCHES = [16, 4, 1];

/**
 * The end of the log. New rows wait here until SQL is next run, so a step that only appends needs no savepoint: undoing
 * it is dropping its rows.
 */
export class HashChain {
  readonly #last: Statement<[], ChainHead>;
  readonly #inserts: [rows: number, insert: Statement<SqlValue[]>][];
  readonly #saveTip: Statement<SqlValue[]>;
  /** The columns of one row after another. */
  #waiting: SqlValue[] = [];
  head!: ChainHead;

  constructor(db: Database) {
    this.#last = db.prepare('SELECT seq, hash FROM log_tip');
    this.#saveTip = db.prepare('UPDATE log_tip SET seq = ?, hash = ?');
    const row = `(${Array(COLUMNS).fill('?')})`;
    this.#inserts = BATCHES.map((rows) => [
      rows,
      db.prepare(
        `INSERT INTO log (seq, at, team, type, actor, kind, stream, audience, ref, meter, facts, body, hash)
         VALUES ${Array(rows).fill(row)}`,
      ),
    ]);
    this.reload();
  }

  append(row: Omit<LogRow, 'seq' | 'hash'>): number {
    const seq = this.head.seq + 1;
    const { at, team, type, actor, kind, stream, audience, ref, meter, facts, body } = row;
    this.head = { seq, hash: computeRowHash(this.head.hash, seq, row) };
    const text = body?.toWellFormed() ?? null;
    this.#waiting.push(seq, at, team, type, actor, kind, stream, audience, ref, meter, facts, text, this.head.hash);
    return seq;
  }

  /** Inserts the waiting rows up to `seq`. */
  flush(seq = this.head.seq): void {
    const length = this.#lengthUpTo(seq);
    if (length === 0) return;
    const values = this.#waiting.splice(0, length);
    let from = 0;
    for (const [rows, insert] of this.#inserts) {
      for (const size = rows * COLUMNS; from + size <= length; from += size)
        insert.run(...values.slice(from, from + size));
    }
  }

  /** Inserts every waiting row, and notes where the log ends, so that rows taken off its end are missed too. */
  seal(): void {
    this.flush();
    this.#saveTip.run(this.head.seq, this.head.hash);
  }

  rewind(tip: ChainHead): void {
    this.#waiting.length = this.#lengthUpTo(tip.seq);
    this.head = tip;
  }

  reload(): void {
    this.#waiting = [];
    this.head = this.#last.get() as ChainHead;
  }

  #lengthUpTo(seq: number): number {
    return Math.max(0, this.#waiting.length - (this.head.seq - seq) * COLUMNS);
  }
}

export function readLastSeq(db: Database): number {
  return db.prepare<[], number>('SELECT seq FROM log_tip').pluck().get() ?? 0;
}
