import assert from 'node:assert/strict';
import { test } from 'node:test';
import { encodeValue } from '../src/protocol/frame.ts';
import { EmbeddedEnvironment } from './support/embedded.ts';
import { expectErrorCode, expectRefusal, waitUntil } from './support/test-environment.ts';

const TEAM = `
team: salt
secrets: [DEPLOY_TOKEN]
roles:
  ann: {can: [send, read_team], sandbox: none, sends_per_minute: 10000}
  bob: {can: [send, read_team], sandbox: none, sends_per_minute: 3}
  cy: {can: [send, read_team], sandbox: none, sends_to: [ann]}
`;

async function setUp(t) {
  const testEnv = new EmbeddedEnvironment(t);
  const team = await testEnv.up(TEAM);
  return { testEnv, team, ann: await team.agent('ann'), bob: await team.agent('bob') };
}

const getTexts = ({ messages }) => messages.map(({ text }) => text);

test('the broker stamps the sender, and the text arrives as it was written', async (t) => {
  const { ann, bob } = await setUp(t);
  const text = `\ufeff${'naïve 日本語 🙂\r\n\u0000\u001b[2J'.repeat(20)}`;
  assert.equal(
    await expectErrorCode(ann.request('message.send', { to: 'bob', text, from: 'human' })),
    'invalid-request',
  );
  const { seq } = await ann.request('send_message', { to: 'bob', text });
  const [message] = (await bob.call('inbox.read')).messages;
  assert.deepEqual({ ...message, at: '' }, { seq, from: 'ann', kind: 'agent', class: 'INFO', to: 'bob', text, at: '' });
  assert.equal(new Date(message.at).toISOString(), message.at);
});

test('reading consumes nothing, and only a cursor that was given acknowledges', async (t) => {
  const { ann, bob } = await setUp(t);
  await ann.call('message.send', { to: 'bob', text: 'one' });
  const first = await bob.call('inbox.read');
  assert.deepEqual(await bob.call('inbox.read'), first);
  const { seq: unread } = await ann.call('message.send', { to: 'bob', text: 'two' });
  for (const after of [unread, first.next - 1, 999_999])
    assert.equal(await expectErrorCode(bob.call('inbox.read', { after })), 'invalid-request');
  assert.deepEqual(getTexts(await bob.call('inbox.read', { after: first.next, peek: true })), ['two']);
  assert.deepEqual(getTexts(await bob.call('inbox.read')), ['one', 'two']);
  await bob.call('inbox.read', { after: first.next });
  assert.deepEqual(getTexts(await bob.call('inbox.read')), ['two']);
  assert.deepEqual(getTexts(await bob.call('inbox.read', { after: 0 })), ['one', 'two']);
  assert.deepEqual(getTexts(await bob.call('inbox.read')), ['two']);
});

test('a wait ends with the mail, or empty on timeout', async (t) => {
  const { testEnv, ann, bob } = await setUp(t);
  const waiting = bob.call('inbox.read', { wait: 50 });
  await ann.call('message.send', { to: 'bob', text: 'wake' });
  const { next } = await waiting;
  assert.deepEqual(getTexts(await waiting), ['wake']);
  const empty = bob.call('inbox.read', { after: next, wait: 50 });
  await bob.call('session.describe');
  testEnv.clock.skip(50_000);
  assert.deepEqual(await empty, { messages: [], next, more: false });
  assert.equal(await expectErrorCode(bob.call('inbox.read', { wait: 51 })), 'invalid-request');
});

test('long mail comes in pages of at most 32 KiB, with nothing lost', async (t) => {
  const { ann, bob } = await setUp(t);
  const sent = Array.from({ length: 450 }, (_, i) => `${i} `.padEnd(i % 100 === 0 ? 24 * 1024 : 30, '"'));
  await Promise.all(sent.map((text) => ann.call('message.send', { to: 'bob', text })));
  const received = [];
  for (
    let page = await bob.call('inbox.read');
    page.messages.length > 0;
    page = await bob.call('inbox.read', { after: page.next })
  ) {
    assert.ok(encodeValue(page).length < 32 * 1024);
    received.push(...getTexts(page));
  }
  assert.deepEqual(received, sent);
  assert.match(
    (await expectRefusal(ann.call('message.send', { to: 'bob', text: 'é'.repeat(12 * 1024 + 1) }))).message,
    /24576 bytes/,
  );
});

test('a wrong address gets no inbox, and sends_to narrows the right ones', async (t) => {
  const { team, ann } = await setUp(t);
  const unknown = await expectRefusal(ann.call('message.send', { to: 'bbo', text: 'x' }));
  assert.equal(unknown.code, 'not-found');
  assert.match(unknown.message, /human, ann, bob, cy/);
  for (const to of ['bob:nope', 'usher', 'tester'])
    assert.equal(await expectErrorCode(ann.call('message.send', { to, text: 'x' })), 'not-found');
  const cy = await team.agent('cy');
  await team.agent('ann:draft');
  await cy.call('message.send', { to: 'ann:draft', text: 'x' });
  assert.equal(await expectErrorCode(cy.call('message.send', { to: 'bob', text: 'x' })), 'not-permitted');
});

test('an idempotency key stores one copy, for its sender and destination, across a restart', async (t) => {
  const { testEnv, ann, bob } = await setUp(t);
  const message = { to: 'bob', text: 'once', key: 'k' };
  const [first, second] = await Promise.all([ann.call('message.send', message), ann.call('message.send', message)]);
  assert.deepEqual(second, first);
  assert.notDeepEqual(await bob.call('message.send', message), first);
  assert.notDeepEqual(await ann.call('message.send', { ...message, to: 'cy' }), first);
  await testEnv.stop();
  await testEnv.start();
  const reconnected = await testEnv.connect(ann.socket);
  assert.deepEqual(await reconnected.call('message.send', { ...message, class: 'INFO' }), first);
  assert.equal(await expectErrorCode(reconnected.call('message.send', { ...message, text: 'other' })), 'key-reused');
  assert.equal(await expectErrorCode(reconnected.call('message.send', { ...message, class: 'BLOCK' })), 'key-reused');
  assert.deepEqual(getTexts(await (await testEnv.connect(bob.socket)).call('inbox.read')), ['once', 'once']);
});

test("the rate is the role's: threads, connections and a restart buy nothing", async (t) => {
  const { testEnv, team, bob } = await setUp(t);
  const message = { to: 'ann', text: 'x' };
  const thread = await team.agent('bob:side');
  assert.equal(
    await expectErrorCode(bob.call('message.send', { to: 'nobody', text: 'a refusal spends nothing' })),
    'not-found',
  );
  for (const client of [bob, thread, await testEnv.connect(bob.socket)]) await client.call('message.send', message);
  const limited = await expectRefusal(thread.call('message.send', message));
  assert.equal(limited.code, 'rate-limited');
  assert.ok(limited.retry_after_ms > 0 && limited.retry_after_ms <= 60_000);
  await testEnv.stop();
  await testEnv.start();
  const reconnected = await testEnv.connect(bob.socket);
  assert.equal(await expectErrorCode(reconnected.call('message.send', message)), 'rate-limited');
  testEnv.clock.skip(limited.retry_after_ms);
  await reconnected.call('message.send', message);
});

test('a credential is refused on the way in, and withheld item by item on the way out', async (t) => {
  const { testEnv, team, ann, bob } = await setUp(t);
  const secret = 'made-up-0123456789';
  for (const text of ['before', `the key is ${secret}`, 'after']) await ann.call('message.send', { to: 'bob', text });
  testEnv.env.DEPLOY_TOKEN = secret;
  await testEnv.up(TEAM);

  assert.equal(await expectErrorCode(ann.call('message.send', { to: 'bob', text: `x${secret}x` })), 'secret-detected');
  assert.equal(await expectErrorCode(ann.request('message.send', { [secret]: 1 })), 'secret-detected');
  assert.doesNotMatch((await expectRefusal(ann.request(secret, {}))).message, new RegExp(secret));
  assert.deepEqual(getTexts(await bob.call('inbox.read')), ['before', '[withheld: secret-detected]', 'after']);
  assert.doesNotMatch(JSON.stringify(await team.human.call('trail.read')), new RegExp(secret));
});

test('the trail shows a body only to those who wrote it or were sent it', async (t) => {
  const { team, ann, bob } = await setUp(t);
  await ann.call('message.send', { to: 'bob', text: 'between us' });
  const readTrailMessages = async (client) =>
    (await client.call('trail.read', { type: 'message' })).events.map(({ from, to, text }) => [from, to, text]);
  for (const client of [ann, bob, team.human])
    assert.deepEqual(await readTrailMessages(client), [['ann', 'bob', 'between us']]);
  for (const client of [await team.agent('cy'), await team.agent('bob:side'), await team.handle('reader')]) {
    assert.deepEqual(await readTrailMessages(client), [['ann', 'bob', undefined]]);
  }
});

test('refusals are recorded, and past the quota are counted', async (t) => {
  const { testEnv, team, ann } = await setUp(t);
  await Promise.all(Array.from({ length: 500 }, () => expectErrorCode(ann.call('team.halt'))));
  const readEvents = async (type) => (await team.human.call('trail.read', { type, from: 'ann' })).events;
  const single = await readEvents('refusal');
  assert.equal(single.length, 60);
  assert.deepEqual([single[0].call, single[0].code], ['team.halt', 'human-required']);
  testEnv.clock.skip(60_000);
  const summary = await waitUntil(async () => (await readEvents('refusal.summary'))[0]);
  assert.deepEqual(summary.counts, { 'human-required': 440 });
});

test('what a role stores in a day is bounded, across a restart, and it can still read', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const smallQuotaTeam = TEAM.replace('sends_per_minute: 10000', 'stored_mb_per_day: 0.03');
  const ann = await (await testEnv.up(smallQuotaTeam)).agent('ann');
  // Skip to midnight, so that the daily counter does not reset during the test.
  testEnv.clock.skip(86_400_000 - (testEnv.clock.now() % 86_400_000));
  const message = { to: 'ann', text: 'x'.repeat(20_000) };
  for (let i = 0; i < 2; i++) await ann.call('message.send', message);
  await testEnv.stop();
  await testEnv.start();
  const reconnected = await testEnv.connect(ann.socket);
  assert.match((await expectRefusal(reconnected.call('message.send', message))).message, /stored_mb_per_day/);
  assert.equal((await reconnected.call('inbox.read')).messages.length, 1);
  testEnv.clock.skip(86_400_000);
  await reconnected.call('message.send', message);
});
