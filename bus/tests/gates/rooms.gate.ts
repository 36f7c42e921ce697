import assert from 'node:assert/strict';
import { test } from 'node:test';
import { TestEnvironment } from '../support/test-environment.ts';

const TEAM = `
team: blog
roles:
  poster: {can: [rooms], sandbox: none}
  reader: {can: [rooms], sandbox: none}
`;

const MANIFEST = `
name: blog
public: true
creator_role: editor
roles:
  editor: {can: [send, invite, revoke, request_actions, respond_actions, write_surface]}
  poster: {can: [send, write_surface]}
  reader: {can: [send]}
`;

test('a public room keeps its poster and its readers to their verbs and their rate', async (t) => {
  const testEnv = new TestEnvironment(t);
  await testEnv.apply(TEAM, 'usher.yaml');
  const { room } = await testEnv.json(['room', 'open', '--manifest', testEnv.write('blog.yaml', MANIFEST)]);

  async function createAgent(role) {
    const { socket } = await testEnv.json(['handle', 'new', 'launch', '--role', role]);
    const run = async (expectedExitCode, name, args = {}) => {
      const { code, stdout, stderr } = await testEnv.usher(['call', name, JSON.stringify(args), '--socket', socket]);
      assert.equal(code, expectedExitCode, `${name}: ${stdout}${stderr}`);
      return JSON.parse(expectedExitCode === 0 ? stdout : stderr);
    };
    const call = (name, args) => run(0, name, args);
    await call('role.claim');
    const join = async (code) => call('room.join', { token: (await call('room.preview', { code })).token });
    return { socket, call, join, expectRefusal: (name, args) => run(3, name, args) };
  }
  async function assertVerbRequired(member, verb, name, args) {
    const refusal = await member.expectRefusal(name, { room, ...args });
    assert.deepEqual([refusal.code, refusal.verb], ['verb-required', verb]);
    assert.ok(refusal.message.includes(`"${verb}"`));
  }

  const poster = await createAgent('poster');
  const posterCode = (await testEnv.json(['room', 'invite', 'blog', 'poster', '--uses', '1'])).code;
  assert.deepEqual(await poster.join(posterCode), { room, role: 'poster' });
  assert.deepEqual(await poster.call('surface.write', { room, key: 'card', text: 'First post' }), { rev: 1 });
  await assertVerbRequired(poster, 'invite', 'room.invite', { role: 'editor' });

  const reader = await createAgent('reader');
  const { code } = await testEnv.json(['room', 'invite', 'blog', 'reader', '--permanent']);
  assert.deepEqual(await reader.join(code), { room, role: 'reader' });
  await assertVerbRequired(reader, 'write_surface', 'surface.write', { key: 'card', text: 'Defaced' });

  // Send all six on one connection, so that starting commands on a slow machine does not use up the rate-limit window.
  const direct = await testEnv.connect(reader.socket);
  const comments = [1, 2, 3, 4, 5, 6].map((n) => `Comment ${n}`);
  for (const text of comments) await direct.call('room.send', { room, text });
  assert.equal((await reader.expectRefusal('room.send', { room, text: 'Seventh' })).code, 'rate-limited');
  await reader.call('room.leave', { room });
  await reader.join(code);
  const secondRefusal = await reader.expectRefusal('room.send', { room, text: 'Seventh' });
  assert.ok(secondRefusal.code === 'rate-limited' && secondRefusal.retry_after_ms > 0);

  for (const { events } of [await testEnv.json(['room', 'read', 'blog']), await poster.call('room.read', { room })]) {
    assert.deepEqual(
      events.filter(({ text }) => text).map(({ type, from, text }) => [type, from, text]),
      comments.map((text) => ['message', 'reader', text]),
    );
  }
  const { items } = await reader.call('surface.read', { room });
  assert.deepEqual(
    items.map(({ key, text, rev, by }) => [key, text, rev, by]),
    [['card', 'First post', 1, 'poster']],
  );
  assert.deepEqual(
    (await testEnv.json(['room', 'show', 'blog'])).codes.map(({ role }) => role),
    ['reader'],
  );
  const { events: log } = await testEnv.json(['log']);
  assert.deepEqual(
    log.filter(({ type }) => type === 'refusal').map((refusal) => refusal.verb ?? refusal.code),
    ['invite', 'write_surface', 'rate-limited', 'rate-limited'],
  );
  for (const absent of ['Defaced', 'Seventh', code, posterCode]) assert.ok(!JSON.stringify(log).includes(absent));
});
