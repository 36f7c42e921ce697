import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';

const BOTH = { ann: { can: ['read_library', 'fetch'] } };
const createTeamFile = (library, remote, roles = BOTH) =>
  JSON.stringify({
    team: 'shelf',
    projects: { books: { kind: 'library', ...library }, app: { kind: 'repo', remote } },
    roles,
  });

test('no role gets one vault as both a library and a repository, however the two are spelled', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.commit('vault', { 'a.md': 'open', 'Docs/b.md': 'open', 'Book/Private/c.md': 'secret' });
  await testEnv.up(
    createTeamFile({ folder: 'vault' }, 'vault', { ann: { can: ['read_library'] }, bo: { can: ['fetch'] } }),
  );
  symlinkSync(join(testEnv.dir, 'vault'), join(testEnv.dir, 'link'));
  testEnv.git('.', 'clone', '--bare', 'vault', 'bare.git');
  testEnv.git('vault', 'remote', 'add', 'origin', '../bare.git');
  testEnv.git('vault', 'worktree', 'add', '../worktree');
  const remotes = ['./vault/', 'link', 'vault/.git', `file://${testEnv.dir}/vault`, 'bare', 'worktree'];
  const pairs = [
    ...remotes.map((remote) => [{ folder: 'vault' }, remote]),
    [{ folder: 'vault/Book' }, 'vault'],
    [{ folder: 'vault/Docs', exclude: ['b.md'] }, 'vault'],
    [{ folder: '.' }, 'vault'],
    [{ remote: 'git@localhost:Ada/vault.git' }, 'https://localhost:1/ada/vault'],
  ];
  for (const [library, remote] of pairs) {
    const applied = testEnv.apply(createTeamFile(library, remote), 'usher.yaml');
    await assert.rejects(applied, /"books" and the repository "app" have the same notes.* ann /, remote);
  }
  // A part of the repository in which nothing is withheld shows nothing that the library doesn't.
  await testEnv.apply(createTeamFile({ folder: 'vault/Docs' }, 'vault'), 'usher.yaml');
});

test('a withheld note in the history or on another branch of a repository counts as one that it tracks', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  await testEnv.up(JSON.stringify({ team: 'shelf', roles: BOTH }));
  const applyTeam = (directory) => testEnv.apply(createTeamFile({ folder: `app/${directory}` }, 'app'), 'usher.yaml');
  testEnv.commit('app', {
    'Untracked/a.md': 'open',
    'Untracked/Private/b.md': 'secret',
    'Marked/a.md': 'open',
    'Marked/b.md': 'secret #private',
    'Branch/a.md': 'open',
    'Resolved/a.md': 'open',
    'Resolved/a (conflicted copy 2027-01-05).md': 'open',
  });
  testEnv.git('app', 'rm', '--cached', 'Untracked/Private/b.md', 'Marked/b.md');
  testEnv.git('app', 'rm', 'Resolved/a (conflicted copy 2027-01-05).md');
  testEnv.git('app', 'commit', '-m', 'Stop tracking notes');
  testEnv.git('app', 'switch', '-c', 'diary');
  testEnv.write('app/Branch/Private/b.md', 'secret');
  testEnv.git('app', 'add', 'Branch');
  testEnv.git('app', 'commit', '-m', 'Add a note');
  testEnv.git('app', 'switch', '-');
  for (const directory of ['Untracked', 'Marked', 'Branch']) {
    await assert.rejects(applyTeam(directory), /have the same notes/, directory);
  }
  await applyTeam('Resolved');
});
