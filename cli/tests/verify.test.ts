import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import Database from 'better-sqlite3';
import { revokeRestoredCredentials } from '#bus/store/restore.ts';
import { verifyChain } from '#bus/store/verify.ts';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';

const tampering = {
  'an edited row': [`UPDATE log SET body = 'forged' WHERE seq = 3`, /Row #3.*edited/],
  'a removed row': ['DELETE FROM log WHERE seq = 3', /after #2 and before #4 were removed/],
  'a removed last row': ['DELETE FROM log WHERE seq = 5', /should end at row #5/],
};

for (const [what, [sql, expected]] of Object.entries(tampering)) {
  test(`usher log verify shows ${what}, also once more rows follow`, async (t) => {
    const testEnv = new EmbeddedEnvironment(t);
    const { human } = await testEnv.up('team: salt');
    for (const text of ['one', 'two', 'three', 'four']) await human.call('message.send', { to: 'human', text });
    const { ok, rows } = await testEnv.json(['log', 'verify']);
    assert.deepEqual([ok, rows], [true, 5]);

    await testEnv.stop();
    new Database(join(testEnv.home, 'store/usher.db')).exec(sql).close();
    const { code, stdout } = await testEnv.usher(['log', 'verify']);
    assert.equal(code, 1);
    assert.match(stdout, expected);
    await testEnv.up('team: salt');
    assert.equal((await testEnv.usher(['log', 'verify'])).code, 1);
  });
}

test("a changed note of the log's end shows, and a restore's gap is not called a removal", async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  await testEnv.up('team: salt');
  await testEnv.stop();
  const db = new Database(join(testEnv.home, 'store/usher.db'));
  t.after(() => db.close());
  revokeRestoredCredentials(db, Date.now() + 60_000);
  assert.deepEqual(verifyChain(db).problems, []);
  for (const [sql, expected] of [
    ['UPDATE log_tip SET seq = 1', /should end at row #1\./],
    ['DELETE FROM log_tip', /should end at row #0\./],
    [`UPDATE log SET body = 'forged' WHERE type = 'store.restore'`, /^Row #\d+ was edited/],
  ]) {
    db.exec(`BEGIN; ${sql}`);
    assert.match(verifyChain(db).problems[0]?.message ?? 'nothing', expected);
    db.exec('ROLLBACK');
  }
});
