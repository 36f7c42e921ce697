import assert from 'node:assert/strict';
import { chmodSync, readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { waitUntil } from '../../bus/tests/support/test-environment.ts';
import { onLoopback } from '../../harness/tests/support/launch-host.ts';
import { filterGateInputs } from '../src/repo/gate-plan.ts';
import {
  buildRepoFixtureFile,
  createDeveloper,
  readBranchTip,
  readEventTypes,
  seedRepository,
} from './support/repo-team.ts';

const CHECK = 'echo "looking for the fix"\ngrep -q fixed a.txt\n';

async function setUp(t, files, project, rest) {
  const testEnv = new EmbeddedEnvironment(t);
  const first = seedRepository(testEnv, { 'a.txt': 'broken\n', ...files });
  const team = await testEnv.up(buildRepoFixtureFile({ project, rest }));
  return { testEnv, team, first, free: await createDeveloper(testEnv, team, 'free') };
}

test("a gate is the target's script, whatever the commit, its setup or an earlier gate makes of it", async (t) => {
  const files = { 'scripts/test-a.sh': CHECK, 'check.sh': CHECK, 'hook.sh': '' };
  const project = 'setup: eval "$(cat hook.sh)", gates: [scripts/test-*.sh, "true && bash -e ./check.sh"]';
  const { testEnv, free, first } = await setUp(t, files, project);
  const overwrite = 'echo true | tee scripts/test-a.sh check.sh';
  for (const [i, cheat] of [
    { 'scripts/test-a.sh': 'true', 'check.sh': 'true' },
    { 'hook.sh': overwrite },
    { 'hook.sh': 'rm -r scripts check.sh' },
  ].entries()) {
    const { text } = await free.land(await free.push(cheat, `cheat-${i}`));
    assert.match(
      text,
      /2 gates failed[\s\S]*scripts\/test-a\.sh ended with exit code 1. Its output:\nlooking for the fix/,
    );
  }
  const linked = await free.land(await free.push({ 'hook.sh': 'rm -r scripts; ln -s /tmp scripts' }, 'link'));
  assert.equal(linked.state, 'failed');
  assert.equal(readBranchTip(testEnv), first);
  await free.lands(await free.push({ 'a.txt': 'fixed\n' }));
  await waitUntil(() => readdirSync(join(testEnv.home, 'gates')).length === 0);
});

test('gates see the commit in a clean checkout, and nothing else of the agent or the host', async (t) => {
  const gates = [
    'grep -q fixed a.txt',
    'git diff --exit-code',
    'test ! -e untracked',
    'test -z "$USHER_SOCKET"',
    'plain.sh',
  ];
  const testEnv = new EmbeddedEnvironment(t);
  gates.push(
    `test ! -e ${testEnv.dir}`,
    '! touch "$(cat .git/objects/info/alternates)/x"',
    'run.sh',
    'mkdir -m 0 locked',
  );
  chmodSync(testEnv.write('app/run.sh', '#!/bin/sh\n'), 0o755);
  seedRepository(testEnv, { 'a.txt': 'broken', 'plain.sh': '#!/usr/bin/env node\nprocess.exit(0)\n' });
  const team = await testEnv.up(
    buildRepoFixtureFile({ project: `gates: ${JSON.stringify(gates)}`, rest: 'tester: true' }),
  );
  const free = await createDeveloper(testEnv, team, 'free');
  const commit = await free.push({ 'a.txt': 'fixed' });
  testEnv.write(join(free.folder, 'untracked'), '');
  await free.lands(commit);
  assert.equal((await readEventTypes(team.human, { about: commit, type: 'gate.passed' })).length, gates.length);
});

test('a pattern that matches nothing, a failed setup and a gate that never ends each stop a landing', async (t) => {
  const { testEnv, free, first } = await setUp(t, {}, 'gates: [scripts/test-*.sh]');
  const commit = await free.push({ 'scripts/test-mine.sh': 'true' });
  assert.match((await free.land(commit)).text, /"scripts\/test-\*\.sh" matches nothing/);
  const noisy = 'yes "$(printf "\\033[31m\\377\\001 noise")" | head -c 3000000; echo; echo the end; exit 3';
  const cases = [
    ['setup: exit 7, gates: "true"', /setup: exit 7 ended with exit code 7/],
    ['gates: sleep 600, timeout_minutes: 0.005', /stopped at its time limit/],
    [`gates: ${JSON.stringify(noisy)}`, /exit code 3. Its output:\n\[…\]\n[\n �a-z]{1000,13000}the end$/],
  ];
  for (const [project, expected] of cases) {
    await testEnv.apply(buildRepoFixtureFile({ project }), 'usher.yaml');
    assert.match((await free.land(commit)).text, expected);
  }
  assert.equal(readBranchTip(testEnv), first);
});

test('`usher gate` runs them by hand, with a tester handle that ends with them', async (t) => {
  const send = `usher call message.send '{"to": "human", "text": "from a gate"}'`;
  const { testEnv, team, free } = await setUp(
    t,
    { 'test-a.sh': CHECK, 'test-b.sh': send },
    'gates: test-*.sh',
    'tester: true',
  );
  const failed = await testEnv.usher(['gate']);
  assert.equal(failed.code, 1);
  assert.match(failed.stdout, /looking for the fix[\s\S]*failed \(exit code 1\).*test-a\.sh\npassed.*test-b\.sh/);
  const commit = await free.push({ 'a.txt': 'fixed' });
  const passed = await testEnv.json(['gate', 'app', '--commit', 'usher/free/_/work']);
  assert.deepEqual([passed.commit, passed.passed], [commit, true]);
  const { messages } = await team.human.call('inbox.read');
  assert.deepEqual(
    messages.map(({ from }) => from),
    ['tester', 'tester'],
  );
  assert.ok((await team.human.call('handle.list')).handles.every(({ kind }) => kind !== 'tester'));
});

test('several noisy failures come as one mail, with the end of each', async (t) => {
  const noisy = Object.fromEntries(['a', 'b', 'c', 'd'].map((x) => [`test-${x}.sh`, `seq 9000; echo ü-${x}; exit 1`]));
  const { free } = await setUp(t, noisy, 'gates: test-*.sh');
  await free.push({ 'b.txt': 'b' });
  assert.match(
    (await free.land('work')).text,
    /4 gates failed[\s\S]*ü-a[\s\S]*ü-b[\s\S]*ü-c\n\ntest-d.sh ended[^\n]*$/,
  );
  assert.equal((await free.call('inbox.read', { after: 0, peek: true })).messages.length, 1);
});

/** Asks the sandbox's proxy for a URL, and fails unless the answer is 200. */
const GET = `const { hostname, port } = new URL(process.env.http_proxy);
require('http').get({ hostname, port, path: process.argv[2] }, (answer) => process.exit(answer.statusCode === 200 ? 0 : 1));`;

test("setup and gates reach the project's `network` only, and a few gates run at a time", async (t) => {
  const [asked, held] = [[], []];
  let isHolding = true;
  const serve = (name) =>
    createServer(({ url }, answer) => {
      asked.push(name + url);
      if (url === '/gate' && isHolding) held.push(answer);
      else answer.end();
    });
  const [open, closed] = [await onLoopback(t, serve('open')), await onLoopback(t, serve('closed'))];
  const get = (port, path) => `node get.cjs http://127.0.0.1:${port}/${path}`;
  const network = `network: [{host: "127.0.0.1:${open}", private: true}]`;
  const project = `${network}, setup: "${get(open, 'setup')}", gates: ["${get(open, 'gate')} && ! ${get(closed, 'gate')}"]`;
  const { testEnv, team } = await setUp(t, { 'get.cjs': GET }, project);
  assert.deepEqual(asked, ['open/setup']);

  const begun = [];
  const { run } = testEnv.host.gates;
  testEnv.host.gates.run = (...args) => begun.push(args[2].name) && run(...args);
  const runs = Array.from({ length: REPO_LIMITS.gatesAtOnce }, () => team.human.call('gate.run', { commit: 'main' }));
  await waitUntil(() => held.length === runs.length, 60_000);
  const [before, seen] = [begun.length, asked.length];
  runs.push(team.human.call('gate.run', {}));
  await waitUntil(() => begun.length > before);
  await sleep(1000);
  assert.equal(asked.length, seen);
  isHolding = false;
  for (const answer of held) answer.end();
  assert.ok((await Promise.all(runs)).every(({ passed }) => passed));
  assert.deepEqual([...new Set(asked)], ['open/setup', 'open/gate']);
});

test("what a gate's script may call, or its setup install, counts as touching the gates", async () => {
  const helpers = ['checks/common.py', 'lib/env.sh', 'scripts/lint.mjs', 'rules.mk', 'package-lock.json', 'go.mod'];
  const ordinary = ['src/sum.js', 'README.md', 'src/scripts/menu.js'];
  const entries = ['checks/test-*.sh', 'node --check src/main.js', './all.sh'];
  assert.deepEqual(await filterGateInputs(entries, [...helpers, ...ordinary]), helpers);
});

test("setup reaches a listed port of the host's loopback with no word of a proxy, and no other port", async (t) => {
  const serve = () => createServer((_, answer) => answer.end('x'.repeat(1e6)));
  const [open, closed] = [await onLoopback(t, serve()), await onLoopback(t, serve())];
  const get = 'fetch(process.argv[2]).then((got) => got.text()).then(({ length }) => process.exit(length - 1e6 && 1));';
  const network = `network: [{host: "localhost:${open}", private: true}]`;
  const setup = `setup: "node get.cjs http://localhost:${open}/"`;
  const project = `${network}, ${setup}, gates: ["! node get.cjs http://localhost:${closed}/"]`;
  const { team } = await setUp(t, { 'get.cjs': get }, project);
  const { passed, gates } = await team.human.call('gate.run', {});
  assert.ok(passed, gates[0].output);
});
