import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { TestEnvironment, USHER } from '../../bus/tests/support/test-environment.ts';
import { buildProgram } from '../src/program.ts';
import { getCommandPath, listCommands, listExamples } from '../src/terminal/help/help.ts';
import { splitShellWords } from './support/examples.ts';

const commands = listCommands(buildProgram());

test('every command is in a group of the help, and says what it and each option do', () => {
  const topLevel = commands.filter(({ parent }) => parent && !parent.parent);
  for (const command of topLevel)
    assert.ok(command.metadata.group, `Give \`usher ${getCommandPath(command)}\` a group in .meta().`);
  const suggestedNames = topLevel.flatMap(({ metadata }) => metadata.suggestFor ?? []);
  const names = [...topLevel.map(getCommandPath), ...suggestedNames];
  assert.deepEqual(names, [...new Set(names)], 'Each name in suggestFor must be unique, and not a command.');
  for (const command of commands.slice(1)) {
    for (const words of [command.description(), ...command.options.map(({ description }) => description)]) {
      assert.match(words, /\w.*[^.]$/, getCommandPath(command));
    }
  }
});

test('every command has examples in its help, and each of them parses as that command', async () => {
  for (const command of commands) {
    const path = getCommandPath(command);
    const examples = listExamples(command);
    assert.ok(examples.length > 0, `Give \`usher ${path}\` an example in .meta().`);
    let help = '';
    command.configureOutput({ writeOut: (part) => (help += part) }).outputHelp();
    for (const example of examples) {
      assert.ok(help.includes(example.split(' # ')[0]), example);
      const program = buildProgram();
      const reached = [];
      for (const each of listCommands(program).slice(1)) each.action(() => void reached.push(getCommandPath(each)));
      await program
        .parseAsync(splitShellWords(example), { from: 'user' })
        .catch(({ message }) => assert.fail(`${example}: ${message}`));
      assert.ok(reached[0].startsWith(path), example);
    }
  }
});

test('a misuse says what to type instead', async (t) => {
  const testEnv = new TestEnvironment(t);
  for (const [line, advice] of [
    ['stauts', /Did you mean `usher status`/],
    ['start', /Did you mean `usher up`/],
    ['sync', /Did you mean `usher library sync`/],
    ['log verfy', /Did you mean `usher log verify`/],
    ['help room opne', /Did you mean `usher room open`/],
    ['xyzzy', /^usher: There is no command "xyzzy"\. `usher help` lists them/],
    ['log --folow', /Did you mean --follow/],
    ['send', /'address'\.\nFor example: usher send coder/],
    ['--json send', /^\{"code":"misused","message":"Missing/],
  ]) {
    const { code, stdout, stderr } = await testEnv.usher(line.split(' '));
    assert.deepEqual([code, stdout], [2, ''], line);
    assert.match(stderr, advice);
  }
  assert.match((await testEnv.usher(['help', 'room', 'open'])).stdout, /^Usage: usher room open.*Examples:/s);
});

test('a pipe that is closed early ends the command quietly, and a table lines up wide characters', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const { human } = await testEnv.up('team: salt\nroles: {bot: {can: []}}');
  for (let i = 0; i < 40; i++) await human.call('message.send', { to: 'bot', text: 'line\n'.repeat(4000) });
  const child = spawn(process.execPath, [USHER, 'log'], { cwd: testEnv.dir, env: testEnv.env });
  child.stdout.once('data', () => child.stdout.destroy());
  assert.deepEqual(await Promise.all([text(child.stderr), once(child, 'exit')]), ['', [0, null]]);

  for (const name of ['港の灯', 'harbor']) await human.call('room.open', { name, preset: 'pair' });
  const rows = (await testEnv.usher(['room', 'list'])).stdout.replace('港の灯', 'harbor').split('\n');
  assert.equal(rows[1].replace(/r-\w+/, ''), rows[2].replace(/r-\w+/, ''));
});

test('an ordinary command loads no package, so it starts quickly', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  await testEnv.up('team: salt');
  const loaded = join(testEnv.dir, 'loaded');
  const spy = `process.on('exit', () => require('fs').writeFileSync('${loaded}', Object.keys(require.cache).join('\\n')))`;
  const env = { NODE_OPTIONS: `--require ${testEnv.write('spy.cjs', spy)}`, NODE_DEBUG: 'esm' };
  const { code, stderr } = await testEnv.usher(['status'], { env });
  assert.equal(code, 0);
  assert.match(readFileSync(loaded, 'utf8'), /usher\.cjs/);
  assert.doesNotMatch(readFileSync(loaded, 'utf8') + stderr, /node_modules\/|\.lazy\.js/);
});
