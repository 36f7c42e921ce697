import assert from 'node:assert/strict';
import { test } from 'node:test';
import { expectRefusal } from './support/test-environment.ts';
import { createRedirect, createReply, createWebEnvironment } from './support/web.ts';

const PROSE = 'The harbour light was lit each dusk by a keeper who rowed out against the tide. '.repeat(12);
const toLatin1 = (text) => Buffer.from(text, 'latin1');
const createRefresh = (content) => `<meta http-equiv="Refresh" content="${content}">`;

async function startScout(t, routes, { roleKeys = '', search = '' } = {}) {
  const site = await createWebEnvironment(t, routes);
  site.testEnv.env.BRAVE_API_KEY = 'made-up-search-key-0123';
  const team = await site.testEnv.up(`team: salt\n${search}\nroles: {scout: {can: [web], sandbox: none${roleKeys}}}`);
  const scout = await team.agent('scout');
  const fetchPage = (path, args = {}) => scout.call('web.fetch', { url: `https://site.test${path}`, ...args });
  return { ...site, ...team, scout, fetchPage };
}

test('a late encoding declaration is used, and undecodable bytes give a warning with the cause', async (t) => {
  const { fetchPage } = await startScout(t, {
    '/late': toLatin1(`<style>${' '.repeat(6000)}</style><meta charset=windows-1252><p>caf\xe9`),
    '/commented': '<!-- <meta charset=koi8-r> --><meta name=keywords content="charset=koi8-r"><p>café',
    '/literal': '<p>caf\ufffd',
    '/undeclared': toLatin1('<p>caf\xe9 au lait'),
    '/plain': createReply('text/plain', toLatin1(`caf\xe9 ${PROSE.repeat(100)}`)),
    '/wrong': createReply('text/html; charset=utf-8', toLatin1('<p>caf\xe9 au lait')),
    '/unknown': createReply('text/html; charset=nonsense', toLatin1('<p>caf\xe9 au lait')),
    '/utf16': createReply('text/plain', Buffer.from('tide', 'utf16le')),
  });
  for (const [path, expected] of Object.entries({ '/late': 'café', '/commented': 'café', '/literal': 'caf\ufffd' })) {
    const { text, warning } = await fetchPage(path);
    assert.deepEqual([text, warning], [expected, undefined], path);
  }
  for (const [path, cause] of [
    ['/undeclared', /no encoding/],
    ['/wrong', /the encoding "utf-8"/],
    ['/unknown', /unknown encoding "nonsense"/],
    ['/utf16', /no encoding/],
  ]) {
    const { warning, warning_reason } = await fetchPage(path);
    assert.equal(warning_reason, 'invalid-encoding', path);
    assert.match(warning, cause);
  }
  const secondPart = await fetchPage('/plain', { from: (await fetchPage('/plain')).next });
  assert.equal(secondPart.warning_reason, 'invalid-encoding');
});

test('a meta refresh is followed like a redirect, within the host list and the redirect limit', async (t) => {
  const redirecting = {
    '/meta': createRefresh('0; URL=/article'),
    '/quoted': `<base href="/a/b/">${createRefresh("3,url='../../article'")}<p>Redirecting`,
    '/slow': createRefresh('60; /article'),
    '/header': createReply('text/html', '<p>Redirecting', { refresh: '0;url=/article' }),
  };
  const routes = {
    ...redirecting,
    '/article': `<p>${PROSE}`,
    '/session': `${createRefresh('1800; url=/logout')}<p>Content`,
    '/reload': `${createRefresh('5; url=/reload#top')}<p>Content`,
    '/unlisted': createRefresh('0; url=https://other.test/article'),
    '/private': createRefresh('0; url=https://intranet.test/article'),
    '/loop': createRefresh('0; url=/back'),
    '/back': createRedirect('/loop'),
  };
  const { fetchPage, requests, human } = await startScout(t, routes, {
    roleKeys: ', web_hosts: [site.test, intranet.test]',
  });
  for (const path of Object.keys(redirecting)) {
    const { url, text } = await fetchPage(path);
    assert.deepEqual([url, text], ['https://site.test/article', PROSE.trim()], path);
  }
  const { events } = await human.call('trail.read', { type: 'web' });
  assert.equal(events.filter(({ type }) => type === 'web.redirect').length, 4);
  for (const path of ['/session', '/reload']) assert.equal((await fetchPage(path)).text, 'Content');
  for (const path of ['/unlisted', '/private']) await assert.rejects(fetchPage(path), { code: 'not-permitted' });
  assert.ok(requests.every(({ url }) => url.host === 'site.test'));
  await assert.rejects(fetchPage('/loop'), /more than 10 times/);
});

test('a page without text has a warning with the cause', async (t) => {
  const script = '<script src=/app.js></script>';
  const cases = [
    [`<div id=root></div>${script}`, 'needs-scripts'],
    [`<body><noscript>You need to enable JavaScript to run this app.</noscript><p>Loading${script}`, 'needs-scripts'],
    ['<frameset><frame src=/left></frameset>', 'frames'],
    ['', 'no-text'],
    [`<p>${PROSE}${script}`, undefined],
    ['<p>Short', undefined],
  ];
  const { fetchPage } = await startScout(t, Object.fromEntries(cases.map(([html], index) => [`/${index}`, html])));
  for (const [index, [html, expected]] of cases.entries()) {
    for (const whole of [false, true]) {
      const { warning, warning_reason } = await fetchPage(`/${index}`, { whole });
      assert.deepEqual([warning_reason, Boolean(warning)], [expected, Boolean(expected)], html);
    }
  }
});

test('`whole` has all of the main content, once, even where that is hidden', async (t) => {
  const routes = {
    '/hidden': `<nav>Menu</nav><div hidden><article><p>${PROSE}</article></div>`,
    '/large': `<main>Loading</main><div hidden><p>${PROSE}${'<i></i>'.repeat(8000)}</div>`,
    '/visible': `<article><p>${PROSE}</article>`,
  };
  const { fetchPage } = await startScout(t, routes);
  for (const path of Object.keys(routes)) {
    for (const whole of [false, true]) {
      const { text } = await fetchPage(path, { whole });
      assert.equal(text.match(/harbour light/g)?.length, 12, `${path}, whole: ${whole}`);
    }
  }
});

test('20 KB of response headers are accepted, and more than the limit is named', async (t) => {
  const createRoute = (bytes) => createReply('text/plain', 'Page', { 'content-security-policy': 'a'.repeat(bytes) });
  const { fetchPage } = await startScout(t, { '/large': createRoute(20_000), '/excessive': createRoute(300_000) });
  assert.equal((await fetchPage('/large')).text, 'Page');
  assert.equal((await expectRefusal(fetchPage('/excessive'))).reason, 'headers-too-large');
});

test('padding in headers, which the daemon would retain, counts towards the limit of a response', async (t) => {
  const paddedHeaders = `a:${' '.repeat(60_000)}b\r\n`.repeat(300);
  const { fetchPage } = await startScout(t, {
    '/': (response) => response.socket.end(`HTTP/1.1 200 OK\r\n${paddedHeaders}content-length: 4\r\n\r\nPage`),
  });
  assert.equal((await expectRefusal(fetchPage('/'))).reason, 'response-too-large');
});

test("a cookie lasts for one fetch's redirects, and goes only to its own host", async (t) => {
  const setCookies = ['seen=1; Secure', 'foreign=1; Domain=other.test', `long=${'a'.repeat(5000)}`, '\xe9;;='];
  const { fetchPage, requests } = await startScout(t, {
    '/check': (response) =>
      response.req.headers.cookie
        ? createRedirect('https://other.test/page')(response)
        : createReply('text/plain', '', { location: '/check', 'set-cookie': setCookies }, 302)(response),
    '/page': 'Page',
  });
  for (let round = 0; round < 2; round++) {
    assert.equal((await fetchPage('/check')).text, 'Page');
    const cookies = requests.splice(0).map(({ headers }) => headers.cookie);
    assert.deepEqual(cookies, [undefined, 'seen=1; \xe9', undefined]);
  }
});

test("SearXNG's limiter is named as the cause of its HTTP 429", async (t) => {
  const routes = { '/search': createReply('text/html', 'Too Many Requests', {}, 429) };
  const { scout } = await startScout(t, routes, { search: 'search: {provider: searxng, url: "https://site.test"}' });
  const { reason, message } = await expectRefusal(scout.call('web.search', { query: 'tides' }));
  assert.match(message, /server\.limiter.*pass_ip/);
  assert.equal(reason, 'searxng-limiter');
});

test("a query over Brave's word limit is refused for that reason, and is not sent", async (t) => {
  const answerQuery = (response, url) => {
    const status = url.searchParams.get('q').split(' ').length > 50 ? 422 : 200;
    createReply('application/json', '{"type": "search"}', {}, status)(response);
  };
  const search = 'search: {provider: brave, url: "https://site.test/brave", key_env: BRAVE_API_KEY}';
  const { scout, requests } = await startScout(t, { '/brave': answerQuery }, { search });
  assert.deepEqual(await scout.call('web.search', { query: 'tide '.repeat(50) }), { results: [] });
  const { code, reason, message } = await expectRefusal(scout.call('web.search', { query: 'tide '.repeat(51) }));
  assert.match(message, /51 words.*50/);
  assert.deepEqual([code, reason, requests.length], ['invalid-request', 'query-too-long', 1]);
});
