// A backup doesn't know who lost a seat after it was made. The store that it replaces may.
import type { Database } from 'better-sqlite3';
import { readLastSeq } from './hash-chain.ts';

interface SeatRow {
  room: string;
  who: string;
  voice: string;
  role: string;
  via: string;
  accepts: string;
  listed: string | null;
  until: number | null;
  ended: string | null;
  active: number;
}

/** Whether `replaced` has the last row of `db`, and so every later change too. */
export function continuesBackup(db: Database, replaced: Database): boolean {
  const sql = 'SELECT hash FROM log WHERE seq = ?';
  const seq = readLastSeq(db);
  return replaced.prepare(sql).pluck().get(seq) === db.prepare(sql).pluck().get(seq);
}

/**
 * Repeats in `db` what `replaced` shows was taken away since the backup: seats, consents and open rooms.
 *
 * @param boundary a `seq` above every row of the backup and below every new one
 */
export function replayRevocations(db: Database, replaced: Database, boundary: number): void {
  const hasRow = db.prepare('SELECT 1 FROM log WHERE seq = ?');
  const findRoom = db.prepare('SELECT 1 FROM rooms WHERE id = ?');
  const findSeat = db.prepare<[string, string], SeatRow>('SELECT * FROM seats WHERE room = ? AND who = ?');
  const saveSeat = db.prepare(
    `INSERT OR REPLACE INTO seats (room, who, voice, role, via, accepts, listed, until, ended, active)
     VALUES (@room, @who, @voice, @role, @via, @accepts, @listed, @until, @ended, @active)`,
  );
  const saveRemoval = db.prepare('INSERT OR REPLACE INTO room_removals (room, voice, seq) VALUES (?, ?, ?)');
  for (const later of replaced.prepare<[], SeatRow>('SELECT * FROM seats').iterate()) {
    const seat = findSeat.get(later.room, later.who);
    const hasEndedSince = later.until !== null && !hasRow.get(later.until);
    const isRemoval = hasEndedSince && later.ended === 'removed' && findRoom.get(later.room) !== undefined;
    if (isRemoval) {
      saveSeat.run({ ...later, role: seat?.role ?? later.role, until: seat?.until ?? boundary });
      saveRemoval.run(later.room, later.voice, boundary);
    } else if (seat?.until === null && (hasEndedSince || (later.until === null && later.role !== seat.role))) {
      saveSeat.run({ ...seat, until: boundary, ended: later.ended ?? 'left' });
    } else if (seat?.until === null && later.until === null) {
      const laterConsents: string[] = JSON.parse(later.accepts);
      const consents = (JSON.parse(seat.accepts) as string[]).filter((verb) => laterConsents.includes(verb));
      saveSeat.run({ ...seat, accepts: JSON.stringify(consents) });
    }
  }
  const closeRoom = db.prepare('UPDATE rooms SET closed = ? WHERE id = ? AND closed IS NULL');
  for (const id of replaced.prepare('SELECT id FROM rooms WHERE closed IS NOT NULL').pluck().iterate()) {
    closeRoom.run(boundary, id);
  }
}

/**
 * Suspends each seat until the human of the room's team confirms it. Nobody can remove that human or the room's creator,
 * and no guest's identity outlives a restore, so those seats stay.
 */
export function suspendSeats(db: Database, boundary: number): void {
  db.prepare(
    `UPDATE seats SET until = ?, ended = 'unconfirmed' WHERE until IS NULL AND who NOT LIKE '%/@guest:%'
     AND who NOT IN (SELECT creator FROM rooms WHERE id = room UNION SELECT team || '/human' FROM rooms WHERE id = room)`,
  ).run(boundary);
}

/** Stops the inbox of each member whose seat ended at `boundary` from following the room's streams. */
export function endFollows(db: Database, boundary: number): void {
  db.prepare(
    `UPDATE follows SET until = @boundary WHERE until IS NULL AND EXISTS (SELECT 1 FROM seats
     WHERE seats.who = follows.who AND seats.until = @boundary AND stream IN (room, room || ' questions'))`,
  ).run({ boundary });
}
