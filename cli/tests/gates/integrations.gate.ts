import assert from 'node:assert/strict';
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { TestEnvironment, waitUntil } from '../../../bus/tests/support/test-environment.ts';
import { putUsherOnPath } from '../support/on-path.ts';

const TEAM = 'team: t\nroles: {bean: {definition: continuity}}';

const SHELLS = {
  bash: ['bash --norc', 'eval "$(usher completion bash)"'],
  zsh: ['zsh -f', 'autoload compinit; compinit -u; eval "$(usher completion zsh)"'],
  fish: ['fish --no-config', 'set fish_autosuggestion_enabled 0; usher completion fish | source'],
};

for (const [shell, [start, load]] of Object.entries(SHELLS)) {
  test(`Tab in ${shell} completes commands, options, roles and files, and runs nothing that was typed`, async (t) => {
    const testEnv = putUsherOnPath(new TestEnvironment());
    testEnv.write('usher.yaml', TEAM);
    testEnv.write('vault-of-mine/note.md', '');
    const options = { cwd: testEnv.dir, env: testEnv.env, encoding: 'utf8' };
    const tmux = (...args) => execFileSync('tmux', ['-S', join(testEnv.dir, 'tmux'), ...args], options);
    const shows = (text) => waitUntil(() => tmux('capture-pane', '-p').includes(text));
    tmux('new-session', '-d', '-x', '200', start);
    t.after(() => tmux('kill-server'));
    t.after(() => testEnv.close());
    tmux('send-keys', `${load}; printf 'rea%s\\n' dy`, 'Enter');
    await shows('ready');

    tmux('send-keys', 'usher hand', 'Tab', 'ne', 'Tab', 'la', 'Tab', '--ro', 'Tab', 'b', 'Tab');
    await shows('usher handle new launch --role bean');
    tmux('send-keys', 'C-u', 'usher demo vault-o', 'Tab');
    await shows('usher demo vault-of-mine/');
    tmux('send-keys', 'C-u', 'usher send "$(touch ran)" --js', 'Tab');
    await shows('--json');
    assert.equal(existsSync(join(testEnv.dir, 'ran')), false);
  });
}

test("systemd accepts the unit, and the unit's command keeps the team up until SIGTERM", async (t) => {
  const testEnv = new TestEnvironment(t);
  const file = testEnv.write('My "100%" $books/usher.yaml', TEAM);
  const { text } = await testEnv.json(['service', '-f', file]);
  const verify = (unit) => {
    const env = { ...testEnv.env, XDG_RUNTIME_DIR: testEnv.dir, SYSTEMD_LOG_LEVEL: 'warning' };
    const args = ['--user', '--man=no', 'verify', testEnv.write('usher.service', unit)];
    const { status, stderr } = spawnSync('systemd-analyze', args, { env, encoding: 'utf8' });
    return { status, complaints: stderr.split('\n').filter((line) => line.includes('usher.service')) };
  };
  assert.deepEqual(verify(text), { status: 0, complaints: [] });
  assert.notDeepEqual(verify(text.replace('Restart=', 'Restrat=')).complaints, []);

  const words = (key) =>
    [...text.matchAll(new RegExp(`^${key}=(.*)`, 'gm'))]
      .flatMap(([, line]) => line.match(/"(\\.|[^"])*"/g))
      .map((word) => JSON.parse(word).replace(/([%$])\1/g, '$1'));
  const [program, ...args] = words('ExecStart');
  const env = { HOME: testEnv.env.HOME, ...Object.fromEntries(words('Environment').map((pair) => pair.split('='))) };
  const service = spawn(program, args, { cwd: '/', env, stdio: 'ignore' });
  t.after(() => service.kill('SIGKILL'));
  await waitUntil(async () => (await testEnv.usher(['status', '-f', file])).code === 0);
  service.kill('SIGTERM');
  assert.deepEqual(await once(service, 'exit'), [0, null]);
});
