import { spawnSync } from 'node:child_process';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';

/** Signals a process, or by its negated id a group. */
export function send(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch {
    // It has just ended.
  }
}

/**
 * Kills the process groups that descend from one with no sandbox, as harnesses give each shell command its own. Only
 * parentage shows them, so this comes before the group itself is ended. The group must lead a session.
 */
export function killDescendantGroups(group: number): void {
  const options = { encoding: 'utf8', env: { PATH: '/usr/bin:/bin' }, timeout: LAUNCH_LIMITS.graceMs } as const;
  const table = spawnSync('ps', ['-A', '-o', 'ppid=', '-o', 'pid=', '-o', 'pgid='], options).stdout ?? '';
  const processes = Array.from(table.matchAll(/(\d+) +(\d+) +(\d+)/g), (row) => row.slice(1).map(Number));
  const groupOf = new Map(processes.map(([, pid, pgid]) => [pid, pgid]));
  const groups = new Set([group]);
  for (const known of groups) {
    for (const [parent, , pgid] of processes) if (pgid && groupOf.get(parent) === known) groups.add(pgid);
  }
  for (const each of groups) if (each !== group) send(-each, 'SIGKILL');
}
