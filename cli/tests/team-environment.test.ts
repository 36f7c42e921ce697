import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { readDatabase } from '#bus/store/open.ts';
import { expectErrorCode, killAndWait, TestEnvironment, waitUntil } from '../../bus/tests/support/test-environment.ts';

const KEYS = { a: 'made-up-key-of-team-a', b: 'made-up-key-of-team-b', c: 'made-up-key-of-team-c' };

/** Starts `name` with its own value of KEY. Its notify command writes the value that it gets to the file `seen`. */
async function startTeam(testEnv, name, extra = 'notify: echo $KEY >>seen') {
  testEnv.env.KEY = KEYS[name];
  const team = await testEnv.up(`team: ${name}\nsecrets: [KEY]\n${extra}`, `${name}/usher.yaml`);
  delete testEnv.env.KEY;
  return team;
}

test("after a crash a team never runs on another team's environment: it waits for its own up, and says so", async (t) => {
  const testEnv = new TestEnvironment(t);
  const a = await startTeam(testEnv, 'a');
  await startTeam(testEnv, 'b');
  await killAndWait(a.pid, a.human);
  const runInA = (...args) => testEnv.usher(args, { cwd: join(testEnv.dir, 'a') });
  const WAITING = /"a" stopped when its daemon ended.*usher up -f '.*a\/usher\.yaml'/;
  const statusWithoutDaemon = await runInA('status');

  const upInB = await testEnv.usher(['up', '-f', 'b/usher.yaml'], { env: { KEY: KEYS.b } });
  const notify = await runInA('notify');
  assert.equal(existsSync(join(testEnv.dir, 'a/seen')), false, "a's notify command ran on b's environment");
  await assert.rejects(testEnv.connect(a.socket));
  for (const { stderr } of [statusWithoutDaemon, upInB, notify]) assert.match(stderr, WAITING);
  assert.match((await runInA('doctor')).stdout.replace(/\s+/g, ' '), /"a" stopped when its daemon ended/);

  const { human } = await startTeam(testEnv, 'a');
  await human.call('notify.test');
  assert.equal(readFileSync(join(testEnv.dir, 'a/seen'), 'utf8'), `${KEYS.a}\n`);
  assert.equal(await expectErrorCode(human.call('message.send', { to: 'human', text: KEYS.a })), 'secret-detected');
  assert.equal((await testEnv.usher(['up', '-f', 'b/usher.yaml'])).stderr, '');
});

test('down ends the wait of a team whose daemon was stopped, and starts no other team', async (t) => {
  const testEnv = new TestEnvironment(t);
  const a = await startTeam(testEnv, 'a');
  const b = await startTeam(testEnv, 'b');
  process.kill(a.pid, 'SIGTERM');
  await a.human.closed;
  assert.deepEqual(await testEnv.json(['down', '-f', 'a/usher.yaml']), { team: 'a', was_up: true });
  await assert.rejects(testEnv.connect(b.socket));
  assert.equal((await testEnv.usher(['up', '-f', 'b/usher.yaml'])).stderr, '');
  assert.match((await testEnv.usher(['status', '-f', 'a/usher.yaml'])).stderr, /isn't up/);
});

test("down drops a team's keys from the daemon's heap, its environment and the hand-over", async (t) => {
  const testEnv = new TestEnvironment(t);
  const snapshots = join(testEnv.dir, 'snapshots');
  mkdirSync(snapshots);
  testEnv.env.NODE_OPTIONS = `--heapsnapshot-signal=SIGUSR2 --diagnostic-dir=${snapshots}`;
  testEnv.write('a/vault/note.md', 'A note.');
  testEnv.commit('a/app', { 'README.md': 'An app.' });
  const a = await startTeam(
    testEnv,
    'a',
    `projects: {notes: {kind: library, folder: vault}, app: {kind: repo, remote: app}}
roles: {bot: {can: [], harness: command, command: 'true', provider: openai, key_env: KEY}}`,
  );
  await a.human.call('team.status');
  const b = await startTeam(testEnv, 'b');
  await testEnv.json(['down', '-f', 'a/usher.yaml']);

  assert.equal(readFileSync(`/proc/${a.pid}/environ`, 'utf8').includes(KEYS.a), false, "in the daemon's environment");
  async function takeHeapSnapshot() {
    process.kill(a.pid, 'SIGUSR2');
    const path = join(snapshots, await waitUntil(() => readdirSync(snapshots)[0]));
    // The snapshot is written synchronously, so a reply means that it is complete.
    await b.human.call('team.status');
    const heap = readFileSync(path, 'utf8');
    rmSync(path);
    assert.ok(heap.includes(KEYS.b));
    return heap;
  }
  // A library is closed two seconds after its team goes down.
  await waitUntil(async () => !(await takeHeapSnapshot()).includes(KEYS.a), 60_000);

  const control = await testEnv.connect(join(testEnv.home, 'run/control/sock'));
  assert.deepEqual(Object.keys((await control.call('daemon.hand-over')).environments), ['b']);
  await control.closed;
});

test('the output of a command that down kills is still redacted', async (t) => {
  const testEnv = new TestEnvironment(t);
  await startTeam(testEnv, 'b');
  const a = await startTeam(testEnv, 'a', 'notify: echo $KEY >&2; touch started; sleep 60');
  a.human.call('notify.test').catch(() => {});
  await waitUntil(() => existsSync(join(testEnv.dir, 'a/started')));
  await testEnv.json(['down', '-f', 'a/usher.yaml']);
  const db = readDatabase(join(testEnv.home, 'store/usher.db'));
  const body = await waitUntil(() => db.prepare(`SELECT body FROM log WHERE type = 'notify.failed'`).pluck().get());
  db.close();
  assert.match(body, /\[withheld: secret-detected\]$/);
});

test('a restarted service starts the teams that its unit names, and no other', async (t) => {
  const testEnv = new TestEnvironment(t);
  const a = await startTeam(testEnv, 'a');
  await startTeam(testEnv, 'b');
  await startTeam(testEnv, 'c');
  await killAndWait(a.pid, a.human);
  const unit = await testEnv.usher(['service', '-f', 'b/usher.yaml', '--also', 'c/usher.yaml']);
  const args = [...unit.stdout.match(/^ExecStart=.*/m)[0].matchAll(/"(.*?)"/g)].map(([, word]) => word);
  const service = spawn(args[0], args.slice(1), { env: { ...testEnv.env, KEY: KEYS.b } });
  t.after(() => service.kill());
  await once(service.stdout, 'data');

  await testEnv.json(['notify', '-f', 'c/usher.yaml']);
  assert.equal(readFileSync(join(testEnv.dir, 'c/seen'), 'utf8'), `${KEYS.b}\n`);
  await assert.rejects(testEnv.connect(a.socket));
});
