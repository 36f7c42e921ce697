import { execFileSync } from 'node:child_process';

/** An example's arguments, as the shell splits them. */
export function splitShellWords(example) {
  const line = example.replace(/ [#<>] .*/, '');
  const words = execFileSync('sh', ['-c', `printf '%s\\n' ${line}`], { env: { HOME: 'user' }, encoding: 'utf8' });
  return words.trimEnd().split('\n').slice(1);
}
