import assert from 'node:assert/strict';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { callTable } from '../src/features/call-table.ts';
import { EmbeddedEnvironment } from './support/embedded.ts';
import { expectErrorCode, expectRefusal } from './support/test-environment.ts';

const buildTeamFile = (bot = 'can: [send, read_team], sandbox: none', extraYaml = 'tester: true') => `
team: salt
${extraYaml}
roles:
  bot: {${bot}}
  mute: {can: [], sandbox: none}
  caged: {definition: continuity}
`;
const hello = { to: 'human', text: 'hello' };

test('each kind of handle is refused what is not its own, and nothing is delivered', async (t) => {
  const team = await new EmbeddedEnvironment(t).up(buildTeamFile());
  const [bot, mute, reader, tester] = [
    await team.agent('bot'),
    await team.agent('mute'),
    await team.handle('reader'),
    await team.handle('tester'),
  ];
  const unclaimed = await team.handle('launch', 'bot');

  assert.equal(await expectErrorCode(bot.call('team.halt')), 'human-required');
  assert.equal(await expectErrorCode(bot.call('handle.new', { kind: 'reader' })), 'human-required');
  assert.equal(await expectErrorCode(unclaimed.call('message.send', hello)), 'not-holder');
  const verbRefusal = await expectRefusal(mute.call('message.send', hello));
  assert.deepEqual([verbRefusal.code, verbRefusal.verb], ['verb-required', 'send']);
  assert.match(verbRefusal.message, /"send"/);
  assert.equal(await expectErrorCode(team.human.call('role.claim')), 'agent-required');
  for (const call of ['message.send', 'inbox.read', 'team.halt', 'role.claim', 'decision.resolve']) {
    assert.equal(await expectErrorCode(reader.request(call, hello)), 'read-only', call);
  }
  for (const call of ['team.status', 'trail.read', 'role.claim', 'decision.resolve', 'handle.new']) {
    assert.equal(await expectErrorCode(tester.request(call, {})), 'tester-refused', call);
  }
  assert.equal(await expectErrorCode(team.human.call('team.down', { team: 'salt' })), 'not-permitted');
  assert.deepEqual((await team.human.call('inbox.read')).messages, []);

  await tester.call('message.send', hello);
  const [message] = (await team.human.call('inbox.read')).messages;
  assert.deepEqual([message.from, message.kind], ['tester', 'tester']);
  assert.equal((await reader.call('team.status')).team, 'salt');
});

test("a call that is not among a role's tools is refused on the raw socket, by either name", async (t) => {
  const team = await new EmbeddedEnvironment(t).up(buildTeamFile('can: [send], sandbox: none'));
  const bot = await team.agent('bot');
  const { tools, can, kind, address } = await bot.call('session.describe');
  assert.deepEqual([kind, address, can, tools.map((tool) => tool.name)], ['launch', 'bot', ['send'], ['send_message']]);
  const allowedCalls = ['message.send', 'session.describe', 'role.claim', 'role.release'];
  for (const call of callTable.calls.filter(({ name }) => !allowedCalls.includes(name))) {
    for (const name of [call.name, call.tool ?? call.name]) {
      // A call with no verb of its own reaches argument validation.
      const expected = call.needs ? /invalid-request|not-configured/ : /verb-required|human-required/;
      assert.match(await expectErrorCode(bot.request(name, {})), expected, name);
    }
  }
  for (const name of ['constructor', '__proto__', 'toString', ''])
    assert.equal(await expectErrorCode(bot.request(name, {})), 'unknown-call');
});

test('every tool refuses unknown keys, and has a name that all harnesses take', () => {
  for (const call of callTable.calls.filter(({ tool }) => tool)) {
    assert.equal(callTable.getParameters(call).additionalProperties, false, call.name);
    assert.match(call.tool, /^[a-z0-9_]+$/);
  }
});

test('checks run in order: live, call, kind, holder, halt, verb, arguments', async (t) => {
  const team = await new EmbeddedEnvironment(t).up(buildTeamFile());
  const mute = await team.handle('launch', 'mute');
  await team.human.call('team.halt');
  assert.equal(await expectErrorCode(mute.request('nope', {})), 'unknown-call');
  assert.equal(await expectErrorCode(mute.request('team.resume', { bad: 1 })), 'human-required');
  assert.equal(await expectErrorCode(mute.request('message.send', {})), 'not-holder');
  await mute.call('role.claim');
  assert.equal(await expectErrorCode(mute.request('message.send', {})), 'halted');
  await team.human.call('team.resume');
  assert.equal(await expectErrorCode(mute.request('message.send', {})), 'verb-required');
  await team.human.call('handle.revoke', { id: mute.id });
  assert.equal(await expectErrorCode(mute.request('nope', {})), 'revoked');
  assert.equal(existsSync(mute.socket), false);
});

test('a claim belongs to the handle, and the refusal says how to free it', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const team = await testEnv.up(buildTeamFile());
  const [first, second] = [await team.agent('bot'), await team.handle('launch', 'bot')];
  const heldRefusal = await expectRefusal(second.call('role.claim'));
  assert.equal(heldRefusal.code, 'role-held');
  assert.match(heldRefusal.message, new RegExp(`usher handle revoke ${first.id}`));
  assert.equal(await expectErrorCode(second.call('role.release')), 'not-holder');

  first.close();
  const reconnected = await testEnv.connect(first.socket);
  await reconnected.call('message.send', hello);
  assert.equal((await reconnected.call('role.claim')).claimed, false);
  await team.human.call('handle.revoke', { id: first.id });
  assert.equal((await second.call('role.claim')).claimed, true);
  await (await team.agent('bot:thread')).call('message.send', hello);
});

const REVOCATIONS = {
  release: ['not-holder', ({ bot }) => bot.call('role.release')],
  'release and reclaim': ['not-holder', ({ bot }) => Promise.all([bot.call('role.release'), bot.call('role.claim')])],
  revoke: ['revoked', ({ team, bot }) => team.human.call('handle.revoke', { id: bot.id })],
  halt: ['halted', ({ team }) => team.human.call('team.halt')],
  'halt and resume': [
    'halted',
    ({ team }) => Promise.all([team.human.call('team.halt'), team.human.call('team.resume')]),
  ],
  'losing the verb': ['verb-required', ({ testEnv }) => testEnv.up(buildTeamFile('can: [send], sandbox: none'))],
  'the verb coming under ask': [
    'verb-required',
    ({ testEnv }) => testEnv.up(buildTeamFile('can: [], ask: {read_team: human}, sandbox: none')),
  ],
  'the role being sandboxed': ['revoked', ({ testEnv }) => testEnv.up(buildTeamFile('can: [read_team]'))],
};
for (const [revocation, [code, revoke]] of Object.entries(REVOCATIONS)) {
  test(`${revocation} ends a request that is waiting`, async (t) => {
    const testEnv = new EmbeddedEnvironment(t);
    const team = await testEnv.up(buildTeamFile());
    const bot = await team.agent('bot');
    const waiting = expectErrorCode(bot.call('inbox.read', { wait: 50 }));
    await bot.call('session.describe');
    await revoke({ testEnv, team, bot });
    await team.human.call('message.send', { to: 'bot', text: 'too late' });
    assert.equal(await waiting, code);
  });
}

test('a write that was made with authority is acknowledged, and a read behind it is withheld', async (t) => {
  const team = await new EmbeddedEnvironment(t).up(buildTeamFile());
  const bot = await team.agent('bot');
  // All three are in one frame, so the release comes while the send is not yet on disk.
  const [sent, read] = [bot.call('message.send', { to: 'bot', text: 'x' }), expectErrorCode(bot.call('inbox.read'))];
  await bot.call('role.release');
  assert.ok((await sent).seq > 0);
  assert.equal(await read, 'not-holder');
});

test('handles, claims and a halt outlive a restart, and a revoked handle stays dead', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const team = await testEnv.up(buildTeamFile());
  const [bot, revoked] = [await team.agent('bot'), await team.handle('reader')];
  await team.human.call('handle.revoke', { id: revoked.id });
  await team.human.call('team.halt');
  await testEnv.stop();
  await testEnv.start();
  const reconnected = await testEnv.connect(bot.socket);
  assert.equal(await expectErrorCode(reconnected.call('message.send', hello)), 'halted');
  await (await testEnv.connect(team.socket)).call('team.resume');
  await reconnected.call('message.send', hello);
  await assert.rejects(testEnv.connect(revoked.socket), /ENOENT/);
});

test('only what the team file allows is handed out, each socket alone in a private directory', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const team = await testEnv.up(buildTeamFile());
  assert.match((await expectRefusal(team.handle('launch', 'caged'))).message, /sandbox: none/);
  assert.match((await expectRefusal(team.handle('launch', 'bott'))).message, /Did you mean "bot"/);
  assert.equal(await expectErrorCode(team.handle('launch', 'bot:../x')), 'invalid-request');
  const tester = await team.handle('tester');
  assert.deepEqual(readdirSync(dirname(tester.socket)), ['sock']);
  assert.equal(statSync(dirname(tester.socket)).mode & 0o077, 0);

  await testEnv.up(buildTeamFile(undefined, ''));
  assert.equal(await expectErrorCode(tester.call('inbox.read')), 'revoked');
  assert.match((await expectRefusal(team.handle('tester'))).message, /tester: true/);
});

test('teams are isolated', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const salt = await testEnv.up(buildTeamFile());
  const reed = await testEnv.up(buildTeamFile().replace('salt', 'reed'), 'reed/usher.yaml');
  const [saltBot, reedBot] = [await salt.agent('bot'), await reed.agent('bot')];
  const { seq } = await salt.human.call('message.send', { to: 'bot', text: 'for salt' });
  await salt.human.call('team.halt');

  assert.deepEqual((await reedBot.call('inbox.read')).messages, []);
  assert.equal(await expectErrorCode(reedBot.call('message.send', { to: 'salt/bot', text: 'x' })), 'not-found');
  assert.equal(await expectErrorCode(reedBot.call('message.send', { ...hello, reply_to: seq })), 'not-found');
  assert.equal(await expectErrorCode(reed.human.call('handle.revoke', { id: saltBot.id })), 'not-found');
  assert.doesNotMatch(JSON.stringify(await reed.human.call('trail.read')), /for salt|team.halt/);
});
