import * as z from 'zod';
import { noArgs, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { defineFeature } from '../../broker/feature.ts';
import { Refusal } from '../../protocol/errors.ts';
import { LIMITS } from '../../protocol/limits/core.ts';
import { countInbox, listAgentAddresses, requireRole } from '../mail/index.ts';
import { getTokensUsed } from './budget.ts';
import { checkAgent, followRunCall, getRunLogCall } from './follow.ts';
import { findPauseDecision, pauseDecision } from './loop-limit.ts';
import { getAgentRuntime, getRunRegistry } from './run-registry.ts';
import { onApply, scheduleRuns } from './scheduler.ts';
import { getAgentState } from './state.ts';
import { forgetConversation, stopAgent, waitForExit } from './stop.ts';
import { createThreadCall } from './threads.ts';

declare module '../../broker/feature.ts' {
  interface StatusSections {
    runs: { running: number; queued: number; failing: string[]; pause: string | null };
  }
}

function describeRun(ctx: Context, address: string) {
  const { name, harness, tokens_per_day } = requireRole(ctx, address);
  const { who, run } = getAgentRuntime(ctx, address);
  const { state, why } = getAgentState(ctx, address);
  return {
    address,
    harness,
    state,
    // A harness's error text counts as a body, which a reader handle may not read.
    why: ctx.caller.kind === 'human' ? why : undefined,
    since: run && new Date(run.since).toISOString(),
    mail: countInbox(ctx.store, who, LIMITS.page),
    tokens: getTokensUsed(ctx, name),
    tokens_per_day,
  };
}

const listRunsCall = defineCall({
  name: 'run.list',
  handles: ['human', 'reader'],
  description: "Each address's state, its unhandled mail, and the tokens that its role has used in the last day.",
  args: noArgs,
  readOnly: true,
  *run(ctx) {
    return { agents: listAgentAddresses(ctx).map((address) => describeRun(ctx, address)) };
  },
});

const stopRunCall = defineCall({
  name: 'run.stop',
  handles: ['human'],
  description:
    "Ends an address's run, or every run, and returns once the processes are gone. Unhandled mail wakes nobody, and is given with the next; `drop` marks it as handled instead. With `forget`, the next run begins a new conversation.",
  args: z.strictObject({
    address: wordArg.optional(),
    drop: z.boolean().default(false),
    forget: z.boolean().default(false),
  }),
  guard(ctx, { address, forget }) {
    checkAgent(ctx, address);
    if (forget && address === undefined)
      throw new Refusal('invalid-request', '`forget` requires `address`. Name the agent whose conversation to delete.');
  },
  *run(ctx, { address, drop, forget }) {
    const agents = (address ? [address] : listAgentAddresses(ctx)).map((agentAddress) =>
      getAgentRuntime(ctx, agentAddress),
    );
    const stopped = agents.filter((agent) => stopAgent(ctx, agent, drop));
    for (const { agent, run } of stopped.map((agent) => ({ agent, run: agent.run }))) yield* waitForExit(agent, run);
    if (forget) yield* forgetConversation(ctx, address as string);
    return { stopped: stopped.map((agent) => agent.address) };
  },
});

export const runsFeature = defineFeature({
  calls: [createThreadCall, listRunsCall, stopRunCall, getRunLogCall, followRunCall],
  decisions: [pauseDecision],
  apply: onApply,
  runInBackground: scheduleRuns,
  *getStatus(ctx) {
    const { running, queue, agents } = getRunRegistry(ctx);
    const failing = [...agents.values()].filter(({ failures }) => failures?.isReported).map(({ address }) => address);
    return { runs: { running: running.size, queued: queue.size, failing, pause: findPauseDecision(ctx) } };
  },
});
