import type { Database, Statement } from 'better-sqlite3';
import type { LogRow } from '../ports/store.ts';
import { DAY_MS } from '../protocol/limits/core.ts';
import { getRoleName } from '../team/names.ts';

/** About what a row's other columns and its index entries take. */
const ROW_BYTES = 160;

interface Day {
  day: number;
  bytes: number;
  isUnsaved: boolean;
}

/** What one log row adds to the daily usage of a role, or of a team's guests. */
export interface Charge {
  account: string;
  at: number;
  bytes: number;
}

/** @returns nothing for a row whose actor has no storage quota */
export function getCharge(row: Pick<LogRow, 'kind' | 'actor' | 'at' | 'facts' | 'body'>): Charge | undefined {
  const { kind, actor, at, facts, body } = row;
  if (kind !== 'agent' && kind !== 'guest') return undefined;
  return {
    account: getRoleName(actor),
    at,
    bytes: ROW_BYTES + facts.length + (body === null ? 0 : Buffer.byteLength(body)),
  };
}

/** What each account has added to the log today. */
export class StorageUsage {
  readonly #load: Statement<[string], Omit<Day, 'isUnsaved'>>;
  readonly #save: Statement<[string, number, number]>;
  readonly #days = new Map<string, Day>();

  constructor(db: Database) {
    this.#load = db.prepare('SELECT day, bytes FROM stored WHERE account = ?');
    this.#save = db.prepare('INSERT OR REPLACE INTO stored (account, day, bytes) VALUES (?, ?, ?)');
  }

  getToday(role: string, now: number): Day {
    const day = Math.floor(now / DAY_MS);
    let usage = this.#days.get(role);
    if (usage?.day !== day) {
      const stored = this.#load.get(role);
      usage = { day, bytes: stored?.day === day ? stored.bytes : 0, isUnsaved: false };
      this.#days.set(role, usage);
    }
    return usage;
  }

  charge({ account, at, bytes }: Charge): void {
    const usage = this.getToday(account, at);
    usage.bytes += bytes;
    usage.isUnsaved = true;
  }

  save(): void {
    for (const [role, usage] of this.#days) {
      if (usage.isUnsaved) this.#save.run(role, usage.day, usage.bytes);
      usage.isUnsaved = false;
    }
  }
}
