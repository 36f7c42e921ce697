import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { cpSync, readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { buildLibraryTeamFile, startLibraryTeam } from './support/library-team.ts';

const getMirrorRoot = (testEnv) => join(testEnv.home, 'libraries/shelf');

/** The words that begin with "canary" in any object of any mirror, reachable or not. */
function listCanaries(testEnv) {
  const objects = readdirSync(getMirrorRoot(testEnv)).map((name) =>
    execFileSync('git', [
      '--git-dir',
      join(getMirrorRoot(testEnv), name, 'git'),
      'cat-file',
      '--batch-all-objects',
      '--batch',
    ]),
  );
  return [...new Set(objects.join('').match(/canary-\w+/g))].sort();
}

test('a withheld note of a folder is never copied into the mirror, and one that was copied earlier is removed', async (t) => {
  const files = {
    'a.md': 'canary-open',
    'b.md': 'canary-later',
    'Diary/n.md': 'canary-excluded',
    'Private/n.md': 'canary-private',
    'Letters/n.md': 'canary-letter',
    'marked.md': 'canary-marked #private',
  };
  const { testEnv, sync, status } = await startLibraryTeam(t, files, { exclude: ['Diary'] });
  assert.deepEqual(listCanaries(testEnv), ['canary-later', 'canary-letter', 'canary-open']);
  await testEnv.apply(buildLibraryTeamFile({ folder: 'vault', exclude: ['Diary', 'Letters'] }), 'usher.yaml');
  await status();
  assert.deepEqual(listCanaries(testEnv), ['canary-later', 'canary-open']);
  testEnv.write('vault/b.md', 'canary-later #private');
  await sync();
  assert.deepEqual(listCanaries(testEnv), ['canary-open']);
  cpSync(join(testEnv.dir, 'vault/Diary'), join(testEnv.dir, 'vault/Diary 1'), { recursive: true });
  for (let attempt = 0; attempt < 2; attempt++) {
    await assert.rejects(sync(), /renamed or copied/);
    assert.deepEqual(listCanaries(testEnv), ['canary-open']);
  }
});

test('the mirror of a note that is edited again and again stays bounded', async (t) => {
  const text = randomBytes(300_000).toString('base64');
  const { testEnv, sync, status, look } = await startLibraryTeam(t, { 'a.md': text });
  for (let edit = 0; edit < 12; edit++) {
    testEnv.write('vault/a.md', `edit ${edit}\n${text}`);
    await sync();
  }
  await status();
  const root = getMirrorRoot(testEnv);
  const sizes = readdirSync(root, { recursive: true }).map((name) => statSync(join(root, name)));
  const totalBytes = sizes.filter((stats) => stats.isFile()).reduce((sum, { size }) => sum + size, 0);
  assert.ok(totalBytes < 1_600_000, `the mirror has ${totalBytes} bytes`);
  assert.equal((await look('search', { text: 'edit 11' })).results.length, 1);
});

test('pruning drops a deleted note and the mirror of a renamed library, and keeps what is served', async (t) => {
  const { testEnv, human, sync } = await startLibraryTeam(t, { 'a.md': 'canary-open', 'b.md': 'canary-deleted' });
  const renamed = buildLibraryTeamFile({ folder: 'vault' }).replace('"books"', '"notes"');
  await testEnv.apply(renamed, 'usher.yaml');
  await sync();
  rmSync(join(testEnv.dir, 'vault/b.md'));
  await sync();
  assert.deepEqual(listCanaries(testEnv), ['canary-deleted', 'canary-open']);
  const { libraries } = await human.call('library.prune');
  assert.deepEqual(libraries.map(({ project }) => project).sort(), ['books', 'notes']);
  assert.deepEqual(listCanaries(testEnv), ['canary-open']);
  assert.equal((await human.call('library.file', { path: 'a.md' })).text, 'canary-open');
});
