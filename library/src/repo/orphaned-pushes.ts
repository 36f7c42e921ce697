import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const SIGTERM_ATTEMPTS = 40;

/** The setting that marks a Git process as the one that makes this move. */
export function getPushMarker(move: string): Record<string, string> {
  return { 'usher.move': move };
}

/** Each process's command line. macOS has no /proc, and a slim Linux has no `ps`. */
async function listProcesses(): Promise<Map<number, string>> {
  const found = new Map<number, string>();
  if (existsSync('/proc/self')) {
    for (const pid of (await readdir('/proc')).filter((name) => /^\d+$/.test(name))) {
      const command = await readFile(`/proc/${pid}/cmdline`, 'latin1').catch(() => '');
      found.set(Number(pid), command.replaceAll('\0', ' '));
    }
  } else {
    const { stdout } = await promisify(execFile)('ps', ['-Aww', '-o', 'pid=', '-o', 'args='], { maxBuffer: 2 ** 26 });
    for (const [, pid, command = ''] of stdout.matchAll(/^ *(\d+) +(.*)/gm)) found.set(Number(pid), command);
  }
  return found;
}

/**
 * Git outlives a daemon that is killed. Until a push that it left has ended, nobody can say whether the branch will
 * move, so this ends it, with the hooks and the `git receive-pack` in its process group.
 */
export async function killOrphanedPushes(move: string): Promise<void> {
  for (const [pid, command] of await listProcesses()) {
    if (!command.startsWith('git ') || !command.includes(` -c usher.move=${move} `)) continue;
    for (let tries = 0; tries <= SIGTERM_ATTEMPTS; tries++) {
      try {
        process.kill(-pid, tries < SIGTERM_ATTEMPTS ? 'SIGTERM' : 'SIGKILL');
      } catch {
        break;
      }
      await sleep(50);
    }
  }
}
