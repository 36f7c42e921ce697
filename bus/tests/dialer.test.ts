import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { test } from 'node:test';
import { createDialer } from '../src/host/network/dialer.ts';
import { systemNetwork } from '../src/host/network/network.ts';
import { hostList } from '../src/team/hosts.ts';
import { FakeNetwork } from './support/network.ts';

const PUBLIC = '93.184.216.34';
const PRIVATE = ['127.0.0.1', '127.9.9.9', '10.0.0.1', '172.16.0.1', '192.168.1.1', '100.64.0.1', '::1', 'fd00::1'];
const EMBEDDED = ['::ffff:127.0.0.1', '::ffff:a00:1', '64:ff9b::7f00:1'];
const RESERVED = [
  '0.0.0.0',
  '169.254.1.1',
  '224.0.0.1',
  '255.255.255.255',
  '192.0.0.1',
  '::',
  'fe80::1',
  'ff02::1',
  '::7f00:1',
  '::ffff:a9fe:101',
  '::ffff:0:7f00:1',
  '64:ff9b:1::1',
  '2002:7f00:1::',
  '2001::1',
  'fec0::1',
  'junk',
];

function dial(network, host, allowlist = ['*'], port = 443, signal = new AbortController().signal) {
  return createDialer(network).dial({ host, port }, hostList.parse(allowlist), signal);
}

async function startGreetingServer(t) {
  const server = createServer((socket) => socket.on('error', () => {}).write('hello')).listen(0, '127.0.0.1');
  t.after(() => server.close());
  await once(server, 'listening');
  return server.address().port;
}

async function readGreeting(socket) {
  const [chunk] = await once(socket, 'data');
  socket.destroy();
  return String(chunk);
}

test('a public host is resolved once, and only that address is dialed', async (t) => {
  const network = new FakeNetwork().serve('xn--bcher-kva.test', PUBLIC, 443, await startGreetingServer(t));
  assert.equal(await readGreeting(await dial(network, 'BÜCHER.test.')), 'hello');
  assert.deepEqual([network.lookups, network.attempts], [['xn--bcher-kva.test'], [`${PUBLIC}:443`]]);
});

test('no address that is not public is dialed, even beside a public one', async () => {
  const network = new FakeNetwork();
  network.localRanges.push('93.184.1.1/32', '2a00:1:2:3::9/64');
  for (const address of [
    ...PRIVATE,
    '198.18.0.1',
    ...EMBEDDED,
    ...RESERVED,
    '93.184.1.1',
    '::ffff:93.184.1.1',
    '2a00:1:2:3::1',
  ]) {
    network.names.set('site.test', [PUBLIC, address]);
    await assert.rejects(dial(network, 'site.test'), { code: 'not-permitted' }, address);
  }
  for (const literal of [
    '127.1',
    '0x7f.1',
    '2130706433',
    '0177.0.0.1',
    '１２７.０.０.１',
    '[::1]',
    '::ffff:10.0.0.1',
    '0',
  ]) {
    await assert.rejects(dial(network, literal), { code: 'not-permitted' }, literal);
  }
  assert.deepEqual(network.attempts, []);
});

test('public addresses are dialed in each of their forms', async () => {
  for (const address of [PUBLIC, `::ffff:${PUBLIC}`, '64:ff9b::5db8:d822', '2a00:1:2:4::1']) {
    const network = new FakeNetwork();
    network.names.set('site.test', [address]);
    await assert.rejects(dial(network, 'site.test'), { code: 'unavailable' });
    assert.deepEqual(network.attempts, [`${address}:443`]);
  }
});

test('marking a host private opens that host alone, and never a reserved address', async (t) => {
  const network = new FakeNetwork().serve('mirror.test', '10.0.0.7', 443, await startGreetingServer(t));
  network.names.set('other.test', ['10.0.0.7']);
  const allowlist = ['*', { host: 'mirror.test', private: true }];
  assert.equal(await readGreeting(await dial(network, 'mirror.test', allowlist)), 'hello');
  await assert.rejects(dial(network, 'other.test', allowlist), { code: 'not-permitted' });
  await assert.rejects(dial(network, 'mirror.test', allowlist, 22), { code: 'not-permitted' });
  for (const address of RESERVED) {
    network.names.set('mirror.test', [address]);
    await assert.rejects(dial(network, 'mirror.test', allowlist), { code: 'not-permitted' }, address);
  }
  assert.equal(network.attempts.length, 1);
});

test('a host that is not on the list is not even looked up', async () => {
  const network = new FakeNetwork();
  const allowlist = ['a.test', '*.b.test', 'c.test:8443'];
  for (const host of ['xa.test', 'x.a.test', 'b.test', 'xb.test', 'a.test.evil.test', 'c.test']) {
    await assert.rejects(
      dial(network, host, allowlist),
      { code: 'not-permitted', message: /a\.test, \*\.b\.test/ },
      host,
    );
  }
  for (const host of ['a.test@evil.test', 'evil.test#.b.test', 'evil.test/.b.test', 'evil\0.b.test', '.b.test', '']) {
    await assert.rejects(dial(network, host, allowlist), { code: 'invalid-request' }, host);
  }
  assert.deepEqual(network.lookups, []);
  await assert.rejects(dial(network, 'x.y.B.test', allowlist, 80), { code: 'unavailable', message: /spelling/ });
  await assert.rejects(dial(network, 'c.test', allowlist, 8443), { code: 'unavailable' });
  assert.deepEqual(network.lookups, ['x.y.b.test', 'c.test']);
});

test('a list refuses what is not a host', () => {
  for (const invalidHost of ['https://a.test', 'a.test/x', 'a*.test', 'a.test:0', 'a.test:70000', '', '*.*', 7]) {
    assert.equal(hostList.safeParse([invalidHost]).success, false, String(invalidHost));
  }
  assert.equal(hostList.safeParse([{ host: '*', private: true }]).success, false);
});

test('a lookup that hangs times out, and its late result is not dialed', async () => {
  const network = new FakeNetwork();
  const lookupResolver = new Promise((onLookup) => {
    network.resolve = () => new Promise(onLookup);
  });
  const connection = createDialer(network, 20).dial(
    { host: 'slow.test', port: 443 },
    hostList.parse(['*']),
    new AbortController().signal,
  );
  await assert.rejects(connection, { code: 'timeout' });
  (await lookupResolver)([PUBLIC]);
  await new Promise(setImmediate);
  assert.deepEqual(network.attempts, []);
});

test('aborting closes a connection that is open', async (t) => {
  const controller = new AbortController();
  const network = new FakeNetwork().serve('site.test', PUBLIC, 443, await startGreetingServer(t));
  const socket = await dial(network, 'site.test', ['*'], 443, controller.signal);
  controller.abort();
  assert.equal(socket.destroyed, true);
});

test("the system's connector reaches the address that it is given", async (t) => {
  const socket = await systemNetwork.connect(['127.0.0.1'], await startGreetingServer(t), new AbortController().signal);
  assert.equal(await readGreeting(socket), 'hello');
});
