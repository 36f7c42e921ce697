import { type Context, createCaller } from '../../broker/context.ts';
import { type Steps, waitFor } from '../../broker/effects.ts';
import { CLOCK_POLL_MS } from '../../protocol/limits/core.ts';
import { type DecisionRow, getDecisionsTopic, settleDecision, toDecision } from './decision-record.ts';

/**
 * Marks the team's overdue decisions as expired. Any code that reports a decision as expired calls this, so that the
 * decision stays expired if the clock is set back.
 *
 * @returns the next expiry time, or undefined if no decision is pending
 */
export function settleExpiredDecisions(ctx: Context): number | undefined {
  const { team } = ctx.caller;
  for (;;) {
    const row = ctx.store.get<DecisionRow>(
      `SELECT * FROM decisions WHERE state = 'pending'
       AND EXISTS (SELECT 1 FROM decision_teams WHERE team = ? AND seq = decisions.seq) ORDER BY expires LIMIT 1`,
      team,
    );
    if (!row || row.expires > ctx.now) return row?.expires;
    settleDecision(ctx.impersonateCaller(createCaller(team, 'usher')), toDecision(row), 'expired');
  }
}

/** Background task that expires each of the team's decisions at its deadline. */
export function* expireDecisions(ctx: Context): Steps<void> {
  for (;;) {
    const nextExpiry = settleExpiredDecisions(ctx);
    yield* waitFor([getDecisionsTopic(ctx.caller.team)], nextExpiry && Math.min(nextExpiry - ctx.now, CLOCK_POLL_MS));
  }
}
