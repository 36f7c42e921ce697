import type { Caller, Context, LogEntry } from '../../broker/context.ts';
import type { Cache, SqlValue, Store } from '../../ports/store.ts';
import type { RoomFacts } from '../../protocol/log-facts.ts';
import type { RoomVerb } from '../../protocol/room-verbs.ts';
import type { Manifest, RoomRole } from '../../team/manifest.ts';
import { getRoleName } from '../../team/names.ts';

export interface Room {
  /** Also the name of the room's history stream. */
  id: string;
  team: string;
  creator: string;
  manifest: Manifest;
  /** The `seq` of the log rows that opened and closed it. */
  opened: number;
  closed: number | null;
}

/** A current or former membership of a room. */
export interface Seat {
  room: string;
  who: string;
  /** See `getPrincipal`. */
  voice: string;
  role: string;
  via: 'creator' | 'code' | 'permanent' | 'file';
  accepts: RoomVerb[];
  /** The serialized team file entry that created the seat, or null if the file has none. */
  listed: string | null;
  /** The last `seq` that the member may read, or null while the seat is held. */
  until: number | null;
  ended: 'left' | 'removed' | 'unseated' | 'lapsed' | 'closed' | 'unconfirmed' | null;
}

export const roomCache: Cache<Room | undefined> = {
  maxEntries: 10_000,
  load(store, id) {
    const row = store.get<Omit<Room, 'manifest'> & { manifest: string }>('SELECT * FROM rooms WHERE id = ?', id);
    return row && { ...row, manifest: JSON.parse(row.manifest) };
  },
};

export const seatCache: Cache<ReadonlyMap<string, Seat>> = {
  maxEntries: 100_000,
  load: (store, who) => new Map(selectSeats(store, 'who = ?', who).map((seat) => [seat.room, seat])),
};

const streamHeadCache: Cache<number> = {
  maxEntries: 100_000,
  load: (store, stream) =>
    store.get<{ seq: number }>('SELECT seq FROM log WHERE stream = ? ORDER BY seq DESC LIMIT 1', stream)?.seq ?? 0,
};

function readSeats(store: Store, clauses: string, values: SqlValue[]): Seat[] {
  const rows = store.all<Omit<Seat, 'accepts'> & { accepts: string }>(`SELECT * FROM seats ${clauses}`, ...values);
  return rows.map((row) => ({ ...row, accepts: JSON.parse(row.accepts) }));
}

export function selectSeats(store: Store, where: string, ...values: SqlValue[]): Seat[] {
  return readSeats(store, `WHERE ${where}`, values);
}

/**
 * Selects the seats that are held, or were when the room closed. Without the index hint, SQLite would also scan the
 * seats of all former guests.
 */
export function selectPresent(store: Store, room: Room, clauses: string, ...values: SqlValue[]): Seat[] {
  return readSeats(store, `INDEXED BY seats_until WHERE room = ? AND until IS ? ${clauses}`, [
    room.id,
    room.closed,
    ...values,
  ]);
}

/** Returns the room `id`, which must come from the store and not from a client. */
export function getRoomById(store: Store, id: string): Room {
  return store.getCached(roomCache, id) as Room;
}

/** The seats that `who` holds or has held, by room. */
export function getSeatsByRoom(store: Store, who: string): ReadonlyMap<string, Seat> {
  return store.getCached(seatCache, who);
}

/** The seat that `who` holds in the room now. */
export function findSeat(store: Store, room: Room, who: string): Seat | undefined {
  const seat = getSeatsByRoom(store, who).get(room.id);
  return seat?.until === null ? seat : undefined;
}

/** Loads one seat, held or ended. Bypasses the cache, which reloads all seats of `who` after each change to one. */
export function loadSeat(store: Store, room: Room, who: string): Seat | undefined {
  return selectSeats(store, 'room = ? AND who = ?', room.id, who)[0];
}

export function listMembers(store: Store, room: Room): Seat[] {
  return room.closed === null ? selectPresent(store, room, 'ORDER BY who') : [];
}

/** Lists the current and former seats of the members of `team`. "0" follows "/" in ASCII, so this is one range scan. */
export function listTeamSeats(store: Store, team: string): Seat[] {
  return selectSeats(store, 'who > ? AND who < ?', `${team}/`, `${team}0`);
}

export function getRoomRole({ manifest }: Room, role: string): RoomRole {
  return manifest.roles[role] as RoomRole;
}

export function hasSeatVerb(room: Room, seat: Seat, verb: RoomVerb): boolean {
  return getRoomRole(room, seat.role).can.includes(verb);
}

/**
 * The identity to which rate limits, votes and removals apply. A role's threads share one, so extra threads gain
 * nothing.
 */
export function getPrincipal({ kind, who }: Caller): string {
  return kind === 'agent' ? getRoleName(who) : who;
}

/** The stream of outsiders' questions and their answers. Only seats with `answer` follow it. */
export function getQuestionStream(room: Room): string {
  return `${room.id} questions`;
}

/** The streams that a role in the room may read. */
export function listReadableStreams(room: Room, role: string): string[] {
  return getRoomRole(room, role).can.includes('answer') ? [room.id, getQuestionStream(room)] : [room.id];
}

/** Returns the `seq` of the newest row of `stream`. */
export function getStreamHead(store: Store, stream: string): number {
  return store.getCached(streamHeadCache, stream);
}

/** Appends an event to the room's history, in the log of the room's team. Returns its `seq`. */
export function logRoomEvent(ctx: Context, room: Room, entry: LogEntry<RoomFacts>): number {
  const { type, stream = room.id, audience, ref, meter, facts, body } = entry;
  const roomFacts = { room: room.id, ...facts };
  const seq = ctx.log({
    type: `room.${type}`,
    team: room.team,
    stream,
    audience,
    ref,
    meter,
    facts: roomFacts,
    body,
  } as LogEntry);
  ctx.store.invalidateCache(streamHeadCache, stream);
  return seq;
}
