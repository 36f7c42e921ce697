import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { killAndWait, TestEnvironment, USHER, waitUntil } from '../../bus/tests/support/test-environment.ts';
import { createRestrictedPath } from './support/harnesses.ts';
import { onLoopback } from './support/launch-host.ts';
import { createUniqueSleep } from './support/processes.ts';

const TEAM = `
team: t
roles:
  bean: {definition: continuity}
  bare: {can: [send], sandbox: none}
`;

/** `usher run` of a shell line, left running. */
function begin(testEnv, address, line) {
  const child = spawn(process.execPath, [USHER, 'run', address, '--', 'sh', '-c', line], {
    cwd: testEnv.dir,
    env: testEnv.env,
  });
  const ended = Promise.all([once(child, 'exit'), text(child.stdout), text(child.stderr)]);
  return { child, ended: ended.then(([[code], stdout, stderr]) => ({ code, stdout, stderr })) };
}

test('a command runs as the holder, on our input and output, and its exit code is passed on', async (t) => {
  const testEnv = new TestEnvironment(t);
  const { human } = await testEnv.up(TEAM);
  for (const address of ['bean', 'bean:draft', 'bare']) {
    const line = 'usher call message.send - > /dev/null; printf "%s|" "$@"; echo said >&2; exit 7';
    const input = JSON.stringify({ to: 'human', text: 'Hello' });
    const ran = await testEnv.usher(['run', address, '--', 'sh', '-c', line, 'sh', '--json', 'a b', '$HOME', ''], {
      input,
    });
    assert.deepEqual(ran, { code: 7, stdout: '--json|a b|$HOME||', stderr: 'said\n' });
    assert.deepEqual((await human.call('handle.list')).handles, []);
  }
  const { messages } = await human.call('inbox.read');
  assert.deepEqual(
    messages.map(({ from }) => from),
    ['bean', 'bean:draft', 'bare'],
  );
  assert.equal((await testEnv.usher(['run', 'bean', '--', 'no-such-program'])).code, 127);
  assert.equal((await testEnv.usher(['run', 'bean', '--', 'sh', '-c', 'kill -9 $$'])).code, 137);
  await waitUntil(() => readdirSync(join(testEnv.home, 'run/stages')).length === 0);
});

test('what cannot run says why', async (t) => {
  const testEnv = new TestEnvironment(t);
  await testEnv.up(`${TEAM}  lost: {can: [], mounts: [nowhere]}`);
  const explanation = async (...args) => (await testEnv.usher(['run', ...args])).stderr;
  assert.match(await explanation('been', '--', 'true'), /"bean".*not-found/);
  assert.match(await explanation('bean'), /no `harness`/);
  assert.match(await explanation('lost', '--', 'true'), /nowhere can't be mounted/);
  assert.match(await explanation('lost', '--', 'true'), /nowhere can't be mounted/, 'the address was freed');
});

test('a missing or broken bubblewrap is an error, and the command does not run', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.env.PATH = createRestrictedPath(testEnv, ['git']);
  await testEnv.up(TEAM);
  const touch = ['--', '/bin/sh', '-c', `: > ${testEnv.dir}/ran`];
  assert.match((await testEnv.usher(['run', 'bean', ...touch])).stderr, /needs bubblewrap.*Install it/);
  chmodSync(testEnv.write('bin-git/bwrap', '#!/bin/sh\necho "bwrap: no namespaces" >&2; exit 1\n'), 0o755);
  assert.match((await testEnv.usher(['run', 'bean', ...touch])).stderr, /no namespaces\n.*The sandbox did not start/);
  assert.equal(existsSync(join(testEnv.dir, 'ran')), false);
  assert.equal((await testEnv.usher(['run', 'bare', ...touch])).code, 0);
  assert.equal(existsSync(join(testEnv.dir, 'ran')), true);
});

for (const address of ['bean', 'bare']) {
  test(`no process of ${address} outlives its command, \`usher run\`, its handle or the daemon`, async (t) => {
    const testEnv = new TestEnvironment(t);
    const { human, pid } = await testEnv.up(TEAM);
    const { line, count } = createUniqueSleep();
    const running = async (apart = 'setsid') => {
      await waitUntil(async () => (await human.call('handle.list')).handles.length === 0);
      const begun = begin(testEnv, address, `trap 'exit 5' INT; ${line} & ${apart} ${line} & wait`);
      await waitUntil(() => count() === 2);
      return begun;
    };
    const noneLeft = () => waitUntil(() => count() === 0);

    const interrupted = await running('');
    assert.match((await testEnv.usher(['run', address, '--', 'true'])).stderr, /role-held/);
    interrupted.child.kill('SIGINT');
    assert.equal((await interrupted.ended).code, 5);
    await noneLeft();

    (await running()).child.kill('SIGKILL');
    await noneLeft();

    const revoked = await running();
    await human.call('handle.revoke', { id: (await human.call('handle.list')).handles[0].id });
    assert.match((await revoked.ended).stderr, /was ended/);
    await noneLeft();

    const orphaned = await running();
    await killAndWait(pid, human);
    assert.equal((await orphaned.ended).code, 1);
    await noneLeft();
  });
}

test('a run goes on when its verbs change, and ends when its walls do', async (t) => {
  const testEnv = new TestEnvironment(t);
  const team = (role) => `team: t\nroles:\n  bean: ${role}`;
  const { human } = await testEnv.up(team('{can: [send], network: [example.com]}'));
  const { line, count } = createUniqueSleep();
  const { child, ended } = begin(testEnv, 'bean', `${line} & read go; usher call send_message '{}'; echo on; read go`);
  await waitUntil(() => count() === 1);
  await testEnv.up(team('{can: [], network: [example.com]}'));
  child.stdin.write('\n');
  await waitUntil(async () => JSON.stringify(await human.call('trail.read')).includes('verb-required'));
  await testEnv.up(team('{can: []}'));
  assert.match((await ended).stderr, /was ended/);
  assert.equal(count(), 0);
});

test('a halt cuts a run of the human off from its network, and says why', async (t) => {
  const testEnv = new TestEnvironment(t);
  const port = await onLoopback(
    t,
    createServer((_, answer) => answer.end('reached')),
  );
  const { human } = await testEnv.up(
    `team: t\nroles: {bean: {can: [], network: [{host: "127.0.0.1:${port}", private: true}]}}`,
  );
  const client = `
    const { hostname: host, port } = new URL(process.env.HTTP_PROXY);
    const ask = (options) => new Promise((resolve) => http.get(options, async (reply) =>
      resolve((await reply.toArray()).join(''))));
    const url = 'http://127.0.0.1:${port}/';
    const fetched = fetch(url).then((reply) => reply.text(), () => 'hung up');
    Promise.all([ask({ host, port, path: url }), fetched]).then((answers) => console.log(JSON.stringify(answers)));`;
  const answers = async () => JSON.parse((await testEnv.usher(['run', 'bean', '--', 'node', '-e', client])).stdout);
  await human.call('team.halt');
  const [proxied, tunnelled] = await answers();
  assert.match(proxied, /The team is halted/);
  assert.equal(tunnelled, 'hung up');
  await human.call('team.resume');
  assert.deepEqual(await answers(), ['reached', 'reached']);
});
