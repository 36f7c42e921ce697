import * as z from 'zod';
import { cursorArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { Refusal } from '../../protocol/errors.ts';
import { LIMITS } from '../../protocol/limits/core.ts';
import { ROOM_LIMITS } from '../../protocol/limits/rooms.ts';
import { takePage } from '../../protocol/pagination.ts';
import { expandManifest, manifestSchema } from '../../team/manifest.ts';
import { toRelativeAddress } from '../../team/names.ts';
import {
  checkOpen,
  checkRoomsUnrestricted,
  findReadScope,
  READ_ONLY_ROOM_CALL,
  ROOM_CALL,
  requireMember,
  requireReadableRoom,
  requireSeat,
  requireVisibleRoom,
  SEAT_EXEMPT_CALL,
  WITH_GUESTS,
} from './access.ts';
import { listLiveCodes } from './codes.ts';
import { findDepartedGuest, findVisibleTeam } from './guests.ts';
import { describeInviteAuthority } from './joining.ts';
import { addMember, closeRoom, openRoom, removeMember } from './membership.ts';
import { findSeat, getRoomById, getSeatsByRoom, listTeamSeats, type Room, selectPresent } from './room.ts';

export const openRoomCall = defineCall({
  name: 'room.open',
  ...ROOM_CALL,
  tool: 'room_open',
  description: 'Opens a room from a preset, or from roles and creator_role, and seats you.',
  args: manifestSchema,
  guard: checkRoomsUnrestricted,
  *run(ctx, draft) {
    const manifest = expandManifest(draft.name, draft);
    const room = openRoom(ctx, manifest);
    addMember(ctx, room, ctx.caller, { role: manifest.creator_role, via: 'creator', accepts: [] });
    return { room: room.id, manifest };
  },
});

function toRoomSummary(ctx: Context, room: Room) {
  const { store, caller } = ctx;
  const seat = getSeatsByRoom(store, caller.who).get(room.id);
  const state = room.closed === null ? 'open' : 'closed';
  const seatFields = { role: seat?.role, seat: seat && (seat.ended ?? 'held') };
  const { id, creator, manifest } = room;
  const team = findVisibleTeam(ctx, room);
  const { name, public: isPublic } = manifest;
  return {
    room: id,
    name,
    team,
    creator: toRelativeAddress(caller.team, creator),
    public: isPublic,
    state,
    ...seatFields,
  };
}

export const listRoomsCall = defineCall({
  name: 'room.list',
  ...READ_ONLY_ROOM_CALL,
  tool: 'room_list',
  description: "The rooms that you sit or sat in, and your team's public ones.",
  args: z.strictObject({ after: cursorArg.optional() }),
  *run(ctx, { after = 0 }) {
    const { store, caller } = ctx;
    const isHuman = caller.kind === 'human';
    const seats = isHuman ? listTeamSeats(store, caller.team) : [...getSeatsByRoom(store, caller.who).values()];
    const ids = store.all<{ id: string; opened: number }>(
      `SELECT id, opened FROM rooms WHERE opened > ? AND (id IN (SELECT value FROM json_each(?))
       OR team = ? AND (? OR closed IS NULL AND manifest ->> 'public')) ORDER BY opened LIMIT ?`,
      after,
      JSON.stringify(seats.map(({ room }) => room)),
      caller.team,
      Number(isHuman),
      LIMITS.page + 1,
    );
    const { items, more } = takePage(ids.map(({ id }) => toRoomSummary(ctx, getRoomById(store, id))));
    return { rooms: items, next: more ? (ids[items.length - 1]?.opened ?? null) : null };
  },
});

export const showRoomCall = defineCall({
  name: 'room.show',
  ...READ_ONLY_ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'room_show',
  description: "A room's manifest and members.",
  args: z.strictObject({ room: wordArg, after: wordArg.optional() }),
  guard(ctx, { room: requested }) {
    const room = requireVisibleRoom(ctx, requested);
    return room.manifest.public ? room : requireReadableRoom(ctx, room.id).room;
  },
  *run(ctx, { after = '' }, room) {
    const { manifest, closed } = room;
    // The member list is hidden from non-members and former members.
    const canSeeMembers = findReadScope(ctx, room)?.until === closed;
    const pageClause = `AND who > ? ORDER BY who LIMIT ${LIMITS.page + 1}`;
    const seats = canSeeMembers ? selectPresent(ctx.store, room, pageClause, after) : [];
    const members = seats.map(({ who, role, accepts }) => ({
      member: toRelativeAddress(ctx.caller.team, who),
      role,
      accepts,
    }));
    const { items, more } = takePage(members, LIMITS.page, ROOM_LIMITS.manifest / 2);
    const codes = (canSeeMembers ? listLiveCodes(ctx, room) : []).map(({ role, uses, expires }) => {
      return { role, uses, expires: expires === null ? null : new Date(expires).toISOString() };
    });
    const next = more ? (seats[items.length - 1]?.who ?? null) : null;
    return {
      ...toRoomSummary(ctx, room),
      manifest,
      note: describeInviteAuthority(manifest),
      codes,
      members: items,
      next,
    };
  },
});

export const leaveRoomCall = defineCall({
  name: 'room.leave',
  ...SEAT_EXEMPT_CALL,
  handles: WITH_GUESTS,
  tool: 'room_leave',
  description: 'Gives up your seat. You can still read up to here.',
  args: z.strictObject({ room: wordArg }),
  guard(ctx, { room: requested }) {
    const room = requireVisibleRoom(ctx, requested);
    return getSeatsByRoom(ctx.store, ctx.caller.who).has(room.id) ? room : requireSeat(ctx, room.id).room;
  },
  *run(ctx, _, room) {
    const seat = findSeat(ctx.store, room, ctx.caller.who);
    if (seat) removeMember(ctx, room, seat, 'left');
    return { room: room.id };
  },
});

function createCreatorRequiredError({ caller }: Context, room: Room, action: string): Refusal {
  const creator = toRelativeAddress(caller.team, room.creator);
  return new Refusal('creator-required', `Only the room's creator, ${creator}, may ${action}. Ask them.`);
}

export const removeMemberCall = defineCall({
  name: 'room.remove',
  ...ROOM_CALL,
  tool: 'room_remove',
  description: 'Removes a member from a room that you created.',
  args: z.strictObject({ room: wordArg, member: wordArg }),
  guard(ctx, { room: requested, member }) {
    const { caller } = ctx;
    const room = requireVisibleRoom(ctx, requested);
    if (room.creator !== caller.who) throw createCreatorRequiredError(ctx, room, 'remove a member');
    checkOpen(ctx, room);
    // The team file may give all seats to agents, so the human creator needs no seat.
    if (caller.kind !== 'human') requireSeat(ctx, room.id);
    const seat = findDepartedGuest(ctx, room, member) ?? requireMember(ctx, room, member);
    if (seat.who === caller.who)
      throw new Refusal('invalid-request', '`member` is your own address. Leave or close the room instead.');
    return { room, seat };
  },
  *run(ctx, _, { room, seat }) {
    removeMember(ctx, room, seat, 'removed');
    return { room: room.id, member: toRelativeAddress(ctx.caller.team, seat.who) };
  },
});

export const closeRoomCall = defineCall({
  name: 'room.close',
  ...ROOM_CALL,
  tool: 'room_close',
  description: 'Closes a room that you created. It stays readable.',
  args: z.strictObject({ room: wordArg }),
  guard(ctx, { room: requested }) {
    const { caller } = ctx;
    const room = requireVisibleRoom(ctx, requested);
    // Otherwise a room could never be closed once its creator's role is removed from the team file.
    const isTeamHuman = caller.kind === 'human' && caller.team === room.team;
    if (room.creator !== caller.who && !isTeamHuman) throw createCreatorRequiredError(ctx, room, 'close it');
    return room;
  },
  *run(ctx, _, room) {
    if (room.closed === null) closeRoom(ctx, room);
    return { room: room.id };
  },
});
