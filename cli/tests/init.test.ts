import assert from 'node:assert/strict';
import { chmodSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parse } from 'yaml';
import { TestEnvironment } from '../../bus/tests/support/test-environment.ts';

const NOTES = {
  '04 Characters/Wren.md': 'She keeps the light.',
  'Book: One/Manuscript/1 Rain.md': 'Wren came in.',
  'Book: One/Manuscript/2 Sun.md': 'She went out.',
  'Templates/Person.md': '{{name}}',
};

function vault(testEnv, directory) {
  for (const [path, text] of Object.entries({ ...NOTES, '.obsidian/app.json': '{}' }))
    testEnv.write(join(directory, path), text);
}

/** A PATH that has just these programs. They are never run. */
function pathWith(testEnv, ...programs) {
  for (const name of programs) chmodSync(testEnv.write(`bin/${name}`, ''), 0o755);
  return { PATH: join(testEnv.dir, 'bin') };
}

async function init(testEnv, directory, args = [], env = {}) {
  const cwd = join(testEnv.dir, directory);
  const ran = await testEnv.usher(['init', ...args], { cwd, env });
  assert.equal(ran.code, 0, ran.stderr);
  const source = readFileSync(join(cwd, 'usher.yaml'), 'utf8');
  return { ...ran, source, file: parse(source) };
}

test('a vault gets `folder:` even in a repository, its mapping with counts, and a team that comes up', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.commit('Zoë’s Vault', { 'old.md': 'committed' });
  vault(testEnv, 'Zoë’s Vault');
  const { source, file, stdout } = await init(testEnv, 'Zoë’s Vault');
  assert.equal(file.team, 'zoe-s-vault');
  assert.equal(file.projects.library.folder, '.');
  assert.match(source, /"Book: One\/Manuscript" # 2 chapters/);
  assert.match(source, /- 04 Characters # 1 note/);
  assert.match(stdout, /4 notes, 1 book with 2 chapters, 1 character note/);

  const team = await testEnv.up(source, 'Zoë’s Vault/usher.yaml');
  const args = { book: 'Book: One', chapter: 2 };
  const page = await team.human.call('library.preview', { lookup: 'manuscript', role: 'continuity', args });
  assert.deepEqual(page.lines, [[1, 'She went out.']]);
  assert.deepEqual((await team.human.call('library.status')).problems, []);
});

test('it never overwrites, and writes nothing where there is nothing to work on', async (t) => {
  const testEnv = new TestEnvironment(t);
  vault(testEnv, 'mine');
  const path = testEnv.write('mine/usher.yaml', 'mine');
  const again = await testEnv.usher(['init'], { cwd: join(testEnv.dir, 'mine') });
  assert.equal(again.code, 1);
  assert.match(again.stderr, /already there/);
  assert.equal(readFileSync(path, 'utf8'), 'mine');

  const cwd = join(testEnv.dir, 'empty');
  mkdirSync(cwd);
  assert.match((await testEnv.usher(['init'], { cwd })).stderr, /no Markdown notes/);
  assert.equal((await testEnv.usher(['init', '--team', 'Human Team'], { cwd })).code, 2);
  assert.equal(existsSync(join(cwd, 'usher.yaml')), false);
});

test('it tells notes from software, and finds vaults above and below', async (t) => {
  const testEnv = new TestEnvironment(t);
  const projects = async (directory) => Object.values((await init(testEnv, directory)).file.projects);
  const sources = async (directory) => (await projects(directory)).map((one) => [one.kind, one.folder, one.remote]);
  testEnv.commit('notes', NOTES);
  assert.deepEqual(await sources('notes'), [['library', undefined, '.']]);
  testEnv.write('plain/a.md', 'a');
  assert.deepEqual(await sources('plain'), [['library', '.', undefined]]);
  vault(testEnv, 'app/docs');
  testEnv.commit('app', { 'package.json': '{}' });
  assert.deepEqual(await sources('app'), [
    ['repo', undefined, '.'],
    ['library', 'docs', undefined],
  ]);
  vault(testEnv, 'shelf/One');
  vault(testEnv, 'shelf/a:b');
  assert.deepEqual(await sources('shelf'), [
    ['library', 'One', undefined],
    ['library', './a:b', undefined],
  ]);
  assert.deepEqual(await sources('shelf/One/04 Characters'), [['library', '..', undefined]]);
});

test('it picks a harness that is installed, and says how to get one if none is', async (t) => {
  const testEnv = new TestEnvironment(t);
  for (const directory of ['a', 'b']) vault(testEnv, directory);
  assert.match((await init(testEnv, 'a', [], pathWith(testEnv))).stdout, /npm install -g @anthropic-ai\/claude-code/);
  const { file, stdout } = await init(testEnv, 'b', [], pathWith(testEnv, 'pi'));
  assert.equal(file.roles.continuity.harness, 'pi');
  assert.doesNotMatch(stdout, /npm install/);
});

test('with no sandbox it explains the choice, and only the user can give one up, never for a shell', async (t) => {
  const testEnv = new TestEnvironment(t);
  vault(testEnv, 'a');
  const unasked = await init(testEnv, 'a', [], pathWith(testEnv));
  assert.match(unasked.stderr, /all of your own power/);
  assert.match(unasked.stdout, /add `sandbox: none` to: continuity/);
  assert.doesNotMatch(unasked.source, /sandbox/);

  testEnv.commit('app', { 'package.json': '{}' });
  const { roles } = (await init(testEnv, 'app', ['--no-sandbox'])).file;
  assert.deepEqual([roles.pm.sandbox, roles.coder.sandbox, roles.reviewer.sandbox], ['none', undefined, undefined]);
});
