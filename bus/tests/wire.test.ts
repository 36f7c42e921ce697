import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createConnection } from 'node:net';
import { test } from 'node:test';
import fc from 'fast-check';
import { escapeControlCharacters } from '../src/protocol/control-characters.ts';
import { decodeFrame, decodeRequests, encodeFrame, encodeValue, FrameReader } from '../src/protocol/frame.ts';
import { LIMITS } from '../src/protocol/limits/core.ts';
import { EmbeddedEnvironment } from './support/embedded.ts';
import { expectErrorCode } from './support/test-environment.ts';

const TEAM = 'team: salt\nroles:\n  bot: {can: [send, read_team], sandbox: none, sends_per_minute: 100000}';
const PROPERTY_OPTIONS = { seed: 20270102, numRuns: 500 };

/** Sends `bytes` to the socket at `path`, and returns every reply until the connection closes. */
async function exchangeBytes(path, bytes, { halfClose = false } = {}) {
  const socket = createConnection(path);
  const reader = new FrameReader(Number.POSITIVE_INFINITY);
  const replies = [];
  socket.on('data', (chunk) => {
    reader.push(chunk);
    for (let payload = reader.next(); payload; payload = reader.next()) replies.push(...decodeFrame(payload));
  });
  socket[halfClose ? 'end' : 'write'](bytes);
  await once(socket, 'close');
  return replies;
}

const buildFrameWithArgs = (...bytes) => encodeFrame([Buffer.from([0x93, 1, 0xa1, 0x78, ...bytes])]);
const buildNestedFrame = (levels) => buildFrameWithArgs(0x81, 0xa1, 0x61, ...Array(levels - 3).fill(0x91), 0x90);

test('a broken frame gets one error with id 0, and the daemon goes on', async (t) => {
  const team = await new EmbeddedEnvironment(t).up(TEAM);
  const bot = await team.agent('bot');
  const broken = {
    'an oversized length, before its bytes come': [Buffer.from([0, 1, 0, 1]), /65536/],
    'no bytes': [Buffer.alloc(4), /length is 0/],
    text: [Buffer.from('GET / HTTP/1.1\r\n\r\n'), /length/],
    'a truncated value': [buildFrameWithArgs(0x81, 0xa1), /middle of a value/],
    'a huge count': [buildFrameWithArgs(0xdf, 255, 255, 255, 255), /middle of a value/],
    'an extension': [buildFrameWithArgs(0x81, 0xa1, 0x61, 0xd4, 0, 0), /extension/],
    'a record': [buildFrameWithArgs(0xd4, 0x72, 0x40, 0x90), /extension/],
    binary: [buildFrameWithArgs(0x81, 0xa1, 0x61, 0xc4, 0), /binary/],
    'a number as a key': [buildFrameWithArgs(0x81, 1, 1), /not a string/],
    'deep nesting': [buildNestedFrame(33), /deeper than 32/],
    'a negative id': [encodeFrame([encodeValue([-1, 'x', {}])]), /\[id, call, args\]/],
    'a list as arguments': [encodeFrame([encodeValue([1, 'x', []])]), /\[id, call, args\]/],
  };
  for (const [description, [bytes, message]] of Object.entries(broken)) {
    const replies = await exchangeBytes(bot.socket, bytes);
    assert.deepEqual(
      replies.map(([id, error, result]) => [id, error.code, result]),
      [[0, 'invalid-frame', null]],
      description,
    );
    assert.match(replies[0][1].message, message, description);
  }
  assert.equal((await exchangeBytes(bot.socket, buildNestedFrame(32), { halfClose: true }))[0][1].code, 'unknown-call');
  assert.equal((await bot.call('session.describe')).holder, true);
});

test('what came before a broken frame is answered, and nothing after it is begun', async (t) => {
  const team = await new EmbeddedEnvironment(t).up(TEAM);
  const bot = await team.agent('bot');
  const buildSendFrame = (id) =>
    encodeFrame([encodeValue([id, 'message.send', { to: 'human', text: `number ${id}` }])]);
  const replies = await exchangeBytes(
    bot.socket,
    Buffer.concat([buildSendFrame(1), encodeFrame([Buffer.from([0xc1])]), buildSendFrame(2)]),
  );
  assert.deepEqual(
    replies.map(([id]) => id),
    [1, 0],
  );
  assert.equal((await team.human.call('inbox.read')).messages.length, 1);
});

test('the key __proto__ is refused by name', async (t) => {
  const team = await new EmbeddedEnvironment(t).up(TEAM);
  await assert.rejects(
    team.human.request('inbox.read', JSON.parse('{"__proto__": {"wait": 1}}')),
    /"__proto__" cannot be a key/,
  );
});

test('requests beyond what may be in flight are queued in order', async (t) => {
  const team = await new EmbeddedEnvironment(t).up(TEAM);
  const bot = await team.agent('bot');
  const sent = await Promise.all(
    Array.from({ length: LIMITS.inFlight * 3 }, () => bot.call('message.send', { to: 'human', text: 'x' })),
  );
  assert.ok(sent.every(({ seq }, i) => seq === sent[0].seq + i));
});

test('connections and waits are charged to the agent', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const team = await testEnv.up(TEAM);
  const [bot, twin] = [await team.agent('bot'), await team.handle('launch', 'bot')];
  const clients = [];
  while (clients.length < LIMITS.connections - 2) clients.push(await testEnv.connect(bot.socket));
  await clients.at(-1).call('session.describe');
  const [[id, error]] = await exchangeBytes(twin.socket, Buffer.alloc(0));
  assert.deepEqual([id, error.code], [0, 'quota-exceeded']);

  const waits = Array.from({ length: LIMITS.waits }, (_, i) => clients[i % 2].call('inbox.read', { wait: 50 }));
  await Promise.all(clients.slice(0, 2).map((client) => client.call('session.describe')));
  assert.equal(await expectErrorCode(bot.call('inbox.read', { wait: 50 })), 'quota-exceeded');
  await team.human.call('message.send', { to: 'bot', text: 'done' });
  assert.ok((await Promise.all(waits)).every(({ messages }) => messages.length === 1));
});

test('requests survive being split into any chunks', () => {
  const args = fc.dictionary(
    fc.string().filter((key) => key !== '__proto__'),
    fc.oneof(fc.integer(), fc.string({ unit: 'grapheme' }), fc.array(fc.boolean())),
    { noNullPrototype: true },
  );
  const requests = fc.array(fc.tuple(fc.maxSafeNat(), fc.string(), args), { minLength: 1 });
  const property = fc.property(
    fc.array(requests),
    fc.infiniteStream(fc.integer({ min: 1, max: 200 })),
    (frames, sizes) => {
      const bytes = Buffer.concat(frames.map((values) => encodeFrame(values.map(encodeValue))));
      const reader = new FrameReader(2 ** 20);
      const decoded = [];
      for (let offset = 0, size = 0; offset < bytes.length; offset += size) {
        size = sizes.next().value;
        reader.push(bytes.subarray(offset, offset + size));
        for (let payload = reader.next(); payload; payload = reader.next()) decoded.push(decodeRequests(payload));
      }
      assert.deepEqual(decoded, frames);
    },
  );
  fc.assert(property, { ...PROPERTY_OPTIONS, numRuns: 100 });
});

test('any bytes are either requests of plain values or a refusal', () => {
  const isPlain = (value) =>
    typeof value !== 'object' ||
    value === null ||
    ([Array, Object].includes(value.constructor) && Object.values(value).every(isPlain));
  const property = fc.property(fc.uint8Array({ maxLength: 12 }), (tail) => {
    try {
      return decodeRequests(buildFrameWithArgs(0x81, 0xa1, 0x61, ...tail).subarray(4)).every(isPlain);
    } catch (error) {
      return error.code === 'invalid-frame';
    }
  });
  fc.assert(property, { ...PROPERTY_OPTIONS, numRuns: 5000 });
});

test('text that would act on a terminal is made visible, and JSON keeps its value', () => {
  assert.equal(
    escapeControlCharacters('a\u001b[2J\r\b\u009b\u202e\u2066\u2028b\n\t日本🙂'),
    'a\\u001b[2J\\u000d\\u0008\\u009b\\u202e\\u2066\\u2028b\n\t日本🙂',
  );
  assert.equal(escapeControlCharacters('yes\u{E006E}'), 'yes\\udb40\\udc6e');
  fc.assert(
    fc.property(
      fc.string({ unit: 'binary' }),
      (text) => JSON.parse(escapeControlCharacters(JSON.stringify(text))) === text,
    ),
    PROPERTY_OPTIONS,
  );
});
