// Agents can message each other indefinitely within every rate limit, so turns since the last human action are capped.
import { type Context, createCaller } from '../../broker/context.ts';
import type { Decision, DecisionKind } from '../../broker/decision-kind.ts';
import { qualifyAddress } from '../../team/names.ts';
import { findDecision, raiseDecision, settleDecision } from '../decisions/index.ts';
import { sendSystemMessage } from '../mail/index.ts';

interface LoopLimitState {
  /** The `seq` of the last known counter reset. A later reset is searched for only when the limit is reached. */
  since: number;
  /** The id of the pause decision, or null if the team is not paused. */
  pause: string | null;
}

declare module '../../broker/decision-kind.ts' {
  interface DecisionTypes {
    pause: { subject: { turns: number } };
  }
}

export const pauseDecision: DecisionKind<{ turns: number }> = {
  name: 'pause',
  summarize: ({ turns }) => `Let the agents go on, after ${turns} turns with no word from you and nothing landed?`,
};

/** Announced when a pause begins or ends. */
export function getPauseTopic(team: string): string {
  return `pause ${team}`;
}

function loadLoopLimitState({ store, caller }: Context): LoopLimitState {
  return store.get('SELECT since, pause FROM attention WHERE team = ?', caller.team) ?? { since: 0, pause: null };
}

function saveLoopLimitState({ store, caller }: Context, { since, pause }: LoopLimitState): void {
  store.run('INSERT OR REPLACE INTO attention (team, since, pause) VALUES (?, ?, ?)', caller.team, since, pause);
}

/** Returns the last `seq` after `seq` at which the human sent text, approved or resumed, or a branch landed. */
function findLastHumanAction({ store, caller }: Context, seq: number): number | undefined {
  const sql = `SELECT seq FROM log WHERE team = ? AND seq > ? AND (type = 'land.done' OR actor = ? AND
               (type IN ('decision.approved', 'team.resume') OR body IS NOT NULL AND type <> 'refusal'))
               ORDER BY seq DESC LIMIT 1`;
  return store.get<{ seq: number }>(sql, caller.team, seq, qualifyAddress(caller.team, 'human'))?.seq;
}

function isLimitReached({ store, team }: Context, since: number): boolean {
  const sql = 'SELECT 1 FROM turns WHERE team = ? AND unattended AND seq > ? LIMIT 1 OFFSET ?';
  return store.get(sql, team.name, since, team.max_unattended_turns - 1) !== undefined;
}

/** Returns the id of the pause decision, or null if the team is not paused. */
export function findPauseDecision(ctx: Context): string | null {
  return loadLoopLimitState(ctx).pause;
}

export function formatPauseAdvice(pause: string): string {
  return `The agents are paused. Any word from you, \`usher resume\` or \`usher approve ${pause}\` lets them go on.`;
}

/**
 * Called when a turn is due. At `max_unattended_turns`, pauses the team and raises a decision. Returns whether it is
 * paused.
 */
export function pauseIfDue(ctx: Context): boolean {
  const state = loadLoopLimitState(ctx);
  if (state.pause) return true;
  if (!isLimitReached(ctx, state.since)) return false;
  const since = findLastHumanAction(ctx, state.since) ?? state.since;
  saveLoopLimitState(ctx, { since, pause: null });
  if (!isLimitReached(ctx, since)) return false;

  const { team } = ctx.caller;
  const turns = ctx.team.max_unattended_turns;
  const { id } = raiseDecision(ctx.impersonateCaller(createCaller(team, 'usher')), pauseDecision, {
    subject: { turns },
  });
  const explanation = `There have been ${turns} turns with no word from you and nothing landed; \`usher log\` shows them.`;
  sendSystemMessage(ctx, qualifyAddress(team, 'human'), {
    text: `${explanation} ${formatPauseAdvice(id)}`,
    class: 'BLOCK',
    ref: id,
  });
  saveLoopLimitState(ctx, { since, pause: id });
  ctx.store.announce(getPauseTopic(team));
  return true;
}

/**
 * Ends the pause if the human has acted after `seq`, or the limit was raised. Returns whether the team is still paused.
 */
export function reviewPause(ctx: Context, seq: number): boolean {
  const { since, pause } = loadLoopLimitState(ctx);
  if (!pause) return false;
  const humanActionSeq = findLastHumanAction(ctx, Math.max(since, seq));
  if (humanActionSeq === undefined && isLimitReached(ctx, since)) return true;
  saveLoopLimitState(ctx, { since: humanActionSeq ?? since, pause: null });
  settleDecision(ctx, findDecision(ctx.store, pause) as Decision, 'withdrawn');
  ctx.store.announce(getPauseTopic(ctx.caller.team));
  return false;
}
