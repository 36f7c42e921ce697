import type { Operation } from '../../broker/call.ts';
import { type Context, createCaller } from '../../broker/context.ts';
import { HostResource, runEffect, type Steps, waitFor } from '../../broker/effects.ts';
import type { ExecutionResult } from '../../broker/execution.ts';
import { claimAddress, findClaim, type Handle, mintHandle, revokeHandle } from '../../broker/handles.ts';
import type { Run } from '../../ports/launcher.ts';
import { type ErrorCode, Refusal } from '../../protocol/errors.ts';
import { RUN_LIMITS } from '../../protocol/limits/runs.ts';
import type { Role } from '../../team/team.ts';
import { createTurnCursors, getInboxTopics } from '../mail/index.ts';
import { isOverBudget } from './budget.ts';
import { buildRoleSpec, prepareRunSpec } from './launch/spec.ts';
import { pauseIfDue } from './loop-limit.ts';
import { hasWakingMail } from './pending-mail.ts';
import { recordRunFailure } from './retry-backoff.ts';
import { recordRunEventsOperation } from './run-events.ts';
import {
  type AgentRuntime,
  getAppliedTopic,
  getContentionTopic,
  getRunRegistry,
  type LiveRun,
  wakeQueuedAgents,
} from './run-registry.ts';
import { getBriefingFingerprint, getProcessFingerprint } from './settings.ts';
import { appendTranscript } from './transcript.ts';
import { beginTurn, closeTurn, endTurn } from './turn.ts';

interface Launch {
  agent: AgentRuntime;
  run: LiveRun;
}

/** Why a run ended. A failed run is retried with backoff. */
interface RunOutcome {
  reason: string;
  failed: boolean;
}

/** The refusals that end a run without counting as a harness failure. */
const INTERRUPTIONS: Partial<Record<ErrorCode, string>> = {
  halted: 'The team was halted.',
  stale: 'Its settings in the team file changed.',
  revoked: 'Its team or its role is gone.',
  'role-held': 'Another handle took the address.',
};

const createNormalOutcome = (reason: string): RunOutcome => ({ reason, failed: false });
const createFailedOutcome = (reason: string): RunOutcome => ({ reason, failed: true });

function setRunState(ctx: Context, run: LiveRun, state: LiveRun['state']): void {
  Object.assign(run, { state, since: ctx.now, lastEventAt: ctx.now });
}

/** One run of an agent. It is authorized as that agent, so revoking the agent's authority kills the process. */
const runOperation: Operation<Launch, RunOutcome, string> = {
  name: 'run',
  guard(ctx, { agent, run: { handle, state } }) {
    if (handle && state !== 'stopping' && findClaim(ctx.store, agent.who)?.handle !== handle.id) {
      throw new Refusal('not-holder', 'Its handle was revoked, or gave up the address.');
    }
    return getProcessFingerprint(ctx.team, ctx.role as Role);
  },
  getFingerprint: (fingerprint) => fingerprint,
  *run(ctx, launch) {
    const { agent, run } = launch;
    run.execution = ctx.execution;
    const { handle, socket } = yield* mintHandle(ctx, { kind: 'launch', address: agent.address, lifetime: 'launched' });
    ctx.defer((finalContext) => {
      finalContext.getTeamLocal(createTurnCursors).delete(handle.id);
      revokeHandle(finalContext, handle);
    });
    claimAddress(ctx, handle);
    run.handle = handle;
    ctx.getTeamLocal(createTurnCursors).set(handle.id, 0);
    const name = ctx.role?.harness as string;
    ctx.log({ type: 'run.start', facts: { harness: name, handle: handle.id } });
    appendTranscript(ctx, agent, { type: 'start', harness: name });

    const spec = yield* prepareRunSpec(ctx, agent.address, socket);
    const briefingFingerprint = getBriefingFingerprint(spec);
    const harness = yield* runEffect(
      async ({ launcher }, { signal }) => new HostResource(await launcher.start(spec, signal)),
    );
    ctx.spawn({
      caller: createCaller(ctx.caller.team, 'usher'),
      operation: recordRunEventsOperation,
      args: { agent, run, harness },
      mayStart() {
        if (agent.run !== run) return false;
        run.executionCount++;
        return true;
      },
      onEnd(finalContext) {
        run.exitReason ??= 'usher could not record its events.';
        releaseRunSlot(finalContext, launch);
      },
    });

    const outcome = yield* runTurns(ctx, launch, harness, briefingFingerprint);
    setRunState(ctx, run, 'stopping');
    revokeHandle(ctx, handle);
    yield* harness.use((process) => process.stop());
    return outcome;
  },
};

function* runTurns(
  ctx: Context,
  launch: Launch,
  harness: HostResource<Run>,
  briefingFingerprint: string,
): Steps<RunOutcome> {
  const { agent, run } = launch;
  const { store, caller } = ctx;
  const handle = run.handle as Handle;
  for (;;) {
    const role = ctx.role as Role;
    const isFirstTurn = run.state === 'starting';
    const reason =
      run.stopReason ?? run.exitReason ?? (isFirstTurn ? undefined : findStopReason(ctx, briefingFingerprint));
    if (reason !== undefined) return createNormalOutcome(reason);
    if (!hasWakingMail(ctx, agent)) {
      const remainingMs = run.since + role.idle_seconds * 1000 - ctx.now;
      if (isFirstTurn || remainingMs <= 0) return createNormalOutcome('It was idle.');
      const eventTopics = [agent.topic, getContentionTopic(caller.team), getAppliedTopic(caller.team)];
      yield* waitFor([...getInboxTopics(store, agent.who), ...eventTopics], remainingMs);
      continue;
    }
    if (isOverBudget(ctx, role)) return createNormalOutcome('Its token budget is spent.');
    if (pauseIfDue(ctx)) return createNormalOutcome('The team is paused.');

    const { seq, text, messages } = beginTurn(ctx, agent, handle);
    Object.assign(run, { turn: seq, turnEnd: undefined });
    setRunState(ctx, run, 'working');
    yield* harness.use((process) => process.turn(text, messages));
    while (!run.turnEnd) {
      if (run.stopReason) return createNormalOutcome(run.stopReason);
      // A program that exits after each turn may be exiting as the next turn is sent, so only a first turn counts as
      // failed.
      if (run.exitReason !== undefined) return { reason: run.exitReason, failed: isFirstTurn };
      const remainingMs = run.lastEventAt + RUN_LIMITS.silentMs - ctx.now;
      if (remainingMs <= 0)
        return createFailedOutcome(`It reported nothing for ${RUN_LIMITS.silentMs / 60_000} minutes.`);
      yield* waitFor([agent.topic], remainingMs);
    }
    if (run.turnEnd.error !== undefined) {
      if (run.turnEnd.kept) run.keptUpTo = messages.at(-1)?.seq;
      return createFailedOutcome(run.turnEnd.error);
    }
    endTurn(ctx, handle, seq, run.turnEnd.text);
    run.turn = undefined;
    run.persistentError = undefined;
    agent.failures = undefined;
    setRunState(ctx, run, 'idle');
  }
}

function findStopReason(ctx: Context, briefingFingerprint: string): string | undefined {
  if (getBriefingFingerprint(buildRoleSpec(ctx, ctx.caller.address)) !== briefingFingerprint)
    return 'Its prompt or its tools changed.';
  return getRunRegistry(ctx).isContended(ctx.team.max_runs) ? 'Its slot was needed by a queued agent.' : undefined;
}

function toRunOutcome(run: LiveRun, result: ExecutionResult): RunOutcome {
  if (result.ok) return result.value as RunOutcome;
  const interruption = run.stopReason ?? INTERRUPTIONS[result.error.code];
  if (interruption) return createNormalOutcome(interruption);
  return { reason: result.error.message, failed: run.state !== 'idle' };
}

/** Frees the slot only when both executions have ended, so an address never has two processes. */
function releaseRunSlot(ctx: Context, { agent, run }: Launch): void {
  run.executionCount--;
  if (run.executionCount === 0) {
    agent.run = undefined;
    getRunRegistry(ctx).running.delete(agent);
  }
  ctx.store.announce(agent.topic);
  wakeQueuedAgents(ctx);
}

/** Assigns the agent a slot, and starts its run after this step commits. */
export function launch(ctx: Context, agent: AgentRuntime): void {
  const registry = getRunRegistry(ctx);
  const slots = ctx.team.max_runs;
  const run: LiveRun = { state: 'starting', since: ctx.now, lastEventAt: ctx.now, executionCount: 1 };
  ctx.spawn({
    caller: createCaller(ctx.caller.team, 'agent', agent.address),
    operation: runOperation,
    args: { agent, run },
    mayStart() {
      if (agent.run || !registry.queue.has(agent) || !registry.hasSlotFor(agent, slots)) return false;
      agent.run = run;
      registry.queue.delete(agent);
      registry.running.add(agent);
      return true;
    },
    onEnd(finalContext, result) {
      const { reason: outcomeReason, failed } = toRunOutcome(run, result);
      const reason = finalContext.broker.secrets.redact((failed && run.persistentError) || outcomeReason);
      const isPersistent = run.state === 'starting' || run.persistentError !== undefined;
      run.state = 'stopping';
      releaseRunSlot(finalContext, { agent, run });
      if (failed) recordRunFailure(finalContext, agent, reason, isPersistent, run.keptUpTo);
      // The reason may contain host paths, so it is omitted from the log, which the agent can read.
      const seq = finalContext.log({ type: 'run.end', facts: { failed } });
      if (run.turn !== undefined) closeTurn(finalContext, run.turn, seq);
      appendTranscript(finalContext, agent, { type: 'end', reason, failed });
    },
  });
}
