import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import Database from 'better-sqlite3';
import { LOAD_ROLES, MixedLoad } from '../../bus/tests/support/mixed-load.ts';
import {
  buildRoomTeamFile,
  joinWithCode,
  openTestRoom,
  readDecision,
  readMail,
  resolveDecision,
  seatMember,
} from '../../bus/tests/support/rooms.ts';
import { expectErrorCode, TestEnvironment, waitUntil } from '../../bus/tests/support/test-environment.ts';
import * as repo from '../../library/tests/support/repo-team.ts';

const TEAM = buildRoomTeamFile('salt', { ann: {}, bob: {}, cat: { can: ['read_team'], ask: { send: 'human' } } });
const say = async ({ human }, text) => (await human.call('message.send', { to: 'human', text })).seq;
const said = async ({ human }) => (await readMail(human)).flatMap(({ from, text }) => (from === 'human' ? text : []));

async function restore(testEnv, backup, { isHomeLost = false } = {}) {
  await testEnv.stop();
  if (isHomeLost) rmSync(testEnv.home, { recursive: true });
  return testEnv.json(['restore', backup]);
}

test('a backup made under load has all that was acknowledged before it', async (t) => {
  const testEnv = new TestEnvironment(t);
  const file = `team: t\nroles:${LOAD_ROLES}`;
  const team = await testEnv.up(file);
  const load = await new MixedLoad().setUp(team);
  await load.connect();
  const { begun, ended } = load.start();
  await begun;
  const seq = await say(team, 'before');
  const backup = await testEnv.json(['backup', 'safe']);
  assert.ok(backup.seq >= seq && (await say(team, 'after')) > backup.seq);
  assert.equal(statSync(backup.path).mode & 0o777, 0o700);
  process.kill(team.pid, 'SIGKILL');
  await ended;

  await restore(testEnv, backup.path, { isHomeLost: true });
  assert.deepEqual(await said(await testEnv.up(file)), ['before']);
  assert.ok((await testEnv.json(['log', 'verify'])).rows > backup.rows);
});

test('a restore revives no handle, code or approval, and starts halted', async (t) => {
  const testEnv = new TestEnvironment(t);
  const before = await testEnv.up(TEAM);
  const [ann, bob, cat] = await Promise.all(['ann', 'bob', 'cat'].map(before.agent));
  const room = await openTestRoom(ann, { public: true });
  await seatMember(ann, room, bob, 'helper', { accepts: ['request_actions'] });
  const { code } = await ann.call('room.invite', { room, role: 'observer', permanent: true });
  const { token } = await before.human.call('room.preview', { code });
  const asked = (await cat.call('message.send', { to: 'human', text: 'rejected later' })).decision;
  const request = async (text) => {
    const { decision } = await ann.call('action.request', { room, to: 'bob', text });
    await resolveDecision(before.human, decision);
    return decision;
  };
  const done = await request('read before the backup');
  await bob.call('inbox.read', { after: (await bob.call('inbox.read')).next });
  const unread = await request('carried out after the backup');
  const { path } = await testEnv.json(['backup', 'safe']);
  await resolveDecision(before.human, asked, 'reject');

  await restore(testEnv, path);
  const { human, agent } = await testEnv.up(TEAM);
  await assert.rejects(testEnv.connect(ann.socket));
  assert.deepEqual((await human.call('handle.list')).handles, []);
  assert.equal(await expectErrorCode(joinWithCode(human, code)), 'code-invalid');
  assert.equal(await expectErrorCode(human.call('room.join', { token })), 'code-invalid');
  assert.equal(await expectErrorCode(resolveDecision(human, asked)), 'stale');
  const states = await Promise.all([asked, done, unread].map(async (id) => (await readDecision(human, id)).state));
  assert.deepEqual(states, ['withdrawn', 'approved', 'withdrawn']);

  const newBob = await agent('bob');
  assert.equal(await expectErrorCode(newBob.call('inbox.read')), 'halted');
  await human.call('team.resume');
  assert.match((await newBob.call('inbox.read')).messages.at(-1).text, /no longer holds/);
  // Only the first start after a restore withdraws anything.
  const later = (await (await agent('cat')).call('message.send', { to: 'human', text: 'later' })).decision;
  await testEnv.up(TEAM);
  assert.equal((await readDecision(human, later)).state, 'pending');
});

test('a restore repeats no seq, whichever backups come back, with or without the old home', async (t) => {
  const testEnv = new TestEnvironment(t);
  let team = await testEnv.up(TEAM);
  const backups = [];
  for (const text of ['one', 'two']) {
    await say(team, text);
    backups.push((await testEnv.json(['backup', 'safe'])).path);
  }
  let highest = await say(team, 'lost');
  for (const [i, isHomeLost] of [0, 1, 1].map((backup, turn) => [backup, turn > 0])) {
    await restore(testEnv, backups[i], { isHomeLost });
    team = await testEnv.up(TEAM);
    assert.deepEqual(await said(team), ['one', 'two'].slice(0, i + 1));
    const [restored] = (await team.human.call('trail.read', { type: 'store.restore' })).events;
    assert.ok(restored.seq > highest);
    highest = await say(team, 'lost');
    assert.equal(
      (await team.human.call('inbox.read', { after: (await readMail(team.human)).at(-1).seq })).next,
      highest,
    );
    assert.equal((await testEnv.json(['log', 'verify'])).tip.seq, highest);
  }
});

test('a restore keeps the store that it replaces, which can be restored in its turn', async (t) => {
  const testEnv = new TestEnvironment(t);
  const team = await testEnv.up(TEAM);
  const { path } = await testEnv.json(['backup']);
  await say(team, 'only in the write-ahead log');
  assert.match(
    (await testEnv.usher(['restore', path])).stderr,
    /must be stopped first.\n {2}usher down -f .*usher.yaml/,
  );
  process.kill(team.pid, 'SIGKILL');
  await team.human.closed;
  const { replaced } = await testEnv.json(['restore', path]);
  assert.deepEqual(await said(await testEnv.up(TEAM)), []);
  await restore(testEnv, replaced);
  assert.deepEqual(await said(await testEnv.up(TEAM)), ['only in the write-ahead log']);

  await testEnv.stop();
  testEnv.write('home/store/usher.db', 'damaged');
  const again = await testEnv.json(['restore', join(path, 'store/usher.db')]);
  assert.equal(readFileSync(join(again.replaced, 'store/usher.db'), 'utf8'), 'damaged');
  assert.equal((await testEnv.json(['log', 'verify'])).ok, true);
});

test('undoing the restore of a lone store leaves the repositories where they are', async (t) => {
  const testEnv = new TestEnvironment(t);
  repo.seedRepository(testEnv);
  const coder = await repo.createDeveloper(testEnv, await testEnv.up(repo.buildRepoFixtureFile()), 'coder');
  const commit = await coder.push({ 'a.txt': 'only usher has this' });
  // A file manager's droppings are no repositories.
  for (const directory of ['repos', 'repos/shop']) testEnv.write(`home/${directory}/.DS_Store`, '');
  const { path, repositories } = await testEnv.json(['backup', 'safe']);
  assert.deepEqual(repositories, ['repos/shop/app.git']);
  const { replaced } = await restore(testEnv, join(path, 'store/usher.db'));
  await restore(testEnv, replaced);
  assert.equal(testEnv.git('home/repos/shop/app.git', 'rev-parse', 'usher/coder/_/work'), commit);
});

test('a backup has the pushed work and the library snapshots, and an approved landing is not resumed', async (t) => {
  const testEnv = new TestEnvironment(t);
  const first = repo.seedRepository(testEnv);
  testEnv.write('vault/Wren.md', 'She keeps the light.');
  const file = repo.buildRepoFixtureFile().replace('projects:', 'projects:\n  notes: {kind: library, folder: vault}');
  const team = await testEnv.up(file);
  const coder = await repo.createDeveloper(testEnv, team, 'coder');
  const rewritten = await coder.push({ 'a.txt': 'draft' });
  coder.git('reset', '-q', '--hard', first);
  const commit = await coder.push({ 'a.txt': 'final' });
  const job = await coder.begin(commit);
  const { id } = await repo.waitForLandingDecision(team.human, job);
  const backup = await testEnv.json(['backup', 'safe']);
  assert.equal(backup.repositories.length, 2);

  await restore(testEnv, backup.path, { isHomeLost: true });
  // As if the backup had been made in the moment between the approval and the move.
  const approve = `UPDATE decisions SET state = 'approved', settled_by = 'shop/human' WHERE id = '${id}'`;
  new Database(join(testEnv.home, 'store/usher.db')).exec(approve).close();
  renameSync(join(testEnv.dir, 'vault'), join(testEnv.dir, 'unmounted'));
  await testEnv.usher(['up']);
  const human = await testEnv.connect(team.socket);
  assert.match((await human.call('library.file', { project: 'notes', path: 'Wren.md' })).text, /the light/);
  assert.equal(testEnv.git('home/repos/shop/app.git', 'show', `${rewritten}:a.txt`), 'draft');

  renameSync(join(testEnv.dir, 'unmounted'), join(testEnv.dir, 'vault'));
  await human.call('team.resume');
  const back = await repo.createDeveloper(testEnv, await testEnv.up(file), 'coder');
  assert.match((await back.outcome(job)).text, /Not landed.*restored from a backup/);
  assert.equal(repo.readBranchTip(testEnv), first);
  await repo.resolveLandingDecision(human, await repo.waitForLandingDecision(human, await back.begin(commit)));
  await waitUntil(() => repo.readBranchTip(testEnv) === commit);
});

test('a backup that is damaged, incomplete, too new or from the future changes nothing', async (t) => {
  const testEnv = new TestEnvironment(t);
  await say(await testEnv.up(TEAM), 'kept');
  const { path } = await testEnv.json(['backup', 'safe']);
  await testEnv.stop();
  const store = join(testEnv.dir, 'copy/store/usher.db');
  const edit = (sql) => () => new Database(store).exec(sql).close();
  const cases = [
    [
      'copy',
      () => writeFileSync(store, readFileSync(store, 'latin1').replace('kept', 'kelp'), 'latin1'),
      /has changed/,
    ],
    ['copy', () => rmSync(store), /is damaged: ENOENT/],
    ['safe', () => {}, /not a backup.*newest one in it is .*usher-/],
    ['nowhere', () => {}, /no backup at/],
    ['usher.yaml', () => {}, /not a database/],
    [store, edit('PRAGMA user_version = 999'), /Upgrade usher/],
    [store, edit('UPDATE log SET at = at + 86400000'), /clock is behind/],
  ];
  const before = readFileSync(join(testEnv.home, 'store/usher.db'));
  for (const [backup, spoil, message] of cases) {
    cpSync(path, join(testEnv.dir, 'copy'), { recursive: true });
    spoil();
    const { code, stderr } = await testEnv.usher(['restore', backup]);
    assert.equal(code, 1);
    assert.match(stderr, message);
  }
  assert.deepEqual(readFileSync(join(testEnv.home, 'store/usher.db')), before);
  assert.ok(!existsSync(join(testEnv.home, 'replaced')));

  // A restore that was killed between its renames.
  renameSync(join(testEnv.home, 'store/usher.db'), join(testEnv.home, 'store/usher.db.restoring'));
  assert.match((await testEnv.usher(['up'])).stderr, /restore was cut off/);
  await testEnv.json(['restore', path]);
  assert.deepEqual(await said(await testEnv.up(TEAM)), ['kept']);
});

test('a backup of a log that was edited is made, and says so', async (t) => {
  const testEnv = new TestEnvironment(t);
  await say(await testEnv.up(TEAM), 'true');
  await testEnv.stop();
  new Database(join(testEnv.home, 'store/usher.db')).exec(`UPDATE log SET body = 'forged' WHERE seq = 2`).close();
  const { code, stderr } = await testEnv.usher(['backup', 'safe']);
  assert.equal(code, 1);
  assert.match(stderr, /In the original too: Row #2/);
  assert.equal(readdirSync(join(testEnv.dir, 'safe')).length, 1);
});
