import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import type { Socket } from 'node:net';

/**
 * Each line lists the process groups that are running. Its input ends only when this process does, however that is.
 * A `+` says that one more is starting, whose id isn't known yet, and which is then found by the mark in its arguments.
 */
const SCRIPT = `while read -r line; do last=$line; done
groups=\${last#+}
[ "$groups" = "$last" ] || for file in $(grep -ls "usher[.]warden=$1" /proc/[0-9]*/cmdline); do
  file=\${file#/proc/}; groups="$groups -\${file%/*}"
done
[ -n "$groups" ] || exit 0
kill -s TERM -- $groups; sleep 2; kill -s KILL -- $groups`;

const id = randomUUID();
const groups = new Set<number>();
let reaper: Socket | undefined;

function startReaper(): Socket {
  const child = spawn('/bin/sh', ['-c', SCRIPT, 'warden', id], {
    cwd: '/',
    env: {},
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  child.on('error', () => {}).unref();
  child.on('exit', () => {
    reaper = undefined;
  });
  return (child.stdin as Socket).on('error', () => {}).unref();
}

function writeGroupList(prefix = ''): void {
  reaper ??= startReaper();
  reaper.write(`${prefix}${[...groups].map((each) => -each).join(' ')}\n`);
}

/**
 * Starts a process group that is ended if this process is killed. A Git that waits for a silent remote would otherwise
 * stay for good, and a push could go through with no daemon to record it.
 * @param begin spawns the group's leader, with the mark, a Git setting, among its arguments
 */
export function killOnExit<Child extends ChildProcess>(begin: (mark: string) => Child): Child {
  writeGroupList('+');
  try {
    const child = begin(`usher.warden=${id}`);
    const { pid } = child;
    if (pid === undefined) return child;
    groups.add(pid);
    return child.on('close', () => groups.delete(pid) && writeGroupList());
  } finally {
    writeGroupList();
  }
}
