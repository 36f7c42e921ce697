import type { Context } from '../../broker/context.ts';
import { findClaim, findHandle } from '../../broker/handles.ts';
import { isHalted } from '../control/index.ts';
import { requireRole } from '../mail/index.ts';
import { formatBudgetAdvice, isOverBudget } from './budget.ts';
import { findPauseDecision, formatPauseAdvice } from './loop-limit.ts';
import { hasWakingMail, readUnhandledMail } from './pending-mail.ts';
import { getAgentRuntime, type LiveRun } from './run-registry.ts';

export interface AgentState {
  state:
    | LiveRun['state']
    | ('asleep' | 'queued' | 'retrying' | 'held' | 'manual')
    | ('failing' | 'halted' | 'paused' | 'over-budget' | 'stopped');
  /** An explanation for the human. */
  why?: string;
  /** Set if the agent's mail is blocked until the human acts. */
  stuck?: true;
}

/** Returns the run state of `address`, or the reason that it is not running. */
export function getAgentState(ctx: Context, address: string): AgentState {
  const { store } = ctx;
  const role = requireRole(ctx, address);
  const agent = getAgentRuntime(ctx, address);
  const { run, failures } = agent;
  const createStuckState = (state: AgentState['state'], explanation: string): AgentState => ({
    state,
    why: explanation,
    stuck: true,
  });
  if (run) return { state: run.state };
  if (isHalted(ctx)) return createStuckState('halted', '`usher resume` lets the team go on.');
  const holder = findHandle(store, findClaim(store, agent.who)?.handle ?? '');
  if (holder) {
    const holderLabel = holder.lifetime === 'run' ? '`usher run`' : `the handle ${holder.id}`;
    return { state: 'held', why: `It is held by ${holderLabel}, which reads its own mail.` };
  }
  if (!role.harness) return { state: 'manual', why: 'Its role has no `harness`, so usher does not launch it.' };
  if (!hasWakingMail(ctx, agent)) {
    for (const message of readUnhandledMail(store, agent.who)) {
      if (message.class !== 'REACTION') return createStuckState('stopped', 'Its next mail wakes it.');
    }
    return { state: 'asleep' };
  }
  if (isOverBudget(ctx, role)) return createStuckState('over-budget', formatBudgetAdvice(role));
  if (failures)
    return failures.isReported
      ? createStuckState('failing', failures.reason)
      : { state: 'retrying', why: failures.reason };
  const pause = findPauseDecision(ctx);
  if (pause) return createStuckState('paused', formatPauseAdvice(pause));
  return { state: 'queued', why: `The team may have ${ctx.team.max_runs} runs at once (\`max_runs\`).` };
}
