import { spawn } from 'node:child_process';
import type { Clock } from '../ports/host.ts';
import type { NotifierPorts } from '../ports/notifier.ts';
import { NOTIFY_LIMITS } from '../protocol/limits/notify.ts';

/** What the command leaves running, such as a dialog, may hold its standard error open long after it has ended. */
const STDERR_GRACE_MS = 200;

export function createNotifier(clock: Clock): NotifierPorts['notifier'] {
  return {
    run: ({ words: [program = '', ...args], cwd, env, input }, signal) =>
      new Promise((resolve) => {
        if (signal.aborted) return resolve('It was not started.');
        const child = spawn(program, args, { cwd, env, detached: true, stdio: ['pipe', 'ignore', 'pipe'] });
        let said = '';
        let failure: string | undefined;
        const kill = (explanation: string) => {
          failure ??= explanation;
          try {
            if (child.pid) process.kill(-child.pid, 'SIGKILL');
          } catch {
            // It has just ended.
          }
        };
        const abandon = () => kill('It was stopped before it had ended.');
        const { timeoutMs } = NOTIFY_LIMITS;
        const cancel = clock.after(timeoutMs, () =>
          kill(`It had not ended after ${timeoutMs / 1000} s, and was killed.`),
        );
        const letGo = () => {
          cancel();
          signal.removeEventListener('abort', abandon);
        };
        const finish = (code: number | null, killer: string | null) => {
          letGo();
          if (code !== 0) failure ??= killer ? `It was ended by ${killer}.` : `It exited with code ${code}.`;
          resolve(failure && `${failure} ${said.trim().toWellFormed()}`.trim());
        };
        signal.addEventListener('abort', abandon);
        child.stderr.setEncoding('utf8').on('data', (text) => {
          said = (said + text).slice(-NOTIFY_LIMITS.said);
        });
        // A command that only rings a bell doesn't read its input.
        child.stdin.on('error', () => {}).end(input);
        child.on('error', ({ code }: NodeJS.ErrnoException) => {
          failure = `${program} could not be started (${code}).`;
        });
        child.on('exit', (code, killer) => {
          letGo();
          setTimeout(finish, STDERR_GRACE_MS, code, killer).unref();
        });
        child.on('close', finish);
      }),
  };
}
