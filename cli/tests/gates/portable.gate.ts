import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { TestEnvironment } from '../../../bus/tests/support/test-environment.ts';
import { createRestrictedPath } from '../../../harness/tests/support/harnesses.ts';

const AGENT = `import { execFileSync } from 'node:child_process';
const query = JSON.stringify({ universe: 'main', text: 'swim' });
process.stdin.on('data', () => {
  const { results } = JSON.parse(execFileSync('usher', ['call', 'library_search', query]));
  console.log(JSON.stringify({ text: results[0].text }));
});`;

test("with no /proc, no bubblewrap and only Git on the PATH, a writer's team works unsandboxed", async (t) => {
  assert.equal(existsSync('/proc/self'), false);
  const testEnv = new TestEnvironment(t);
  testEnv.env.PATH = createRestrictedPath(testEnv, ['git']);
  testEnv.write('Characters/Mara.md', 'Mara never learned to swim.\n');
  const asMac = testEnv.write('mac.cjs', "Object.defineProperty(process, 'platform', { value: 'darwin' });");
  const init = await testEnv.usher(['init', '-f', 'first.yaml'], { env: { NODE_OPTIONS: `--require ${asMac}` } });
  assert.match(init.stderr + init.stdout, /only Linux has[\s\S]*`sandbox: none`/);

  await testEnv.json(['init', '--no-sandbox']);
  testEnv.write('agent.mjs', AGENT);
  const command = JSON.stringify([process.execPath, './agent.mjs']);
  const written = readFileSync(join(testEnv.dir, 'usher.yaml'), 'utf8');
  await testEnv.apply(written.replace(/harness: claude-code/, `harness: command, command: ${command}`), 'usher.yaml');
  const { answer } = await testEnv.json(['chat', '--timeout', '60', 'continuity', 'Can Mara swim?']);
  assert.equal(answer, 'Mara never learned to swim.');
  assert.equal((await testEnv.usher(['status'])).code, 0);
});
