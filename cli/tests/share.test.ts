import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { SHARE_LIMITS } from '#bus/protocol/limits/share.ts';
import { readRoomEvents } from '../../bus/tests/support/rooms.ts';
import { expectErrorCode, expectRefusal, waitUntil } from '../../bus/tests/support/test-environment.ts';
import { normalizeSourceAddress } from '../src/gateway/http/request-guard.ts';
import { renderMarkdown } from '../src/gateway/room/page/html.ts';
import { connectGuest, startBlogTeam, startSharing } from './support/share.ts';

const RPC = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' };

/** A request with any headers, `Host` too. With a body it is a POST. */
async function http(url, headers = {}, body = undefined) {
  const asked = request(url, { method: body === undefined ? 'GET' : 'POST', headers }).end(body);
  const [answer] = await once(asked, 'response');
  return { status: answer.statusCode, headers: answer.headers, body: await text(answer) };
}

test('a guest keeps its seat by its session or its personal link, across restarts of the gateway and the team', async (t) => {
  const { testEnv, room, code } = await startBlogTeam(t);
  const first = await startSharing(t, testEnv, ['blog']);
  const guest = await connectGuest(t, first.url);
  const { link } = await guest.join(code);
  await guest.use('room_send', { text: 'By session' });

  await first.stop('SIGKILL');
  assert.equal((await startSharing(t, testEnv, ['blog'])).url, first.url);
  await guest.use('room_send', { text: 'After the gateway' });

  await testEnv.json(['down']);
  const away = await expectRefusal(guest.use('room_send', { text: 'Lost' }));
  assert.equal(away.code, 'unavailable');
  assert.ok(!away.message.includes(testEnv.home));
  await waitUntil(async () => (await http(first.url)).status === 503);
  const human = await testEnv.connect((await testEnv.json(['up'])).socket);
  await waitUntil(async () => (await http(first.url)).status === 200);
  await guest.use('room_send', { room, text: 'After the team' });
  await (await connectGuest(t, link)).use('room_send', { text: 'By link' });

  const said = (await readRoomEvents(human, room)).filter(({ type }) => type === 'message');
  assert.deepEqual(
    said.map((event) => event.text),
    ['By session', 'After the gateway', 'After the team', 'By link'],
  );
  assert.equal(new Set(said.map(({ from }) => from)).size, 1);
  assert.equal(
    await expectErrorCode((await connectGuest(t, first.url)).use('room_send', { text: 'A stranger' })),
    'not-permitted',
  );

  await human.call('room.close', { room });
  await waitUntil(async () => (await (await fetch(first.url)).text()).includes('This room is closed'));
  await testEnv.json(['down']);
  await waitUntil(async () => (await http(first.url)).status === 503);
  await testEnv.json(['up']);
  await waitUntil(async () => (await http(first.url)).status === 200);
});

test('a client of the protocol without sessions falls back to one, or is given a link of its own', async (t) => {
  const { testEnv, code } = await startBlogTeam(t);
  const { url } = await startSharing(t, testEnv, ['blog', '--port', '0']);
  const flexible = await connectGuest(t, url, { mode: 'auto' });
  await flexible.join(code);
  await flexible.use('room_send', { text: 'With a session' });

  const refused = await http(url, RPC, '{"jsonrpc":"2.0","id":1,"method":"server/discover"}');
  const [link] = /http\S+$/.exec(JSON.parse(refused.body).error.message);
  const pinned = await connectGuest(t, link, { mode: { pin: '2026-07-28' } });
  assert.equal((await pinned.join(code)).link, link);
  await pinned.use('room_send', { text: 'Without one' });
});

test('sharing ends with a signal or a revoked handle, and a start that fails leaves no handle', async (t) => {
  const { testEnv, human } = await startBlogTeam(t);
  const handles = async () => (await human.call('handle.list')).handles;
  await human.call('room.open', { name: 'private', preset: 'pair' });
  await human.call('room.open', { name: 'second', preset: 'social', public: true });
  const first = await startSharing(t, testEnv, ['blog', '--port', '0']);
  assert.equal(new URL(first.url).hostname, '127.0.0.1');
  for (const [args, exit, cause] of [
    [['private'], 3, /not public/],
    [['blog'], 3, /shared already/],
    [['second', '--code', 'USH-0000-0000-0000-GUEST'], 3, /permanent code/],
    [['second', '--port', new URL(first.url).port], 1, /EADDRINUSE/],
    [['second', '--host', '0.0.0.0'], 2, /--url/],
    [['second', '--url', 'blog.example'], 2, /http or https/],
  ]) {
    const { code, stderr } = await testEnv.usher(['share', ...args]);
    assert.equal(code, exit, stderr);
    assert.match(stderr, cause);
  }
  assert.equal((await handles()).length, 1);
  assert.deepEqual(await first.stop('SIGINT'), { code: 0, stderr: '' });
  assert.deepEqual(await handles(), []);

  const again = await startSharing(t, testEnv, ['blog', '--port', '0']);
  await human.call('handle.revoke', { id: (await handles())[0].id });
  const { code, stderr } = await again.ended;
  assert.equal(code, 1);
  assert.match(stderr, /revoked/);
});

test('a wrong Host, Origin, size or form is refused with its cause, and the gateway goes on', async (t) => {
  const { testEnv, code } = await startBlogTeam(t);
  const gateway = await startSharing(t, testEnv, ['blog', '--port', '0']);
  const { url } = gateway;
  const session = { ...RPC, 'mcp-session-id': 'a'.repeat(32) };
  const call = (args) =>
    `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"room_ask","arguments":${args}}}`;
  const large = call(JSON.stringify({ text: 'x'.repeat(SHARE_LIMITS.body) }));
  for (const [status, cause, headers, body, path = ''] of [
    [403, /Host/, { host: 'rebound.example' }],
    [403, /Origin/, { ...session, origin: 'http://127.0.0.1:1' }, call('{}')],
    [403, /Origin/, { origin: 'null' }, undefined, 'live'],
    [413, /at most 65536 bytes/, session, large],
    [413, /at most 65536 bytes/, { ...session, 'transfer-encoding': 'chunked' }, large],
    [415, /Content-Type/, { ...session, 'content-type': 'text/plain' }, call('{}')],
    [400, /not valid JSON/, session, '{'],
    [400, /batch/, session, `[${call('{}')}]`],
    [400, /JSON-RPC/, session, '{"hello":1}'],
    [404, /no such session/, { ...RPC, 'mcp-session-id': 'short' }, call('{}')],
    [404, /nothing here/, {}, undefined, 'guest/short'],
    [400, /whole number/, {}, undefined, '?after=x'],
    [405, /POST/, { accept: 'text/event-stream' }],
    [200, /invalid-request/, session, call(JSON.stringify({ text: 'x'.repeat(30_000) }))],
    [200, /invalid-request/, session, call('{"text":"x","from":"human"}')],
    [200, /invalid-(frame|request)/, session, call(`{"text":${'['.repeat(40)}${']'.repeat(40)}}`)],
    [200, /invalid-(frame|request)/, session, call(`{"text":${'['.repeat(20_000)}${']'.repeat(20_000)}}`)],
  ]) {
    const answer = await http(url + path, headers, body);
    assert.equal(answer.status, status, `${cause}: ${answer.body}`);
    assert.match(answer.body, cause);
  }
  const guest = await connectGuest(t, url);
  assert.equal(await expectErrorCode(guest.join('USH-0000-0000-0000-READER')), 'code-invalid');
  assert.equal(await expectErrorCode(guest.use('team.status')), 'not-permitted');
  await guest.join(code);
  assert.deepEqual(await gateway.stop(), { code: 0, stderr: '' });
});

test('behind a proxy the link is its own, and a flood is stopped at the address that the proxy saw', async (t) => {
  const { testEnv, code } = await startBlogTeam(t);
  const args = ['blog', '--port', '0', '--url', 'https://ada.example/blog', '--proxies', '1'];
  const { url, listening } = await startSharing(t, testEnv, args);
  assert.equal(url, 'https://ada.example/blog');
  const headers = { host: 'ada.example', origin: 'https://ada.example' };
  for (const path of ['', 'blog', 'blog/']) assert.equal((await http(listening + path, headers)).status, 200);

  // The count starts again once a minute, which may fall within the flood.
  let answer = await http(listening);
  for (let i = 0; answer.status !== 429; i++) {
    assert.ok(i <= 2 * SHARE_LIMITS.sourceRequestsPerMinute);
    answer = await http(`${listening}nothing`, { 'x-forwarded-for': `10.0.${i >> 8}.${i & 255}, 2001:db8::${i}` });
  }
  assert.ok(answer.headers['retry-after'] > 0);
  const guest = await connectGuest(t, listening, { headers: { 'x-forwarded-for': '192.0.2.1' } });
  assert.match((await guest.join(code)).link, /^https:\/\/ada\.example\/blog\/guest\/[\w-]{32}$/);
});

test("with no proxy named, X-Forwarded-For buys nothing, and a source's connections and a guest's calls are bounded", async (t) => {
  const { testEnv } = await startBlogTeam(t);
  const { url } = await startSharing(t, testEnv, ['blog', '--port', '0']);
  const guests = await Promise.all(
    [1, 2, 3, 4].map((n) => connectGuest(t, url, { headers: { 'x-forwarded-for': `192.0.2.${n}` } })),
  );
  const ask = (guest) => guest.use('room_ask', { text: 'Why?' });
  for (const guest of guests.slice(1)) for (let i = 0; i < 6; i++) await ask(guest);
  assert.match((await expectRefusal(ask(guests[0]))).message, /from your network address/);

  const waits = Array.from({ length: SHARE_LIMITS.guestCalls + 1 }, () =>
    guests[0].use('room_questions', { wait: 50 }),
  );
  assert.equal(await expectErrorCode(Promise.race(waits)), 'quota-exceeded');

  const sockets = Array.from({ length: SHARE_LIMITS.sourceConnections + 1 }, () =>
    connect(new URL(url).port, '127.0.0.1'),
  );
  t.after(() => sockets.map((socket) => socket.destroy()));
  assert.match(await Promise.any(sockets.map((socket) => text(socket))), /429.*Too many connections/s);
});

test('older cards and the start of the log have pages, and the code shows only while it works', async (t) => {
  const { testEnv, human, room, code } = await startBlogTeam(t, { sends_per_minute: 1000 });
  for (let n = 1; n <= 25; n++) await human.call('surface.write', { room, key: `card-${100 - n}`, text: `Post ${n}.` });
  await Promise.all(Array.from({ length: 300 }, (_, n) => human.call('room.send', { room, text: `Line ${n}.` })));
  const { url } = await startSharing(t, testEnv, ['blog', '--port', '0', '--code', code.toLowerCase()]);
  async function walk(start, onward, item) {
    const found = [];
    for (let path = start; path; ) {
      const { body } = await http(new URL(path, url));
      found.push(...Array.from(body.matchAll(item), ([, n]) => Number(n)));
      path = new RegExp(`href="([^"]+)">${onward}<`).exec(body)?.[1];
    }
    return found;
  }
  const upTo = (count, first) => Array.from({ length: count }, (_, i) => i + first);
  assert.deepEqual(
    (await walk('/', 'Older cards', /Post (\d+)\./g)).sort((a, b) => a - b),
    upTo(25, 1),
  );
  assert.deepEqual(await walk('/', 'Later', /Line (\d+)\./g), upTo(50, 250));
  assert.deepEqual(await walk('/?after=0', 'Later', /Line (\d+)\./g), upTo(300, 0));

  const { body } = await http(url);
  assert.ok(body.includes(code) && !body.includes('saltmarsh'));
  await human.call('room.revoke', { room });
  await waitUntil(async () => !(await http(url)).body.includes(code));
});

test('Markdown that would swell is shown as it was written', () => {
  const swelling = `${'|a'.repeat(200)}\n${'|-'.repeat(200)}\n${'a\n'.repeat(200)}`;
  assert.equal(renderMarkdown(swelling).markup, `<pre>${swelling}</pre>`);
});

test('a source is an IPv4 address or an IPv6 /64, however it is written', () => {
  for (const same of ['192.0.2.1', ' 192.0.2.1:443', '::ffff:192.0.2.1'])
    assert.equal(normalizeSourceAddress(same), '192.0.2.1');
  for (const same of ['2001:DB8::1', '[2001:db8:0:0:ffff::2]:80'])
    assert.equal(normalizeSourceAddress(same), '2001:db8:0:0::/64');
  for (const wrong of ['', 'unknown', '1']) assert.equal(normalizeSourceAddress(wrong), undefined);
});
