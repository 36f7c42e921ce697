import assert from 'node:assert/strict';
import { chmodSync, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { killAndWait, TestEnvironment } from '../../bus/tests/support/test-environment.ts';
import { createRestrictedPath, MADE_UP_KEYS, useModel } from '../../harness/tests/support/harnesses.ts';
import { ScriptedModel } from '../../harness/tests/support/model.ts';
import { getNamespaceFix } from '../src/commands/doctor/sandbox.ts';

function setUp(t, programs = ['git', 'bwrap']) {
  const testEnv = new TestEnvironment(t);
  testEnv.env.PATH = createRestrictedPath(testEnv, programs);
  const doctor = async (args = [], env = {}) => {
    const { code, stdout, stderr } = await testEnv.usher(['doctor', '--json', ...args], { env });
    const { ok, checks } = JSON.parse(stdout || assert.fail(stderr));
    assert.equal(code, ok ? 0 : 1);
    const problems = checks.filter(({ state }) => state === 'problem');
    for (const { check, fix } of problems) assert.ok(fix, `${check} has no fix: ${stdout}`);
    const said = (name) => checks.filter(({ check }) => check === name).map((c) => `${c.state} ${c.detail} ${c.fix}`);
    return { failed: problems.map(({ check }) => check), said: (name) => said(name).join('\n'), stdout };
  };
  return { testEnv, doctor };
}

test('on a sound machine with no team it finds no problem, and leaves nothing behind', async (t) => {
  const { testEnv, doctor } = setUp(t);
  const { failed, said } = await doctor();
  assert.deepEqual(failed, []);
  assert.match(said('sandbox'), /^ok bubblewrap/);
  assert.match(said('team file'), /^note .*usher init/);
  assert.match(said('harness'), /npm install -g @anthropic-ai\/claude-code/);
  assert.equal(existsSync(testEnv.home), false);
  assert.deepEqual((await doctor([], { USHER_HOME: join(testEnv.dir, 'x'.repeat(90)) })).failed, ['state']);
});

test('it names each thing that is missing, with its fix', async (t) => {
  const { testEnv, doctor } = setUp(t, ['sh']);
  const team = `team: salt
notify: [no-such-program]
projects: {books: {kind: library, folder: gone}}
roles:
  bean: {definition: continuity, harness: claude-code}
  ideas: {definition: ideas, harness: claude-code}`;
  testEnv.write('usher.yaml', team);
  const { failed, said } = await doctor();
  assert.deepEqual(failed, ['git', 'sandbox', 'credential', 'harness', 'library', 'notify']);
  assert.match(said('credential'), /bean, ideas: There is no anthropic key\. Run `usher login anthropic`/);
  const keyed = await doctor(['bean'], MADE_UP_KEYS);
  assert.match(keyed.said('credential'), /^ok bean: anthropic, from ANTHROPIC_API_KEY/);
  assert.doesNotMatch(keyed.stdout, /made-up/);
  testEnv.write('usher.yaml', team.replace('definition', 'defnition'));
  assert.match((await doctor()).said('team file'), /^problem .*usher.yaml:5: .*Did you mean "definition"/);
});

test('a sandbox that cannot start is a problem only for a team that uses one', async (t) => {
  const { testEnv, doctor } = setUp(t, ['git']);
  const refusing =
    '#!/bin/sh\n[ "$1" = --version ] && echo bubblewrap 0.9.0 && exit\necho "uid map: denied" >&2; exit 1';
  chmodSync(testEnv.write('bin-git/bwrap', refusing), 0o755);
  assert.match((await doctor()).said('sandbox'), /^problem .*uid map: denied.*namespaces/s);
  testEnv.write('usher.yaml', 'team: salt\nroles: {bot: {can: [send], sandbox: none}}');
  assert.deepEqual((await doctor()).failed, []);
  const fixWith = (name, value) => getNamespaceFix('/usr/bin/bwrap', (asked) => (asked === name ? value : undefined));
  assert.match(fixWith('kernel.apparmor_restrict_unprivileged_userns', '1'), /profile bwrap \/usr\/bin\/bwrap/);
  assert.match(fixWith('user.max_user_namespaces', '0'), /sysctl user.max_user_namespaces=/);
});

test('of a running team it reports what the daemon sees, and it notices a daemon that was killed', async (t) => {
  const { testEnv, doctor } = setUp(t);
  testEnv.write('vault/a.md', 'a');
  const { pid, human } = await testEnv.up(`team: salt
projects: {books: {kind: library, folder: vault}}
roles: {bot: {can: [], harness: command, command: 'true', provider: openai}}`);
  const up = await doctor([], MADE_UP_KEYS);
  assert.deepEqual(up.failed, ['credential']);
  assert.match(up.said('library'), /^ok books: 1 note served/);
  renameSync(join(testEnv.dir, 'vault'), join(testEnv.dir, 'moved'));
  await testEnv.usher(['library', 'sync']);
  assert.match((await doctor()).said('library'), /^problem books: 1 note served, and its last sync failed/);
  await killAndWait(pid, human);
  assert.match((await doctor()).said('daemon'), /^problem It ended with the team up/);
  await testEnv.stop();
  const store = join(testEnv.home, 'store/usher.db');
  const sound = readFileSync(store);
  writeFileSync(store, Buffer.from(sound).fill(7, 8192));
  assert.match((await doctor()).said('store'), /^problem .*damaged/);
  writeFileSync(store, sound);
});

test('--live calls each model once, and tells a refused key without showing it', async (t) => {
  const { testEnv, doctor } = setUp(t);
  const model = await ScriptedModel.start(t);
  useModel(testEnv, model);
  const role = (provider) => `{can: [], harness: command, command: 'true', provider: ${provider}, model: m-1}`;
  const roles = ['anthropic', 'anthropic', 'openai', 'openai-chat'].map((provider, i) => `r${i}: ${role(provider)}`);
  testEnv.write('usher.yaml', `team: salt\nroles: {${roles.join(', ')}}`);
  await doctor();
  assert.equal(model.calls.length, 0);
  const live = await doctor(['--live']);
  assert.deepEqual(live.failed, []);
  assert.match(live.said('model'), /^ok r0, r1: m-1 answered/);
  assert.deepEqual(
    model.calls.map(({ path }) => path),
    ['/v1/messages', '/v1/responses', '/v1/chat/completions'],
  );
  assert.equal(model.calls[0].headers['x-api-key'], MADE_UP_KEYS.ANTHROPIC_API_KEY);

  model.script = ({ headers }) => ({ status: 401, message: `Wrong key ${headers['x-api-key']}` });
  const refused = await doctor(['r0', '--live']);
  assert.match(refused.said('model'), /^problem r0: .* 401.*Wrong key \[withheld\].*from ANTHROPIC_API_KEY/);
});
