import type { TrailEvent } from '#bus/features/trail/calls.ts';
import type { DecisionView } from '../../views/decision.ts';
import { type AgentSummary, FEEDS, type FeedName, type TeamMonitor } from './team-monitor.ts';

export type SelectedItem = { key: string } & (
  | { list: 'agents'; agent: AgentSummary }
  | { list: 'decisions'; decision: DecisionView }
  | { list: 'feed'; event: TrailEvent }
);

/** The selected row of the overview. It is tracked by key, not index, so that new events don't move it. */
export class Selection {
  feed: FeedName = 'all';
  #key: string | undefined;

  constructor(private readonly monitor: TeamMonitor) {}

  /** Every row, from the top of the screen down. */
  get items(): SelectedItem[] {
    const { agents, decisions, feeds } = this.monitor;
    return [
      ...agents.map((agent) => ({ key: `agent ${agent.address}`, list: 'agents' as const, agent })),
      ...decisions.map((decision) => ({ key: decision.id, list: 'decisions' as const, decision })),
      ...feeds[this.feed].map((event) => ({ key: `#${event.seq}`, list: 'feed' as const, event })),
    ];
  }

  get item(): SelectedItem | undefined {
    return this.items.find(({ key }) => key === this.#key);
  }

  /** With no selection, up starts at the newest row of the feed, and down at the first agent. */
  move(offset: number): void {
    const { items } = this;
    const index = items.findIndex(({ key }) => key === this.#key);
    const targetIndex = (index >= 0 ? index : offset < 0 ? items.length : -1) + offset;
    this.#key = items[Math.max(0, Math.min(targetIndex, items.length - 1))]?.key;
  }

  nextList(): void {
    const { items, item } = this;
    const lists = [...new Set(items.map(({ list }) => list))];
    const list = lists[(lists.indexOf(item?.list ?? 'feed') + 1) % lists.length];
    this.#key = (list === 'feed' ? items.at(-1) : items.find((candidate) => candidate.list === list))?.key;
  }

  nextFeed(): void {
    const names = Object.keys(FEEDS) as FeedName[];
    this.feed = names[(names.indexOf(this.feed) + 1) % names.length] as FeedName;
    this.clear();
  }

  clear(): void {
    this.#key = undefined;
  }
}
