import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { expectErrorCode, TestEnvironment } from '../../bus/tests/support/test-environment.ts';
import { buildProgram } from '../src/program.ts';
import { getCommandPath, listCommands } from '../src/terminal/help/help.ts';
import { splitShellWords } from './support/examples.ts';

/** Their output is another program's or only for reading, or they serve until they are stopped. */
const NOT_JSON = ['demo', 'help', 'run', 'mcp', 'share'];
/** They end what the others need. */
const LAST = ['surface remove', 'room remove', 'room leave', 'room close', 'halt', 'down', 'restore'];
const ESCAPE = /[^\P{Cc}\n]/u;

const TEAM = `team: salt
notify: 'true'
projects: {books: {kind: library, remote: vault}, app: {kind: repo, remote: app, gates: 'true'}}
roles:
  bean: {definition: continuity, harness: command, command: [node, ./bean.cjs]}
  coder: {definition: coder, sandbox: none}`;

/** By command: makes what its first example names, and gives the words to type in place of the example's. */
function preparations(testEnv, human, coder) {
  const room = 'plot';
  const text = 'Hello';
  const decision = async (client, call, args) => ({ 'd-7f3k92qdm4': (await client.call(call, args)).decision });
  const raised = () => decision(coder, 'decision.raise', { text });
  const task = async () => (await human.call('task.create', { title: 'More' })).task;
  const newTask = async () => ({ 't-1': await task() });
  const written = async () => void (await human.call('surface.write', { room, key: 'outline', text }));
  const open = async (client, name) => (await client.call('room.open', { name, preset: 'pair', public: true })).room;
  const invited = async (client, room, role) => (await client.call('room.invite', { room, role })).code;
  const seat = async (client, code) => {
    const { token } = await client.call('room.preview', { code });
    await client.call('room.join', { token, accepts: ['request_actions'] });
  };
  return {
    init: () => ({ init: ['init', '-f', join(testEnv.dir, 'vault/usher.yaml')] }),
    approve: raised,
    reject: raised,
    withdraw: () => decision(human, 'vote.open', { room: 'hall', question: text }),
    'task depend': async () => ({ 't-3': await task(), 't-2': await task() }),
    'task claim': newTask,
    'task cancel': newTask,
    'project save': () => ({ 'SPEC.md': 'PLAN.md' }),
    'room invite': async () => void (await seat(coder, await invited(human, room, 'reviewer'))),
    'room join': async () => ({
      'USH-7F3K-92QD-M4XA-REVIEWER': await invited(coder, await open(coder, 'den'), 'peer'),
    }),
    async 'room respond'() {
      await human.call('room.consent', { room: 'den', accepts: ['request_actions'] });
      const { decision: id } = await coder.call('action.request', { room: 'den', to: 'human', text });
      await testEnv.json(['approve', id]);
      return { 'd-7f3k92qdm4': id };
    },
    'room cast': () => decision(human, 'vote.open', { room, question: text }),
    'room ask': async () => ({ plot: await open(coder, 'desk') }),
    async 'room answer'() {
      const id = await open(human, 'porch');
      return { plot: id, 42: String((await coder.call('room.ask', { room: id, text })).question) };
    },
    'surface read': written,
    'handle revoke': async () => ({ 'h-4xa7f3k92q': (await human.call('handle.new', { kind: 'reader' })).id }),
    restore: async () => ({ BACKUP: (await testEnv.json(['backup'])).path }),
  };
}

test("under --json every command's first example prints one value, and no escape", async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.commit('vault', { 'Characters/Wren.md': 'Wren', 'Book One/Chapters/3 Salt.md': 'The salt road' });
  testEnv.commit('app', { 'README.md': 'app', 'SPEC.md': 'spec', 'src/a.js': '' });
  testEnv.write('bean.cjs', `process.stdin.on('data', () => console.log('{"text": "Yes."}'))`);
  testEnv.write('draft.md', 'A new spec');
  const { human, agent } = await testEnv.up(TEAM);
  const coder = await agent('coder');
  await expectErrorCode(coder.call('team.halt'));
  await coder.call('message.send', { to: 'human', text: 'Hello' });
  await human.call('task.create', { title: 'First' });
  await human.call('room.open', { name: 'hall', preset: 'pair' });
  const prepare = preparations(testEnv, human, coder);

  const examples = Object.fromEntries(
    listCommands(buildProgram()).map((command) => [getCommandPath(command), command.metadata.examples]),
  );
  const paths = Object.keys(examples).filter((path) => path && examples[path] && !NOT_JSON.includes(path));
  for (const path of paths.sort((a, b) => LAST.indexOf(a) - LAST.indexOf(b))) {
    const instead = new Map(Object.entries((await prepare[path]?.()) ?? {}));
    const args = splitShellWords(examples[path][0]).flatMap((word) => instead.get(word) ?? word);
    const input = path === 'login' ? 'sk-ant-made-up-key' : 'Hello';
    const { code, stdout, stderr } = await testEnv.usher([...args, '--json'], { input });
    const said = `usher ${args.join(' ')}: ${stdout}${stderr}`;
    assert.equal(code, 0, said);
    assert.doesNotThrow(() => JSON.parse(stdout), said);
    assert.doesNotMatch(stdout + stderr, ESCAPE, said);
  }
});

test('under --json an error is one value on standard error', async (t) => {
  const testEnv = new TestEnvironment(t);
  await testEnv.up('team: salt');
  for (const [line, exit, code] of [
    ['init', 1, 'failed'],
    ['restore nowhere', 1, 'failed'],
    ['task claim', 2, 'misused'],
    ['room show \x1b[2J', 3, 'not-found'],
  ]) {
    const ran = await testEnv.usher([...line.split(' '), '--json']);
    assert.deepEqual([ran.code, ran.stdout, JSON.parse(ran.stderr).code], [exit, '', code], line);
    assert.doesNotMatch(ran.stderr, ESCAPE);
  }
});
