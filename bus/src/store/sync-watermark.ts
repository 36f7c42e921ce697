import { closeSync, constants, existsSync, openSync, readFileSync, writeSync } from 'node:fs';

/** Every safe integer fits, so a new mark always covers the old one. */
const DIGITS = 16;

export const getWatermarkPath = (store: string) => `${store}-synced`;

/** A `seq` that is known to have been on disk. */
export function readWatermark(store: string): number {
  return (existsSync(getWatermarkPath(store)) && Number(readFileSync(getWatermarkPath(store), 'latin1'))) || 0;
}

/**
 * Notes beside the store how far it has been synced. SQLite takes a damaged write-ahead log for one that a crash cut
 * short, and says nothing, so only a note kept elsewhere can show that acknowledged writes are gone. It is written after
 * each sync and is never synced itself: a loss of power may leave it behind the store, but never ahead.
 */
export class SyncWatermark {
  readonly #file: number;

  constructor(store: string) {
    this.#file = openSync(getWatermarkPath(store), constants.O_WRONLY | constants.O_CREAT, 0o600);
  }

  set(seq: number): void {
    try {
      writeSync(this.#file, `${seq}`.padStart(DIGITS), 0);
    } catch {
      // On a full disk the earlier mark stays, which is still true.
    }
  }

  close(): void {
    closeSync(this.#file);
  }
}
