import assert from 'node:assert/strict';
import { test } from 'node:test';
import { expectErrorCode } from '../../bus/tests/support/test-environment.ts';
import { buildLibraryTeamFile, startLibraryTeam } from './support/library-team.ts';

const DIRECTORY = { folder: 'vault' };
const apply = (yaml) => (team) => team.testEnv.apply(yaml, 'usher.yaml');

const INTERRUPTIONS = [
  ['releasing the claim', 'not-holder', ({ bean }) => bean.call('role.release')],
  ['claiming anew', 'not-holder', ({ bean }) => bean.call('role.release').then(() => bean.call('role.claim'))],
  ['halting', 'halted', ({ human }) => human.call('team.halt')],
  [
    'removing the library',
    'library-not-configured',
    apply('{team: shelf, roles: {bean: {definition: continuity, sandbox: none}}}'),
  ],
  [
    'taking the verb away',
    'verb-required',
    apply(buildLibraryTeamFile(DIRECTORY, { bean: { can: ['send'], sandbox: 'none' } })),
  ],
  [
    'renaming the universe',
    'query-argument-invalid',
    apply(buildLibraryTeamFile({ ...DIRECTORY, universes: { other: { folders: ['.'] } } })),
  ],
  ['excluding the note', 'stale', apply(buildLibraryTeamFile({ ...DIRECTORY, exclude: ['a.md'] }))],
];

for (const [what, code, interrupt] of INTERRUPTIONS) {
  test(`${what} at any step of a lookup withholds the result`, async (t) => {
    const team = await startLibraryTeam(t, { 'a.md': 'the ending' });
    for (const step of ['getSyncWaitMs', 'lookup', 'sync']) {
      // With the last attempt in the future, the lookup syncs first.
      if (step === 'sync') team.testEnv.clock.skip(-3_600_000);
      const { reached, release } = team.testEnv.hold('libraries', step);
      const refused = expectErrorCode(team.look('get', { path: 'a.md' }));
      await reached;
      await interrupt(team);
      release();
      assert.equal(await refused, code, step);

      await team.human.call('team.resume');
      await apply(buildLibraryTeamFile(DIRECTORY))(team);
      await team.bean.call('role.claim');
      await team.status();
      assert.deepEqual((await team.look('get', { path: 'a.md' })).lines, [[1, 'the ending']]);
    }
  });
}

test('a wrong request is refused before any host work', async (t) => {
  const { testEnv, look, human, handle } = await startLibraryTeam(t, { 'a.md': '' });
  const asked = t.mock.method(testEnv.host.libraries, 'getSyncWaitMs');
  for (const args of [{ repo: 'x' }, { commit: 'x' }, { team: 'x' }, { accept: 'x' }, { universe: '' }]) {
    assert.equal(await expectErrorCode(look('universe', args)), 'invalid-request');
  }
  assert.equal(await expectErrorCode(look('search')), 'invalid-request');
  assert.equal(await expectErrorCode(look('universe', { project: 'other' })), 'library-not-configured');
  assert.equal(await expectErrorCode(human.call('library.universe', { universe: 'main' })), 'agent-required');
  assert.equal(await expectErrorCode((await handle('reader')).call('library.file', { path: 'a.md' })), 'read-only');
  assert.equal(asked.mock.callCount(), 0);
  await look('universe');
  assert.equal(asked.mock.callCount(), 1);
});

test('with several libraries a lookup names its project, and the tools say which there are', async (t) => {
  const { testEnv, look, bean } = await startLibraryTeam(t, { 'a.md': 'first' });
  testEnv.write('second/a.md', 'second');
  const team = JSON.parse(buildLibraryTeamFile(DIRECTORY));
  team.projects.notes = { kind: 'library', folder: 'second' };
  await testEnv.apply(JSON.stringify(team), 'usher.yaml');
  assert.equal(await expectErrorCode(look('get', { path: 'a.md' })), 'invalid-request');
  assert.deepEqual((await look('get', { path: 'a.md', project: 'books' })).lines, [[1, 'first']]);
  assert.deepEqual((await look('get', { path: 'a.md', project: 'notes' })).lines, [[1, 'second']]);
  assert.match(JSON.stringify(await bean.call('session.describe')), /main \(project books\); main \(project notes\)/);
});
