import assert from 'node:assert/strict';
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { PassThrough, Readable, Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { FakeNetwork } from '../../bus/tests/support/network.ts';
import { TestEnvironment, waitUntil } from '../../bus/tests/support/test-environment.ts';
import { createSandbox } from '../src/sandbox/sandbox.ts';
import { createLaunchHost, onLoopback } from './support/launch-host.ts';
import { createUniqueSleep } from './support/processes.ts';

const sh = (line) => ['sh', '-c', line];

test('a job takes input, gives its output and exit code, and keeps only the end of a long output', async (t) => {
  const sandbox = createSandbox(createLaunchHost(new TestEnvironment(t)));
  const echoed = await sandbox.run({
    command: sh('cat; echo $A >&2; exit 1'),
    stdin: Readable.from(['a', 'b']),
    env: { A: 'c' },
  });
  assert.deepEqual([echoed.code, `${echoed.stdout}`, `${echoed.stderr}`, echoed.isCut], [1, 'ab', 'c\n', false]);
  const merged = await sandbox.run({
    command: sh('seq 100000; echo a > /dev/stderr; echo b'),
    mergeOutput: true,
    maxOutput: 11,
  });
  assert.deepEqual([`${merged.stdout}`, merged.isCut], ['100000\na\nb\n', true]);
});

test('a job ends with all of its processes at its time, past its size, and on a signal', async (t) => {
  const sandbox = createSandbox(createLaunchHost(new TestEnvironment(t)));
  const { line, count } = createUniqueSleep();
  const stubborn = sh(`trap '' TERM; setsid ${line} & ${line}`);
  for (const timeoutMs of [0, 200])
    assert.equal((await sandbox.run({ command: stubborn, timeoutMs })).ended, 'timeout');

  let bytes = 0;
  const to = new Writable({
    write(chunk, _, done) {
      bytes += chunk.length;
      done();
    },
  });
  assert.equal((await sandbox.run({ command: ['yes'], stdout: { to, maxBytes: 1e6 } })).ended, 'overflow');
  assert.ok(bytes < 1.2e6);

  const stop = new AbortController();
  const running = sandbox.run({ command: stubborn, signal: stop.signal, stdin: new PassThrough() });
  await waitUntil(() => count() === 2);
  stop.abort(new Error('Stopped'));
  await assert.rejects(running, /Stopped/);
  await waitUntil(() => count() === 0);
});

test('nothing is mounted below a folder that an agent can write, where a link may have been planted', async (t) => {
  const testEnv = new TestEnvironment(t);
  const sandbox = createSandbox(createLaunchHost(testEnv));
  const workspace = sandbox.workspace('t', 'coder:login');
  mkdirSync(join(testEnv.dir, 'outside'));
  symlinkSync(join(testEnv.dir, 'outside'), join(workspace, 'app'));
  const mounts = [
    { source: workspace, target: '/workspace', writable: true },
    { source: testEnv.write('file', ''), target: '/workspace/app/file' },
  ];
  await assert.rejects(sandbox.run({ command: ['true'], mounts }), /Nothing can be mounted at/);
  assert.equal(existsSync(join(testEnv.dir, 'outside/file')), false);
});

/** Asks the sandbox's proxy for each URL, plainly and then through a tunnel, and prints the statuses. */
const CLIENT = `
const { request } = require('node:http');
const proxy = new URL(process.env.HTTPS_PROXY);
const answer = (options) => new Promise((resolve) => {
  const done = async (reply) => resolve(reply.statusCode === 200 ? (await reply.toArray()).join('') : reply.statusCode);
  const tunnelled = (reply, socket) => reply.statusCode !== 200 ? resolve(reply.statusCode)
    : request({ createConnection: () => socket, headers: { host: 'tunnel' } }, done).end();
  request({ host: proxy.hostname, port: proxy.port, ...options }, done).on('connect', tunnelled).end();
});
(async () => {
  const answers = [];
  for (const host of process.argv.slice(1)) {
    answers.push([await answer({ path: 'http://' + host + '/a?b', headers: { host: 'forged.example' } }),
      await answer({ method: 'CONNECT', path: host.includes(':') ? host : host + ':443' })]);
  }
  console.log(JSON.stringify(answers));
  process.exit();
})();`;

test('`network` opens its hosts, at public addresses unless one is marked private, and nothing else', async (t) => {
  const port = await onLoopback(
    t,
    createServer(async (asked, answer) => answer.end(`${asked.headers.host}${asked.url}${await text(asked)}`)),
  );
  const network = new FakeNetwork();
  const addresses = {
    'registry.example': '93.184.216.34',
    'a.cdn.example': '93.184.216.35',
    'mirror.example': '10.1.2.3',
    'rebound.example': '10.1.2.4',
    'other.example': '93.184.216.36',
  };
  for (const [name, address] of Object.entries(addresses))
    for (const at of [80, 443, 22]) network.serve(name, address, at, port);
  const open = ['registry.example', '*.cdn.example', 'rebound.example', 'gone.example'];
  const hosts = [...open.map((host) => ({ host, private: false })), { host: 'mirror.example', private: true }];
  const expected = {
    'registry.example': ['registry.example/a?b', 'tunnel/'],
    'a.cdn.example': ['a.cdn.example/a?b', 'tunnel/'],
    'mirror.example': ['mirror.example/a?b', 'tunnel/'],
    'rebound.example': [403, 403],
    'other.example': [403, 403],
    'registry.example:22': [403, 403],
    '93.184.216.34': [403, 403],
    'gone.example': [502, 502],
  };
  const sandbox = createSandbox(createLaunchHost(new TestEnvironment(t), network));
  const { stdout } = await sandbox.run({ command: ['node', '-e', CLIENT, ...Object.keys(expected)], network: hosts });
  assert.deepEqual(JSON.parse(`${stdout}`), Object.values(expected));
  const allowed = Object.values(addresses).slice(0, 3);
  assert.deepEqual(
    network.attempts,
    allowed.flatMap((address) => [`${address}:80`, `${address}:443`]),
  );
  assert.equal(network.lookups.includes('other.example'), false);
  assert.equal(network.lookups.filter((name) => name === 'registry.example').length, 2);
});
