import type { Context } from '../../broker/context.ts';
import { RUN_LIMITS } from '../../protocol/limits/runs.ts';
import { qualifyAddress } from '../../team/names.ts';
import { sendSystemMessage } from '../mail/index.ts';
import { readUnhandledMail } from './pending-mail.ts';
import { type AgentRuntime, getLastSeq } from './run-registry.ts';

/**
 * Applies exponential backoff to the agent's next run. Notifies the human after repeated failures, or at once if
 * `isPersistent`.
 */
export function recordRunFailure(
  ctx: Context,
  agent: AgentRuntime,
  reason: string,
  isPersistent: boolean,
  retainedSeq = 0,
): void {
  const { address, failures: previous } = agent;
  const count = (previous?.count ?? 0) + 1;
  const retryAt = ctx.now + Math.min(RUN_LIMITS.firstRetryMs * 2 ** (count - 1), RUN_LIMITS.longestRetryMs);
  const isReported = previous?.isReported || isPersistent || count >= RUN_LIMITS.quietFailures;
  const keptUpTo = Math.max(retainedSeq, previous?.keptUpTo ?? 0);
  agent.failures = { count, reason, retryAt, isReported, keptUpTo, seq: getLastSeq(ctx) };
  if (!isReported || previous?.isReported) return;
  const summary = isPersistent ? `${address} cannot run` : `${address} has failed ${count} times in a row`;
  const advice = `Its mail is kept, and usher retries with exponential backoff. \`usher logs ${address}\` has more, and \`usher stop ${address}\` gives up.`;
  const text = `${summary}: ${reason}\n${advice}`;
  sendSystemMessage(ctx, qualifyAddress(ctx.caller.team, 'human'), { text, class: 'BLOCK', facts: { agent: address } });
}

/**
 * Returns the remaining backoff in milliseconds. Mail from the human resets it, since they have probably fixed the
 * cause.
 */
export function getBackoffMs({ store, now }: Context, agent: AgentRuntime): number {
  const { failures } = agent;
  if (!failures) return 0;
  for (const { seq, from } of readUnhandledMail(store, agent.who, failures.seq)) {
    failures.seq = seq;
    if (from !== 'human') continue;
    agent.failures = undefined;
    return 0;
  }
  return Math.min(Math.max(0, failures.retryAt - now), RUN_LIMITS.longestRetryMs);
}
