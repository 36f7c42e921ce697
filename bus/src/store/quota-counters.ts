import type { Database, Statement } from 'better-sqlite3';
import type { LogRow } from '../ports/store.ts';
import { RateCounters } from './rate-counters.ts';
import { type Charge, getCharge, StorageUsage } from './usage.ts';

/** Rows that may be added before the counts are written down, and so about the most that a start must count again. */
const SAVE_EVERY = 4096;

type CountedRow = Pick<LogRow, 'kind' | 'actor' | 'at' | 'meter' | 'facts' | 'body'>;

/**
 * The rates and quotas that the log's rows count against. They are kept in memory, and rebuilt from the last saved counts
 * and the rows since, so a restart resets none of them and a commit seldom writes them.
 */
export class QuotaCounters {
  readonly meters: RateCounters;
  readonly usage: StorageUsage;
  readonly #saveSeq: Statement<[number]>;
  #savedSeq: number;

  constructor(db: Database, now: number) {
    this.meters = new RateCounters(db, now);
    this.usage = new StorageUsage(db);
    this.#saveSeq = db.prepare('UPDATE stored_up_to SET seq = ?');
    this.#savedSeq = db.prepare('SELECT seq FROM stored_up_to').pluck().get() as number;
    const since = db.prepare<[number], CountedRow>('SELECT kind, actor, at, meter, facts, body FROM log WHERE seq > ?');
    for (const row of since.iterate(this.#savedSeq)) this.count(row, getCharge(row));
  }

  count(row: CountedRow, charge: Charge | undefined): void {
    if (charge) this.usage.charge(charge);
    if (row.meter !== null) this.meters.count(row.meter, row.at);
  }

  /** @param seq the end of the log, all of which has been counted */
  saveIfDue(seq: number, now: number): void {
    if (seq - this.#savedSeq < SAVE_EVERY) return;
    this.meters.save(now);
    this.usage.save();
    this.#saveSeq.run(seq);
    this.#savedSeq = seq;
  }
}
