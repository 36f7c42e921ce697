import assert from 'node:assert/strict';
import { cpSync, existsSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import Database from 'better-sqlite3';
import { fillLog } from '../../bus/tests/support/fill.ts';
import { killAndWait, TestEnvironment } from '../../bus/tests/support/test-environment.ts';

const TEAM = 'team: salt';
const DAMAGED = /is damaged, and was left as it is. `usher restore`/;

function overwrite(path, at, length) {
  writeFileSync(path, readFileSync(path).fill(0x55, at, at + length));
}

async function withMail(t) {
  const testEnv = new TestEnvironment(t);
  const team = await testEnv.up(TEAM);
  const texts = Array.from({ length: 200 }, (_, i) => `number ${i} ${'x'.repeat(500)}`);
  await Promise.all(texts.map((text) => team.human.call('message.send', { to: 'human', text })));
  return { testEnv, team, store: join(testEnv.home, 'store/usher.db') };
}

async function assertRefused(testEnv, store, message) {
  const contents = () => [store, `${store}-wal`].map((path) => (existsSync(path) ? readFileSync(path, 'latin1') : ''));
  const before = contents();
  const { code, stderr } = await testEnv.usher(['up']);
  assert.equal(code, 1);
  assert.match(stderr, message);
  assert.ok(
    contents().every((after, i) => after === before[i]),
    'it was changed',
  );
}

test('usher up refuses a damaged or newer store, and leaves it as it is', async (t) => {
  const { testEnv, store } = await withMail(t);
  await testEnv.stop();
  cpSync(store, join(testEnv.dir, 'sound.db'));
  const cases = [
    [() => overwrite(store, 0, 100), DAMAGED],
    [() => overwrite(store, 100, 1000), DAMAGED],
    [() => truncateSync(store, statSync(store).size / 2), DAMAGED],
    [() => truncateSync(store, 0), DAMAGED],
    [() => new Database(store).exec('PRAGMA user_version = 999').close(), /format 999.*Upgrade usher/],
    [() => new Database(store).exec('PRAGMA user_version = 0').close(), /not usher's/],
  ];
  for (const [spoil, message] of cases) {
    cpSync(join(testEnv.dir, 'sound.db'), store);
    spoil();
    await assertRefused(testEnv, store, message);
  }
});

test("a refused store keeps a crashed daemon's write-ahead log", async (t) => {
  const { testEnv, team, store } = await withMail(t);
  new Database(store).exec('PRAGMA user_version = 999').close();
  await killAndWait(team.pid, team.human);
  assert.ok(statSync(`${store}-wal`).size > 0);
  await assertRefused(testEnv, store, /Upgrade usher/);
  truncateSync(store, 0);
  await assertRefused(testEnv, store, /it is empty/);
  rmSync(store);
  await assertRefused(testEnv, store, /only its write-ahead log/);
});

for (const [how, spoil] of Object.entries({
  damaged: (wal) => overwrite(wal, statSync(wal).size - 100, 10),
  deleted: (wal) => rmSync(wal),
})) {
  test(`acknowledged writes that went with a ${how} write-ahead log are missed, and what remains can be restored`, async (t) => {
    const { testEnv, team: first, store } = await withMail(t);
    const reader = await first.handle('reader');
    await testEnv.stop();
    const team = await testEnv.up(TEAM);
    await team.human.call('handle.revoke', { id: reader.id });
    const { seq } = await team.human.call('message.send', { to: 'human', text: 'last' });
    await killAndWait(team.pid, team.human);
    spoil(`${store}-wal`);
    const revocation = new RegExp(`but rows up to #${seq} were written`);
    await assertRefused(testEnv, store, revocation);
    for (const command of [['log', 'verify'], ['backup'], ['doctor']]) {
      const { code, stdout, stderr } = await testEnv.usher(command);
      assert.equal(code, 1);
      assert.match(stdout + stderr, revocation);
    }

    await testEnv.json(['restore', store]);
    const { human } = await testEnv.up(TEAM);
    assert.ok((await human.call('message.send', { to: 'human', text: 'next' })).seq > seq);
    assert.match((await human.call('inbox.read')).messages[0].text, /^number 0 /);
    assert.deepEqual(
      (await human.call('handle.list')).handles.filter(({ kind }) => kind === 'reader'),
      [],
    );
  });
}

test('a store that lost all of its rows, or its file, is refused with a cure that works', async (t) => {
  const { testEnv, team, store } = await withMail(t);
  await killAndWait(team.pid, team.human);
  rmSync(`${store}-wal`);
  await assertRefused(testEnv, store, /it ends at row #0/);
  await testEnv.json(['restore', store]);
  await testEnv.up(TEAM);
  assert.equal((await testEnv.json(['log', 'verify'])).ok, true);

  await testEnv.stop();
  for (const file of [store, `${store}-wal`]) rmSync(file, { force: true });
  await assertRefused(testEnv, store, /it is missing.*usher\.db-synced to start afresh/);
  rmSync(`${store}-synced`);
  await testEnv.up(TEAM);
});

function overwritePageWith(store, text) {
  const bytes = readFileSync(store);
  const [page, at] = [bytes.readUInt16BE(16), bytes.indexOf(text)];
  overwrite(store, at - (at % page), page);
}

test('damage among the rows that a start reads is refused in the same way', async (t) => {
  const { testEnv, store } = await withMail(t);
  await testEnv.stop();
  overwritePageWith(store, 'number 100 ');
  await assertRefused(testEnv, store, DAMAGED);
});

test('damage deep in a store fails the reads that meet it, usher log verify and usher backup', async (t) => {
  const { testEnv, store } = await withMail(t);
  await testEnv.stop();
  fillLog(store, { team: 'salt', rows: 1000 });
  overwritePageWith(store, 'number 100 ');
  await testEnv.up(TEAM);
  assert.equal((await testEnv.usher(['log', '--all'])).code, 3);
  for (const command of [['log', 'verify'], ['backup']]) {
    const { code, stderr } = await testEnv.usher(command);
    assert.notEqual(code, 0);
    assert.match(stderr, DAMAGED, command.join(' '));
  }
});
