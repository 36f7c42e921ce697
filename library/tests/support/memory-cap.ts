import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

const CODE_RANGE_BYTES = 512 * 2 ** 20;

/** The bytes of a process that count against `ulimit -d`. */
export function readDataBytes(pid: number): number {
  return Number(/VmData:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'latin1'))?.[1]) * 1024;
}

/** 1 GB, besides the address range for code, which newer versions of Node map as writable at start-up and barely use. */
export const MEMORY_CAP_BYTES = 1_000_000_000 + (readDataBytes(process.pid) > CODE_RANGE_BYTES ? CODE_RANGE_BYTES : 0);

/** Caps a running process as `ulimit -d` does. A cap on address space would break WebAssembly, and cgroups need root. */
export function capDaemonMemory(pid: number, bytes = MEMORY_CAP_BYTES) {
  execFileSync('prlimit', [`--pid=${pid}`, `--data=${bytes}`]);
}
