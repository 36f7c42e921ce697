import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { TestEnvironment } from '../../bus/tests/support/test-environment.ts';
import { createRestrictedPath } from '../../harness/tests/support/harnesses.ts';

const BROKEN_BUBBLEWRAP = '[ "$1" = --version ] && echo bubblewrap 0.9.0 && exit\necho "uid map: denied" >&2; exit 1';

function writeProgram(testEnv, name, script) {
  chmodSync(testEnv.write(`bin/${name}`, `#!/bin/sh\n${script}\n`), 0o755);
}

function createWorldWithoutBubblewrap(t, programs = ['git', 'node']) {
  const testEnv = new TestEnvironment(t);
  testEnv.env.PATH = `${testEnv.dir}/bin:${createRestrictedPath(testEnv, programs)}`;
  return testEnv;
}

for (const [condition, script, cause] of [
  ['is missing', undefined, /not on the PATH/],
  ['cannot create namespaces', BROKEN_BUBBLEWRAP, /uid map: denied/],
]) {
  test(`where bubblewrap ${condition}, the demo's agent runs unsandboxed and the demo says so`, async (t) => {
    const testEnv = createWorldWithoutBubblewrap(t);
    if (script) writeProgram(testEnv, 'bwrap', script);
    const { code, stdout, stderr } = await testEnv.usher(['demo']);
    assert.equal(code, 0, stderr);
    assert.match(stdout, /scripted agent runs unsandboxed[\s\S]*sandbox: none\}[\s\S]*never learned to swim/);
    assert.match(stdout, cause);
    assert.doesNotMatch(stdout, /in a sandbox with no network/);
  });
}

test('set-up goes on to the build when bubblewrap cannot be installed', (t) => {
  const testEnv = createWorldWithoutBubblewrap(t, [
    'bash',
    'git',
    'node',
    'ps',
    'uname',
    'dirname',
    'cat',
    'id',
    'env',
  ]);
  for (const name of ['apt-get', 'sudo']) writeProgram(testEnv, name, 'exit 1');
  for (const name of ['npm', 'python3', 'make', 'g++']) writeProgram(testEnv, name, 'echo "$@"');
  testEnv.write('package-lock.json', '{}');
  testEnv.write('node_modules/.keep', '');
  const script = testEnv.write('scripts/setup.sh', readFileSync(join(import.meta.dirname, '../../scripts/setup.sh')));
  const { status, stdout, stderr } = spawnSync('bash', [script], { env: testEnv.env, encoding: 'utf8' });
  assert.deepEqual([status, stdout], [0, 'run --silent build\n'], stderr);
  assert.match(stderr, /Continuing without bubblewrap/);
});

for (const [platform, coder] of [
  ['darwin', '{definition: coder, sandbox: none, harness: command, command: [node]}'],
  ['linux', '{definition: coder, sandbox: none}'],
]) {
  test(`on ${platform} without bubblewrap, up, doctor and run tell an unsandboxed coder that repositories need Linux`, async (t) => {
    const testEnv = createWorldWithoutBubblewrap(t);
    const preload = testEnv.write(
      'platform.cjs',
      `Object.defineProperty(process, 'platform', { value: '${platform}' });`,
    );
    testEnv.env.NODE_OPTIONS = `--require ${preload}`;
    testEnv.commit('app', { 'README.md': 'App\n' });
    await testEnv.apply(
      `team: t\nprojects: {app: {kind: repo, remote: ./app}}\nroles: {coder: ${coder}}`,
      'usher.yaml',
    );
    for (const args of [['run', 'coder', '--', 'true'], ['up'], ['doctor']]) {
      const { stdout, stderr } = await testEnv.usher(args);
      const output = stdout + stderr;
      assert.doesNotMatch(output, /`sandbox: none`/, args[0]);
      assert.equal(output.match(/Repositories need Linux/g)?.length, 1, `${args[0]}: ${output}`);
    }
  });
}
