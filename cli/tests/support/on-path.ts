import { chmodSync } from 'node:fs';
import { dirname } from 'node:path';
import { USHER } from '../../../bus/tests/support/test-environment.ts';

/** Lets a shell in this world find the built `usher` by name. */
export function putUsherOnPath(testEnv) {
  const program = testEnv.write('bin/usher', `#!/bin/sh\nexec '${process.execPath}' '${USHER}' "$@"\n`);
  chmodSync(program, 0o755);
  testEnv.env.PATH = `${dirname(program)}:${testEnv.env.PATH}`;
  return testEnv;
}
