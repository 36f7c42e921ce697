import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { DAEMON_ARGS } from '#cli/daemon/build.ts';
import { Home } from '#cli/session/home.ts';
import { readTeamRecords } from '../../src/store/team-records.ts';

/** Maps each stored team to `testEnv.env`, as in the hand-over from a daemon that is being upgraded. */
export function createHandOver(testEnv) {
  return Object.fromEntries(readTeamRecords(new Home(testEnv.home).store).map(({ team }) => [team, testEnv.env]));
}

/**
 * Starts the daemon of `testEnv` as a child process, under the command `wrapper` if given. Running teams are restored.
 */
export function startDaemon(testEnv, wrapper = []) {
  const [program, ...args] = [...wrapper, process.execPath, ...DAEMON_ARGS];
  const child = spawn(program, args, { cwd: '/', env: testEnv.env, stdio: ['ignore', 'ignore', 'pipe', 'ipc'] });
  let log = '';
  child.stderr.on('data', (text) => {
    log += text;
  });
  child.send({ environments: createHandOver(testEnv) }, () => {});
  const gone = once(child, 'exit');
  const ready = Promise.race([once(child, 'message'), gone]).then(([report]) => {
    if (!report?.started) throw new Error(`The daemon did not start: ${report?.failure ?? log}`);
  });
  ready.catch(() => {});
  return {
    pid: child.pid,
    ready,
    gone,
    /** Returns the daemon's stderr lines, except info-level log entries. */
    faults: () => log.split('\n').filter((line) => line && !line.startsWith('{"level":30')),
    async kill(signal = 'SIGKILL') {
      child.kill(signal);
      await gone;
    },
  };
}

/** Returns the command lines of the processes whose command line or environment contains `text`. */
export function findProcesses(text) {
  const readProcFile = (pid, file) => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, 'latin1');
    } catch {
      return '';
    }
  };
  return readdirSync('/proc')
    .filter((pid) => /^\d+$/.test(pid) && (readProcFile(pid, 'cmdline') + readProcFile(pid, 'environ')).includes(text))
    .map((pid) => readProcFile(pid, 'cmdline').replaceAll('\0', ' '));
}

/** Reads the resident memory of `pid` in megabytes: `VmRSS` is the current size, and `VmHWM` the peak. */
export function readMemoryMb(pid, field = 'VmRSS') {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1024;
}
