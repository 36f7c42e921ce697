import assert from 'node:assert/strict';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { explainRefusal } from '../src/commands/why/explain.ts';

const TEAM_FILE = `team: salt
projects:
  books: {kind: library, folder: vault, universes: {harbor: {folders: [A]}, desert: {folders: [B]}}}
roles:
  bot: {can: [web, read_library, read_team], sandbox: none, universes: [harbor], web_hosts: [allowed.invalid]}
  peer: {can: [read_team], sandbox: none, harness: codex, key_env: UNSET_KEY}
`;

async function startTeam(t) {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.write('vault/A/a.md', 'a');
  testEnv.write('vault/B/b.md', 'b');
  return { testEnv, ...(await testEnv.up(TEAM_FILE)) };
}

test("a refusal's reason is visible to the team, and its host or universe only to readers of its message", async (t) => {
  const { human, agent } = await startTeam(t);
  const [bot, peer] = [await agent('bot'), await agent('peer')];
  const hostError = await bot.call('web.fetch', { url: 'https://other.invalid/' }).catch((error) => error);
  assert.deepEqual(hostError.details, { reason: 'host-not-listed', host: 'other.invalid', port: 443 });
  await assert.rejects(bot.call('library.universe', { universe: 'desert' }));
  const readRefusals = async (client) => (await client.call('trail.read', { type: 'refusal' })).events;

  for (const client of [human, bot]) {
    const [first, second] = await readRefusals(client);
    assert.deepEqual([first.host, first.port, first.text], ['other.invalid', 443, hostError.message]);
    assert.equal(second.universe, 'desert');
  }
  const events = await readRefusals(peer);
  assert.deepEqual(
    events.map(({ reason }) => reason),
    ['host-not-listed', 'unknown-universe'],
  );
  assert.doesNotMatch(JSON.stringify(events), /other\.invalid|desert/);
});

test('a refusal row without a reason is explained from its code, call and verb', async (t) => {
  const file = new EmbeddedEnvironment(t).write('usher.yaml', TEAM_FILE);
  const explainRow = (facts) => explainRefusal(file, { seq: 1, from: 'peer', kind: 'agent', text: 'Old.', ...facts });
  const role = await explainRow({ code: 'verb-required', call: 'message.send', verb: 'send' });
  assert.deepEqual([role.message, role.change], ['Old.', ['can: [read_team, send]']]);
  const seat = await explainRow({ code: 'verb-required', call: 'room.send', verb: 'send' });
  assert.match(seat.advice, /The room decides this/);
  assert.equal((await explainRow({ code: 'not-permitted', call: 'message.send' })).place, null);
});

test('a launch problem has its category, reason and fix as data, beside its message', async (t) => {
  const { human } = await startTeam(t);
  const [{ problems, problem_details }] = (await human.call('harness.list')).harnesses;
  const detail = 'There is no openai key.';
  const fix = 'To give it, set UNSET_KEY and run `usher up` again.';
  const message = `${detail} ${fix}`;
  const expected = { category: 'credential', reason: 'credential-missing', vendor: 'openai', message, detail, fix };
  assert.deepEqual([problems[0], problem_details[0]], [message, expected]);
});
