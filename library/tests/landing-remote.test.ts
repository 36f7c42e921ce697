import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { waitUntil } from '../../bus/tests/support/test-environment.ts';
import { serveGit } from './support/git-server.ts';
import {
  buildRepoFixtureFile,
  createDeveloper,
  installHook,
  readBranchTip,
  seedRepository,
} from './support/repo-team.ts';

async function setUp(t, before) {
  const testEnv = new EmbeddedEnvironment(t);
  const first = seedRepository(testEnv);
  const team = await testEnv.up(buildRepoFixtureFile({ remote: await serveGit(t, testEnv, before) }));
  const free = await createDeveloper(testEnv, team, 'free');
  return { testEnv, first, human: team.human, free, commit: await free.push({ 'b.txt': 'b' }) };
}

/** Stops the server's next push in its hook. */
function holdPush(testEnv) {
  installHook(testEnv, 'pre-receive', 'touch held; until [ -e ../go ] || [ ! -e held ]; do sleep 0.1; done');
  return {
    reached: () => waitUntil(() => existsSync(join(testEnv.dir, 'origin.git/held')), 60_000),
    release: () => testEnv.write('go', ''),
  };
}

test('a halt stops a push that the server has not been sent', async (t) => {
  let isAsked = false;
  const { testEnv, first, human, free, commit } = await setUp(t, async ({ url }) => {
    if (!url.includes('git-receive-pack')) return;
    isAsked = true;
    await new Promise(() => {});
  });
  const job = await free.begin(commit);
  await waitUntil(() => isAsked, 60_000);
  await human.call('team.halt');
  await human.call('team.resume');
  assert.equal((await free.outcome(job)).code, 'halted');
  assert.equal(readBranchTip(testEnv), first);
});

test('a push that the server has is seen to its end after a halt, and reported as it ended', async (t) => {
  const sent = [];
  const { testEnv, human, free, commit } = await setUp(t, (request) => {
    if (request.url.endsWith('/git-receive-pack')) sent.push(request.socket);
  });
  const held = holdPush(testEnv);
  const job = await free.begin(commit);
  await held.reached();
  await human.call('team.halt');
  await human.call('team.resume');
  await sleep(1000);
  assert.ok(!sent.at(-1).destroyed, 'usher hung up, and so cannot know how the push ends');
  held.release();
  assert.equal((await free.outcome(job)).state, 'landed');
  assert.equal(readBranchTip(testEnv), commit);
});

for (const when of ['before', 'after']) {
  test(`a push that the server finishes just ${when} the next daemon checks the target counts as landed`, async (t) => {
    const { testEnv, free, commit } = await setUp(t);
    const held = holdPush(testEnv);
    const job = await free.begin(commit);
    await held.reached();
    await testEnv.stop();
    await testEnv.start();
    const { repos } = testEnv.host;
    const { sync } = repos;
    repos.sync = async (...args) => {
      const early = await sync(...args);
      held.release();
      await waitUntil(() => readBranchTip(testEnv) === commit);
      const late = await sync(...args);
      return when === 'before' ? late : early;
    };
    await free.reconnect();
    assert.equal((await free.outcome(job)).state, 'landed');
  });
}
