import type { Operation } from '../../../broker/call.ts';
import { type Context, createCaller } from '../../../broker/context.ts';
import type { Decision } from '../../../broker/decision-kind.ts';
import { type Steps, waitFor } from '../../../broker/effects.ts';
import { type Job, startJob } from '../../../broker/jobs.ts';
import type { CommitRange, Target } from '../../../ports/repos.ts';
import { Refusal } from '../../../protocol/errors.ts';
import { formatCount } from '../../../protocol/format.ts';
import { KiB } from '../../../protocol/limits/core.ts';
import { getRoleName, qualifyAddress } from '../../../team/names.ts';
import { findDecision, getDecisionsTopic, raiseDecision, settleDecision } from '../../decisions/index.ts';
import { getTextTail } from '../excerpts.ts';
import { type GateResult, planGatesAtCommit, runGates } from '../gates.ts';
import { findProject, hashSettings, linkTrail, type Project, runRepoEffect, syncTargetBranch } from '../projects.ts';
import { checkGatesRemain, getProtectionRules, listProtectedChanges } from '../protected-paths.ts';
import { wasPushed } from '../pushed.ts';
import { describeExit } from '../workspace.ts';
import { hasMoved, landingInDoubtJob } from './in-doubt-job.ts';
import {
  findLanding,
  getLandingFingerprint,
  type Landing,
  recordLanded,
  recordLandingFailure,
  toRefMove,
  updateLanding,
} from './landing-record.ts';
import { buildLandingSubject, landDecision } from './review.ts';

/** The maximum number of failed gates whose output is mailed. */
const MAX_MAILED_OUTPUTS = 3;
/** The total size of those outputs, so that an outcome fits in one message. */
const OUTPUT_BYTES = 16 * KiB;

const landingOperation: Operation<string, void, { project: Project; protectionRules: string }> = {
  name: 'working.land',
  verb: 'land',
  asksItself: true,
  guard(ctx, job) {
    const landing = findLanding(ctx, job) as Landing;
    const project = findProject(ctx, landing.project);
    if (getLandingFingerprint(project) !== landing.terms) {
      throw new Refusal(
        'stale',
        `The human changed "${project.name}" in usher.yaml meanwhile. Use working_land again.`,
      );
    }
    if (landing.stage === 'moving' && !isAllowed(ctx, landing)) throw createDeciderChangedError();
    return { project, protectionRules: JSON.stringify(getProtectionRules(ctx.team, project)) };
  },
  getFingerprint: ({ protectionRules }) => protectionRules,
  *run(ctx, job, { project }) {
    const landing = findLanding(ctx, job) as Landing;
    if (landing.stage === 'landed') return;
    // The stage stays `moving`, since the server may still complete the interrupted push: any failure must query it
    // again.
    const wasInterrupted = landing.stage === 'moving';
    if (wasInterrupted && (yield* hasMoved(ctx, landing))) return recordLanded(ctx, job);
    if (landing.stage === 'gates') yield* requirePassingGates(ctx, project, landing);

    let tip = yield* checkTarget(ctx, project, landing);
    let protectedPaths = yield* inspectChange(ctx, project, { base: tip, commit: landing.commit_id });
    // The target may advance to an ancestor of this commit meanwhile, which changes the diff to approve.
    while (!isAllowed(ctx, landing, protectedPaths)) {
      if (wasInterrupted) throw createProtectedPathsError(protectedPaths);
      yield* waitForApproval(ctx, project, landing, { tip, protectedPaths });
      const inspectedTip = tip;
      tip = yield* checkTarget(ctx, project, landing);
      if (tip !== inspectedTip)
        protectedPaths = yield* inspectChange(ctx, project, { base: tip, commit: landing.commit_id });
      if (!isAllowed(ctx, landing)) throw createDeciderChangedError();
    }
    updateLanding(ctx, landing, { stage: 'moving', base: tip });
    yield* moveTargetBranch(ctx, project, landing, wasInterrupted);
  },
};

/**
 * Lands one exact commit: runs the gates, gets approval if `land` is under `ask` or a protected path changes, and
 * fast-forwards the target.
 */
export const landingJob: Job<null> = {
  name: 'land',
  plan: (_, { id }) => ({ work: landingOperation as Operation, args: id }),
  // A landing that waits for its decision has no operation in progress for a halt to abort.
  isPostponedByHalt(ctx, { id }) {
    const decision = findLanding(ctx, id)?.decision;
    return Boolean(decision && findDecision(ctx.store, decision)?.state === 'pending');
  },
  onFailed(ctx, { id }, refusal) {
    if (findLanding(ctx, id)?.stage !== 'moving') return recordLandingFailure(ctx, id, refusal.toJSON());
    startJob(ctx, landingInDoubtJob, { job: id, cause: refusal.toJSON() }, createCaller(ctx.caller.team, 'usher'));
  },
};

function* requirePassingGates(ctx: Context, project: Project, landing: Landing): Steps<void> {
  const { job, commit_id: commit } = landing;
  const target = yield* syncTargetBranch(ctx, project, 'exact');
  yield* checkFastForward(ctx, project, target, commit);
  if (!wasPushed(ctx, commit)) throw new Refusal('not-found', 'No pushed branch has had it. Use working_push first.');
  updateLanding(ctx, landing, { branch: target.branch, base: target.tip });
  const failures = (yield* runGates(ctx, { project, target, commit, job })).filter(({ code }) => code !== 0);
  if (failures.length > 0) throw createGateFailureError(failures);
  updateLanding(ctx, landing, { stage: 'deciding' });
}

/** Throws if the commit removes a gate. Returns the protected paths that it changes. */
function* inspectChange(ctx: Context, project: Project, range: CommitRange): Steps<string[]> {
  yield* checkGatesRemain(ctx, project, range);
  return yield* listProtectedChanges(ctx, project, range);
}

function* containsCommit(ctx: Context, project: Project, commit: string, ancestor: string): Steps<boolean> {
  return yield* runRepoEffect(ctx, project, ({ repos }, repo) => repos.contains(repo, commit, ancestor));
}

function* checkFastForward(ctx: Context, project: Project, { branch, tip }: Target, commit: string): Steps<void> {
  if (tip !== commit && (yield* containsCommit(ctx, project, commit, tip))) return;
  if (!(yield* containsCommit(ctx, project, tip, commit))) throw createRebaseRequiredError(branch);
  throw new Refusal('conflict', `${branch} has this commit already, so there is nothing to do.`);
}

/**
 * Returns the target's tip. Since the gates ran, it may only have advanced to an ancestor of the landing's commit,
 * without changing a gate. Anything else throws, since it would land untested or unreviewed changes.
 */
function* checkTarget(ctx: Context, project: Project, landing: Landing): Steps<string> {
  const base = landing.base as string;
  const target = yield* syncTargetBranch(ctx, project, 'exact');
  const { branch, tip } = target;
  if (tip === base) return tip;
  yield* checkFastForward(ctx, project, target, landing.commit_id);
  if (!(yield* containsCommit(ctx, project, tip, base))) {
    const rebase = `git rebase --onto origin/${branch} ${base}`;
    throw createRebaseRequiredError(
      branch,
      `${branch} was reset to ${tip}, and this would restore what it dropped.`,
      rebase,
    );
  }
  const tipGates = yield* planGatesAtCommit(ctx, project, tip);
  const baseGates = yield* planGatesAtCommit(ctx, project, base);
  if (hashSettings(tipGates) === hashSettings(baseGates)) return tip;
  throw new Refusal('stale', `The gates on ${branch} changed after they had run. Use working_land again.`);
}

/** Returns who must approve the caller's landing, or undefined if nobody must. */
function findDecider(ctx: Context, protectedPaths: readonly string[]): string | undefined {
  return protectedPaths.length > 0 ? 'human' : ctx.role?.ask.get('land');
}

/** Whether the landing needs no decision, or was approved by its current decider. */
function isAllowed(ctx: Context, landing: Landing, protectedPaths: readonly string[] = []): boolean {
  const decider = findDecider(ctx, protectedPaths);
  if (landing.decision === null) return decider === undefined;
  const { state, settledBy } = findDecision(ctx.store, landing.decision) as Decision;
  const { name, arbiters } = ctx.team;
  const arbiterRole = decider === 'human' ? undefined : arbiters.get(decider ?? '');
  const deciders = ['human', arbiterRole ?? 'human'].map((address) => qualifyAddress(name, address));
  return state === 'approved' && (decider === undefined || deciders.includes(getRoleName(settledBy ?? '')));
}

function* waitForApproval(
  ctx: Context,
  project: Project,
  landing: Landing,
  { tip, protectedPaths }: { tip: string; protectedPaths: string[] },
): Steps<void> {
  const { job, commit_id: commit, task } = landing;
  const previousDecision = landing.decision === null ? undefined : findDecision(ctx.store, landing.decision);
  // An arbiter's decision can't cover protected paths, so one that is pending or approved is replaced by the human's.
  if (
    previousDecision?.arbiter &&
    protectedPaths.length > 0 &&
    ['pending', 'approved'].includes(previousDecision.state)
  ) {
    const note = 'The commit changes protected paths, so the human is asked instead.';
    settleDecision(ctx.impersonateCaller(createCaller(ctx.caller.team, 'usher')), previousDecision, 'withdrawn', note);
    updateLanding(ctx, landing, { decision: null });
  }
  if (landing.decision === null) {
    updateLanding(ctx, landing, { base: tip });
    const subject = yield* buildLandingSubject(ctx, project, landing, protectedPaths);
    const { id } = raiseDecision(ctx, landDecision, { subject, decider: findDecider(ctx, protectedPaths) });
    updateLanding(ctx, landing, { decision: id });
    linkTrail(ctx, id, job, commit, task);
    linkTrail(ctx, job, id);
    linkTrail(ctx, commit, id);
  }
  for (;;) {
    const { id, state } = findDecision(ctx.store, landing.decision as string) as Decision;
    if (state === 'approved') return;
    if (state !== 'pending') {
      throw new Refusal('not-permitted', `Decision ${id} is ${state}. Deal with the reason before you ask again.`);
    }
    yield* waitFor([getDecisionsTopic(ctx.caller.team)]);
  }
}

/**
 * The executor authorizes in the same tick in which this effect starts, and aborts it on a halt while still possible.
 */
function* moveTargetBranch(ctx: Context, project: Project, landing: Landing, wasInterrupted: boolean): Steps<void> {
  try {
    yield* runRepoEffect(
      ctx,
      project,
      ({ repos }, repo) => repos.move(repo, toRefMove(landing)),
      (finalContext, { ok }) => ok && recordLanded(finalContext, landing.job),
    );
  } catch (error) {
    if (!(error instanceof Refusal) || error.code !== 'stale') throw error;
    const refusal = createRebaseRequiredError(landing.branch as string);
    if (wasInterrupted) throw refusal;
    // Another commit won the race, so this one definitely did not land.
    recordLandingFailure(ctx, landing.job, refusal.toJSON());
  }
}

function createRebaseRequiredError(
  branch: string,
  explanation = `${branch} has moved on, so this is not a fast-forward.`,
  rebase = `git rebase origin/${branch}`,
): Refusal {
  const steps = `use working_fetch, run \`${rebase}\` on your branch, then use working_push, and working_land`;
  return new Refusal('stale', `${explanation} Your work is kept. To land it, ${steps} with the new commit.`);
}

function createDeciderChangedError(): Refusal {
  return new Refusal('stale', 'The human changed who approves your landings meanwhile. Use working_land again.');
}

function createProtectedPathsError(paths: readonly string[]): Refusal {
  const cause = `The commit changes ${formatCount(paths.length, 'protected path')}, and the human has not approved it.`;
  return new Refusal('stale', `${cause} Use working_land again.`, { reason: 'protected-paths' });
}

function createGateFailureError(failures: GateResult[]): Refusal {
  const bytesPerOutput = Math.floor(OUTPUT_BYTES / Math.min(failures.length, MAX_MAILED_OUTPUTS));
  const parts = failures.map((failure, i) => {
    const summary = `${failure.gate} ${describeExit(failure)}`;
    return i < MAX_MAILED_OUTPUTS && failure.output.trim()
      ? `${summary}. Its output:\n${getTextTail(failure.output.trimEnd(), bytesPerOutput)}`
      : `${summary}.`;
  });
  const count = failures.length === 1 ? 'A gate' : `${failures.length} gates`;
  const advice = 'Fix the cause, commit, then use working_push, and working_land with the new commit.';
  return new Refusal('conflict', [`${count} failed. ${advice}`, ...parts].join('\n\n'));
}
