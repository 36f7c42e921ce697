import { existsSync } from 'node:fs';
import { type TeamRecord, type TeamRecordRow, toTeamRecord } from '../team/record.ts';
import { readDatabase } from './open.ts';

/** Reads every team of the store at `path`, in any format, with or without a daemon. A missing store has none. */
export function readTeamRecords(path: string): TeamRecord[] {
  if (!existsSync(path)) return [];
  const db = readDatabase(path);
  try {
    if (db.pragma('user_version', { simple: true }) === 0) return [];
    return db.prepare<[], TeamRecordRow>('SELECT * FROM teams ORDER BY name').all().map(toTeamRecord);
  } finally {
    db.close();
  }
}
