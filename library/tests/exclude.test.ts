import assert from 'node:assert/strict';
import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { expectErrorCode, expectRefusal } from '../../bus/tests/support/test-environment.ts';
import { buildLibraryTeamFile, findAllPaths, startLibraryTeam } from './support/library-team.ts';

const FILES = { 'a.md': 'open', 'Privé 100%/diary.md': 'secret' };
const EXCLUDE = ['Privé 100%'];
const served = (look) => findAllPaths(look, { query: '' });
const move = (testEnv, from, to) => renameSync(join(testEnv.dir, from), join(testEnv.dir, to));

async function restarted(testEnv, bean) {
  await testEnv.stop();
  await testEnv.start();
  const client = await testEnv.connect(bean.socket);
  return (lookup, args) => client.call(`library.${lookup}`, { universe: 'main', ...args });
}

test('an excluded folder that is renamed stays unserved, through a restart and the mending of the team file', async (t) => {
  const { testEnv, bean, look, sync } = await startLibraryTeam(t, FILES, { exclude: EXCLUDE });
  move(testEnv, 'vault/Privé 100%', 'vault/Privé 99%');
  assert.match((await expectRefusal(sync())).message, /nearest is "Privé 99%".*not served/);
  assert.deepEqual(await served(look), ['a.md']);
  const lookAgain = await restarted(testEnv, bean);
  assert.deepEqual(await served(lookAgain), ['a.md']);

  // With the source out of reach, only the commit that has the old name could be served.
  move(testEnv, 'vault', 'away');
  const { human } = await testEnv.up(buildLibraryTeamFile({ folder: 'vault', exclude: ['Privé 99%'] }));
  await human.call('library.status', { wait: 50 });
  assert.equal(await expectErrorCode(served(lookAgain)), 'library-commit');
  move(testEnv, 'away', 'vault');
  assert.equal((await human.call('library.sync')).last_error, null);
  assert.deepEqual(await served(lookAgain), ['a.md']);
});

const acceptIn = ({ message }) => ({ accept: /--accept (\w+)/.exec(message)[1] });

test('every excluded folder that is gone is named, and nothing new is served until that is accepted', async (t) => {
  const files = { ...FILES, 'End.md': 'secret' };
  const { testEnv, look, sync } = await startLibraryTeam(t, files, { exclude: ['End.md', ...EXCLUDE] });
  rmSync(join(testEnv.dir, 'vault/End.md'));
  move(testEnv, 'vault/Privé 100%', 'away');
  assert.match((await expectRefusal(sync())).message, /the note "End.md".*the folder "Privé 100%"/);
  move(testEnv, 'away', 'vault/Diary');
  const refusal = await expectRefusal(sync());
  assert.deepEqual(await served(look), ['a.md']);
  await sync(acceptIn(refusal));
  testEnv.write('vault/b.md', '');
  await sync();
  assert.deepEqual(await served(look), ['a.md', 'b.md', 'Diary/diary.md']);
});

test('accepting a rewritten history does not accept a renaming in it', async (t) => {
  const { testEnv, look, sync } = await startLibraryTeam(t, FILES, { remote: 'vault', exclude: EXCLUDE });
  testEnv.git('vault', 'mv', 'Privé 100%', 'Diary');
  testEnv.git('vault', 'commit', '--amend', '-m', 'Rewritten');
  const accept = acceptIn(await expectRefusal(sync()));
  assert.match((await expectRefusal(sync(accept))).message, /Excluded notes could show/);
  assert.deepEqual(await served(look), ['a.md']);
  await sync(accept);
  assert.deepEqual(await served(look), ['a.md', 'Diary/diary.md']);
});

test('a folder that is renamed in the team file first stays unserved, and one that is just taken out is served', async (t) => {
  const { testEnv, look, sync } = await startLibraryTeam(t, FILES, { exclude: EXCLUDE });
  await testEnv.apply(buildLibraryTeamFile({ folder: 'vault', exclude: ['Diary'] }), 'usher.yaml');
  assert.match((await expectRefusal(sync())).message, /no longer names "Privé 100%", which is still there/);
  assert.equal(await expectErrorCode(served(look)), 'library-commit');
  move(testEnv, 'vault/Privé 100%', 'vault/Diary');
  await sync();
  assert.deepEqual(await served(look), ['a.md']);
  await testEnv.apply(buildLibraryTeamFile({ folder: 'vault' }), 'usher.yaml');
  assert.deepEqual(await served(look), ['a.md', 'Diary/diary.md']);
});

test('an entry that never named anything holds the library, even if it is added after a restart', async (t) => {
  const { testEnv } = await startLibraryTeam(t, FILES, { exclude: EXCLUDE });
  await testEnv.stop();
  const team = await testEnv.up(
    buildLibraryTeamFile({ folder: 'vault', exclude: [...EXCLUDE, 'PRIVÉ 100%', 'Later'] }),
  );
  const { problems, served } = await team.human.call('library.status', { wait: 50 });
  assert.deepEqual([problems.map(({ path }) => path), served], [['Later'], null]);
});
