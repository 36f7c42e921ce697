import type { Database } from 'better-sqlite3';
import { qualifyAddress } from '../team/names.ts';
import { HashChain, readLastSeq } from './hash-chain.ts';
import { continuesBackup, endFollows, replayRevocations, suspendSeats } from './restore-seats.ts';

/** Whatever lets somebody in. A row here may have been revoked since the backup, and nothing in the backup can tell. */
const CREDENTIALS = ['handles', 'claims', 'room_codes', 'room_tokens', 'shares'];

/**
 * No log grows by a row a microsecond, so no `seq` that was ever handed out is as high as the microseconds since this
 * day. That holds whichever backups were restored before, and needs nothing of the store that was lost.
 */
const SEQ_EPOCH = Date.UTC(2026, 0, 1);

export interface RestoreResult {
  teams: { team: string; file: string }[];
  /** The first `seq` after the gap. */
  seq: number;
  /** How many seats wait for `room.confirm`. */
  unconfirmed_seats: number;
}

/** The store that a restore replaces, if that can be read. */
export interface ReplacedStore {
  db: Database;
  /** Whether it still has every row that was written to it. */
  isComplete: boolean;
}

/**
 * Makes a copy of an old store safe to start from: no credential works, and every team is down and halted. Each team's
 * decisions and jobs are ended when it next comes up, since only the broker knows how. A seat that
 * `replaced` shows as ended stays ended. Unless that store shows all that came after the backup, the others are suspended.
 */
export function revokeRestoredCredentials(db: Database, now: number, replaced?: ReplacedStore): RestoreResult {
  const lastAt = db.prepare<[], number>('SELECT at FROM log ORDER BY seq DESC LIMIT 1').pluck().get() ?? SEQ_EPOCH;
  if (now < lastAt) {
    const times = `It says ${new Date(now).toISOString()}, and the backup has a row of ${new Date(lastAt).toISOString()}`;
    throw new Error(`This machine's clock is behind. ${times}. Set it, since the log's new numbers come from it.`);
  }
  return db.transaction(() => {
    for (const table of CREDENTIALS) db.exec(`DELETE FROM ${table}`);
    db.exec('UPDATE teams SET up = 0, halted = 1; INSERT OR IGNORE INTO restored (team) SELECT name FROM teams');
    const facts = JSON.stringify({ backup_seq: readLastSeq(db) });
    const floor = Math.max((now - SEQ_EPOCH) * 1000, replaced ? readLastSeq(replaced.db) : 0, readLastSeq(db)) + 1;
    if (replaced) replayRevocations(db, replaced.db, floor);
    if (!replaced?.isComplete || !continuesBackup(db, replaced.db)) suspendSeats(db, floor);
    endFollows(db, floor);
    db.prepare('UPDATE log_tip SET seq = ?').run(floor);

    const chain = new HashChain(db);
    const sql = `SELECT name AS team, place ->> 'file' AS file FROM teams ORDER BY name`;
    const teams = db.prepare<[], RestoreResult['teams'][number]>(sql).all();
    for (const { team } of teams) {
      const nothing = { stream: null, audience: null, ref: null, meter: null, body: null };
      chain.append({
        at: now,
        team,
        type: 'store.restore',
        actor: qualifyAddress(team, 'human'),
        kind: 'human',
        facts,
        ...nothing,
      });
    }
    chain.seal();
    const unconfirmed = db.prepare<[], number>(`SELECT count(*) FROM seats WHERE ended = 'unconfirmed'`).pluck().get();
    return { teams, seq: floor + 1, unconfirmed_seats: unconfirmed ?? 0 };
  })();
}
