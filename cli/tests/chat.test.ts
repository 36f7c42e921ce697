import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { relative } from 'node:path';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { ScriptedRuns } from '../../bus/tests/support/scripted-runs.ts';
import { USHER } from '../../bus/tests/support/test-environment.ts';
import { resolveLandingDecision, seedRepository } from '../../library/tests/support/repo-team.ts';

const stageOf = (t) => new ScriptedRuns(t, new EmbeddedEnvironment(t));

test('one question waits for the conclusion, and shows tool calls and refusals apart from the answer', async (t) => {
  const runs = stageOf(t);
  const { testEnv } = runs;
  await runs.up({ a: '', b: '', busy: '' });
  await runs.sendAsHuman('busy', 'Work that has nothing to do with it');
  runs.scriptTurns('a', async (turn) => {
    if (turn.messages[0].from === 'b') return `It is ${turn.texts[0]}\u001b[2J`;
    await turn.call('message.send', { to: 'b', text: turn.texts[0] });
    return 'Asking b';
  });
  runs.scriptTurns('b', (turn) => {
    turn.report({ type: 'tool', tool: 'library_find', args: { universe: 'main', query: 'boat' } });
    return 'green';
  });
  const { code, stdout, stderr } = await testEnv.usher(['chat', 'a', 'What', 'colour?']);
  assert.deepEqual([code, stdout], [0, 'Asking b\nIt is green\\u001b[2J\n']);
  assert.match(stderr, /b · library_find boat/);
  assert.deepEqual((await testEnv.json(['inbox'])).messages, []);

  assert.match((await testEnv.usher(['ps'])).stdout, /^a +command +idle.*\n(.*\n)*busy +command +working/m);
  assert.match(
    (await testEnv.usher(['logs', 'b'])).stdout,
    /mail #\d+ from a\n +│ What colour\?\n.*library_find[\s\S]*│ green/,
  );
  assert.match((await testEnv.usher(['stop', '--all', '--forget'])).stderr, /`forget` requires `address`/);
  assert.equal((await testEnv.usher(['stop', '--all'])).stdout, 'Stopped a, b, busy.\n');
});

test('one question stays open through a landing and its arbiter, and says when a decision is left to the human', async (t) => {
  const runs = stageOf(t);
  const { testEnv } = runs;
  seedRepository(testEnv);
  const { human } = await runs.up(
    { coder: 'can: [send, fetch, push], ask: {land: technical}', judge: '' },
    'projects: {app: {kind: repo, remote: origin.git, gates: [sleep 0.3]}}\narbiters: {technical: judge}',
  );
  runs.scriptTurns('coder', async ({ call, messages: [{ from, text, state }] }) => {
    if (from !== 'human') return `It is ${state}`;
    const directory = relative(testEnv.dir, (await call('working.fetch', { project: 'app' })).path);
    const commit = testEnv.commit(directory, { [text]: '' });
    await call('working.push', { project: 'app', branch: 'main' });
    await call('working.land', { project: 'app', commit });
    return 'Landing';
  });
  runs.scriptTurns('judge', async (turn) => {
    await resolveLandingDecision(turn, (await human.call('decision.list')).decisions.at(-1));
  });
  const landed = await testEnv.usher(['chat', 'coder', 'one']);
  assert.equal(landed.code, 0);
  assert.match(landed.stdout, /^Landing\n[\s\S]*It is landed\n$/);

  runs.scriptTurns('judge', () => 'I cannot tell.');
  const left = await testEnv.usher(['chat', 'coder', 'two']);
  assert.deepEqual([left.code, left.stdout], [1, 'Landing\n']);
  assert.match(left.stderr, /waits for you: `usher approve d-/);
  runs.scriptTurns('coder', () => 'Well');
  assert.equal((await testEnv.json(['chat', 'coder', 'And you?'])).answer, 'Well');
});

test('a question from standard input makes its thread, and long last words are one answer', async (t) => {
  const runs = stageOf(t);
  await runs.up({ a: '' });
  runs.scriptTurns('a:new', ({ texts }) => texts[0].repeat(10_000));
  const { answer } = await runs.testEnv.json(['chat', 'a:new'], { input: 'Echo\n' });
  assert.equal(answer, 'Echo'.repeat(10_000));
  assert.equal((await runs.testEnv.usher(['chat', 'a:new', 'Echo'])).stdout, `${answer}\n`);
});

test('a question that nothing will answer fails, and says why', async (t) => {
  const runs = stageOf(t);
  await runs.up(
    { slow: '' },
    '  idle: {can: []}\n  broken: {can: [], harness: command, command: "echo no fuel >&2; exit 9"}',
  );
  for (const [args, code, why] of [
    [['idle', 'Hi'], 1, /has no harness/],
    [['slwo', 'Hi'], 3, /Did you mean "slow"/],
    [['slow', ' '], 2, /empty/],
    [['slow', 'Hi', '--timeout', '1'], 1, /has not finished/],
    [['broken', 'Hi'], 1, /broken is failing: [\s\S]*no fuel/],
  ]) {
    const result = await runs.testEnv.usher(['chat', ...args]);
    assert.match(result.stderr, why);
    assert.equal(result.code, code);
  }
  await runs.human.call('team.halt');
  assert.match((await runs.testEnv.usher(['chat', 'slow', 'Hi'])).stderr, /usher resume/);
});

/** A harness that starts the bridge from the printed settings, then tries one of the human's commands. */
const SESSION = `
const { spawn, spawnSync } = require('node:child_process');
const { command, args, env } = JSON.parse(process.argv[1]);
const halt = () => spawnSync(process.execPath, [args[0], 'halt'], { encoding: 'utf8' });
const bridge = spawn(command, args, { env });
bridge.stdin.write('{"jsonrpc":"2.0","id":1,"method":"tools/list"}\\n');
bridge.stdout.once('data', (tools) => {
  console.log(JSON.stringify({ tools: JSON.parse(tools).result.tools, ...halt() }));
  bridge.stdin.end();
});
`;

test("the printed MCP settings work, and the human's commands refuse to run under that session", async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const { human } = await testEnv.up('team: t\nroles:\n  bot: {can: [send], sandbox: none}');
  const { mcp } = await testEnv.json(['handle', 'new', 'launch', '--role', 'bot']);
  const { tools, status, stderr } = await new Promise((resolve, reject) => {
    const options = { cwd: testEnv.dir, env: testEnv.env };
    execFile(process.execPath, ['-e', SESSION, JSON.stringify(mcp)], options, (error, out) =>
      error ? reject(error) : resolve(JSON.parse(out)),
    );
  });
  assert.deepEqual([tools.map(({ name }) => name), status], [['send_message'], 1]);
  assert.match(stderr, /the human's.*under an agent's harness/);
  assert.equal((await human.call('team.status')).halted, false);
  assert.equal((await testEnv.usher(['halt'])).code, 0);
});

test("the human's commands refuse to run under a launched agent that has no sandbox", async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const halt = `env -i USHER_HOME=${testEnv.home} ${process.execPath} ${USHER} -f ${testEnv.dir}/usher.yaml halt`;
  const command = JSON.stringify(`read turn; said=$(${halt} 2>&1); echo "{\\"text\\": \\"$said\\"}"; read turn`);
  await testEnv.up(`team: t\nroles:\n  bot: {can: [], sandbox: none, harness: command, command: ${command}}`);
  assert.match((await testEnv.json(['chat', 'bot', 'Halt'])).answer, /under the agent t\/bot/);
});
