import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { LIMITS } from '../src/protocol/limits/core.ts';
import { WEB_LIMITS } from '../src/protocol/limits/web.ts';
import { getJsonSize } from '../src/protocol/pagination.ts';
import { expectErrorCode, expectRefusal, waitUntil } from './support/test-environment.ts';
import { createRedirect, createReply, createWebEnvironment } from './support/web.ts';

const buildTeamFile = (roleKeys = '') => `
team: salt
secrets: [TOKEN]
roles:
  scout: {definition: research, sandbox: none${roleKeys}}
  peer: {can: [web, read_team], sandbox: none}
  bean: {definition: continuity, sandbox: none}
`;
const TOKEN = 'made-up+token/0123456789';
const PROSE = 'The harbour light was lit each dusk by a keeper who rowed out against the tide. '.repeat(12);
const ARTICLE = `<!doctype html><title>The Light</title><nav><a href="/shop">Shop menu</a></nav>
  <article><h2>Keepers</h2><p>${PROSE}<p>See <a href="../oil">the oil</a>.<p>${PROSE}
  <img src="data:image/png;base64,${'A'.repeat(4000)}" width=400 height=400><script>steal()</script>
  <table><tr><th>Year<th>Keeper<tr><td>1871<td>Moss</table><pre>a &lt; b</pre></article>`;

async function setUp(t, routes, { roleKeys = '', webOptions = {} } = {}) {
  const site = await createWebEnvironment(t, routes, webOptions);
  site.testEnv.env.TOKEN = TOKEN;
  const team = await site.testEnv.up(buildTeamFile(roleKeys));
  const scout = await team.agent('scout');
  const fetch = (url, args = {}) => scout.call('web.fetch', { url: url.replace(/^\//, 'https://site.test/'), ...args });
  return { ...site, ...team, fetch };
}

test('a page comes as readable Markdown, and only its reader and the human see the URL', async (t) => {
  const { fetch, agent, human } = await setUp(t, { '/a/b/light': ARTICLE });
  for (const whole of [false, true]) {
    const { url, title, text, next } = await fetch('/a/b/light#top', { whole });
    assert.deepEqual([url, title, next], ['https://site.test/a/b/light', 'The Light', null]);
    for (const part of [
      '## Keepers',
      '[the oil](https://site.test/a/oil)',
      '| --- | --- |\n| 1871 | Moss |',
      'a < b',
    ]) {
      assert.ok(text.includes(part), `${part} in ${text}`);
    }
    assert.doesNotMatch(text, /steal|AAAA|<p>/);
    assert.equal(text.includes('Shop menu'), whole);
  }
  const readLoggedUrl = async (client) => (await client.call('trail.read', { type: 'web' })).events[0].text;
  assert.equal(await readLoggedUrl(human), 'https://site.test/a/b/light');
  assert.equal(await readLoggedUrl(await agent('peer')), undefined);
  assert.equal(
    await expectErrorCode((await agent('bean')).call('web.fetch', { url: 'https://site.test/' })),
    'verb-required',
  );
});

test('text is read in the encoding that it declares', async (t) => {
  const buildLatin1Page = (head) => Buffer.from(`${head}<p>caf\xe9 \x93x\x94`, 'latin1');
  const routes = {
    '/header': createReply('text/html; charset="ISO-8859-1"', buildLatin1Page('')),
    '/meta': buildLatin1Page('<meta http-equiv=content-type content="text/html; charset=windows-1252">'),
    '/bom': createReply('text/plain', Buffer.from('\ufeffcafé “x”', 'utf16le')),
    '/odd': createReply('text/html; charset=nonsense', '<meta charset=utf-16>café “x”'),
    '/zipped': createReply('text/markdown', gzipSync('café “x”'), { 'content-encoding': 'gzip' }),
    '/untyped': (response) => response.end('<html><p>café “x”'),
  };
  const { fetch } = await setUp(t, { ...routes, '/empty': '' });
  for (const path of Object.keys(routes)) assert.equal((await fetch(path)).text, 'café “x”', path);
  assert.equal((await fetch('/empty')).text, '');
});

test('a long page comes in parts of one version, fetched once, with nothing lost and no credential', async (t) => {
  const original = `${'😀'.repeat(7900)}x${TOKEN.repeat(40)}${'😀'.repeat(20_000)}${'"\u0001'.repeat(9000)}${'a line\n'.repeat(9000)}`;
  const routes = { '/long': createReply('text/plain', original) };
  const { fetch, requests, agent, testEnv } = await setUp(t, routes);
  const first = await fetch('/long');
  routes['/long'] = createReply('text/plain', 'changed');
  const parts = [first];
  while (parts.at(-1).next) parts.push(await fetch('/long', { from: parts.at(-1).next }));
  assert.equal(parts.map(({ text }) => text).join(''), original.replaceAll(TOKEN, '[withheld: secret-detected]'));
  assert.ok(parts.every((part) => getJsonSize(part) <= LIMITS.reply));
  assert.equal(requests.length, 1);
  assert.deepEqual(await fetch('/long', { from: first.next }), parts[1]);

  const peer = await agent('peer');
  assert.equal(await expectErrorCode(peer.call('web.fetch', { url: first.url, from: first.next })), 'stale');
  assert.equal(await expectErrorCode(fetch('/other', { from: first.next })), 'invalid-request');
  assert.equal(await expectErrorCode(fetch('/long', { from: '2' })), 'invalid-request');
  testEnv.clock.skip(WEB_LIMITS.keepMs);
  assert.equal(await expectErrorCode(fetch('/long', { from: first.next })), 'stale');
});

test('only public https is dialled, at the start and after each redirect', async (t) => {
  const routes = {
    '/go': (response, url) => createRedirect(url.searchParams.get('to'))(response),
    '/raw': createRedirect(Buffer.from('/café').toString('latin1')),
    '/loop': createRedirect('/loop'),
    '/café': 'Here',
  };
  const { fetch, network, requests } = await setUp(t, routes);
  const buildRedirectPath = (to) => `/go?to=${encodeURIComponent(to)}`;
  assert.equal((await fetch(buildRedirectPath('//other.test/raw'))).url, 'https://other.test/caf%C3%A9');

  for (const url of [
    'https://intranet.test/',
    'https://127.0.0.1/',
    'https://[::ffff:a00:7]/',
    'https://site.test:22/',
  ]) {
    assert.deepEqual(
      [await expectErrorCode(fetch(url)), await expectErrorCode(fetch(buildRedirectPath(url)))],
      ['not-permitted', 'not-permitted'],
      url,
    );
  }
  for (const url of ['http://site.test/', 'file:///notes.md', 'https://ada:pw@site.test/', 'https://']) {
    assert.deepEqual(
      [await expectErrorCode(fetch(url)), await expectErrorCode(fetch(buildRedirectPath(url)))],
      ['invalid-request', 'not-permitted'],
      url,
    );
  }
  assert.equal(await expectErrorCode(fetch(`/x?k=${encodeURIComponent(TOKEN)}`)), 'secret-detected');
  assert.deepEqual(new Set(network.attempts), new Set(['93.184.216.34:443', '93.184.216.35:443']));

  requests.length = 0;
  assert.match((await expectRefusal(fetch('/loop'))).message, /redirects more than/);
  assert.equal(requests.length, WEB_LIMITS.redirects + 1);
});

test('a name that turns private between two requests is refused the second time', async (t) => {
  const routes = {};
  const { fetch, network } = await setUp(t, routes);
  routes['/turn'] = (response) => {
    network.names.set('site.test', ['10.0.0.7']);
    createRedirect('/inside')(response);
  };
  assert.equal(await expectErrorCode(fetch('/turn')), 'not-permitted');
  assert.deepEqual(network.attempts, ['93.184.216.34:443']);
});

test("a role's list of hosts holds through redirects and changes, and can open a private host", async (t) => {
  const routes = {
    '/out': createRedirect('https://other.test/'),
    '/in': createRedirect('https://intranet.test/'),
    '/': PROSE.repeat(50),
  };
  const { fetch, network, testEnv } = await setUp(t, routes, {
    roleKeys: ', web_hosts: [site.test, {host: intranet.test, private: true}]',
  });
  assert.match((await expectRefusal(fetch('https://other.test/'))).message, /site\.test, intranet\.test/);
  assert.equal(await expectErrorCode(fetch('/out')), 'not-permitted');
  assert.ok(!network.lookups.includes('other.test'));
  const { next } = await fetch('/in');

  const held = testEnv.hold('web', 'read');
  const inFlight = expectErrorCode(fetch('/in'));
  await held.reached;
  await testEnv.up(buildTeamFile(', web_hosts: [site.test]'));
  held.release();
  assert.equal(await inFlight, 'stale');
  assert.equal(await expectErrorCode(fetch('/in', { from: next })), 'not-permitted');
  await assert.rejects(testEnv.up(buildTeamFile(', web_hosts: ["https://site.test"]')), /is not a host/);
});

test('what cannot be read is refused with its cause', async (t) => {
  const routes = {
    '/pdf': createReply('application/pdf', '%PDF'),
    '/busy': createReply('text/html', 'Busy', {}, 503),
    '/bomb': createReply('text/html', gzipSync(Buffer.alloc(WEB_LIMITS.pageBytes * 4)), { 'content-encoding': 'gzip' }),
    '/cut': (response) => response.writeHead(200, { 'content-length': 99 }).write('half', () => response.destroy()),
  };
  const { fetch, network, testEnv } = await setUp(t, routes);
  network.names.set('impostor.test', network.names.get('site.test'));
  for (const [url, code, cause] of [
    ['/missing', 'not-found', /404/],
    ['/pdf', 'invalid-request', /application\/pdf/],
    ['/busy', 'unavailable', /503/],
    ['/bomb', 'quota-exceeded', /MiB/],
    ['/cut', 'unavailable', /failed/],
    ['https://impostor.test/', 'unavailable', /certificate/],
    ['https://nowhere.test/', 'unavailable', /spelling/],
  ]) {
    await assert.rejects(fetch(url), { code, message: cause }, url);
  }
  assert.deepEqual(testEnv.faults, []);
});

test('a response that never ends times out, and so does a page that takes too long to convert', async (t) => {
  const slow = await setUp(t, { '/drip': (response) => response.write('a') }, { webOptions: { requestMs: 300 } });
  assert.equal(await expectErrorCode(slow.fetch('/drip')), 'timeout');
  const slowConversion = await setUp(t, { '/': ARTICLE }, { webOptions: { convertMs: 1 } });
  assert.equal(await expectErrorCode(slowConversion.fetch('/')), 'quota-exceeded');
});

test('a page that exhausts the converter costs only its own request', async (t) => {
  const routes = {
    '/wide': '<i></i>'.repeat(700_000),
    '/swollen': `<base href="https://site.test/${'x'.repeat(100_000)}/">${'<a href=y>z</a>'.repeat(100)}`,
    '/': createReply('text/plain', 'Fine'),
  };
  const { fetch, testEnv } = await setUp(t, routes, { webOptions: { convertHeapMb: 128 } });
  const codes = await Promise.all(
    ['/wide', '/swollen', '/'].map((path) =>
      fetch(path, { whole: true }).then(
        ({ text }) => text,
        ({ code }) => code,
      ),
    ),
  );
  assert.deepEqual(codes, ['quota-exceeded', 'quota-exceeded', 'Fine']);
  assert.deepEqual(testEnv.faults, []);
});

test('a very long page keeps all of its text', async (t) => {
  const lines = Array.from({ length: 9000 }, (_, i) => `Line ${i}`);
  const { fetch } = await setUp(t, { '/': `<nav>Menu</nav><main><p>${lines.join('<p>')}</main><footer>Foot</footer>` });
  let text = '';
  let part = { next: undefined };
  while (part.next !== null) {
    part = await fetch('/', { from: part.next });
    text += part.text;
  }
  assert.equal(text, lines.join('\n\n'));
});

test('a halt hangs up on fetches under way, and a role has only so many', async (t) => {
  let openRequestCount = 0;
  const hang = (response) => {
    openRequestCount++;
    response.on('close', () => openRequestCount--);
  };
  const { fetch, human } = await setUp(t, { '/hang': hang });
  const codes = Array.from({ length: WEB_LIMITS.requestsAtOnce }, () => expectErrorCode(fetch('/hang')));
  assert.equal(await expectErrorCode(fetch('/hang')), 'quota-exceeded');
  await waitUntil(() => openRequestCount === codes.length);
  await human.call('team.halt');
  assert.deepEqual(new Set(await Promise.all(codes)), new Set(['halted']));
  await waitUntil(() => openRequestCount === 0);
  await human.call('team.resume');
  for (let i = codes.length; i < WEB_LIMITS.requestsPerMinute; i++) {
    assert.equal(await expectErrorCode(fetch('https://nowhere.test/')), 'unavailable');
  }
  assert.equal(await expectErrorCode(fetch('/hang')), 'rate-limited');
});
