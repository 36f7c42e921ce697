import type { Context } from '../../broker/context.ts';
import { splitAddress } from '../../team/names.ts';
import { getInboxCursors } from '../mail/index.ts';
import { findTurnRoute } from './reply-routing.ts';
import { getAgentRuntime } from './run-registry.ts';
import { type AgentState, getAgentState } from './state.ts';

/**
 * An agent that has not finished handling the human's message. It is `waiting` for a job, or `asking` for a decision.
 */
export interface PendingWork extends Omit<AgentState, 'state'> {
  address: string;
  state: AgentState['state'] | 'waiting' | 'asking';
}

interface PendingDecision {
  id: string;
  seq: number;
  arbiter: string | null;
  /** The id of the job that raised the decision, if any. */
  job: string | null;
}

/** Returns the agent that started the job or decision `ref`, if the human's message `root` caused it. */
function findInitiator({ store }: Context, ref: string, root: number): string | undefined {
  const sql = 'SELECT seq, actor FROM log WHERE ref = ? ORDER BY seq LIMIT 1';
  const firstRow = store.get<{ seq: number; actor: string }>(sql, ref);
  const isCausedByRoot = firstRow && findTurnRoute(store, firstRow.actor, firstRow.seq)?.roots.includes(root);
  return isCausedByRoot ? splitAddress(firstRow.actor).address : undefined;
}

/** A decision is attributed to its arbiter until the arbiter's turn on the notification ends, and then to the human. */
function toPendingDecisionWork(ctx: Context, asker: string, { id, seq, arbiter }: PendingDecision): PendingWork {
  const role = ctx.team.roles.get(ctx.team.arbiters.get(arbiter ?? '') ?? '');
  if (role?.harness) {
    const { who, run } = getAgentRuntime(ctx, role.name);
    const isArbiterBusy = getInboxCursors(ctx.store, who).acked <= seq || run?.state === 'working';
    if (isArbiterBusy) return { address: role.name, ...getAgentState(ctx, role.name) };
  }
  return { address: asker, state: 'asking', why: `${id} waits for you: \`usher approve ${id}\`.`, stuck: true };
}

/** Lists the jobs and decisions caused by the human's message `root`. They continue after all turns have ended. */
export function listPendingWork(ctx: Context, root: number): PendingWork[] {
  const { store, caller } = ctx;
  const decisions = store.all<PendingDecision>(
    `SELECT id, decisions.seq, arbiter, subject ->> 'job' AS job FROM decision_teams JOIN decisions ON id = decision
     WHERE team = ? AND decision_teams.seq > ? AND decides AND state = 'pending'`,
    caller.team,
    root,
  );
  const jobs = store.all<{ ref: string }>(
    `SELECT coalesce(input ->> 'job', input ->> 'decision', id) AS ref FROM jobs WHERE team = ?`,
    caller.team,
  );
  const busy: PendingWork[] = [];
  for (const decision of decisions) {
    const asker = findInitiator(ctx, decision.job ?? decision.id, root);
    if (asker) busy.push(toPendingDecisionWork(ctx, asker, decision));
  }
  for (const { ref } of jobs.filter(({ ref }) => !decisions.some(({ job }) => job === ref))) {
    const address = findInitiator(ctx, ref, root);
    if (address) busy.push({ address, state: 'waiting' });
  }
  return busy;
}
