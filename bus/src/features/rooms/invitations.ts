import * as z from 'zod';
import { wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { Refusal } from '../../protocol/errors.ts';
import { ROOM_LIMITS } from '../../protocol/limits/rooms.ts';
import { formatList, formatUnknownValue } from '../../protocol/suggestions.ts';
import { raiseCall } from '../decisions/index.ts';
import { checkMetadataRateLimit, checkVerb, ROOM_CALL, requireSeat, WITH_GUESTS } from './access.ts';
import { createJoinCode, dropCodes, hashJoinCode, listLiveCodes, saveCode } from './codes.ts';
import { getRoomRole, logRoomEvent, type Room } from './room.ts';

const inviteArgs = z.strictObject({
  room: wordArg,
  role: wordArg,
  uses: z.int().min(1).optional(),
  permanent: z.boolean().optional(),
});

/**
 * An approved invitation also has `code_digest`, the hash of the code returned to its asker. Clients cannot pass it.
 */
type Invitation = z.output<typeof inviteArgs> & { code_digest?: string };

export interface InviteResult {
  code?: string;
  room: string;
  role: string;
  expires?: string | null;
  decision?: string;
  state?: 'pending';
}

function checkRole({ manifest }: Room, role: string): void {
  if (Object.hasOwn(manifest.roles, role)) return;
  throw new Refusal('invalid-request', formatUnknownValue('role', role, Object.keys(manifest.roles)));
}

function mintJoinCode(ctx: Context, room: Room, { role, uses, permanent }: Invitation, digest: string): InviteResult {
  const expiresAt = permanent ? null : ctx.now + ROOM_LIMITS.codeLifeMs;
  const expires = expiresAt === null ? null : new Date(expiresAt).toISOString();
  const seq = logRoomEvent(ctx, room, {
    type: 'invite',
    meter: checkMetadataRateLimit(ctx),
    facts: { role, uses, expires },
  });
  dropCodes(ctx.store, room, role);
  saveCode(ctx.store, { seq, room: room.id, role, uses: uses ?? null, expires: expiresAt }, digest);
  return { room: room.id, role, expires };
}

export const inviteMemberCall = defineCall({
  name: 'room.invite',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'room_invite',
  description: "Mints a 15-minute join code for any role that `invites` allows, so it carries every seat's authority.",
  args: inviteArgs,
  // An approved call's result is mailed, and codes must not be logged. So the code is returned immediately, and
  // activated on approval.
  asksItself: true,
  guard(ctx, { room: requested, role, permanent }) {
    const membership = requireSeat(ctx, requested, 'invite');
    const { room, seat } = membership;
    checkRole(room, role);
    const { invites } = getRoomRole(room, seat.role);
    if (Array.isArray(invites) && !invites.includes(role)) {
      throw new Refusal(
        'not-permitted',
        `"${seat.role}" may not invite "${role}". It may invite: ${formatList(invites)}.`,
      );
    }
    if (permanent && !room.manifest.public) {
      throw new Refusal('invalid-request', 'Only a public room can have a permanent code. Leave `permanent` out.');
    }
    const hasLiveCode = listLiveCodes(ctx, room).some((code) => code.role === role);
    if (hasLiveCode) checkVerb(membership, 'revoke', `, which it takes to replace the live code for "${role}"`);
    return room;
  },
  *run(ctx, args: Invitation, room) {
    if (args.code_digest) return mintJoinCode(ctx, room, args, args.code_digest);
    const code = createJoinCode(ctx, args.role);
    const decider = ctx.role?.ask.get('rooms');
    if (!decider) return { code, ...mintJoinCode(ctx, room, args, hashJoinCode(code)) } as InviteResult;
    const pending = raiseCall(ctx, 'room.invite', { ...args, room: room.id, code_digest: hashJoinCode(code) }, decider);
    return { ...pending, code, room: room.id, role: args.role } as InviteResult;
  },
});

export const revokeCodesCall = defineCall({
  name: 'room.revoke',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'room_revoke',
  description: "Ends a role's code, or all codes. Members stay.",
  args: z.strictObject({ room: wordArg, role: wordArg.optional() }),
  guard(ctx, { room: requested, role }) {
    const { room } = requireSeat(ctx, requested, 'revoke');
    if (role !== undefined) checkRole(room, role);
    return room;
  },
  *run(ctx, { role }, room) {
    const revoked = listLiveCodes(ctx, room).flatMap((code) => (code.role === (role ?? code.role) ? code.role : []));
    dropCodes(ctx.store, room, role);
    if (revoked.length > 0) logRoomEvent(ctx, room, { type: 'revoke', facts: { roles: revoked } });
    return { room: room.id, revoked };
  },
});
