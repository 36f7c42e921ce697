import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Home } from '#cli/session/home.ts';
import { MIGRATIONS, openDatabase, readDatabase } from '../src/store/open.ts';
import { revokeRestoredCredentials } from '../src/store/restore.ts';
import { EmbeddedEnvironment } from './support/embedded.ts';
import { installFixture, MAKE_FIXTURE, readPortableResult } from './support/fixture.ts';
import { TestEnvironment, waitUntil } from './support/test-environment.ts';

/** Restricts `value` to the shape of `expected`, since a later build may add fields and rows. */
function restrictToShape(value, expected) {
  if (typeof value !== 'object' || typeof expected !== 'object' || !value || !expected) return value;
  if (Array.isArray(expected)) return expected.map((item, i) => restrictToShape(value[i], item));
  return Object.fromEntries(Object.entries(expected).map(([key, item]) => [key, restrictToShape(value[key], item)]));
}

for (let format = 1; format <= MIGRATIONS.length; format++) {
  test(`a store of format ${format} opens, and returns all of its data`, async (t) => {
    const testEnv = new EmbeddedEnvironment(t);
    const { at, handles, answers, keyed, code, token, job } = installFixture(testEnv, format);
    testEnv.clock.skip(at - Date.now());
    await testEnv.start();
    const home = new Home(testEnv.home);
    const clients = { human: await testEnv.connect(home.getSocketPath('human', 'salt')) };
    for (const [name, id] of Object.entries(handles))
      clients[name] = await testEnv.connect(home.getSocketPath('launch', id));
    for (const { as, call, args, result } of answers) {
      assert.deepEqual(
        { [call]: restrictToShape(await readPortableResult(testEnv, clients[as], call, args), result) },
        { [call]: result },
      );
    }

    assert.equal((await clients.ann.call('message.send', keyed.args)).seq, keyed.seq);
    assert.equal((await clients.bob.call('room.preview', { code })).role, 'guest');
    assert.equal((await clients.ann.call('room.join', { token })).role, 'guest');
    // The landing resumes, and fails because its remote is not part of the fixture.
    const shop = await testEnv.connect(home.getSocketPath('human', 'shop'));
    await waitUntil(async () => (await shop.call('trail.read', { about: job, type: 'land.failed' })).events.length);
    assert.equal((await testEnv.json(['log', 'verify'])).ok, true);
  });

  test(`a store of format ${format} can be restored, which ends every kind of decision and job in it`, async (t) => {
    const [old, testEnv] = [new TestEnvironment(t), new EmbeddedEnvironment(t)];
    const { store } = installFixture(old, format);
    // The fixture may have been made on a machine whose clock was ahead of this one's.
    const db = openDatabase(store);
    const { teams } = revokeRestoredCredentials(
      db,
      Math.max(Date.now(), db.prepare('SELECT max(at) FROM log').pluck().get()),
    );
    const sources = db.prepare('SELECT source FROM teams ORDER BY name').pluck().all();
    db.close();
    testEnv.write('home/store/usher.db', readFileSync(store));
    for (const [i, { team }] of teams.entries()) {
      const { socket } = await testEnv.apply(sources[i], `${team}/usher.yaml`, { moved: true });
      const human = await testEnv.connect(socket);
      assert.deepEqual((await human.call('decision.list', { state: 'pending' })).decisions, []);
      assert.deepEqual((await human.call('handle.list')).handles, []);
      assert.equal((await human.call('team.status')).halted, true);
    }
    const restoredDb = readDatabase(join(testEnv.home, 'store/usher.db'));
    assert.equal(restoredDb.prepare('SELECT count(*) FROM jobs').pluck().get(), 0);
    restoredDb.close();
    assert.equal((await testEnv.json(['log', 'verify'])).ok, true);
  });
}

test("the schema is the newest fixture's", (t) => {
  const testEnv = new TestEnvironment(t);
  const readSchema = (db) => {
    const sql = db.prepare('SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL ORDER BY name').pluck().all();
    db.close();
    return sql.map((statement) => statement.replace(/\s+/g, ' '));
  };
  const stored = readSchema(readDatabase(installFixture(testEnv, MIGRATIONS.length).store));
  const advice = `A released format never changes: add a migration to store/open.ts. Then run: ${MAKE_FIXTURE}`;
  assert.deepEqual(readSchema(openDatabase(join(testEnv.dir, 'new.db'))), stored, advice);
});
