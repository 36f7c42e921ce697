import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { TestEnvironment } from '../../bus/tests/support/test-environment.ts';
import { detectBuildSettings } from '../src/commands/init/build.ts';

test("a repository's team comes up as written, its gates pass, and the reviewer decides landings", async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.commit('app', {
    'package.json': '{"scripts": {"test": "node check.js"}}',
    'check.js': '',
    'scripts/test-a.sh': 'true',
    'docs/Spec.md': 'It works.\n',
  });
  testEnv.git('app', 'checkout', '-q', '-b', 'side');
  const { file } = await testEnv.json(['init', '--harness', 'codex'], { cwd: join(testEnv.dir, 'app') });
  const source = readFileSync(file, 'utf8');
  assert.match(source, /coder: .*ask: \{land: technical\}[\s\S]*arbiters: \{technical: reviewer\}/);

  const { human } = await testEnv.up(source, 'app/usher.yaml');
  const { gates } = await human.call('gate.run', {});
  assert.deepEqual(
    gates.map(({ gate, code }) => `${gate} ${code}`),
    ['scripts/test-a.sh 0', 'npm test 0'],
  );
  assert.equal((await human.call('project.status')).branch, 'main');
  assert.equal((await human.call('spec.read', {})).text, 'It works.\n');
});

test('a gate is written only where there is something for it to run', (t) => {
  const testEnv = new TestEnvironment(t);
  const gatesOf = (files) => {
    for (const [name, text] of Object.entries(files)) testEnv.write(name, text);
    return detectBuildSettings(testEnv.dir, Object.keys(files)).gates;
  };
  assert.deepEqual(gatesOf({ 'package.json': '{"scripts": {"test": "echo \\"Error: no test specified\\""}}' }), []);
  assert.deepEqual(gatesOf({ 'requirements.txt': '' }), []);
  assert.deepEqual(gatesOf({ 'requirements.txt': '', 'tests/test_a.py': '' }), ['.venv/bin/python -m pytest']);
  assert.deepEqual(gatesOf({ Makefile: 'test:\n\ttrue\n' }), ['make test']);
});
