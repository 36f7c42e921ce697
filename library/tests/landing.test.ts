import assert from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { expectErrorCode, waitUntil } from '../../bus/tests/support/test-environment.ts';
import {
  buildRepoFixtureFile,
  createDeveloper,
  installHook,
  publishCommit,
  readBranchTip,
  readEventTypes,
  resolveLandingDecision,
  seedRepository,
  waitForLandingDecision,
} from './support/repo-team.ts';

const GATE = { 'a.txt': 'one\n', 'scripts/test-a.sh': 'echo checking\n! grep bad a.txt\n' };
const GATED = { project: 'gates: [scripts/test-*.sh]' };

async function setUp(t, options = GATED) {
  const testEnv = new EmbeddedEnvironment(t);
  const first = seedRepository(testEnv, GATE);
  const team = await testEnv.up(buildRepoFixtureFile(options));
  const coder = await createDeveloper(testEnv, team, 'coder');
  /** A landing that has passed its gates and waits for its decision. */
  const asking = async (files, branch) => {
    const commit = await coder.push(files, branch);
    const job = await coder.begin(commit);
    return { commit, job, decision: await waitForLandingDecision(team.human, job) };
  };
  return { testEnv, team, human: team.human, coder, first, asking };
}

test('the approved commit lands, once, whatever the branch has become', async (t) => {
  const { testEnv, human, coder, first, asking } = await setUp(t);
  const { commit, job, decision } = await asking({ 'a.txt': 'two\n' });
  assert.deepEqual([decision.kind, decision.subject.commit, decision.subject.base], ['land', commit, first]);
  assert.match(decision.subject.diff, /^\+two$/m);
  assert.match(decision.subject.gates, /passed.*scripts\/test-a\.sh/);
  assert.equal(decision.subject.warning, undefined);
  assert.equal(await coder.begin(commit.slice(0, 8)), job);
  assert.equal(await expectErrorCode(resolveLandingDecision(coder.client, decision)), 'human-required');
  await coder.push({ 'a.txt': 'slipped in\n' });
  assert.equal(readBranchTip(testEnv), first);

  await resolveLandingDecision(human, decision);
  assert.equal((await coder.outcome(job)).state, 'landed');
  assert.equal(readBranchTip(testEnv), commit);
  assert.match((await coder.land(commit)).text, /has this commit already/);
  assert.deepEqual(await readEventTypes(human, { type: 'land.done' }), ['land.done']);
  assert.match((await human.call('project.diff', { of: commit })).diff, /^\+two$/m);
  assert.equal(await expectErrorCode(coder.begin('f'.repeat(40))), 'not-found');
  assert.equal(await expectErrorCode(coder.begin('--all')), 'not-found');
});

test('a rejection or a change to the team file stops a landing for good', async (t) => {
  const { testEnv, human, coder, first, asking } = await setUp(t);
  const apply = (options) => testEnv.apply(buildRepoFixtureFile(options), 'usher.yaml');
  const stoppers = {
    'not-permitted': (decision) => resolveLandingDecision(human, decision, 'reject'),
    stale: () => apply({ project: 'gates: ["true"]' }),
    'verb-required': () => apply({ ...GATED, roles: '\n  coder: {can: [read_team, fetch, push], sandbox: none}' }),
  };
  for (const [code, stop] of Object.entries(stoppers)) {
    await apply(GATED);
    const { job, decision } = await asking({ 'b.txt': code }, code);
    await stop(decision);
    assert.equal((await coder.outcome(job)).code, code);
    assert.equal(await expectErrorCode(resolveLandingDecision(human, decision)), 'stale');
  }
  assert.equal(readBranchTip(testEnv), first);
});

test('a halt between the approval and the move, or during the move, lands nothing', async (t) => {
  const { testEnv, human, coder, first, asking } = await setUp(t);
  const early = await asking({ 'b.txt': 'b' });
  const held = testEnv.hold('repos', 'sync');
  await resolveLandingDecision(human, early.decision);
  await held.reached;
  await human.call('team.halt');
  held.release();
  await human.call('team.resume');
  assert.equal((await coder.outcome(early.job)).code, 'halted');

  installHook(testEnv, 'pre-receive', `touch ${testEnv.dir}/receiving; sleep 600`);
  const late = await asking({ 'b.txt': 'c' });
  await resolveLandingDecision(human, late.decision);
  await waitUntil(() => existsSync(join(testEnv.dir, 'receiving')));
  await human.call('team.halt');
  await waitUntil(async () => (await readEventTypes(human, { about: late.job })).includes('land.failed'));
  assert.equal(readBranchTip(testEnv), first);
});

test('a halt just after the ref has moved still says that it landed', async (t) => {
  const { testEnv, human, coder, asking } = await setUp(t);
  installHook(testEnv, 'post-receive', `touch ${testEnv.dir}/received; sleep 600`);
  const { commit, job, decision } = await asking({ 'b.txt': 'b' });
  await resolveLandingDecision(human, decision);
  await waitUntil(() => existsSync(join(testEnv.dir, 'received')));
  await human.call('team.halt');
  await human.call('team.resume');
  assert.equal((await coder.outcome(job)).state, 'landed');
  assert.equal(readBranchTip(testEnv), commit);
});

test('a target that moved is never overwritten, and the mail says how to go on', async (t) => {
  const { testEnv, human, coder, first, asking } = await setUp(t);
  const behind = await asking({ 'b.txt': 'b' });
  const held = testEnv.hold('repos', 'sync');
  await resolveLandingDecision(human, behind.decision);
  await held.reached;
  const theirs = publishCommit(testEnv, { 'secret.txt': 'oops' });
  held.release();
  assert.match((await coder.outcome(behind.job)).text, /working_fetch, run `git rebase origin\/main`/);
  assert.equal(readBranchTip(testEnv), theirs);
  assert.equal((await coder.land(behind.commit)).code, 'stale');

  await coder.call('working.fetch', {});
  coder.git('rebase', 'origin/main');
  const rebased = await asking({ 'b.txt': 'more' });
  testEnv.git('origin.git', 'update-ref', 'refs/heads/main', first);
  await resolveLandingDecision(human, rebased.decision);
  assert.match((await coder.outcome(rebased.job)).text, /would restore what it dropped/);
  assert.equal(readBranchTip(testEnv), first);
});

test('stacked commits land in turn, unless the first changes the gates', async (t) => {
  const { testEnv, human, coder, asking } = await setUp(t);
  const changes = [{ 'b.txt': 'b' }, { 'scripts/test-b.sh': 'exit 1' }, { 'c.txt': 'c' }];
  const stack = [];
  for (const files of changes) stack.push(await asking(files));
  const ends = [];
  for (const { job, decision } of stack)
    ends.push(await resolveLandingDecision(human, decision).then(() => coder.outcome(job)));
  assert.deepEqual(
    ends.map(({ state }) => state),
    ['landed', 'landed', 'failed'],
  );
  assert.match(ends[2].text, /gates on main changed/);
  assert.equal(readBranchTip(testEnv), stack[1].commit);
});

test('a remote that turns the push down is reported, without its paths', async (t) => {
  const { testEnv, team, first } = await setUp(t);
  installHook(testEnv, 'pre-receive', 'pwd; exit 1');
  const free = await createDeveloper(testEnv, team, 'free');
  const { state, text } = await free.land(await free.push({ 'b.txt': 'b' }));
  assert.deepEqual([state, readBranchTip(testEnv), text.includes(testEnv.dir)], ['failed', first, false]);
  assert.match(text, /pre-receive hook declined/);
});

test('an arbiter reads all of a long change, is warned about tests and gates, and its decision outlives a restart', async (t) => {
  const roles = `
  coder: {definition: coder, sandbox: none, ask: {land: technical}}
  judge: {can: [read_team], sandbox: none}
  other: {can: [read_team], sandbox: none}`;
  const { testEnv, team, coder, asking } = await setUp(t, {
    ...GATED,
    roles,
    rest: 'arbiters: {technical: judge, legal: other}',
  });
  const long = Array.from({ length: 9000 }, (_, i) => `"zeile" ${i} 😀\n`).join('');
  const files = { 'long.txt': long, 'src/x.test.js': '', 'scripts/lint.js': '', 'x.bin': '\0' };
  const { commit, job, decision } = await asking(files);
  for (const words of ['gates: scripts/lint.js', 'src/x.test.js', 'shows: x.bin']) {
    assert.ok(decision.subject.warning.includes(words), words);
  }
  assert.equal(
    await expectErrorCode((await team.agent('other')).call('landing.read', { decision: decision.id })),
    'not-permitted',
  );
  const shown = await testEnv.usher(['decisions', decision.id]);
  assert.match(shown.stdout, /\+"zeile" 8999 😀[\s\S]*This change touches gates/);

  const { socket } = await team.agent('judge');
  await testEnv.stop();
  await testEnv.start();
  await coder.reconnect();
  const judge = await testEnv.connect(socket);
  let read = '';
  for (let offset = 0; offset !== null; ) {
    const page = await judge.call('landing.read', { decision: decision.id, offset });
    assert.ok(Buffer.byteLength(JSON.stringify(page)) <= 32 * 1024);
    [read, offset] = [read + page.text, page.next];
  }
  assert.ok(read.includes(long.replace(/^(?=.)/gm, '+')));
  await resolveLandingDecision(judge, decision);
  assert.equal((await coder.outcome(job)).state, 'landed');
  assert.equal(readBranchTip(testEnv), commit);
  assert.deepEqual(await readEventTypes(judge, { type: 'gate' }), ['gate.passed']);
});
