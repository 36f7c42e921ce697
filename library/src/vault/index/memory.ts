import { readFileSync } from 'node:fs';
import { totalmem } from 'node:os';
import { KiB, MiB } from '#bus/protocol/limits/core.ts';

/** The most memory that indexing takes for each byte of a note, in the costliest shape. */
const PEAK_BYTES_PER_BYTE = 12;
/** What indexing leaves for the rest of the daemon. */
const RESERVE_BYTES = 128 * MiB;

/** The number that `pattern` captures in a file of `/proc/self`, or NaN on a system or with a limit that has none. */
function readProcessValue(file: string, pattern: RegExp): number {
  try {
    return Number(pattern.exec(readFileSync(`/proc/self/${file}`, 'latin1'))?.[1]);
  } catch {
    return Number.NaN;
  }
}

function getResidentBytes(): number {
  try {
    return process.memoryUsage.rss();
  } catch {
    // On Linux it needs /proc. The peak is an upper bound, and comes from a system call.
    return process.resourceUsage().maxRSS * KiB;
  }
}

/** The bytes that this process can still take under the least of the machine's memory, its cgroup's and `ulimit -d`. */
function getAvailableBytes(): number {
  const residentBytes = Math.min(totalmem(), process.constrainedMemory() || totalmem()) - getResidentBytes();
  const dataLimit = readProcessValue('limits', /^Max data size +(\d+)/m);
  if (Number.isNaN(dataLimit)) return residentBytes;
  return Math.min(residentBytes, dataLimit - readProcessValue('status', /^VmData:\s*(\d+)/m) * KiB);
}

/**
 * Passing a memory limit ends the whole process, whichever thread does it, so this is checked beforehand.
 * @throws RangeError if indexing `textBytes` of notes could leave less than `RESERVE_BYTES`
 */
export function checkAvailableMemory(textBytes: number): void {
  const requiredMiB = Math.ceil((textBytes * PEAK_BYTES_PER_BYTE + RESERVE_BYTES) / MiB);
  const availableMiB = Math.floor(getAvailableBytes() / MiB);
  if (availableMiB >= requiredMiB) return;
  throw new RangeError(`It requires ${requiredMiB} MiB of free memory, and the daemon has ${availableMiB} MiB`);
}
