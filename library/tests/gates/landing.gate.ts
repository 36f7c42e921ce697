import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { expectErrorCode, TestEnvironment, waitUntil } from '../../../bus/tests/support/test-environment.ts';
import {
  buildRepoFixtureFile,
  readBranchTip,
  readEventTypes,
  resolveLandingDecision,
  seedRepository,
} from '../support/repo-team.ts';

const FILES = {
  'SPEC.md': 'sum.mjs adds two numbers.\n',
  'sum.mjs': 'export const sum = (a, b) => a + b;\n',
  'scripts/test-sum.sh': `node -e 'import("./sum.mjs").then(({ sum }) => assert.strictEqual(sum(2, 3), 5))'\n`,
};

/** Sandboxed agents that usher launches. Whatever goes wrong in one of them ends the test with its reason. */
async function crew(t, { remote, ask = 'human' } = {}) {
  const testEnv = new TestEnvironment(t);
  const first = seedRepository(testEnv, FILES);
  testEnv.write('crew.mjs', readFileSync(join(import.meta.dirname, '../support/scripted-repo-agent.mjs')));
  const role = (name, more = '') =>
    `\n  ${name}: {definition: ${name}, harness: command, command: [node, ./crew.mjs, ${name}, ${testEnv.dir}/app]${more}}`;
  const roles = role('pm') + role('coder', `, ask: {land: ${ask}}`) + role('reviewer');
  const rest = 'arbiters: {technical: reviewer}';
  const { human } = await testEnv.up(
    buildRepoFixtureFile({ remote, project: 'gates: [scripts/test-*.sh]', roles, rest }),
  );
  const until = (look) =>
    waitUntil(async () => {
      const { messages } = await human.call('inbox.read', { after: 0, peek: true });
      assert.equal(messages.find((mail) => mail.class === 'BLOCK')?.text, undefined);
      return look();
    }, 120_000);
  const counted = (count, list) => until(async () => list().then((found) => found.length === count && found));
  return {
    ...{ testEnv, first, human, until },
    order: (...work) => testEnv.json(['send', 'pm', JSON.stringify({ work })]),
    pending: (count) => counted(count, async () => (await human.call('decision.list', { state: 'pending' })).decisions),
    done: (count) => counted(count, async () => (await human.call('task.list', { state: 'done' })).tasks),
  };
}

const adding = (name) => ({ title: `Add ${name}`, thread: name, draft: { [`${name}.txt`]: `${name}\n` } });

test('a task goes through a failed gate, a fix, a review and an approval to main, and the trail shows it', async (t) => {
  const { testEnv, first, human, order, pending, done } = await crew(t);
  await order({
    title: 'Sum any count of numbers',
    draft: { 'sum.mjs': 'export const sum = (...all) => all.reduce((a, b) => a * b);\n' },
    symptom: '6 !== 5',
    fix: { 'sum.mjs': 'export const sum = (...all) => all.reduce((a, b) => a + b, 0);\n' },
  });
  const [decision] = await pending(1);
  const { commit } = decision.subject;
  const { stdout: shown } = await testEnv.usher(['decisions', decision.id]);
  for (const part of ['Mend what the gate found', 'a + b, 0', 'passed (exit code 0'])
    assert.ok(shown.includes(part), shown);
  assert.equal(
    await expectErrorCode(resolveLandingDecision(human, { ...decision, digest: '0'.repeat(decision.digest.length) })),
    'stale',
  );
  assert.equal(readBranchTip(testEnv), first);

  await testEnv.json(['approve', decision.id]);
  const [task] = await done(1);
  assert.equal(readBranchTip(testEnv), commit);
  assert.equal(testEnv.git('origin.git', 'for-each-ref', '--format=%(refname)'), 'refs/heads/main');
  assert.equal(await expectErrorCode(resolveLandingDecision(human, decision)), 'stale');

  const { events } = await human.call('trail.read', { about: task.id });
  const steps = events.filter(({ type }) => type !== 'message');
  assert.deepEqual(
    steps.map(({ type, from }) => `${type} ${from}`),
    [
      'task.create pm',
      ...['task.claim', 'repo.push', 'land.begin', 'gate.failed', 'land.failed', 'repo.push'].map((x) => `${x} coder`),
      'record reviewer',
      ...['land.begin coder', 'gate.passed coder', 'decision.raise coder', 'decision.approved human'],
      ...['land.done coder', 'task.finish coder'],
    ],
  );
  assert.match(steps.find(({ type }) => type === 'record').text, /^\+export.*a \+ b, 0/m);
  assert.match((await testEnv.usher(['trail', task.id])).stdout, /gate\.failed[\s\S]*6 !== 5[\s\S]*land\.done/);
});

test('two coders who ask from the same tip both land, each at the commit that was approved', async (t) => {
  const { testEnv, first, human, order, pending, until, done } = await crew(t);
  await order(adding('left'), adding('right'));
  const asked = await pending(2);
  assert.deepEqual(
    asked.map(({ subject }) => subject.base),
    [first, first],
  );
  await Promise.all(asked.map((decision) => resolveLandingDecision(human, decision)));
  await until(async () => (await readEventTypes(human, { type: 'land.done' })).length === 1);
  const [again] = await pending(1);
  const winner = readBranchTip(testEnv);
  assert.ok(asked.some(({ subject }) => subject.commit === winner));
  assert.ok(asked.every(({ subject }) => subject.commit !== again.subject.commit));

  await resolveLandingDecision(human, again);
  await done(2);
  assert.deepEqual(testEnv.git('origin.git', 'rev-list', 'main').split('\n'), [again.subject.commit, winner, first]);
  assert.match(testEnv.git('origin.git', 'ls-tree', '--name-only', 'main'), /left.txt\nright.txt/);
});

test("overnight the reviewer approves, and the human's checkout changes only by `usher pull`", async (t) => {
  const { testEnv, first, human, order, done } = await crew(t, { remote: 'app', ask: 'technical' });
  await order(adding('left'), adding('right'));
  await done(2);
  const { events } = await human.call('trail.read', { type: 'decision.approved' });
  assert.deepEqual([...new Set(events.map(({ from }) => from))], ['reviewer']);
  assert.deepEqual([readBranchTip(testEnv, 'app'), testEnv.git('app', 'status', '--porcelain')], [first, '']);

  assert.equal((await testEnv.json(['pull'])).commits.length, 2);
  for (const name of ['left.txt', 'right.txt']) assert.ok(existsSync(join(testEnv.dir, 'app', name)));
});

test('a hook, fsmonitor or filter that is planted in a workspace never runs on the host', async (t) => {
  const { testEnv, human, order, pending, done } = await crew(t);
  const mark = join(testEnv.dir, 'ran-on-the-host');
  const hooks = 'pre-push post-checkout post-merge post-index-change reference-transaction pre-auto-gc';
  const settings = 'core.fsmonitor core.alternateRefsCommand uploadpack.packObjectsHook diff.external filter.x.clean';
  const plant = `cd app && mkdir -p .git/hooks .git/info
    printf '#!/bin/sh\\ntouch ${mark} 2>/dev/null\\n[ $# != 0 ] || cat\\n' > .git/planted && chmod +x .git/planted
    for hook in ${hooks}; do cp .git/planted .git/hooks/$hook; done
    for setting in ${settings} filter.x.smudge diff.x.textconv; do git config $setting .git/planted; done
    echo '*.txt filter=x diff=x' > .git/info/attributes`;
  assert.equal((await testEnv.usher(['run', 'coder', '--', 'sh', '-ec', plant])).code, 0);

  await order({ ...adding('work'), thread: undefined });
  const [decision] = await pending(1);
  assert.match((await testEnv.usher(['diff', 'coder'])).stdout, /^\+work$/m);
  for (const args of [['diff', decision.id], ['gate', '--commit', 'usher/coder/_/work'], ['status']])
    await testEnv.json(args);
  await resolveLandingDecision(human, decision);
  await done(1);
  assert.equal(readBranchTip(testEnv), decision.subject.commit);
  assert.ok(!existsSync(mark));

  // What was planted does work, for anyone who runs Git there on the host.
  const { workspace } = await human.call('workspace.prepare', { address: 'coder' });
  testEnv.git(join(workspace.slice(testEnv.dir.length), 'app'), 'status');
  assert.ok(existsSync(mark));
});
