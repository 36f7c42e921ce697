import type { Context } from '../../../broker/context.ts';
import type { RefMove } from '../../../ports/repos.ts';
import type { WireError } from '../../../protocol/errors.ts';
import type { LandingProgress } from '../../../protocol/message-facts.ts';
import { listProjectInputs } from '../../../team/fingerprints.ts';
import { findDecision, settleDecision } from '../../decisions/index.ts';
import { sendSystemMessage } from '../../mail/index.ts';
import { hashSettings, linkTrail, type Project } from '../projects.ts';

/** In `moving`, the target may or may not have the commit. `landed` and `failed` are terminal. */
export type LandingStage = 'gates' | 'deciding' | 'moving' | 'landed' | 'failed';

export interface Landing {
  job: string;
  asker: string;
  project: string;
  commit_id: string;
  task: string | null;
  remote: string;
  /** The target branch, and its tip when the gates ran or the ref update began. */
  branch: string | null;
  base: string | null;
  terms: string;
  stage: LandingStage;
  decision: string | null;
}

/** Returns a fingerprint of the project settings on which a landing's gates and approval depend. */
export function getLandingFingerprint(project: Project): string {
  return hashSettings(listProjectInputs(project, 'landing'));
}

export function findLanding({ store, caller }: Context, jobOrDecision: string): Landing | undefined {
  const sql = 'SELECT * FROM landings WHERE (job = ? OR decision = ?) AND +team = ?';
  return store.get(sql, jobOrDecision, jobOrDecision, caller.team);
}

export function listOpenLandings({ store, caller }: Context): Landing[] {
  const sql = `SELECT * FROM landings INDEXED BY landings_open WHERE team = ? AND stage NOT IN ('landed', 'failed')`;
  return store.all(sql, caller.team);
}

export function beginLanding(
  ctx: Context,
  request: { job: string; project: Project; commit: string; task?: string },
): void {
  const { job, project, commit, task } = request;
  const { team, who } = ctx.caller;
  ctx.store.run(
    `INSERT INTO landings (job, team, asker, project, commit_id, task, remote, branch, base, terms, stage, decision)
     VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL, ?, 'gates', NULL)`,
    job,
    team,
    who,
    project.name,
    commit,
    task ?? null,
    project.remote,
    getLandingFingerprint(project),
  );
  linkTrail(ctx, job, commit, task);
  linkTrail(ctx, commit, job, task);
  ctx.log({ type: 'land.begin', ref: job, facts: { job, project: project.name, commit, task } });
}

/** Applies `change` to both `landing` and its row. */
export function updateLanding(ctx: Context, landing: Landing, change: Partial<Landing>): void {
  const { job, branch, base, stage, decision } = Object.assign(landing, change);
  const sql = 'UPDATE landings SET branch = ?, base = ?, stage = ?, decision = ? WHERE job = ?';
  ctx.store.run(sql, branch, base, stage, decision, job);
}

export function toRefMove({ job, branch, base, commit_id }: Landing): RefMove {
  return { id: job, branch: branch as string, from: base as string, to: commit_id };
}

function getLandingFacts({ job, project, commit_id, task, decision }: Landing) {
  return { job, project, commit: commit_id, task: task ?? undefined, decision: decision ?? undefined };
}

/** Sends `text` to the landing's requester. */
export function notifyLandingAsker(ctx: Context, landing: Landing, text: string, facts: LandingProgress): void {
  sendSystemMessage(ctx, landing.asker, {
    text,
    class: 'RESULT',
    ref: landing.job,
    facts: { ...getLandingFacts(landing), ...facts },
  });
}

/** Loads the landing `job`, or returns undefined if it is in a terminal stage. */
function findUnfinishedLanding(ctx: Context, job: string): Landing | undefined {
  const landing = findLanding(ctx, job);
  return landing?.stage === 'landed' || landing?.stage === 'failed' ? undefined : landing;
}

export function recordLanded(ctx: Context, job: string): void {
  const landing = findUnfinishedLanding(ctx, job);
  if (!landing) return;
  const { commit_id: commit, project, branch, base } = landing;
  updateLanding(ctx, landing, { stage: 'landed' });
  ctx.log({ type: 'land.done', ref: job, facts: { ...getLandingFacts(landing), branch, base } });
  notifyLandingAsker(ctx, landing, `Landed: ${commit} is on ${branch} of "${project}" (job ${job}).`, {
    state: 'landed',
  });
}

export function recordLandingFailure(ctx: Context, job: string, error: WireError): void {
  const { code, message, reason, entry } = error as WireError & Pick<LandingProgress, 'reason' | 'entry'>;
  const landing = findUnfinishedLanding(ctx, job);
  if (!landing) return;
  updateLanding(ctx, landing, { stage: 'failed' });
  const decision = landing.decision === null ? undefined : findDecision(ctx.store, landing.decision);
  if (decision) settleDecision(ctx, decision, 'withdrawn');
  const body = ctx.broker.secrets.redact(message).split('\n', 1)[0];
  ctx.log({ type: 'land.failed', ref: job, facts: { ...getLandingFacts(landing), code, reason }, body });
  const retryAdvice = code === 'halted' ? ' Then ask again with working_land.' : '';
  const text = `Not landed: ${landing.commit_id} of "${landing.project}" (job ${job}, ${code}). ${message}${retryAdvice}`;
  notifyLandingAsker(ctx, landing, text, { state: 'failed', code, reason, entry });
}
