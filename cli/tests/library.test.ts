import assert from 'node:assert/strict';
import { test } from 'node:test';
import { TestEnvironment } from '../../bus/tests/support/test-environment.ts';

const TEAM = `
team: shelf
roles: {bean: {definition: continuity}, mute: {can: [send]}}
projects:
  books:
    kind: library
    folder: vault
`;

test('a writer looks things up, reads the status, and pastes the map into her team file', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.write('vault/Characters/Wren.md', 'She keeps \x1b[2J the light.\r\n');
  testEnv.write('vault/One/Chapters/1 Rain.md', '[[Wren]] came in.\n'.repeat(60));
  testEnv.write('vault/One/Chapters/2 Sun.md', Buffer.from('caf\xe9', 'latin1'));
  await testEnv.up(TEAM);
  const says = async (line, pattern, code = 0) => {
    const ran = await testEnv.usher(['library', ...line.split(' ')]);
    assert.equal(ran.code, code, ran.stderr);
    assert.match(ran.stdout + ran.stderr, pattern);
    assert.ok(!ran.stdout.includes('\x1b'));
    return ran.stdout;
  };
  await says('find wren --as bean', /Wren +character +Characters\/Wren\.md/);
  await says('get Characters/Wren.md', /1 │ She keeps[\s\S]*linked from\n {2}One\/Chapters\/1 Rain\.md/);
  await says('get Nobody.md', /no such note/, 1);
  await says('search came in', /50 │ .*\nThere is more: add --offset 50/);
  await says('search came in --all', /60 │ /);
  await says('manuscript One', /Next chapter: 2 Sun/);
  await says('universe --book One', /chapters\n {2}1 Rain\n {2}2 Sun/);
  await says('find --as mute', /verb-required/, 3);
  await says('file Characters/Wren.md', /the light\.\n$/);
  await says('status', /main: 3 notes[\s\S]*2 Sun\.md: .*not valid UTF-8/);
  testEnv.write('vault/New.md', '');
  await says('sync', /main: 4 notes/);

  const before = await testEnv.json(['library', 'universe']);
  await testEnv.apply(TEAM + (await says('map', /One: One\/Chapters # 2 chapters/)), 'usher.yaml');
  assert.deepEqual(await testEnv.json(['library', 'universe']), before);
});
