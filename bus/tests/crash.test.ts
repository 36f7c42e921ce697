import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { basename, join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { createUniqueSleep } from '../../harness/tests/support/processes.ts';
import { createDeveloper, seedRepository } from '../../library/tests/support/repo-team.ts';
import { createSeededRandom } from '../../scripts/bench/measurement.ts';
import { readDatabase } from '../src/store/open.ts';
import { findProcesses, startDaemon } from './support/daemon.ts';
import { LOAD_ROLES, MixedLoad } from './support/mixed-load.ts';
import { SEED, SOAK } from './support/soak.ts';
import { TestEnvironment, waitUntil } from './support/test-environment.ts';

const ROUNDS = SOAK ? 1000 : 6;
/** Every Nth round also has two runs and a push in progress, which cost far more than the rest of the load. */
const HEAVY_ROUND_INTERVAL = SOAK ? 25 : 3;

test('after kill -9 nothing acknowledged is lost or doubled, nothing revoked lives, and no process is left', async (t) => {
  const random = createSeededRandom(SEED);
  const testEnv = new TestEnvironment(t);
  const sleeper = createUniqueSleep();
  const runRoleKeys = `can: [send], harness: command, command: [sh, -c, "${sleeper.line} & ${sleeper.line}"]`;
  seedRepository(testEnv);
  let daemon = startDaemon(testEnv);
  t.after(() => daemon.kill());
  await daemon.ready;
  const team = await testEnv.up(`team: t
projects: {app: {kind: repo, remote: origin.git}}
roles:${LOAD_ROLES}
  coder: {can: [fetch, push], sandbox: none}
  boxed: {${runRoleKeys}}
  bare: {${runRoleKeys}, sandbox: none}`);
  const coder = await createDeveloper(testEnv, team, 'coder');
  const load = await new MixedLoad().setUp(team);
  let pushed = await coder.push({ 'a.txt': 'first' });

  async function startRunsAndPush(round) {
    for (const to of ['boxed', 'bare']) await load.human.call('message.send', { to, text: 'wake' });
    await waitUntil(() => sleeper.count() === 4, 120_000);
    await coder.reconnect();
    pushed = await coder.push({ 'a.txt': `before ${round}` });
    // The kill interrupts this push.
    coder.push({ 'a.txt': `during ${round}` }).catch(() => {});
  }

  async function auditStore() {
    await load.connect();
    // The killed runs still have unread mail, so they are restarting.
    await load.human.call('run.stop', { drop: true });
    const db = readDatabase(join(testEnv.home, 'store/usher.db'));
    await load.audit(db);
    return db;
  }

  (await auditStore()).close();
  for (let round = 1; round <= ROUNDS; round++) {
    const isHeavy = round % HEAVY_ROUND_INTERVAL === 0;
    if (isHeavy) await startRunsAndPush(round);
    const { begun, ended } = load.start();
    if (round === 1 || random() < 0.8) await begun;
    await sleep(random() * 60);
    await daemon.kill();
    await ended;
    assert.deepEqual(daemon.faults(), []);
    if (isHeavy) {
      const countRemainingProcesses = () => findProcesses(testEnv.dir).length + sleeper.count();
      await waitUntil(() => countRemainingProcesses() === 0).catch(() =>
        assert.fail(`Remaining processes: ${countRemainingProcesses()} ${findProcesses(testEnv.dir)}`),
      );
      testEnv.git('home/repos/t/app.git', 'merge-base', '--is-ancestor', pushed, 'usher/coder/_/work');
    }

    daemon = startDaemon(testEnv);
    await daemon.ready;
    (await auditStore()).close();
    if (SOAK && round % 100 === 0) console.error(`${round} rounds`);
  }

  const db = await auditStore();
  load.auditTextCount(db);
  assert.equal(db.pragma('integrity_check', { simple: true }), 'ok');
  db.close();
  testEnv.git('home/repos/t/app.git', 'fsck', '--no-dangling');
  const { rows } = await testEnv.json(['log', 'verify']);
  assert.equal(Object.keys(load.counts).length, 9);
  t.diagnostic(`seed ${SEED}, ${ROUNDS} rounds, ${rows} rows, acknowledged: ${JSON.stringify(load.counts)}`);
});

test('a Git that waits for a silent remote does not outlive a killed daemon', async (t) => {
  const testEnv = new TestEnvironment(t);
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const remote = `git://127.0.0.1:${server.address().port}/${basename(testEnv.dir)}`;
  const daemon = startDaemon(testEnv);
  await daemon.ready;
  const applying = testEnv.apply(`team: t\nprojects: {notes: {kind: library, remote: "${remote}"}}`, 'usher.yaml');
  const [socket] = await once(server, 'connection');
  server.close();
  try {
    await once(socket, 'data');
    await daemon.kill();
    await assert.rejects(applying);
    await waitUntil(() => findProcesses(remote).length === 0, 10_000);
  } finally {
    socket.destroy();
  }
});
