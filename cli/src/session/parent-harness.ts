// Not a security boundary: an unsandboxed agent runs as the host user and can bypass this check. It blocks naive
// attempts, such as a model that follows an instruction to run `usher approve`.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Home } from './home.ts';

const MARKER_DIRECTORY = 'sessions';
const HAS_PROC = existsSync('/proc/self/stat');

/** Returns '' if `read` throws, as it does for a process that has exited or belongs to another user. */
function readOrEmpty(read: () => string): string {
  try {
    return read();
  } catch {
    return '';
  }
}

const readProcFile = (pid: number, name: string) => readOrEmpty(() => readFileSync(`/proc/${pid}/${name}`, 'latin1'));

function readParentPid(pid: number): number {
  if (HAS_PROC) return Number(/\nPPid:\s*(\d+)/.exec(readProcFile(pid, 'status'))?.[1] ?? 0);
  const { execFileSync } = process.getBuiltinModule('node:child_process');
  return Number(readOrEmpty(() => execFileSync('ps', ['-o', 'ppid=', '-p', String(pid)], { encoding: 'utf8' })));
}

/** Writes a marker file that identifies the parent process as a harness. It is removed when this bridge exits. */
export function markHarness(home: Home): void {
  const marker = join(home.ensureDirectory(MARKER_DIRECTORY), `${process.ppid}-${process.pid}`);
  writeFileSync(marker, '');
  process.once('exit', () => rmSync(marker, { force: true }));
}

/** A marker is valid only while its bridge is a child of the harness: a killed bridge leaves a stale marker. */
function listMarkedHarnesses(home: Home): number[] {
  const directory = join(home.path, MARKER_DIRECTORY);
  return (existsSync(directory) ? readdirSync(directory) : []).flatMap((marker) => {
    const [harness = 0, bridge = 0] = marker.split('-').map(Number);
    if (readParentPid(bridge) === harness) return harness;
    rmSync(join(directory, marker), { force: true });
    return [];
  });
}

/** Returns a description of the agent harness among this process's ancestors, if there is one. */
export function findParentHarness(home: Home): string | undefined {
  if (process.env.USHER_AGENT) return `the agent ${process.env.USHER_AGENT}`;
  const harnessPids = listMarkedHarnesses(home);
  if (!HAS_PROC && harnessPids.length === 0) return undefined;
  for (let pid = process.ppid; pid > 1; pid = readParentPid(pid)) {
    if (harnessPids.includes(pid)) return `an agent's harness (process ${pid})`;
    // A harness may start its shell with a different environment, so check each ancestor's.
    const agent = /(?:^|\0)USHER_AGENT=([^\0]+)/.exec(readProcFile(pid, 'environ'))?.[1];
    if (agent) return `the agent ${agent}`;
  }
  return undefined;
}
