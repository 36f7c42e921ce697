import type { Context } from '../../broker/context.ts';
import { runEffect, type Steps, waitFor } from '../../broker/effects.ts';
import { claimAddress, findClaim, findHandle, mintHandle, revokeHandle } from '../../broker/handles.ts';
import { Refusal } from '../../protocol/errors.ts';
import { advanceInboxCursors, requireRole } from '../mail/index.ts';
import { buildRoleSpec } from './launch/spec.ts';
import { hasWakingMail, markStopped, readUnhandledMail } from './pending-mail.ts';
import { type AgentRuntime, getLastSeq, getRunRegistry, type LiveRun } from './run-registry.ts';

const STOP_REASON = 'The human stopped it.';

/**
 * Stops the agent's run, and prevents its pending mail from starting another. Returns whether there was anything to
 * stop.
 */
export function stopAgent(ctx: Context, agent: AgentRuntime, drop: boolean): boolean {
  const { store } = ctx;
  const { run, who, address } = agent;
  const holder = findHandle(store, findClaim(store, who)?.handle ?? '');
  const isDue = requireRole(ctx, address).harness !== undefined && hasWakingMail(ctx, agent);
  const dropped = drop ? Array.from(readUnhandledMail(store, who), ({ seq }) => seq) : [];
  if (!run && !isDue && holder?.lifetime !== 'run' && dropped.length === 0) return false;
  markStopped(store, who, getLastSeq(ctx));
  advanceInboxCursors(store, who, { acked: dropped.at(-1) });
  ctx.log({ type: 'run.stop', facts: { address, dropped: dropped.length } });
  if (holder?.lifetime === 'run') revokeHandle(ctx, holder);
  agent.failures = undefined;
  if (run) run.stopReason = STOP_REASON;
  // Cancel a starting run, since preparing a workspace can take minutes.
  ctx.afterCommit(() => run?.state === 'starting' && run.execution?.cancel(new Refusal('revoked', STOP_REASON)));
  store.announce(agent.topic);
  return true;
}

/** Waits until the run's process exits or the client disconnects. */
export function* waitForExit(agent: AgentRuntime, run: LiveRun | undefined): Steps<void> {
  while (run && run.executionCount > 0) {
    const wasAnnounced = yield* waitFor([agent.topic]);
    if (!wasAnnounced) return;
  }
}

/**
 * Deletes a stopped agent's conversation. Claims the address meanwhile, so that no run starts on a partial deletion.
 */
export function* forgetConversation(ctx: Context, address: string): Steps<void> {
  const { handle } = yield* mintHandle(ctx, { kind: 'launch', address, lifetime: 'launched' });
  ctx.defer((finalContext) => revokeHandle(finalContext, handle));
  claimAddress(ctx, handle);
  const spec = buildRoleSpec(ctx, address);
  yield* runEffect(({ launcher }) => launcher.forget(spec));
  ctx.log({ type: 'run.forget', facts: { address } });
}

/**
 * Frees `address` for the human by stopping its launched run. Throws `role-held` unless the run is idle or stopping.
 */
export function* releaseIfIdle(ctx: Context, address: string): Steps<void> {
  const agent = getRunRegistry(ctx).agents.get(address);
  const run = agent?.run;
  if (!run) return;
  if (run.state === 'starting' || run.state === 'working') {
    throw new Refusal(
      'role-held',
      `"${address}" is at work. Wait for its turn to end, or run \`usher stop ${address}\`.`,
    );
  }
  run.stopReason ??= 'The human took its address.';
  ctx.store.announce(agent.topic);
  yield* waitForExit(agent, run);
}
