import type { Operation } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { type Steps, waitFor } from '../../broker/effects.ts';
import { findClaim } from '../../broker/handles.ts';
import { getRoleName } from '../../team/names.ts';
import type { Role } from '../../team/team.ts';
import { getHaltTopic, isHalted } from '../control/index.ts';
import { getInboxTopics, getThreadsTopic, listAgentAddresses } from '../mail/index.ts';
import { getMsUntilNextHour, isOverBudget, reportBudget } from './budget.ts';
import { getPauseTopic, pauseIfDue, reviewPause } from './loop-limit.ts';
import { hasWakingMail } from './pending-mail.ts';
import { getBackoffMs } from './retry-backoff.ts';
import { launch } from './run.ts';
import {
  type AgentRuntime,
  getAgentRuntime,
  getAppliedTopic,
  getContentionTopic,
  getLastSeq,
  getRunRegistry,
  wakeQueuedAgents,
} from './run-registry.ts';

const NO_TIMEOUT = Number.POSITIVE_INFINITY;
/** The interval at which an agent scheduler is restarted after it failed on a full disk. */
const RESTART_INTERVAL_MS = 10_000;

/** Returns the milliseconds to wait before queueing `agent` for a slot. An announcement may end the wait earlier. */
function getLaunchDelay(ctx: Context, agent: AgentRuntime, role: Role): number {
  if (isHalted(ctx) || findClaim(ctx.store, agent.who)) return NO_TIMEOUT;
  const isSpent = isOverBudget(ctx, role);
  reportBudget(ctx, role, isSpent);
  if (isSpent) return getMsUntilNextHour(ctx);
  return getBackoffMs(ctx, agent) || (pauseIfDue(ctx) ? NO_TIMEOUT : 0);
}

function setQueued(ctx: Context, agent: AgentRuntime, isQueued: boolean): void {
  const { queue, running } = getRunRegistry(ctx);
  if (queue.has(agent) === isQueued) return;
  if (isQueued) queue.add(agent);
  else queue.delete(agent);
  if (!isQueued) wakeQueuedAgents(ctx);
  else if (running.size + queue.size > ctx.team.max_runs) ctx.store.announce(getContentionTopic(ctx.caller.team));
}

/**
 * Launches one agent whenever it has mail and no run. One per agent, so the cost per message is independent of team
 * size.
 */
const scheduleAgentOperation: Operation<AgentRuntime> = {
  name: 'run.watch',
  *run(ctx, agent) {
    const { store, caller } = ctx;
    for (;;) {
      const role = ctx.team.roles.get(getRoleName(agent.address));
      if (!role?.harness) return;
      const topics = [agent.topic, getAppliedTopic(caller.team)];
      if (!agent.run) topics.push(...getInboxTopics(store, agent.who));
      agent.isDue = !agent.run && hasWakingMail(ctx, agent);
      if (agent.isDue) topics.push(getHaltTopic(caller.team), getPauseTopic(caller.team));
      const delayMs = agent.isDue ? getLaunchDelay(ctx, agent, role) : NO_TIMEOUT;
      setQueued(ctx, agent, delayMs === 0);
      if (delayMs === 0 && getRunRegistry(ctx).hasSlotFor(agent, ctx.team.max_runs)) launch(ctx, agent);
      yield* waitFor(topics, delayMs || NO_TIMEOUT);
    }
  },
};

function startAgentScheduler(ctx: Context, agent: AgentRuntime): void {
  ctx.spawn({
    caller: ctx.caller,
    operation: scheduleAgentOperation,
    args: agent,
    mayStart() {
      if (agent.hasScheduler) return false;
      agent.hasScheduler = true;
      return true;
    },
    onEnd(finalContext) {
      agent.hasScheduler = false;
      const wasQueued = getRunRegistry(finalContext).queue.delete(agent);
      if (wasQueued) wakeQueuedAgents(finalContext);
    },
  });
}

/** Keeps a scheduler running for each address that has a harness, and ends a pause when the human acts. */
export function* scheduleRuns(ctx: Context): Steps<void> {
  const { team } = ctx.caller;
  let reviewedSeq = 0;
  for (;;) {
    const addresses = listAgentAddresses(ctx).filter((address) => ctx.team.roles.get(getRoleName(address))?.harness);
    for (const agent of addresses.map((address) => getAgentRuntime(ctx, address))) {
      if (!agent.hasScheduler) startAgentScheduler(ctx, agent);
    }
    const isPaused = reviewPause(ctx, reviewedSeq);
    if (isPaused) reviewedSeq = getLastSeq(ctx);
    const topics = [getThreadsTopic(team), isPaused ? team : getPauseTopic(team)];
    yield* waitFor(topics, addresses.length > 0 ? RESTART_INTERVAL_MS : NO_TIMEOUT);
  }
}

/** Resets every agent's backoff, since a new team file or environment may have fixed the failure. */
export function onApply(ctx: Context): void {
  for (const agent of getRunRegistry(ctx).agents.values()) agent.failures = undefined;
  ctx.store.announce(getAppliedTopic(ctx.caller.team));
}
