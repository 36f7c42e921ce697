import assert from 'node:assert/strict';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { expectErrorCode } from '../../bus/tests/support/test-environment.ts';
import { createWebEnvironment } from '../../bus/tests/support/web.ts';

const teamFile = (bot) => `team: salt
projects:
  books:
    kind: library
    folder: vault
    universes: {harbor: {folders: [A]}, desert: {folders: [B]}}
roles:
  other: {can: [], harness: command, command: 'true'}
  bot:
    sandbox: none
${bot.map((line) => `    ${line}`).join('\n')}
`;

async function setUp(t, lines) {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.write('vault/A/a.md', 'a');
  testEnv.write('vault/B/b.md', 'b');
  const team = await testEnv.up(teamFile(lines));
  return { testEnv, ...team, bot: await team.agent('bot') };
}

const send = { to: 'human', text: 'hello' };
const CASES = [
  ['can', ['can: [read_team]'], 'message.send', send],
  ['sends_to', ['can: [send]', 'sends_to: [other]'], 'message.send', send],
  ['sends_per_minute', ['can: [send]', 'sends_per_minute: 1'], 'message.send', send],
  ['universes', ['can: [read_library]', 'universes: [harbor]'], 'library.universe', { universe: 'desert' }],
  ['launches', ['can: [launch]', 'launches: [bot]'], 'thread.create', { role: 'other', thread: 'one' }],
];

for (const [key, lines, call, args] of CASES) {
  test(`it shows the line of \`${key}\`, and writing what it says there lets the call through`, async (t) => {
    const { testEnv, bot } = await setUp(t, lines);
    if (key === 'sends_per_minute') await bot.request(call, args);
    const code = await expectErrorCode(bot.request(call, args));
    const explanation = await testEnv.json(['why']);
    assert.deepEqual([explanation.from, explanation.call, explanation.code], ['bot', call, code]);
    assert.deepEqual([explanation.place.line, explanation.place.text], [10 + lines.length, `    ${lines.at(-1)}`]);
    await testEnv.apply(teamFile([...lines.slice(0, -1), ...explanation.change]), 'usher.yaml');
    await bot.request(call, args);
    if (key !== 'sends_per_minute') assert.match((await testEnv.json(['why', 'bot'])).advice, /allows this now/);
  });
}

test("a verb that it adds to a definition keeps the definition's own, and what must be asked for", async (t) => {
  const { testEnv, human, bot } = await setUp(t, ['definition: coder']);
  await expectErrorCode(bot.call('task.create', { title: 'Mine' }));
  const { stdout } = await testEnv.usher(['why']);
  assert.match(stdout, /bot was refused task.create: verb-required.*usher.yaml:9\n {2}9 │ {3}bot:\n/s);
  const before = await bot.call('session.describe');
  await testEnv.apply(teamFile(['definition: coder', ...(await testEnv.json(['why'])).change]), 'usher.yaml');
  const after = await bot.call('session.describe');
  assert.deepEqual([after.can, after.ask], [[...before.can, 'create_tasks'], { land: 'human' }]);
  assert.equal((await human.call('task.list')).tasks.length, 0);
});

test('it offers no line where none would help, and says so when there is nothing to explain', async (t) => {
  const { testEnv, human, bot } = await setUp(t, ['can: [rooms, web, read_library]', 'web_hosts: [allowed.invalid]']);
  const failure = async (...args) => (await testEnv.usher(['why', ...args])).stderr;
  assert.match(await failure(), /Nothing has been refused\./);
  assert.match(await failure('bto'), /Did you mean "bot"/);
  assert.match(await failure('1'), /#1 is a team.up, and not a refusal/);
  assert.match(await failure('999'), /no row #999/);
  const explanation = async (call, args) => (await expectErrorCode(bot.request(call, args))) && testEnv.json(['why']);

  const halt = await explanation('team.halt', {});
  assert.deepEqual([halt.code, halt.place, halt.change], ['human-required', null, []]);
  assert.equal((await explanation('library.universe', { universe: 'nowhere' })).place, null);
  const { room } = await human.call('room.open', { name: 'hive', preset: 'swarm' });
  const { code } = await human.call('room.invite', { room, role: 'observer' });
  await bot.call('room.join', { token: (await bot.call('room.preview', { code })).token });
  const seat = await explanation('room.send', { room, text: 'hello' });
  assert.deepEqual([seat.verb, seat.change], ['send', []]);
  assert.match(seat.advice, /The room decides this/);
  const web = await explanation('web.fetch', { url: 'https://other.invalid/' });
  assert.deepEqual([web.place.key, web.advice], ['roles.bot.web_hosts', 'Add other.invalid to `web_hosts`.']);
  assert.equal((await testEnv.json(['why', `#${halt.seq}`])).call, 'team.halt');
});

// `usher why` reads these refusals by their `reason`, so each is earned for real here, and a missing one fails.
test('it finds the key behind each of the other refusals that the team file decides', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.commit('app', { 'SPEC.md': 'spec' });
  const roles = `roles:
  bot: {can: [send, rooms, web, record, raise_decisions, read_library], sandbox: none, sends_per_minute: 1}
  shy: {can: [send, rooms], sandbox: none, sends_to: [human], stored_mb_per_day: 0.01}`;
  const { human, agent } = await testEnv.up(`team: salt\n${roles}`);
  const [bot, shy] = [await agent('bot'), await agent('shy')];
  const explained = async (client, call, args) => {
    const isRefused = () => client.request(call, args).then(() => false, Boolean);
    for (let tries = 1; !(await isRefused()); tries++) assert.ok(tries < 1000, `${call} is never refused`);
    return testEnv.json(['why']);
  };
  const keyOf = async (...call) => (await explained(...call)).place?.key;

  assert.equal(await keyOf(bot, 'web.search', { query: 'tides' }), 'search');
  assert.equal(await keyOf(bot, 'library.universe', { universe: 'main' }), 'projects');
  assert.equal(await keyOf(human, 'project.status', {}), 'projects');
  assert.equal(await keyOf(bot, 'record.write', { text: 'Seen' }), 'roles.bot.sends_per_minute');
  assert.equal(await keyOf(bot, 'decision.raise', { text: 'Ship?' }), 'roles.bot.sends_per_minute');
  assert.equal(await keyOf(shy, 'room.open', { name: 'den', preset: 'pair' }), 'roles.shy.sends_to');
  assert.equal(
    await keyOf(shy, 'message.send', { to: 'human', text: 'x'.repeat(20_000) }),
    'roles.shy.stored_mb_per_day',
  );
  const { room } = await bot.call('room.open', { name: 'den', preset: 'pair', sends_per_minute: 1 });
  assert.match((await explained(bot, 'room.send', { room, text: 'Hello' })).advice, /The room decides this/);

  await testEnv.apply(`team: salt\nprojects: {app: {kind: repo, remote: app}}\n${roles}`, 'usher.yaml');
  assert.equal(await keyOf(human, 'gate.run', {}), 'projects.app.gates');
  assert.equal(await keyOf(human, 'requirement.propose', {}), 'projects.app.requirements');
});

test('it says how to open a host that is not public', async (t) => {
  const { testEnv } = await createWebEnvironment(t, {});
  const bot = await (await testEnv.up('team: salt\nroles: {bot: {can: [web], sandbox: none}}')).agent('bot');
  await expectErrorCode(bot.call('web.fetch', { url: 'https://intranet.test/' }));
  assert.match((await testEnv.json(['why'])).advice, /`\{host: intranet\.test, private: true\}` under `web_hosts`/);
});
