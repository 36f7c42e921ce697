import { randomBytes } from 'node:crypto';
import { existsSync, rm, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { DiskReserve } from '../ports/host.ts';
import { LIMITS } from '../protocol/limits/core.ts';

/** Keeps the reserve as a file in `directory`, which holds the store. */
export function createDiskReserve(directory: string): DiskReserve {
  const path = join(directory, 'reserve');
  const getFreeBytes = () => {
    const { bavail, bsize } = statfsSync(directory);
    return bavail * bsize;
  };
  const release = () => rmSync(path, { force: true });
  return {
    isDiskFull: () => getFreeBytes() < LIMITS.reserve,
    release,
    refill() {
      try {
        if (existsSync(path) || getFreeBytes() < 4 * LIMITS.reserve) return;
        // Zeros would take no space on a file system that compresses.
        writeFileSync(path, randomBytes(LIMITS.reserve));
      } catch {
        // A disk quota can refuse the write although the disk has space. A partial file would pass for the reserve.
        rm(path, { force: true }, () => {});
      }
    },
  };
}
