import assert from 'node:assert/strict';
import { test } from 'node:test';
import { expectErrorCode, expectRefusal } from './support/test-environment.ts';
import { createRedirect, createReply, createWebEnvironment } from './support/web.ts';

const KEY = 'made-up-search-key-0123';
const buildTeamFile = (search) => `
team: salt
${search ? `search: ${search}` : ''}
roles:
  scout: {definition: research, sandbox: none}
  narrow: {definition: research, sandbox: none, web_hosts: ["*.example.org"]}
`;
const createJsonReply = (value) => createReply('application/json', JSON.stringify(value));
const BRAVE = 'provider: brave, url: "https://site.test/brave"';

test('with no search set up, the tool is listed and says how to set one up', async (t) => {
  const { testEnv } = await createWebEnvironment(t, {});
  const scout = await (await testEnv.up(buildTeamFile())).agent('scout');
  assert.ok((await scout.call('session.describe')).tools.some(({ name }) => name === 'web_search'));
  await assert.rejects(scout.call('web.search', { query: 'tides' }), {
    code: 'not-configured',
    message: /searxng.*brave/,
  });
});

test("SearXNG on the human's machine answers searches, and stays closed to fetches", async (t) => {
  const results = [
    { url: 'https://a.example.org/', title: 'Tides', content: 'High\n water' },
    { url: 'https://b.example.net/', title: 'Moon', content: null },
    { url: 'javascript:alert(1)', title: 'Bad' },
    { title: 'No address' },
  ];
  const routes = { '/sx/search': createJsonReply({ results }) };
  const { testEnv, requests } = await createWebEnvironment(t, routes);
  const { agent } = await testEnv.up(
    buildTeamFile('{provider: searxng, url: "http://ada:made-up%20word@localhost:8888/sx/"}'),
  );
  const scout = await agent('scout');
  const query = 'tides & café #1&format=html';
  assert.deepEqual((await scout.call('web.search', { query, page: 2 })).results, [
    { url: 'https://a.example.org/', title: 'Tides', snippet: 'High water' },
    { url: 'https://b.example.net/', title: 'Moon', snippet: '' },
  ]);
  assert.deepEqual(
    [...requests[0].url.searchParams],
    [
      ['q', query],
      ['format', 'json'],
      ['pageno', '2'],
    ],
  );
  assert.equal(requests[0].headers.authorization, `Basic ${btoa('ada:made-up word')}`);
  const narrowed = await (await agent('narrow')).call('web.search', { query });
  assert.deepEqual(
    narrowed.results.map(({ title }) => title),
    ['Tides'],
  );
  assert.equal(await expectErrorCode(scout.call('web.fetch', { url: 'https://localhost:8888/' })), 'not-permitted');

  for (const [reply, message] of [
    [createReply('text/html', 'Forbidden', {}, 403), /search\.formats/],
    [createReply('text/html', '<p>A login page'), /`url`/],
    [createJsonReply({ results: [], unresponsive_engines: [['one', 'timeout']] }), /did not answer/],
  ]) {
    routes['/sx/search'] = reply;
    await assert.rejects(scout.call('web.search', { query }), { code: 'unavailable', message });
  }
});

test("Brave's key goes to Brave alone", async (t) => {
  const hit = {
    url: 'https://a.example.org/',
    title: 'A &amp;lt; B',
    description: `It&#x27;s <strong>high</strong> ${KEY}`,
  };
  const routes = { '/brave': createJsonReply({ type: 'search', web: { results: [hit] } }), '/': 'Page' };
  const { testEnv, requests, network } = await createWebEnvironment(t, routes);
  await assert.rejects(testEnv.up(buildTeamFile(`{${BRAVE}, key_env: BRAVE_API_KEY}`)), /BRAVE_API_KEY/);
  testEnv.env.BRAVE_API_KEY = KEY;
  await assert.rejects(testEnv.up(buildTeamFile(`{${BRAVE}}`)), /BRAVE_API_KEY is not sent there.*`key_env`/);
  const scout = await (await testEnv.up(buildTeamFile(`{${BRAVE}, key_env: BRAVE_API_KEY}`))).agent('scout');
  assert.equal(await expectErrorCode(scout.call('message.send', { to: 'human', text: KEY })), 'secret-detected');
  assert.deepEqual((await scout.call('web.search', { query: 'tides' })).results, [
    { url: hit.url, title: 'A &lt; B', snippet: "It's high [withheld: secret-detected]" },
  ]);
  await scout.call('web.fetch', { url: 'https://site.test/' });
  assert.deepEqual(
    requests.map(({ headers }) => headers['x-subscription-token']),
    [KEY, undefined],
  );

  routes['/brave'] = createJsonReply({ type: 'search' });
  assert.deepEqual(await scout.call('web.search', { query: 'nothing' }), { results: [] });
  routes['/brave'] = createRedirect('https://other.test/');
  assert.equal((await expectRefusal(scout.call('web.search', { query: 'tides' }))).status, 302);
  assert.ok(!network.lookups.includes('other.test'));
});

test('a key file is read as people save it, and a team whose key is gone still comes back', async (t) => {
  const { testEnv, requests, start } = await createWebEnvironment(t, { '/brave': createJsonReply({ type: 'search' }) });
  testEnv.write('brave.key', `\ufeff${KEY}\r\n`);
  const scout = await (await testEnv.up(buildTeamFile(`{${BRAVE}, key_file: brave.key}`))).agent('scout');
  await scout.call('web.search', { query: 'tides' });
  assert.equal(requests[0].headers['x-subscription-token'], KEY);

  testEnv.write('brave.key', '');
  await testEnv.stop();
  await start();
  const { code, message } = await expectRefusal(
    (await testEnv.connect(scout.socket)).call('web.search', { query: 'tides' }),
  );
  assert.equal(code, 'not-configured');
  assert.ok(!message.includes(testEnv.dir));
});
