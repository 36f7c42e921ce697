// Seats that a restore suspended, because it could not tell whether their members had been removed since the backup.
import * as z from 'zod';
import { wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { Refusal } from '../../protocol/errors.ts';
import { formatUnknownValue } from '../../protocol/suggestions.ts';
import { toRelativeAddress } from '../../team/names.ts';
import { resumeFollowing } from '../mail/index.ts';
import { checkOpen, requireVisibleRoom } from './access.ts';
import { removeMember } from './membership.ts';
import { listReadableStreams, logRoomEvent, seatCache, selectSeats } from './room.ts';

declare module '../../broker/feature.ts' {
  interface StatusSections {
    /** Present only for the human, if a restore has suspended any seats. */
    unconfirmed_seats?: { room: string; members: string[] }[];
  }
}

export function listUnconfirmedSeats({ store, caller }: Context): { room: string; members: string[] }[] {
  const where = `room IN (SELECT id FROM rooms WHERE team = ? AND closed IS NULL) AND ended = 'unconfirmed'`;
  const membersByRoom = new Map<string, string[]>();
  for (const { room, who } of selectSeats(store, where, caller.team)) {
    const members = membersByRoom.get(room) ?? [];
    members.push(toRelativeAddress(caller.team, who));
    membersByRoom.set(room, members);
  }
  return [...membersByRoom].map(([room, members]) => ({ room, members }));
}

export const confirmRoomCall = defineCall({
  name: 'room.confirm',
  handles: ['human'],
  description:
    "Gives back the seats that a restore suspended in one of the team's rooms. Those in `except` are removed.",
  args: z.strictObject({ room: wordArg, except: z.array(wordArg).default([]) }),
  guard(ctx, { room: requested, except }) {
    const room = requireVisibleRoom(ctx, requested);
    if (room.team !== ctx.caller.team) {
      throw new Refusal('not-permitted', `Only the human of its own team may confirm the seats of room ${room.id}.`);
    }
    checkOpen(ctx, room);
    const suspended = selectSeats(ctx.store, `room = ? AND ended = 'unconfirmed'`, room.id);
    const members = suspended.map(({ who }) => toRelativeAddress(room.team, who));
    const unknown = except.find((member) => !members.includes(member));
    if (unknown !== undefined)
      throw new Refusal('invalid-request', formatUnknownValue('unconfirmed member', unknown, members));
    return { room, suspended };
  },
  *run(ctx, { except }, { room, suspended }) {
    const { store } = ctx;
    const confirmed: string[] = [];
    for (const seat of suspended) {
      const member = toRelativeAddress(room.team, seat.who);
      if (except.includes(member)) {
        removeMember(ctx, room, seat, 'removed');
        continue;
      }
      store.run('UPDATE seats SET until = NULL, ended = NULL WHERE room = ? AND who = ?', room.id, seat.who);
      store.invalidateCache(seatCache, seat.who);
      for (const stream of listReadableStreams(room, seat.role)) resumeFollowing(store, seat.who, stream);
      logRoomEvent(ctx, room, { type: 'join', facts: { member, role: seat.role } });
      confirmed.push(member);
    }
    return { room: room.id, confirmed, removed: except };
  },
});
