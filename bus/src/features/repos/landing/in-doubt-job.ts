import type { Context } from '../../../broker/context.ts';
import { type Steps, sleep } from '../../../broker/effects.ts';
import type { Job } from '../../../broker/jobs.ts';
import type { WireError } from '../../../protocol/errors.ts';
import { runRepoEffect } from '../projects.ts';
import {
  findLanding,
  type Landing,
  notifyLandingAsker,
  recordLanded,
  recordLandingFailure,
  toRefMove,
} from './landing-record.ts';

const FIRST_RETRY_MS = 1000;
const MAX_RETRY_MS = 60_000;

/**
 * Determines whether an interrupted ref update succeeded. Queries the remote recorded in `landing`, regardless of the
 * current team file, and retries with exponential backoff until it responds.
 */
export function* hasMoved(ctx: Context, landing: Landing): Steps<boolean> {
  const move = toRefMove(landing);
  const project = { name: landing.project, remote: landing.remote, branch: move.branch };
  for (let backoffMs = FIRST_RETRY_MS; ; backoffMs = Math.min(2 * backoffMs, MAX_RETRY_MS)) {
    try {
      return yield* runRepoEffect(ctx, project, ({ repos }, repo) => repos.hasMoved(repo, move));
    } catch {
      const text = `The remote can't be read, so usher can't tell yet how job ${landing.job} ended. Wait for more mail.`;
      if (backoffMs === FIRST_RETRY_MS) notifyLandingAsker(ctx, landing, text, { state: 'moving' });
      yield* sleep(backoffMs);
    }
  }
}

/** Resolves a landing that was refused or failed during its ref update. Runs as usher, so a halt does not stop it. */
export const landingInDoubtJob: Job<{ job: string; cause: WireError }> = {
  name: 'land-in-doubt',
  plan: (_, { input: { job, cause } }) => ({
    args: undefined,
    work: {
      name: 'land-in-doubt',
      *run(ctx) {
        const landing = findLanding(ctx, job) as Landing;
        if (landing.stage !== 'moving') return;
        if (yield* hasMoved(ctx, landing)) recordLanded(ctx, job);
        else recordLandingFailure(ctx, job, cause);
      },
    },
  }),
  onFailed(ctx, { input }, { code, message }) {
    recordLandingFailure(ctx, input.job, {
      code,
      message: `Whether the target moved is unknown: fetch and look. ${message}`,
    });
  },
};
