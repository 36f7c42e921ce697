import assert from 'node:assert/strict';
import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { TestEnvironment } from '../../bus/tests/support/test-environment.ts';

const createTeamFile = (exclude, repo = '') => `
team: shelf
roles: {bean: {can: [read_library, fetch]}}
projects:
  books: {kind: library, folder: vault, exclude: ${exclude}}
  ${repo}
`;

test('init counts what is withheld by default, and writes none of it into the mapping', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.write('.obsidian/app.json', '{"userIgnoreFilters": ["Archive/"]}');
  for (const path of ['a.md', 'Private/Characters/b.md', 'Archive/c.md', 'smart-chats/d.md']) testEnv.write(path, path);
  testEnv.write('e.md', '#private');
  const { notes } = await testEnv.json(['init', '--harness', 'claude-code']);
  assert.match(notes[0], /1 note, .*Withheld from agents: 1 in Obsidian's "Excluded files", 2 private, 1 saved chat\./);
  assert.doesNotMatch(readFileSync(join(testEnv.dir, 'usher.yaml'), 'utf8'), /Private\/Characters/);
});

test('up fails on an entry of `exclude` that names nothing, and gives the nearest path', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.write('vault/a.md', 'open');
  testEnv.write('vault/Notes/Diary/b.md', 'secret');
  await testEnv.up(createTeamFile('[Notes/Diary]'));
  assert.match((await testEnv.usher(['library', 'status'])).stdout, /not served: 1 excluded/);
  const expectFailure = async (pattern) => {
    const { code, stderr } = await testEnv.usher(['up']);
    assert.equal(code, 1);
    assert.match(stderr, pattern);
    assert.doesNotMatch((await testEnv.usher(['library', 'search', 'secret'])).stdout, /b\.md/);
  };
  renameSync(join(testEnv.dir, 'vault/Notes/Diary'), join(testEnv.dir, 'vault/Notes/Diary 2026'));
  await expectFailure(/The nearest is "Notes\/Diary 2026"/);
  testEnv.write('usher.yaml', createTeamFile('[Diary 2026]'));
  await expectFailure(/The nearest is "Notes\/Diary 2026"/);
});

test('up and doctor both refuse a vault that is a library and a repository of one role', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.commit('vault', { 'a.md': 'open', 'Diary/b.md': 'secret' });
  await testEnv.up(createTeamFile('[Diary]'));
  testEnv.write('usher.yaml', createTeamFile('[Diary]', 'app: {kind: repo, remote: ./vault/.git}'));
  for (const command of ['up', 'doctor']) {
    const { code, stdout, stderr } = await testEnv.usher([command]);
    assert.match(stdout + stderr, /"books" and the repository "app" have the same notes/, command);
    assert.notEqual(code, 0);
  }
});
