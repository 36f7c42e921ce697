import type { Database, Statement } from 'better-sqlite3';

const MINUTE_MS = 60_000;

interface Tick {
  at: number;
  count: number;
}

/** One meter's last minute, as counts by the millisecond, oldest first from `start`. */
interface Window {
  ticks: Tick[];
  start: number;
  total: number;
  /** How many of the newest counts aren't in the store's own. */
  unsaved: number;
}

/** Rolling one-minute counts of log rows. They are saved by the second, rounded up so that none ends early. */
export class RateCounters {
  readonly #windows = new Map<string, Window>();
  readonly #save: Statement<[number, string, number]>;
  readonly #expire: Statement<[number]>;
  #swept = 0;

  constructor(db: Database, now: number) {
    this.#save = db.prepare(
      `INSERT INTO metered (at, meter, count)
       VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count`,
    );
    this.#expire = db.prepare('DELETE FROM metered WHERE at <= ?');
    const saved = db.prepare<[number], { at: number; meter: string; count: number }>(
      'SELECT * FROM metered WHERE at > ? ORDER BY at',
    );
    for (const { at, meter, count } of saved.iterate(now - MINUTE_MS)) this.#add(meter, Math.min(at, now), count);
  }

  count(meter: string, at: number): void {
    this.#add(meter, at, 1).unsaved++;
  }

  save(now: number): void {
    this.#expire.run(now - MINUTE_MS);
    for (const [meter, window] of this.#windows) {
      const seconds = new Map<number, number>();
      for (let i = window.ticks.length - 1; i >= window.start && window.unsaved > 0; i--) {
        const tick = window.ticks[i] as Tick;
        const [second, count] = [Math.ceil(tick.at / 1000) * 1000, Math.min(tick.count, window.unsaved)];
        seconds.set(second, (seconds.get(second) ?? 0) + count);
        window.unsaved -= count;
      }
      window.unsaved = 0;
      for (const [second, count] of seconds) this.#save.run(second, meter, count);
    }
  }

  getRetryDelay(meter: string, perMinute: number, now: number): number {
    const window = this.#windows.get(meter);
    if (!window) return perMinute > 0 ? 0 : MINUTE_MS;
    let excess = dropExpiredTicks(window, now) - perMinute;
    for (let i = window.start; excess >= 0; i++) {
      const tick = window.ticks[i];
      if (!tick) return MINUTE_MS;
      excess -= tick.count;
      if (excess < 0) return Math.max(1, tick.at + MINUTE_MS - now);
    }
    return 0;
  }

  #add(meter: string, at: number, count: number): Window {
    if (Math.abs(at - this.#swept) > MINUTE_MS) {
      this.#swept = at;
      for (const [name, window] of this.#windows) if (dropExpiredTicks(window, at) === 0) this.#windows.delete(name);
    }
    const window = this.#windows.get(meter) ?? { ticks: [], start: 0, total: 0, unsaved: 0 };
    if (window.total === 0) this.#windows.set(meter, window);
    window.total += count;
    const last = window.ticks.at(-1);
    if (last?.at === at) last.count += count;
    else window.ticks.push({ at, count });
    return window;
  }
}

/** Drops what is over a minute away, in either direction, since the clock can be set back. @returns what is left */
function dropExpiredTicks(window: Window, now: number): number {
  for (let tick = window.ticks[window.start]; tick && Math.abs(now - tick.at) >= MINUTE_MS; ) {
    window.total -= tick.count;
    tick = window.ticks[++window.start];
  }
  if (window.start * 2 > window.ticks.length) {
    window.ticks.splice(0, window.start);
    window.start = 0;
  }
  return window.total;
}
