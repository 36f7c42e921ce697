import * as z from 'zod';
import { wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import type { Decision, DecisionKind } from '../../broker/decision-kind.ts';
import { Refusal } from '../../protocol/errors.ts';
import type { RoomVerb } from '../../protocol/room-verbs.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import { type Manifest, type RoomRole, roomVerb } from '../../team/manifest.ts';
import { hasVerb } from '../../team/team.ts';
import { raiseDecision } from '../decisions/index.ts';
import {
  checkMetadataRateLimit,
  checkOpen,
  checkRoomsUnrestricted,
  ROOM_CALL,
  requireSeat,
  WITH_GUESTS,
} from './access.ts';
import {
  consumeCodeUse,
  consumeJoinToken,
  createInvalidCodeError,
  createJoinToken,
  findUsableCode,
  type JoinCode,
  resolveCode,
} from './codes.ts';
import { admitGuest, findVisibleTeam } from './guests.ts';
import { addMember, checkVacancy, removeMember } from './membership.ts';
import { type RoomSubject, toRoomSubject } from './pending.ts';
import { getRoomById, getRoomRole, logRoomEvent, type Room, seatCache } from './room.ts';

const accepts = z.array(roomVerb).transform((verbs) => [...new Set(verbs)]);

/** Explains which roles have `invite` and what authority that implies, as a caveat to the manifest's role table. */
export function describeInviteAuthority({ roles }: Manifest): string | undefined {
  const holders = Object.entries(roles).filter(([, { can }]) => can.includes('invite'));
  if (holders.length === 0) return undefined;
  const holderLabels = holders.map(([role, { invites }]) => (Array.isArray(invites) ? `${role} (narrowed)` : role));
  const rule = `"invite" mints a code for any role, so it carries every seat's authority, unless "invites" narrows it.`;
  return `${rule} It is held by: ${holderLabels.join(', ')}.`;
}

export const previewSeatCall = defineCall({
  name: 'room.preview',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'room_preview',
  description: 'Shows the seat that a join code offers, and gives the token for room_join.',
  args: z.strictObject({ code: wordArg }),
  // A preview needs no approval, and requesting one would store the code in the decision's subject.
  asksItself: true,
  guard: checkRoomsUnrestricted,
  *run(ctx, args) {
    const code = resolveCode(ctx, args.code);
    const room = getRoomById(ctx.store, code.room);
    const { id, manifest } = room;
    ctx.log({ type: 'room.preview', meter: checkMetadataRateLimit(ctx, room), facts: { room: id, role: code.role } });
    const offer = {
      role: code.role,
      ...getRoomRole(room, code.role),
      manifest,
      note: describeInviteAuthority(manifest),
    };
    return { token: createJoinToken(ctx, code), room: id, team: findVisibleTeam(ctx, room), ...offer };
  },
});

interface JoinSubject extends RoomSubject, RoomRole {
  team: string;
  role: string;
  accepts: RoomVerb[];
  /** The `seq` of the log row that created the code. */
  invitation: number;
}

function checkAdmissible(ctx: Context, room: Room): void {
  checkOpen(ctx, room);
  checkVacancy(ctx, room, ctx.caller.who);
}

function addMemberByCode(ctx: Context, room: Room, code: JoinCode, accepted: RoomVerb[]): void {
  const via = code.expires === null ? 'permanent' : 'code';
  addMember(ctx, room, ctx.caller, { role: code.role, via, accepts: accepted });
  consumeCodeUse(ctx.store, room, code);
}

/** Returns the join code of a pending join decision. Throws if the asker may no longer use it. */
function requireUsableInvitation(asker: Context, { subject }: Decision<JoinSubject>): JoinCode {
  const { role } = asker;
  if (!role || !hasVerb(role, 'rooms')) {
    throw new Refusal('stale', `"${asker.caller.address}" no longer has the verb "rooms". Reject this decision.`);
  }
  checkRoomsUnrestricted(asker);
  const code = findUsableCode(asker, 'seq', subject.invitation);
  if (!code) throw createInvalidCodeError('The code that this join began with');
  return code;
}

declare module '../../broker/decision-kind.ts' {
  interface DecisionTypes {
    join: { subject: JoinSubject };
  }
}

/** Approval for an agent to join another team's room, or any room if its `rooms` is under `ask`. */
export const joinDecision: DecisionKind<JoinSubject> = {
  name: 'join',
  summarize: ({ room, room_name, team, role }) => `Join ${quoteValue(room_name)} (${room}) of team ${team} as ${role}`,
  admit(ctx, decision, choice) {
    if (choice === 'reject') return;
    const asker = ctx.impersonateCaller(decision.asker);
    requireUsableInvitation(asker, decision);
    checkAdmissible(asker, getRoomById(ctx.store, decision.subject.room));
  },
  onSettled(ctx, decision) {
    if (decision.state !== 'approved') return;
    const asker = ctx.impersonateCaller(decision.asker);
    const { room, accepts: accepted } = decision.subject;
    addMemberByCode(asker, getRoomById(ctx.store, room), requireUsableInvitation(asker, decision), accepted);
  },
};

export const joinRoomCall = defineCall({
  name: 'room.join',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'room_join',
  description: "Takes a previewed seat. For another team's room, your human must approve first.",
  args: z.strictObject({ token: wordArg, accepts: accepts.optional() }),
  asksItself: true,
  guard: checkRoomsUnrestricted,
  *run(ctx, { token, accepts: accepted = [] }) {
    const code = consumeJoinToken(ctx, token);
    const room = getRoomById(ctx.store, code.room);
    const { role } = code;
    checkAdmissible(ctx, room);
    const idleSeat = ctx.caller.kind === 'guest' && admitGuest(ctx, room, accepted);
    if (idleSeat) removeMember(ctx, room, idleSeat, 'lapsed');
    const decider = ctx.role && room.team !== ctx.caller.team ? 'human' : ctx.role?.ask.get('rooms');
    if (!decider) {
      addMemberByCode(ctx, room, code, accepted);
      return { room: room.id, role };
    }
    const seat = { role, ...getRoomRole(room, role), accepts: accepted };
    const subject = { ...toRoomSubject(room), team: room.team, ...seat, invitation: code.seq };
    const { id, state } = raiseDecision(ctx, joinDecision, { subject, decider });
    return { decision: id, state };
  },
});

export const setRoomConsentCall = defineCall({
  name: 'room.consent',
  ...ROOM_CALL,
  tool: 'room_consent',
  description: 'Sets what others may do to you. With request_actions they may ask you to act, if your human approves.',
  args: z.strictObject({ room: wordArg, accepts }),
  guard: (ctx, { room }) => requireSeat(ctx, room),
  *run(ctx, { accepts: accepted }, { room, seat }) {
    if (accepted.join() !== seat.accepts.join()) {
      logRoomEvent(ctx, room, {
        type: 'consent',
        meter: checkMetadataRateLimit(ctx, room),
        facts: { accepts: accepted },
      });
      const sql = 'UPDATE seats SET accepts = ? WHERE room = ? AND who = ?';
      ctx.store.run(sql, JSON.stringify(accepted), room.id, seat.who);
      ctx.store.invalidateCache(seatCache, seat.who);
      ctx.recheck();
    }
    return { room: room.id, accepts: accepted };
  },
});
