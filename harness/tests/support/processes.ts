import { randomInt } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';

/** A `sleep` whose command line no other process has, so that a test can see whether any of its own is left. */
export function createUniqueSleep() {
  const seconds = `300.${randomInt(1e9)}`;
  const commandLine = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    } catch {
      return '';
    }
  };
  const count = () => readdirSync('/proc').filter((pid) => commandLine(pid) === `sleep\0${seconds}\0`).length;
  return { line: `sleep ${seconds}`, count };
}
