import type { Context, LogEntry } from '../../broker/context.ts';
import type { Steps } from '../../broker/effects.ts';
import { findHandleRoom } from '../../broker/handles.ts';
import { findTeamState } from '../../broker/teams.ts';
import { Refusal } from '../../protocol/errors.ts';
import { ROOM_LIMITS } from '../../protocol/limits/rooms.ts';
import type { RoomVerb } from '../../protocol/room-verbs.ts';
import { formatList, formatUnknownValue, quoteValue } from '../../protocol/suggestions.ts';
import { qualifyAddress, toRelativeAddress } from '../../team/names.ts';
import { chargeGuest, chargeGuestText, consumeWakeBudget } from './guests.ts';
import {
  findSeat,
  getPrincipal,
  getQuestionStream,
  getRoomById,
  getSeatsByRoom,
  hasSeatVerb,
  listMembers,
  listReadableStreams,
  type Room,
  roomCache,
  type Seat,
  selectSeats,
} from './room.ts';

/** Properties shared by all room call definitions. */
export const ROOM_CALL = { handles: ['launch', 'human'], verb: 'rooms', bindArgs: bindRoomId } as const;

/** Resolves `room` to its id before approval. Names are not unique, so a name could later resolve to another room. */
function* bindRoomId(ctx: Context, args: unknown): Steps<object> {
  const { room } = args as { room?: string };
  return room === undefined ? {} : { room: requireVisibleRoom(ctx, room).id };
}

/**
 * Handle kinds for a call that guests may make. The call must resolve its room with `requireVisibleRoom` or from a
 * code.
 */
export const WITH_GUESTS = ['launch', 'human', 'guest'] as const;

/** Handle kinds for a call that returns only what a shared room's public page may show. */
export const WITH_GATEWAYS = [...WITH_GUESTS, 'gateway'] as const;

/** A call with no effect visible to others, which therefore needs no approval even if `rooms` is under `ask`. */
export const READ_ONLY_ROOM_CALL = { ...ROOM_CALL, readOnly: true, asksItself: true } as const;

/** A call that is exempt from the verb and halt checks for a caller who holds or has held a seat. */
export const SEAT_EXEMPT_CALL = {
  ...ROOM_CALL,
  isExempt: ({ store, caller }: Context) => getSeatsByRoom(store, caller.who).size > 0,
} as const;

export interface Membership {
  room: Room;
  seat: Seat;
}

/** The part of a room that a caller may read. */
export interface ReadScope {
  streams: readonly string[];
  /** The last readable `seq`, or null if unbounded. */
  until: number | null;
}

/**
 * A member's scope is determined by its seat. A human without a seat may read all of their team's rooms, and other
 * rooms up to the last row that one of their agents may read.
 */
export function findReadScope({ store, caller, handle }: Context, room: Room): ReadScope | undefined {
  if (handle?.kind === 'gateway')
    return findHandleRoom(handle) === room.id ? { streams: [room.id], until: room.closed } : undefined;
  const seat = getSeatsByRoom(store, caller.who).get(room.id);
  const isUnseatedHuman = caller.kind === 'human' && (!seat || seat.ended === 'unseated');
  if (seat && !isUnseatedHuman) return { streams: listReadableStreams(room, seat.role), until: seat.until };
  if (!isUnseatedHuman) return undefined;
  if (caller.team === room.team) return { streams: [room.id, getQuestionStream(room)], until: room.closed };
  const latestSeatWhere = 'room = ? AND who > ? AND who < ? ORDER BY until DESC NULLS FIRST LIMIT 1';
  const [agentSeat] = selectSeats(store, latestSeatWhere, room.id, `${caller.team}/`, `${caller.team}0`);
  return agentSeat && { streams: [room.id], until: agentSeat.until };
}

/** Returns the room with the id or name `requested`. Throws `not-found` unless it is visible to the caller. */
export function requireVisibleRoom(ctx: Context, requested: string): Room {
  const boundRoomId = findHandleRoom(ctx.handle);
  if (boundRoomId !== undefined) return requireBoundRoom(getRoomById(ctx.store, boundRoomId), requested);
  const room = ctx.store.getCached(roomCache, requested);
  if (room && (room.team === ctx.caller.team || room.manifest.public || findReadScope(ctx, room))) return room;
  return requireRoomByName(ctx, requested);
}

function requireBoundRoom(room: Room, requested: string): Room {
  if (requested === room.id || requested.normalize('NFC') === room.manifest.name) return room;
  throw new Refusal('not-found', `There is no room with that id or name. The room here is ${room.id}.`);
}

/**
 * Names are not unique. Prefers a room in which the caller has a seat, then an open one, then the newest closed one.
 */
function requireRoomByName(ctx: Context, name: string): Room {
  const { store, caller } = ctx;
  const visibleRooms = store
    .all<{ id: string }>('SELECT id FROM rooms WHERE name = ? ORDER BY opened DESC', name.normalize('NFC'))
    .map(({ id }) => getRoomById(store, id))
    .filter((room) => room.team === caller.team || findReadScope(ctx, room));
  const openRooms = visibleRooms.filter((room) => room.closed === null);
  const joinedRooms = openRooms.filter((room) => findSeat(store, room, caller.who));
  const [room, ...others] = [joinedRooms, openRooms].find((rooms) => rooms.length > 0) ?? visibleRooms.slice(0, 1);
  // Do not echo `name`: refusals are logged, and it may be a join code passed by mistake.
  if (!room) throw new Refusal('not-found', 'There is no room with that id or name. List the rooms to find it.');
  if (others.length === 0) return room;
  const ids = formatList([room, ...others].map(({ id }) => id));
  throw new Refusal('conflict', `Several rooms are named ${quoteValue(name)}. Give the id of one: ${ids}.`);
}

function createNoSeatError(room: Room): Refusal {
  return new Refusal('not-permitted', `You have no seat in room ${room.id}. Ask a member for a code, and join it.`);
}

export function requireReadableRoom(ctx: Context, requested: string): ReadScope & { room: Room } {
  const room = requireVisibleRoom(ctx, requested);
  const readScope = findReadScope(ctx, room);
  if (!readScope) throw createNoSeatError(room);
  return { room, streams: readScope.streams, until: readScope.until };
}

export function checkOpen({ store, caller }: Context, room: Room): void {
  if (room.closed !== null) throw new Refusal('conflict', `Room ${room.id} is closed. It can only be read.`);
  if (room.team !== caller.team && !findTeamState(store, room.team)) {
    throw new Refusal('unavailable', `The team of room ${room.id} is down. Try again when it is up.`);
  }
}

/** Returns the caller's seat in an open room. Throws if `verb` is given and the seat lacks it. */
export function requireSeat(ctx: Context, requested: string, verb?: RoomVerb): Membership {
  const room = requireVisibleRoom(ctx, requested);
  checkOpen(ctx, room);
  const seat = findSeat(ctx.store, room, ctx.caller.who);
  if (!seat) throw createNoSeatError(room);
  if (verb) checkVerb({ room, seat }, verb);
  return { room, seat };
}

export function checkVerb({ room, seat }: Membership, verb: RoomVerb, purpose = ''): void {
  if (hasSeatVerb(room, seat, verb)) return;
  const problem = `Your role in this room, "${seat.role}", does not have the verb "${verb}"${purpose}.`;
  throw new Refusal('verb-required', `${problem} Do without it, or ask a member whose role has it.`, {
    reason: 'seat-lacks-verb',
    verb,
  });
}

/** Throws for a role with `sends_to`, which could bypass that allowlist by opening or joining a room. */
export function checkRoomsUnrestricted({ role }: Context): void {
  if (!role?.sends_to) return;
  const explanation = `"${role.name}" has \`sends_to\`, so it takes part only in rooms where its human seated it.`;
  throw new Refusal('not-permitted', `${explanation} Ask the human to list it under \`rooms\` in usher.yaml.`, {
    reason: 'rooms-restricted',
  });
}

/** Returns the seat of the current member `name`. The room's team prefix may be omitted if that is unambiguous. */
export function requireMember({ store, caller }: Context, room: Room, name: string): Seat {
  const candidates = name.includes('/') ? [name] : [qualifyAddress(caller.team, name), qualifyAddress(room.team, name)];
  for (const who of candidates) {
    const seat = findSeat(store, room, who);
    if (seat) return seat;
  }
  // Refusals are not rate-limited for guests, so skip the closest-match search over all members.
  if (caller.kind === 'guest')
    throw new Refusal('not-found', `Unknown member ${quoteValue(name)}. room_show lists them.`);
  const names = listMembers(store, room).map(({ who }) => toRelativeAddress(caller.team, who));
  throw new Refusal('not-found', formatUnknownValue('member', name, names));
}

/** Throws if the caller is at its rate limit for sending text to `room`. Returns the rate counter to charge. */
export function checkTextRateLimit(ctx: Context, room: Room, seat?: Seat): string {
  const meter = `${room.id} ${getPrincipal(ctx.caller)}`;
  const { sends_per_minute: rate } = room.manifest;
  const isGuest = ctx.caller.kind === 'guest';
  const isUninvited = isGuest || !seat || seat.via === 'permanent';
  const limit = isUninvited ? Math.min(rate, ROOM_LIMITS.strangerSendsPerMinute) : rate;
  ctx.checkRate(meter, limit, 'sends in this room', { reason: 'room-rate-limit' });
  if (isGuest) chargeGuestText(ctx, room);
  return meter;
}

/** Rate-limits log rows that carry no text. Humans are exempt. Returns the rate counter to charge. */
export function checkMetadataRateLimit(ctx: Context, room?: Room): string | undefined {
  const { caller } = ctx;
  if (caller.kind === 'human') return undefined;
  const meter = room ? `seat ${room.id} ${caller.who}` : `openings ${getPrincipal(caller)}`;
  if (room) ctx.checkRate(meter, ROOM_LIMITS.seatChangesPerMinute, 'previews and changes of consent');
  else ctx.checkRate(meter, ROOM_LIMITS.openingsPerMinute, 'new rooms and codes');
  if (caller.kind === 'guest') chargeGuest(ctx, 'previews and invitations');
  return meter;
}

/**
 * Returns the audience whose inboxes receive the caller's message, and who are therefore woken. A guest consumes the
 * room's wake budget, and has no audience once it is exhausted. Any other seat from a permanent code has no audience.
 */
export function reserveAudience(ctx: Context, room: Room, seat?: Seat, to?: readonly string[]): LogEntry['audience'] {
  const canWake = ctx.caller.kind === 'guest' ? consumeWakeBudget(ctx, room) : seat?.via !== 'permanent';
  if (!canWake) return undefined;
  return to ? to.filter((who) => who !== ctx.caller.who) : '*';
}
