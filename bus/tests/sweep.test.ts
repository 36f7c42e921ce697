import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { callTable } from '../src/features/call-table.ts';
import { SOAK } from './support/soak.ts';
import { AuthorizationFixture } from './trust/authorization-fixture.ts';
import { buildExampleArgs } from './trust/examples.ts';
import { listRevocations, POST_REMOVAL_TEXT } from './trust/revocations.ts';
import { getRights, RIGHTS } from './trust/rights.ts';
import { sampleItems } from './trust/sampling.ts';
import { WaitInterceptor } from './trust/wait-interceptor.ts';

/** The calls that start each job when `asker` makes them. */
const JOBS = {
  'approved-call': Object.keys(RIGHTS)
    .filter((name) => getRights(name).verb && !callTable.find(name)?.asksItself && !getRights(name).isUngated)
    .concat('room.invite'),
  land: ['working.land'],
  // It runs as usher, to determine a landing's outcome, so it has no authority to revoke.
  'land-in-doubt': [],
};

/** The only log types allowed in the caller's name after a revocation: those that record outcomes. */
const OUTCOME_LOG_TYPES = /^(refusal(\.summary)?|repo\.(push|discard|save\.done)|land\.\w+)$/;

/** The extra wait point of an approved call, before its first step: the wait for its decision. */
const UNDECIDED = 'decision';
const TIMEOUT_MS = 60_000;

const sampleUnlessSoak = (items, count, salt) => (SOAK ? items : sampleItems(items, count, salt));

const captureOutcome = (call) =>
  call.then(
    (result) => ({ result }),
    ({ code, name, message }) => ({ code: code ?? name, message }),
  );

const withTimeout = (promise, description) =>
  Promise.race([
    promise,
    sleep(TIMEOUT_MS, undefined, { ref: false }).then(() =>
      assert.fail(`${description} timed out after ${TIMEOUT_MS} ms`),
    ),
  ]);

/** Makes the call, pauses it at `pauseIndex`, and runs `whilePaused`. @returns the subject, with its wait points */
async function runTrial(fixture, subject, pauseIndex, whilePaused) {
  const { name, kind, job, address } = subject;
  const caller = await fixture.createCaller(kind, address);
  const args = await buildExampleArgs(fixture, name, caller);
  const approve = async () => {
    for (const { id, digest, asker } of fixture
      .listPendingDecisions()
      .filter(({ kind }) => kind === 'call' || kind === 'land')) {
      if (asker === `home/${address}`)
        await fixture.human.call('decision.resolve', { decision: id, digest, choice: 'approve' });
    }
  };
  const publishEvent = async () => {
    if (job === 'land') await captureOutcome(approve());
    await captureOutcome(fixture.away.human.call('message.send', { to: 'human', text: 'News.' }));
  };
  const interceptor = new WaitInterceptor(job ? `job ${job}` : name, pauseIndex, publishEvent);
  const outcome = captureOutcome(caller.call(name, args));
  try {
    if (job) assert.ok((await outcome).result, `${name} began no job: ${(await outcome).message}`);
    const trial = {
      ...subject,
      args,
      points: interceptor.points,
      isSeated: fixture.seatedIn !== undefined,
      outcome,
      approve,
    };
    if (pauseIndex === UNDECIDED) return await whilePaused(trial, caller, interceptor);
    if (job === 'approved-call') await approve();
    await withTimeout(
      Promise.race([interceptor.reached, job ? interceptor.ended : outcome]),
      `${name} (${interceptor.points})`,
    );
    if (interceptor.point) await whilePaused(trial, caller, interceptor);
    return trial;
  } finally {
    interceptor.released.resolve();
    await withTimeout(outcome, name);
    if (name === 'team.halt') await fixture.human.call('team.resume');
    if (caller.id) await captureOutcome(fixture.human.call('handle.revoke', { id: caller.id }));
    await fixture.cleanUp();
    WaitInterceptor.reset();
    caller.close();
    caller.gateway?.close();
  }
}

async function getExpectedCode(revocation, { name, args: { wait: _, ...args } }, caller) {
  return revocation.code ?? (await captureOutcome(caller.call(name, args))).code;
}

/** Revokes the authority of an agent whose call awaits approval, and checks that approving it executes nothing. */
async function revokeBeforeApproval(fixture, revocation, subject, caller, interceptor) {
  const restoreAuthority = await revocation.apply(fixture, caller, subject);
  try {
    if (!(await getExpectedCode(revocation, subject, caller))) return;
    await subject.approve();
    // A halt postpones the call instead of failing it, so its job stays.
    if (revocation.code === 'halted') await fixture.away.human.call('record.write', { text: 'Approved.' });
    else await fixture.cleanUp();
    assert.deepEqual(interceptor.points, [], 'the call was executed');
  } finally {
    await restoreAuthority();
  }
}

/** Revokes the authority of a paused operation, resumes it, and checks that it does nothing more. */
async function revokeWhilePaused(fixture, revocation, subject, caller, interceptor) {
  const restoreAuthority = await revocation.apply(fixture, caller, subject);
  const isCommitted = interceptor.point === 'commit';
  const code = isCommitted ? undefined : await getExpectedCode(revocation, subject, caller);
  if (revocation.isUndone) await restoreAuthority();
  try {
    const revocationSeq = fixture.lastSeq;
    const wasAborted = interceptor.scope?.signal.aborted;
    interceptor.released.resolve();
    await withTimeout(interceptor.ended, 'the resumed operation');
    const outcome = await subject.outcome;
    // This reply arrives only after every write caused by resuming is synced.
    await fixture.away.human.call('record.write', { text: 'Done.' });

    assert.ok(!JSON.stringify(outcome).includes(POST_REMOVAL_TEXT), 'the caller read text posted after its removal');
    assert.ok(!interceptor.hasUnrecordedOutcome, "the effect's outcome wasn't recorded");
    if (isCommitted) assert.equal(outcome.code, undefined, "its last write was made, but it wasn't acknowledged");
    if (!code) return;
    assert.deepEqual(
      interceptor.activityAfterPause,
      [],
      `the operation continued with ${interceptor.activityAfterPause.join(', ')}`,
    );
    assert.notEqual(wasAborted, false, "the effect's signal wasn't aborted");
    if (!subject.job)
      assert.equal(outcome.code, code, `it was answered ${outcome.code ?? 'with a result'}, not ${code}`);
    const written = fixture
      .listRowsAfter(revocationSeq)
      .filter(({ actor, type }) => actor === `home/${caller.address}` && !OUTCOME_LOG_TYPES.test(type));
    assert.deepEqual(written, [], `it logged ${written.map(({ type }) => type)}`);
  } finally {
    // A job restarts with its team, and still needs its events published.
    if (subject.job) new WaitInterceptor(interceptor.name, undefined, interceptor.publishEvent);
    if (!revocation.isUndone) await restoreAuthority();
  }
}

async function runSweep(t, subjects, quickTrialCount) {
  const fixture = await AuthorizationFixture.open(t);
  // Make every lookup wait for a library sync, which is its longest code path.
  fixture.testEnv.host.libraries.getSyncWaitMs = () => 5000;
  const failures = [];
  const count = { points: 0, trials: 0 };
  for (const each of subjects) {
    const label = `${each.job ? `job ${each.job} of ` : ''}${each.name} (${each.kind})`;
    const address = `${each.job ? 'asker' : 'ann'}:${fixture.createUniqueName()}`;
    const subject = await runTrial(fixture, { ...each, ...getRights(each.name), address, isJob: Boolean(each.job) });
    const { message } = await subject.outcome;
    assert.equal(message, undefined, `The example of ${label} in bus/tests/trust/examples.ts is refused: ${message}`);
    count.points += subject.points.length;

    const trials = [...subject.points.keys()].flatMap((pauseIndex) =>
      listRevocations(subject).map((revocation) => ({ pauseIndex, revocation })),
    );
    const permanentRevocations = listRevocations(subject).filter(
      ({ isUndone, name }) => !isUndone && !/team down|replaced/.test(name),
    );
    if (each.job === 'approved-call')
      trials.push(...permanentRevocations.map((revocation) => ({ pauseIndex: UNDECIDED, revocation })));
    for (const { pauseIndex, revocation } of sampleUnlessSoak(trials, quickTrialCount, label)) {
      // Each trial claims the role, which on a fast machine would exceed the rate limit on claims.
      fixture.testEnv.clock.skip(200);
      await runTrial(fixture, subject, pauseIndex, async (trial, caller, interceptor) => {
        count.trials++;
        await (pauseIndex === UNDECIDED ? revokeBeforeApproval : revokeWhilePaused)(
          fixture,
          revocation,
          trial,
          caller,
          interceptor,
        ).catch((error) => {
          failures.push(
            `${label}, ${revocation.name} at wait ${pauseIndex} (${interceptor.point ?? 'asked'}): ${error.message.split('\n')[0]}`,
          );
        });
      });
    }
  }
  t.diagnostic(`${subjects.length} swept, at ${count.points} points, in ${count.trials} trials`);
  assert.deepEqual(failures, []);
  assert.deepEqual(fixture.testEnv.faults, []);
}

/** `USHER_ONLY=^room` sweeps only the calls whose names match. */
const filterSubjects = (subjects) => subjects.filter(({ name }) => name.match(process.env.USHER_ONLY ?? ''));

function listCallsByKind(...kinds) {
  const requireRights = ({ name }) =>
    name in RIGHTS ? getRights(name) : assert.fail(`${name} needs the rows that bus/tests/matrix.test.ts names.`);
  return filterSubjects(
    callTable.calls.flatMap((call) =>
      requireRights(call)
        .kinds.filter((kind) => kinds.includes(kind))
        .map((kind) => ({ name: call.name, kind })),
    ),
  );
}

test("an agent's call does nothing more once its authority is gone", (t) => runSweep(t, listCallsByKind('launch'), 1));

test("a guest's or a gateway's call does nothing more once its authority is gone", (t) =>
  runSweep(t, listCallsByKind('guest', 'gateway'), 1));

test("a human's, reader's or tester's call does nothing more once its authority is gone", (t) =>
  runSweep(t, listCallsByKind('human', 'reader', 'tester'), 1));

test('a job does nothing more once its authority is gone', (t) => {
  const subjects = [...callTable.jobs.keys()].flatMap((job) => {
    assert.ok(JOBS[job], `In bus/tests/sweep.test.ts, add to JOBS the calls that begin it: '${job}': ['CALL'].`);
    return sampleUnlessSoak(JOBS[job], 8, job).map((name) => ({ name, kind: 'launch', job }));
  });
  return runSweep(t, filterSubjects(subjects), 2);
});
