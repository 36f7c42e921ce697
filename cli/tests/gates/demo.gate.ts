import assert from 'node:assert/strict';
import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { TestEnvironment } from '../../../bus/tests/support/test-environment.ts';

/** Runs the demo, and checks that neither its daemon nor its files remain. */
async function demo(testEnv, args, env = {}) {
  const tmp = mkdtempSync('/tmp/usher-');
  const result = await testEnv.usher(['demo', ...args], { env: { TMPDIR: tmp, ...env } });
  const left = readdirSync(tmp);
  rmSync(tmp, { recursive: true });
  assert.deepEqual(left, []);
  assert.equal(existsSync(testEnv.home), false);
  return result;
}

test('the demo answers from the sample vault, is refused, and says how to go on', async (t) => {
  const { code, stdout, stderr } = await demo(new TestEnvironment(t), []);
  assert.equal(code, 0, stderr);
  assert.match(stdout, /never learned to swim/);
  assert.match(stdout, /01 Slack Water\.md, line 5: Wren counted/);
  assert.match(stdout, /refusal .*verb-required[\s\S]*refusal .*human-required[\s\S]*usher init/);
  assert.match(stderr, /library_find[\s\S]*trail refused/);
});

test("the demo answers from a user's folder, named from where npm was run, and writes nothing in it", async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.write('mine/My Vault/Characters/Zoë.md', '\uFEFF---\r\ntags: x\r\n---\r\n# Zoë\r\nShe mends nets.\r\n');
  testEnv.write('mine/My Vault/Chapters/1.md', 'It rained.\nZoë came in.\n');
  const files = () => readdirSync(join(testEnv.dir, 'mine'), { recursive: true }).sort();
  const before = files();
  const npm = { npm_lifecycle_event: 'start', INIT_CWD: join(testEnv.dir, 'mine') };
  const { code, stdout, stderr } = await demo(testEnv, ['My Vault'], npm);
  assert.equal(code, 0, stderr);
  assert.match(stdout, /She mends nets\.[\s\S]*Chapters\/1\.md, line 2: Zoë came in\./);
  assert.deepEqual(files(), before);
});

test('a folder that is missing, or has no notes, is a clear error', async (t) => {
  const testEnv = new TestEnvironment(t);
  const missing = await demo(testEnv, ['nowhere']);
  assert.equal(missing.code, 1);
  assert.match(missing.stderr, /nowhere is not a directory/);
  const empty = await demo(testEnv, ['user']);
  assert.equal(empty.code, 1);
  assert.match(empty.stderr, /has no Markdown notes/);
});
