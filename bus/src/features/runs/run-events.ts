import type { Operation } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import type { HostResource } from '../../broker/effects.ts';
import type { Run, RunEvent } from '../../ports/launcher.ts';
import { getRoleName } from '../../team/names.ts';
import { isOverBudget, spendTokens } from './budget.ts';
import type { AgentRuntime, LiveRun } from './run-registry.ts';
import { appendTranscript } from './transcript.ts';

function handleRunEvent(ctx: Context, agent: AgentRuntime, run: LiveRun, event: RunEvent): void {
  if (event.type === 'exit') {
    run.exitReason = event.reason;
    return;
  }
  appendTranscript(ctx, agent, event);
  if (event.type === 'turn-end' && run.turn !== undefined) run.turnEnd ??= event;
  if (event.type === 'notice' && event.lasting) run.persistentError = event.text;
  const role = getRoleName(agent.address);
  // The model call that exhausts the budget may be the turn's last, so the run is stopped only if it continues.
  if ((event.type === 'usage' || event.type === 'tool') && isOverBudget(ctx, ctx.team.roles.get(role))) {
    run.stopReason ??= 'Its token budget is spent.';
  }
  if (event.type === 'usage') spendTokens(ctx, role, event.input + event.output);
}

/**
 * Records a harness's events until its process exits. Runs as usher, so that it observes the exit of a halted run, and
 * never acts as the agent.
 */
export const recordRunEventsOperation: Operation<{ agent: AgentRuntime; run: LiveRun; harness: HostResource<Run> }> = {
  name: 'run.listen',
  *run(ctx, { agent, run, harness }) {
    while (run.exitReason === undefined) {
      const events = yield* harness.use((process, { signal }) => process.next(signal));
      run.lastEventAt = ctx.now;
      for (const event of events) handleRunEvent(ctx, agent, run, event);
      ctx.store.announce(agent.topic);
    }
  },
};
