import { setTimeout as sleep } from 'node:timers/promises';
import type { TranscriptEvent } from '#bus/features/runs/transcript.ts';
import type { TrailEvent } from '#bus/features/trail/calls.ts';
import type { Client, Result } from '#bus/protocol/client.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { loadAllPages } from '../../session/session.ts';
import type { DecisionView } from '../../views/decision.ts';

export type AgentSummary = Result<'run.list'>['agents'][number] & { doing?: TranscriptEvent };

/** Each feed has its own buffer, so that a flood of mail doesn't evict refusals. */
export const FEEDS = { all: undefined, refusals: 'refusal', mail: 'message' } as const;
export type FeedName = keyof typeof FEEDS;

/** The capacity of each feed's buffer. */
const MAX_FEED_EVENTS = 500;
/** Events are batched for this long, which bounds the load that a busy team puts on the daemon and the UI. */
const BATCH_DELAY_MS = 150;
/** The polling interval for token counts and tool calls, which are not in the log. */
const POLL_INTERVAL_MS = 1000;
const STATUS_INTERVAL_MS = 30_000;
/** With more agents than this, active and failing ones are sorted first. */
const SORT_THRESHOLD = 8;

const isInactive = ({ state }: AgentSummary) => state === 'asleep' || state === 'manual';

/** Whether an event only duplicates what the agent and decision lists show. */
function isRoutine({ type, kind, state, failed }: TrailEvent): boolean {
  if (type === 'message') return kind === 'usher' && state === 'pending';
  if (type.startsWith('handle.')) return kind !== 'human';
  return /^(turn\.|role\.|run\.start|run\.end|notify\.sent)/.test(type) && !failed;
}

/** What the team is doing, kept up to date over one handle, and across restarts of the daemon. */
export class TeamMonitor {
  status!: Result<'team.status'>;
  agents: AgentSummary[] = [];
  decisions: DecisionView[] = [];
  readonly feeds: Record<FeedName, TrailEvent[]> = { all: [], refusals: [], mail: [] };
  isConnected = true;
  readonly #cursors: Partial<Record<FeedName, number>> = {};
  #nextStatusTime = 0;
  #areDecisionsStale = true;
  #isClosed = false;

  constructor(
    public client: Client,
    readonly isReadOnly: boolean,
  ) {}

  /** A fingerprint that changes whenever a redraw is needed. */
  get fingerprint(): string {
    return JSON.stringify([
      this.isConnected,
      this.#cursors,
      this.status,
      this.agents,
      this.decisions.map(({ id }) => id),
    ]);
  }

  get isPaused(): boolean {
    return this.decisions.some(({ kind }) => kind === 'pause');
  }

  /** Reads everything once. */
  async load(): Promise<void> {
    for (const name of Object.keys(FEEDS) as FeedName[]) {
      let hasMore = true;
      while (hasMore) hasMore = await this.#readFeed(name);
    }
    this.#nextStatusTime = 0;
    this.#areDecisionsStale = true;
    await this.refresh();
  }

  /** Polls the team until `close`, and calls `onChange` whenever the state may have changed. */
  async follow(reconnect: () => Promise<Client>, onChange: () => void): Promise<void> {
    while (!this.#isClosed) {
      const { client } = this;
      const poll = async (intervalMs: number, step: () => Promise<unknown>) => {
        while (client === this.client && !this.#isClosed) {
          const hasMore = await step();
          onChange();
          if (hasMore !== true) await sleep(intervalMs, undefined, { ref: false });
        }
      };
      const feeds = (Object.keys(FEEDS) as FeedName[]).map((name) =>
        poll(
          BATCH_DELAY_MS,
          async () => (await this.#readFeed(name, LIMITS.wait)) || (name === 'all' && this.refresh()),
        ),
      );
      await Promise.all([...feeds, poll(POLL_INTERVAL_MS, () => this.refresh())]).catch(() => {});
      client.close();
      this.isConnected = false;
      while (!this.isConnected && !this.#isClosed) {
        onChange();
        await sleep(POLL_INTERVAL_MS, undefined, { ref: false });
        try {
          this.client = await reconnect();
          await this.load();
          this.isConnected = true;
        } catch {
          this.client.close();
        }
      }
    }
  }

  close(): void {
    this.#isClosed = true;
    this.client.close();
  }

  async refresh(): Promise<void> {
    const { client } = this;
    if (Date.now() >= this.#nextStatusTime) {
      this.#nextStatusTime = Date.now() + STATUS_INTERVAL_MS;
      this.#areDecisionsStale = true;
      this.status = await client.call('team.status');
    }
    if (this.#areDecisionsStale) {
      this.#areDecisionsStale = false;
      this.decisions = await loadAllPages(async (after: number | undefined) => {
        const page = await client.call('decision.list', { after, state: 'pending' });
        return [page.decisions, page.next];
      });
    }
    const addLatestEvent = async (agent: AgentSummary) => {
      if (agent.state !== 'working' || this.isReadOnly) return agent;
      const { events } = await client
        .call('run.log', { address: agent.address, last: 3 })
        .catch(() => ({ events: [] }));
      return { ...agent, doing: events.findLast(({ type }) => type !== 'usage') };
    };
    this.agents = await Promise.all((await client.call('run.list')).agents.map(addLatestEvent));
    if (this.agents.length > SORT_THRESHOLD) this.agents.sort((a, b) => Number(isInactive(a)) - Number(isInactive(b)));
  }

  /** Reads the next page of the feed `name`. Returns whether more events are available. */
  async #readFeed(name: FeedName, wait?: number): Promise<boolean> {
    const query = { type: FEEDS[name], after: this.#cursors[name], last: MAX_FEED_EVENTS, wait };
    const { events, next, more } = await this.client.call('trail.read', query);
    this.#cursors[name] = next;
    this.feeds[name] = [...this.feeds[name], ...events.filter((event) => !isRoutine(event))].slice(-MAX_FEED_EVENTS);
    for (const { type, decision } of events) {
      if (/^(team|notify|library|land)\./.test(type)) this.#nextStatusTime = 0;
      if (decision) this.#areDecisionsStale = true;
    }
    return more;
  }
}
