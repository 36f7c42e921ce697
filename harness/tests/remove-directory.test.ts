import assert from 'node:assert/strict';
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { killAndWait, TestEnvironment, USHER, waitUntil } from '../../bus/tests/support/test-environment.ts';
import { createRestrictedPath, MADE_UP_KEYS } from './support/harnesses.ts';
import { onLoopback } from './support/launch-host.ts';

const FILE_COUNT = 2000;
const TEAM = 'team: t\nroles: {bean: {can: [send], harness: claude-code}}';

/** A harness that fills a subdirectory of `parent`, and replaces it with a link to `linkTarget` once deletion starts. */
const createHarnessScript = (parent, linkTarget) => `#!/usr/bin/env node
const fs = require('node:fs');
const directory = ${JSON.stringify(parent)} + '/files';
fs.mkdirSync(directory);
for (let index = 0; index < ${FILE_COUNT}; index++) fs.writeFileSync(directory + '/' + index, '');
fs.watch(directory).once('change', () => {
  try {
    fs.renameSync(directory, directory + '.moved');
    fs.symlinkSync(${JSON.stringify(linkTarget)}, directory);
  } catch {}
});
setInterval(() => {}, 1000);
console.log('ready');`;

/** Starts the interface of that harness, and suspends its `usher run`, so that the harness outlives its handle. */
async function startInterface(t, parent) {
  const testEnv = new TestEnvironment();
  for (let index = 0; index < FILE_COUNT; index++) testEnv.write(`user/documents/${index}`, '');
  const documents = join(testEnv.dir, 'user/documents');
  chmodSync(testEnv.write('bin/claude', createHarnessScript(parent, documents)), 0o755);
  Object.assign(testEnv.env, MADE_UP_KEYS, {
    PATH: `${testEnv.dir}/bin:${createRestrictedPath(testEnv, ['git', 'bwrap', 'node'])}`,
    ANTHROPIC_BASE_URL: `http://127.0.0.1:${await onLoopback(t, createServer())}`,
  });
  let cli: ChildProcess | undefined;
  t.after(async () => {
    cli?.kill('SIGKILL');
    await testEnv.close();
  });
  const team = await testEnv.up(TEAM);
  const options = { cwd: testEnv.dir, env: testEnv.env, stdio: ['ignore', 'pipe', 'inherit'] };
  cli = spawn(process.execPath, [USHER, 'run', 'bean'], options);
  assert.equal(`${await Promise.race([once(cli.stdout, 'data'), once(cli, 'exit')])}`, 'ready\n');
  cli.kill('SIGSTOP');

  const stages = join(testEnv.home, 'run/stages');
  const [stageName] = readdirSync(stages);
  const waitUntilSettingsDeleted = () =>
    waitUntil(
      () => ['bundle', 'config/files'].every((name) => !existsSync(join(stages, stageName, name))) || isDamaged(),
    );
  const isDamaged = () => readdirSync(documents).length < FILE_COUNT;
  return { testEnv, ...team, waitUntilSettingsDeleted, isDamaged };
}

test("revoking a live interface deletes its settings, and follows no link to the user's files", async (t) => {
  const { human, waitUntilSettingsDeleted, isDamaged } = await startInterface(t, '/run/usher/config');
  await human.call('handle.revoke', { id: (await human.call('handle.list')).handles[0].id });
  await waitUntilSettingsDeleted();
  assert.equal(isDamaged(), false);
});

test("a new daemon deletes the settings of a live interface, and follows no link to the user's files", async (t) => {
  const { testEnv, pid, human, waitUntilSettingsDeleted, isDamaged } = await startInterface(t, '/run/usher/config');
  await killAndWait(pid, human);
  await testEnv.up(TEAM);
  await waitUntilSettingsDeleted();
  assert.equal(isDamaged(), false);
});

test("`stop --forget` deletes a live interface's conversation, and follows no link to the user's files", async (t) => {
  const { testEnv, isDamaged } = await startInterface(t, '/run/usher/conversations');
  await testEnv.usher(['stop', 'bean', '--forget']);
  assert.equal(isDamaged(), false);
  const agentDirectory = join(testEnv.home, 'agents/t/bean/_');
  assert.equal(existsSync(join(agentDirectory, 'conversations/claude-code')), false);
  // The harness changed the directory during the first attempt, which may have failed for that reason.
  await testEnv.json(['stop', 'bean', '--forget']);
  assert.deepEqual(readdirSync(agentDirectory, { recursive: true }).sort(), ['home', 'workspace']);
});

test('without bubblewrap, the conversation of a role with `sandbox: none` is still deleted', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.env.PATH = createRestrictedPath(testEnv, ['git']);
  await testEnv.up('team: t\nroles: {bean: {can: [send], sandbox: none}}');
  testEnv.write('home/agents/t/bean/_/conversations/pi/session.jsonl', '{}');
  await testEnv.json(['stop', 'bean', '--forget']);
  assert.deepEqual(readdirSync(join(testEnv.home, 'agents/t/bean/_')), []);
});
