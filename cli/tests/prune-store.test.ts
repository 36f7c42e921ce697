import assert from 'node:assert/strict';
import { copyFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import Database from 'better-sqlite3';
import { computeRowHash, encodePrunedSeqs, extendPruneDigest, PRUNE_REF } from '#bus/protocol/log-hash.ts';
import { verifyChain } from '#bus/store/verify.ts';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { installFixture } from '../../bus/tests/support/fixture.ts';
import {
  buildRoomTeamFile,
  openTestRoom,
  readMail,
  readRoomMessages,
  seatMember,
} from '../../bus/tests/support/rooms.ts';
import { ScriptedRuns } from '../../bus/tests/support/scripted-runs.ts';
import { expectErrorCode } from '../../bus/tests/support/test-environment.ts';

const DAY_MS = 24 * 3600_000;
const PRUNED = '[This text was pruned.]';

const getStorePath = (testEnv) => join(testEnv.home, 'store/usher.db');
const getStoreBytes = (testEnv) => statSync(getStorePath(testEnv)).size + statSync(`${getStorePath(testEnv)}-wal`).size;

test('pruned threads leave `ps`, unless they have unread mail or are recent', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const runs = new ScriptedRuns(t, testEnv);
  const { human } = await runs.up({ bot: 'idle_seconds: 0' });
  for (const thread of ['ran', 'unused', 'stopped']) await human.call('thread.create', { role: 'bot', thread });
  runs.scriptTurns('bot:ran', () => 'Done.');
  await runs.sendAsHuman('bot:ran', 'Work.');
  await runs.waitUntilIdle();
  await runs.waitForState('bot:ran', 'asleep');
  await human.call('team.halt');
  await runs.sendAsHuman('bot:stopped', 'Unread.');
  testEnv.clock.skip(31 * DAY_MS);
  await human.call('thread.create', { role: 'bot', thread: 'new' });
  await testEnv.json(['prune']);
  assert.deepEqual(Object.keys(await runs.readStates()).sort(), ['bot', 'bot:new', 'bot:stopped']);
});

/** A team with 8 MB of old mail that was read, and one old text of each other kind. */
async function createOldLog(t, { isMigrated = false } = {}) {
  const testEnv = new EmbeddedEnvironment(t);
  if (isMigrated) installFixture(testEnv, 1);
  const can = ['send', 'read_team', 'rooms', 'create_tasks'];
  const team = await testEnv.up(buildRoomTeamFile('pruned', { ann: { can, sends_per_minute: 10_000 }, bob: {} }));
  const [ann, bob] = await Promise.all(['ann', 'bob'].map(team.agent));
  const sends = Array.from({ length: 1200 }, (_, index) => ({
    to: 'bob',
    text: `${index} `.repeat(index % 3 ? 100 : 4800),
  }));
  await Promise.all(sends.map((args) => ann.call('message.send', args)));
  for (let page = { more: true }; page.more || page.messages.length > 0; )
    page = await bob.call('inbox.read', { after: page.next });
  await ann.call('message.send', { to: 'human', text: 'Unread.' });
  await ann.call('task.create', { title: 'Title', text: 'Task text.' });
  const room = await openTestRoom(ann);
  await ann.call('room.send', { room, text: 'Old.' });
  for (const text of ['First revision.', 'Current revision.'])
    await ann.call('surface.write', { room, key: 'card', text });
  testEnv.clock.skip(40 * DAY_MS);
  await ann.call('room.send', { room, text: 'Recent.' });
  return { testEnv, human: team.human, ann, room };
}

for (const isMigrated of [false, true]) {
  test(`pruning old texts shrinks a ${isMigrated ? 'migrated' : 'new'} store, and the chain still verifies`, async (t) => {
    const { testEnv, human, ann, room } = await createOldLog(t, { isMigrated });
    await testEnv.json(['prune']);
    assert.equal((await testEnv.json(['prune', '--log', '30', '--dry-run'])).log.rows, 1202);
    assert.deepEqual(await readRoomMessages(ann, room), ['Old.', 'Recent.']);
    assert.ok(getStoreBytes(testEnv) > 8e6);

    assert.equal((await testEnv.json(['prune', '--log', '30'])).log.rows, 1202);
    assert.ok(getStoreBytes(testEnv) < 1e6, `the store still has ${getStoreBytes(testEnv)} bytes`);
    assert.deepEqual(await readRoomMessages(ann, room), [PRUNED, 'Recent.']);
    assert.equal((await readMail(human))[0].text, 'Unread.');
    assert.equal((await ann.call('task.list', { id: 't-1' })).tasks[0].text, 'Task text.');
    assert.match(JSON.stringify(await ann.call('surface.read', { room, key: 'card' })), /Current revision/);
    const { ok, pruned } = await testEnv.json(['log', 'verify']);
    assert.deepEqual({ ok, pruned }, { ok: true, pruned: 1202 });
    assert.equal((await testEnv.json(['prune', '--log', '30'])).log.rows, 0);
  });
}

test('an edit to a pruned row, and a body that is blanked without a prune, break the chain', async (t) => {
  const { testEnv, human } = await createOldLog(t);
  await human.call('log.prune', { days: 30 });
  await testEnv.stop();
  const prunedRow = `seq = (SELECT min(seq) + 5 FROM log WHERE body = '${PRUNED}')`;
  const textColumns = ['team', 'type', 'actor', 'kind', 'stream', 'audience', 'ref', 'meter', 'facts', 'body', 'hash'];
  const edits = [
    ...textColumns.map((column) => `UPDATE log SET ${column} = 'edited' WHERE ${prunedRow}`),
    `UPDATE log SET at = at + 1 WHERE ${prunedRow}`,
    `DELETE FROM log WHERE ${prunedRow}`,
    `UPDATE log SET body = '${PRUNED}' WHERE body = 'Recent.'`,
    `UPDATE log SET body = '0' WHERE type = 'log.prune'`,
  ];
  for (const edit of ['SELECT 1', ...edits]) {
    const path = join(testEnv.dir, 'copy.db');
    copyFileSync(getStorePath(testEnv), path);
    const db = new Database(path);
    db.exec(edit);
    assert.equal(verifyChain(db).problems.length > 0, edit !== 'SELECT 1', edit);
    db.close();
  }
});

test('a prune does not hide an earlier edit', async (t) => {
  const { testEnv, human } = await createOldLog(t);
  const db = new Database(getStorePath(testEnv));
  db.exec(`UPDATE log SET body = 'Forged.' WHERE body = 'Old.'`);
  db.close();
  assert.equal(await expectErrorCode(human.call('log.prune', { days: 30 })), 'conflict');
  assert.equal((await testEnv.usher(['log', 'verify'])).code, 1);
});

test('a prune keeps unread room mail, and a keyed resend of a pruned text is still idempotent', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const team = await testEnv.up(buildRoomTeamFile('pruned', { ann: {}, bob: {} }));
  const [ann, bob] = await Promise.all(['ann', 'bob'].map(team.agent));
  const room = await openTestRoom(ann);
  await seatMember(ann, room, bob, 'helper');
  const keyedArgs = { room, text: 'Old.', key: 'once' };
  const { seq } = await ann.call('room.send', keyedArgs);
  await bob.call('inbox.read', { after: (await bob.call('inbox.read')).next });
  await ann.call('room.send', { room, to: ['bob'], text: 'Unread.' });
  testEnv.clock.skip(40 * DAY_MS);
  await team.human.call('log.prune', { days: 30 });
  assert.deepEqual(await readRoomMessages(ann, room), [PRUNED, 'Unread.']);
  assert.equal((await readMail(bob)).at(-1).text, 'Unread.');
  assert.equal((await ann.call('room.send', keyedArgs)).seq, seq);
});

test('an appended prune record does not cover a rewritten body', async (t) => {
  const { testEnv } = await createOldLog(t);
  await testEnv.stop();
  const db = new Database(getStorePath(testEnv));
  t.after(() => db.close());
  const edited = db.prepare(`UPDATE log SET body = 'Forged.' WHERE body = 'Old.' RETURNING *`).get();
  const getPreviousHash = db.prepare('SELECT hash FROM log WHERE seq < ? ORDER BY seq DESC LIMIT 1').pluck();
  const digest = extendPruneDigest('', getPreviousHash.get(edited.seq), edited);
  const seq = db.prepare('SELECT max(seq) + 1 FROM log').pluck().get();
  const facts = JSON.stringify({ first_seq: edited.seq, rows: 1, digest });
  const record = { ...edited, seq, type: 'log.prune', ref: PRUNE_REF, facts, body: encodePrunedSeqs([edited.seq]) };
  record.hash = computeRowHash(getPreviousHash.get(seq), seq, record);
  const columns = Object.keys(record);
  db.prepare(`INSERT INTO log (${columns}) VALUES (${columns.map((column) => `@${column}`)})`).run(record);
  db.prepare('UPDATE log_tip SET seq = ?, hash = ?').run(seq, record.hash);
  assert.deepEqual(
    verifyChain(db).problems.map((problem) => problem.seq),
    [edited.seq],
  );
});
