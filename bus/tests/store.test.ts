import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import Database from 'better-sqlite3';
import { systemClock } from '../src/host/clock.ts';
import { MIGRATIONS, openDatabase, readDatabase } from '../src/store/open.ts';
import { SqliteStore } from '../src/store/store.ts';
import { verifyChain } from '../src/store/verify.ts';
import { TestEnvironment } from './support/test-environment.ts';

function openStore(t, path = join(new TestEnvironment(t).dir, 'usher.db')) {
  return { path, store: new SqliteStore(path, systemClock, assert.ifError) };
}

const createRow = (body, meter = null) => ({
  at: Date.now(),
  team: 't',
  type: 'x',
  actor: 't/a',
  kind: 'agent',
  stream: null,
  audience: null,
  ref: null,
  meter,
  facts: '{}',
  body,
});
const waitForCommit = (group) => new Promise((resolve) => group.whenSettled(resolve));
const listBodies = (store) => store.all('SELECT body FROM log').map(({ body }) => body);
const threadCache = {
  most: 10,
  load: (store) => store.all('SELECT address FROM threads').map(({ address }) => address),
};

function addThread(store, address) {
  store.run(`INSERT INTO threads (team, address) VALUES ('t', ?)`, address);
  store.invalidateCache(threadCache, '');
}

test('a step that is rolled back has no effect, and the other steps of its group are committed', async (t) => {
  const { store } = openStore(t);
  store.append(createRow('first'));
  store.commitStep();
  store.append(createRow('undone', 'meter'));
  addThread(store, 'undone');
  assert.deepEqual(store.getCached(threadCache, ''), ['undone']);
  store.rollBackStep();
  store.append(createRow('undone without SQL'));
  store.rollBackStep();
  assert.equal(store.append(createRow('second')), 2);
  assert.equal(await waitForCommit(store.commitStep()), undefined);
  assert.deepEqual(
    [listBodies(store), store.getCached(threadCache, ''), store.getRetryDelay('meter', 1, Date.now())],
    [['first', 'second'], [], 0],
  );
  await store.close();
});

test('a read depends on the writes that it may have seen, and a cached one on no others', async (t) => {
  const { store } = openStore(t);
  store.getCached(threadCache, '');
  assert.equal(store.commitStep(), undefined);
  store.append(createRow('unsynced'));
  const group = store.commitStep();
  store.getCached(threadCache, '');
  assert.equal(store.commitStep(), undefined);
  listBodies(store);
  assert.equal(store.commitStep(), group);
  addThread(store, 'new');
  store.getCached(threadCache, '');
  store.commitStep();
  store.getCached(threadCache, '');
  assert.equal(store.commitStep(), group);
  await store.close();
});

test('a full store fails the whole group, in memory too, and recovers', async (t) => {
  const { store } = openStore(t);
  const { page_count: pages } = store.get('PRAGMA page_count');
  store.get(`PRAGMA max_page_count = ${pages}`);
  addThread(store, 'lost');
  store.getCached(threadCache, '');
  const group = store.commitStep();
  store.append(createRow('x'.repeat(100_000), 'meter'));
  assert.equal(store.commitStep(), group);
  assert.equal((await waitForCommit(group)).code, 'store-failed');
  assert.deepEqual(
    [listBodies(store), store.getCached(threadCache, ''), store.getRetryDelay('meter', 1, Date.now())],
    [[], [], 0],
  );

  store.get('PRAGMA max_page_count = 1000000');
  assert.equal(store.append(createRow('kept')), 1);
  assert.equal(await waitForCommit(store.commitStep()), undefined);
  await store.close();
});

test('each row of the log is chained to the one before, across a restart', async (t) => {
  const { path, store } = openStore(t);
  store.append(createRow('one \ud800'));
  store.commitStep();
  await store.close();
  const { store: reopened } = openStore(t, path);
  reopened.append(createRow('two'));
  reopened.commitStep();
  let previous = '';
  for (const { hash, ...columns } of reopened.all('SELECT * FROM log')) {
    const lengths = ['stream', 'audience', 'ref', 'meter', 'body'].map((name) => columns[name]?.length);
    const lines = [previous, ...Object.values(columns).map(String), lengths];
    previous = createHash('sha256').update(lines.join('\n')).digest('base64url');
    assert.equal(hash, previous);
  }
  assert.equal(listBodies(reopened).length, 2);
  await reopened.close();
});

test('a change to any column of a row breaks the chain', async (t) => {
  const { path, store } = openStore(t);
  store.append(createRow('one\ntwo'));
  store.commitStep();
  await store.close();
  const db = new Database(path);
  const texts = ['team', 'type', 'actor', 'kind', 'stream', 'audience', 'ref', 'meter', 'facts', 'body'];
  const edits = [...texts.map((name) => `${name} = 'null'`), 'at = at + 1', `ref = ''`, 'body = NULL'];
  for (const edit of [...edits, `facts = '{}' || char(10) || 'one', body = 'two'`]) {
    db.exec(`BEGIN; UPDATE log SET ${edit}`);
    assert.equal(verifyChain(db).problems.length, 1, edit);
    db.exec('ROLLBACK');
  }
  assert.deepEqual(verifyChain(db).problems, []);
  db.close();
});

test('groups of any size are stored in order, and what they count against is the same after a restart', async (t) => {
  const { path, store } = openStore(t);
  const sent = [];
  for (const size of [1, 3, 4, 5, 16, 21, 4100, 37]) {
    for (let i = 0; i < size; i++) {
      const body = String(sent.length + 1);
      sent.push(body);
      store.append(createRow(body, 'sends'));
    }
    await waitForCommit(store.commitStep());
  }
  const stored = store.getBytesStoredToday('t/a', Date.now());
  await store.close();
  const { store: reopened } = openStore(t, path);
  assert.deepEqual(listBodies(reopened), sent);
  assert.ok(stored > sent.join('').length);
  assert.equal(reopened.getBytesStoredToday('t/a', Date.now()), stored);
  assert.ok(reopened.getRetryDelay('sends', sent.length, Date.now()) > 0);
  assert.equal(reopened.getRetryDelay('sends', sent.length + 1, Date.now()), 0);
  assert.equal(reopened.getRetryDelay('sends', 1, Date.now() + 60_000), 0);
  await reopened.close();
});

test('a store that is damaged or from a newer usher is refused, and left as it is', (t) => {
  const testEnv = new TestEnvironment(t);
  const newer = new Database(join(testEnv.dir, 'newer.db'));
  newer.pragma('user_version = 999');
  newer.close();
  for (const [path, message] of [
    [newer.name, /Upgrade usher/],
    [testEnv.write('damaged.db', 'x'.repeat(5000)), /not a database/],
  ]) {
    const originalBytes = readFileSync(path);
    assert.throws(() => openStore(t, path), message);
    assert.deepEqual(readFileSync(path), originalBytes);
  }
});

test('a migration keeps a copy first, and one that fails changes nothing', async (t) => {
  const { path, store } = openStore(t);
  store.append(createRow('old'));
  store.commitStep();
  await store.close();
  const format = MIGRATIONS.length;
  const readFormatAndBodies = (db) => [
    db.pragma('user_version', { simple: true }),
    db.prepare('SELECT body FROM log').pluck().all(),
  ];
  assert.throws(() => openDatabase(path, [...MIGRATIONS, 'DELETE FROM log; nonsense']), /syntax error/);
  assert.deepEqual(readFormatAndBodies(readDatabase(path)), [format, ['old']]);
  assert.deepEqual(readFormatAndBodies(openDatabase(path, [...MIGRATIONS, `UPDATE log SET body = 'new'`])), [
    format + 1,
    ['new'],
  ]);
  assert.deepEqual(readFormatAndBodies(readDatabase(`${path}.format-${format}`)), [format, ['old']]);
});

test('a rate of 0 lets nothing through', async (t) => {
  const { store } = openStore(t);
  assert.ok(store.getRetryDelay('unused', 0, Date.now()) > 0);
  assert.equal(store.getRetryDelay('unused', 1, Date.now()), 0);
  await store.close();
});
