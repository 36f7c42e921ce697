import type { Caller } from '../../broker/context.ts';
import type { Cache, LogRow, Store } from '../../ports/store.ts';
import { getRoleName } from '../../team/names.ts';

/** A subscription to a stream other than the subscriber's inbox, such as a room in which it has or had a seat. */
export interface Follow {
  stream: string;
  /** Rows after this `seq` are delivered to the inbox. Earlier rows are readable too. */
  since: number;
  /** The last readable `seq` after unfollowing, or null while following. */
  until: number | null;
}

const followCache: Cache<ReadonlyMap<string, Follow>> = {
  maxEntries: 100_000,
  load(store, who) {
    const rows = store.all<Follow>('SELECT stream, since, until FROM follows WHERE who = ?', who);
    return new Map(rows.map((row) => [row.stream, row]));
  },
};

export function getFollowedStreams(store: Store, who: string): ReadonlyMap<string, Follow> {
  return store.getCached(followCache, who);
}

export function followStream(store: Store, who: string, stream: string, since: number): void {
  store.run('INSERT OR REPLACE INTO follows (who, stream, since, until) VALUES (?, ?, ?, NULL)', who, stream, since);
  announceFollowChange(store, who);
}

export function unfollowStream(store: Store, who: string, stream: string, until: number): void {
  store.run('UPDATE follows SET until = ? WHERE who = ? AND stream = ? AND until IS NULL', until, who, stream);
  announceFollowChange(store, who);
}

/** Reverts `unfollowStream`, so that no row in between is missed. */
export function resumeFollowing(store: Store, who: string, stream: string): void {
  store.run('UPDATE follows SET until = NULL WHERE who = ? AND stream = ?', who, stream);
  announceFollowChange(store, who);
}

function announceFollowChange(store: Store, who: string): void {
  store.invalidateCache(followCache, who);
  store.announce(who);
}

/**
 * The stream of a team's tasks and records. It has no followers, so it reaches no inbox; a row's audience may read it.
 */
export function getTaskStream(team: string): string {
  return `board ${team}`;
}

/** Whether `viewer` may read the body of `row`. A human may read their team's whole log, and a reader no body. */
export function maySee(
  store: Store,
  viewer: Caller,
  row: Pick<LogRow, 'seq' | 'team' | 'actor' | 'stream' | 'audience'>,
): boolean {
  if (viewer.kind === 'reader') return false;
  if (viewer.kind === 'human' && row.team === viewer.team) return true;
  if (row.actor === viewer.who || row.stream === viewer.who) return true;
  if (row.stream === getTaskStream(viewer.team)) {
    return (
      row.audience === '*' || [viewer.who, getRoleName(viewer.who)].some((who) => row.audience?.includes(` ${who} `))
    );
  }
  const followed = row.stream === null ? undefined : getFollowedStreams(store, viewer.who).get(row.stream);
  return followed !== undefined && row.seq <= (followed.until ?? row.seq);
}

export function findLogRow(store: Store, seq: number): LogRow | undefined {
  return store.get('SELECT * FROM log WHERE seq = ?', seq);
}
