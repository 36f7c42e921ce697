import type { Cancellable, Context } from '../../broker/context.ts';
import type { Handle } from '../../broker/handles.ts';
import { findTeamState } from '../../broker/teams.ts';
import type { RunEvent } from '../../ports/launcher.ts';
import { qualifyAddress } from '../../team/names.ts';

/** A run, from when it acquires a slot until its process exits. */
export interface LiveRun {
  state: 'starting' | 'working' | 'idle' | 'stopping';
  /** The times of the last state change and of the last harness event. */
  since: number;
  lastEventAt: number;
  /** How many of its two executions are still active: the turn loop and the event recorder. */
  executionCount: number;
  execution?: Cancellable;
  handle?: Handle;
  /** The `seq` of the current turn. */
  turn?: number;
  /** Set by the event recorder, and consumed by the turn loop. */
  turnEnd?: Extract<RunEvent, { type: 'turn-end' }>;
  exitReason?: string;
  /** An error that recurs until the human acts, such as a rejected API key. */
  persistentError?: string;
  /** The `seq` of the last message of the failed turn, if the harness retained that turn's mail. */
  keptUpTo?: number;
  /** Set to request that the run stop. */
  stopReason?: string;
}

export interface FailureState {
  count: number;
  reason: string;
  retryAt: number;
  /** The log's last `seq` at the last failure. Later mail from the human triggers an immediate retry. */
  seq: number;
  isReported: boolean;
  /** Mail up to this `seq` is already in the harness's conversation, from a turn that failed. */
  keptUpTo: number;
}

/** The in-memory state of one address. Anything that must survive a daemon restart is in the store. */
export class AgentRuntime {
  readonly who: string;
  /** Announced when the run's state changes, or it reports events. */
  readonly topic: string;
  run: LiveRun | undefined;
  failures: FailureState | undefined;
  hasScheduler = false;
  /** Whether the agent had waking mail and no run when its scheduler last checked. */
  isDue = false;
  /** The inbox has no waking mail up to this `seq`. */
  scannedSeq = 0;
  /** The number of transcript events until old ones are next trimmed. */
  eventsUntilTrim = 0;

  constructor(
    team: string,
    readonly address: string,
  ) {
    this.who = qualifyAddress(team, address);
    this.topic = `run ${this.who}`;
  }
}

class RunRegistry {
  readonly agents = new Map<string, AgentRuntime>();
  readonly running = new Set<AgentRuntime>();
  /** The agents that wait for a slot, in FIFO order. */
  readonly queue = new Set<AgentRuntime>();
  /** The roles whose exhausted budget has been reported to the human. */
  readonly overBudget = new Set<string>();

  /** Whether a slot remains for `agent` after those ahead of it in the queue get theirs. */
  hasSlotFor(agent: AgentRuntime, slots: number): boolean {
    let freeSlots = slots - this.running.size;
    for (const waiting of this.queue) {
      if (waiting === agent || freeSlots <= 0) break;
      freeSlots--;
    }
    return freeSlots > 0;
  }

  /** Whether the running and queued agents exceed `slots`, excluding runs that are stopping. */
  isContended(slots: number): boolean {
    const activeAgents = [...this.running].filter(({ run }) => run?.state !== 'stopping');
    return activeAgents.length + this.queue.size > slots;
  }
}

const createRunRegistry = () => new RunRegistry();

export function getRunRegistry(ctx: Context): RunRegistry {
  return ctx.getTeamLocal(createRunRegistry);
}

export function getAgentRuntime(ctx: Context, address: string): AgentRuntime {
  const { agents } = getRunRegistry(ctx);
  const agent = agents.get(address) ?? new AgentRuntime(ctx.caller.team, address);
  agents.set(address, agent);
  return agent;
}

/** Announced when the demand for slots exceeds `max_runs`. */
export function getContentionTopic(team: string): string {
  return `crowd ${team}`;
}

/** Wakes only as many agents from the head of the queue as there are free slots, to avoid a thundering herd. */
export function wakeQueuedAgents(ctx: Context): void {
  const { queue, running } = getRunRegistry(ctx);
  let freeSlots = (findTeamState(ctx.store, ctx.caller.team)?.team.max_runs ?? 0) - running.size;
  for (const agent of queue) {
    if (freeSlots <= 0) break;
    freeSlots--;
    ctx.store.announce(agent.topic);
  }
}

/** Announced when a team file is applied. */
export function getAppliedTopic(team: string): string {
  return `applied ${team}`;
}

export function getLastSeq({ store }: Context): number {
  return store.get<{ seq: number | null }>('SELECT max(seq) AS seq FROM log')?.seq ?? 0;
}
