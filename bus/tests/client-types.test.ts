import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { test } from 'node:test';

test('a program that imports usher/client narrows decisions, events and messages by their discriminants', () => {
  const compiler = join(import.meta.dirname, '../../node_modules/.bin/tsc');
  const project = join(import.meta.dirname, 'client-types');
  const { status, stdout } = spawnSync(compiler, ['-p', project], { encoding: 'utf8' });
  assert.deepEqual({ status, stdout }, { status: 0, stdout: '' });
});
