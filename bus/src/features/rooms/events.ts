import type { ActorKind, Cache, LogRow, Store } from '../../ports/store.ts';
import type { RoomFacts } from '../../protocol/log-facts.ts';
import { type Page, takePage } from '../../protocol/pagination.ts';
import { qualifyAddress, toRelativeAddress } from '../../team/names.ts';
import { getStreamHead } from './room.ts';

interface RoomEventBase {
  seq: number;
  from: string;
  kind: ActorKind;
  at: string;
  text?: string;
  to?: string[];
  member?: string;
  /** For a change to the surface. */
  key?: string;
  [fact: string]: unknown;
}

/** An event of `room.read`, discriminated by `type`. A field that its type doesn't declare is `unknown`. */
export type RoomEvent = {
  [Type in keyof RoomFacts]: RoomEventBase & { type: Type } & Omit<RoomFacts[Type], 'class'>;
}[keyof RoomFacts];

export type EventRow = Pick<LogRow, 'seq' | 'at' | 'team' | 'type' | 'actor' | 'kind' | 'facts' | 'body'>;
export const EVENT_COLUMNS = 'seq, at, team, type, actor, kind, facts, body';

/**
 * Converts a log row to an event, with addresses relative to `viewerTeam`. Stored facts are relative to the room's
 * team.
 */
export function toRoomEvent(store: Store, viewerTeam: string, row: EventRow): RoomEvent {
  const { seq, kind } = row;
  const { room: _, class: __, ...facts } = JSON.parse(row.facts);
  const type = row.type.slice('room.'.length);
  const event: RoomEvent = {
    seq,
    type,
    from: toRelativeAddress(viewerTeam, row.actor),
    kind,
    at: new Date(row.at).toISOString(),
    ...facts,
  };
  const toViewerAddress = (name: string) =>
    toRelativeAddress(viewerTeam, name.includes('/') ? name : qualifyAddress(row.team, name));
  if (event.to) event.to = event.to.map(toViewerAddress);
  if (event.member) event.member = toViewerAddress(event.member);
  // A key is free text, so it is not stored in the facts. The item's text is omitted to save space; see `surface.read`.
  if (type.startsWith('surface.'))
    event.key = store.get<{ key: string }>('SELECT key FROM surface WHERE seq = ?', seq)?.key;
  else if (row.body !== null) event.text = row.body;
  return event;
}

/** Rows in the range (`after`, `end`] are immutable, so all long polls resumed by one send share one cached page. */
const pageCache: Cache<Page<RoomEvent>> = {
  maxEntries: 256,
  load(store, key) {
    const [viewerTeam, streams, after, end]: [string, string[], number, number] = JSON.parse(key);
    const streamSql = `SELECT ${EVENT_COLUMNS} FROM log WHERE stream = ? AND seq > ? AND seq <= ?`;
    const sql = `${streams.map(() => streamSql).join(' UNION ALL ')} ORDER BY seq`;
    function* iterateEvents() {
      const rows = store.iterate<EventRow>(sql, ...streams.flatMap((stream) => [stream, after, end]));
      for (const row of rows) yield toRoomEvent(store, viewerTeam, row);
    }
    return takePage(iterateEvents());
  },
};

export function readEvents(
  store: Store,
  viewerTeam: string,
  streams: readonly string[],
  after: number,
  until: number | null,
): Page<RoomEvent> {
  const end = until ?? Math.max(...streams.map((stream) => getStreamHead(store, stream)));
  return end <= after
    ? { items: [], more: false }
    : store.getCached(pageCache, JSON.stringify([viewerTeam, streams, after, end]));
}

/** Returns the cursor that precedes the last `count` events. */
export function getCursorBeforeLast(
  store: Store,
  streams: readonly string[],
  count: number,
  until: number | null,
): number {
  const streamSql = 'SELECT seq FROM log WHERE stream = ? AND seq <= ?';
  const sql = `${streams.map(() => streamSql).join(' UNION ALL ')} ORDER BY seq DESC LIMIT 1 OFFSET ?`;
  const values = streams.flatMap((stream) => [stream, until ?? Number.MAX_SAFE_INTEGER]);
  return store.get<{ seq: number }>(sql, ...values, count)?.seq ?? 0;
}
