import { createHmac } from 'node:crypto';
import * as z from 'zod';
import { noArgs, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { defineFeature } from '../../broker/feature.ts';
import {
  findHandleRoom,
  GATEWAYS,
  GUESTS,
  type Handle,
  listHandles,
  mintHandle,
  openSocket,
  revokeHandle,
} from '../../broker/handles.ts';
import { Refusal } from '../../protocol/errors.ts';
import { SHARE_LIMITS } from '../../protocol/limits/share.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import {
  describeInviteAuthority,
  findUsableCode,
  getRoomById,
  hashJoinCode,
  listRemovedGuests,
  type Room,
  requireVisibleRoom,
} from '../rooms/index.ts';

/** Maps the handle id of each attached gateway to its guests' handles. In memory only, so a visit writes nothing. */
const createGatewayRegistry = () => new Map<string, Map<string, Handle>>();

function requireGuestRegistry(ctx: Context): Map<string, Handle> {
  const guests = ctx.getTeamLocal(createGatewayRegistry).get((ctx.handle as Handle).id);
  if (guests) return guests;
  throw new Refusal('conflict', 'This gateway is not attached. Call share.attach first.');
}

const getSharedRoom = ({ store, handle }: Context): Room => getRoomById(store, findHandleRoom(handle) as string);

/** Returns the role that `joinCode` grants, if it is a permanent code of `room` and so may be published. */
function findPublishedRole(ctx: Context, room: Room, joinCode: string): string | undefined {
  const code = findUsableCode(ctx, 'digest', hashJoinCode(joinCode));
  return code?.room === room.id && code.expires === null ? code.role : undefined;
}

const openShareCall = defineCall({
  name: 'share.open',
  handles: ['human'],
  unfilteredFields: ['id', 'socket', 'room'],
  description: "Makes the gateway handle of one of the team's public rooms. A `code` must be a permanent one of it.",
  args: z.strictObject({ room: wordArg, code: wordArg.optional() }),
  guard(ctx, { room: requested, code }) {
    const room = requireVisibleRoom(ctx, requested);
    const name = quoteValue(room.manifest.name);
    if (room.team !== ctx.caller.team) throw new Refusal('not-permitted', `Only its own team may share ${name}.`);
    if (!room.manifest.public) {
      throw new Refusal('not-permitted', `${name} is not public, so it can't be shared. Open a room with --public.`);
    }
    if (code !== undefined && !findPublishedRole(ctx, room, code)) {
      const advice = `Mint one with \`usher room invite ${room.id} ROLE --permanent\`.`;
      throw new Refusal('code-invalid', `The code is not a live, permanent code of ${name}. ${advice}`);
    }
    const existingHandles = listHandles(ctx.store, room.team).filter((handle) => findHandleRoom(handle) === room.id);
    const attachedHandle = existingHandles.find(({ id }) => ctx.getTeamLocal(createGatewayRegistry).has(id));
    if (!attachedHandle) return { room, earlier: existingHandles };
    const advice = `Stop that gateway, or run \`usher handle revoke ${attachedHandle.id}\`.`;
    throw new Refusal('conflict', `${name} is being shared already. ${advice}`);
  },
  *run(ctx, _, { room, earlier: existingHandles }) {
    // Revoke stale handles left by gateways that were killed.
    for (const handle of existingHandles) revokeHandle(ctx, handle);
    ctx.store.run('INSERT OR IGNORE INTO shares (room, key) VALUES (?, ?)', room.id, ctx.broker.createId('', 52));
    const address = `${GATEWAYS}:${room.id}`;
    const { handle, socket } = yield* mintHandle(ctx, { kind: 'gateway', address, lifetime: 'minted' });
    return { id: handle.id, socket, room: room.id };
  },
});

const attachShareCall = defineCall({
  name: 'share.attach',
  handles: ['gateway'],
  description: "Lets the gateway admit guests for as long as this connection lasts, and gives a guest's tools.",
  args: noArgs,
  *run(ctx) {
    const { id } = ctx.handle as Handle;
    const gateways = ctx.getTeamLocal(createGatewayRegistry);
    if (gateways.has(id)) throw new Refusal('conflict', 'This gateway is attached already. Use that connection.');
    const guests = new Map<string, Handle>();
    gateways.set(id, guests);
    ctx.onDisconnect((finalContext) => {
      gateways.delete(id);
      for (const guest of guests.values()) finalContext.closeSocket(guest);
    });
    return { tools: ctx.broker.table.listGuestTools() };
  },
});

const describeShareCall = defineCall({
  name: 'share.describe',
  handles: ['gateway'],
  description: "The gateway's room, its removed guests, and the role that `code` offers if it is live and permanent.",
  args: z.strictObject({ code: wordArg.optional() }),
  readOnly: true,
  *run(ctx, { code }) {
    const room = getSharedRoom(ctx);
    const { id, manifest, closed } = room;
    const role = code === undefined ? undefined : findPublishedRole(ctx, room, code);
    return {
      room: id,
      manifest,
      note: describeInviteAuthority(manifest),
      closed: closed !== null,
      role,
      removed: listRemovedGuests(ctx, room),
    };
  },
});

const admitGuestCall = defineCall({
  name: 'share.admit',
  handles: ['gateway'],
  unfilteredFields: ['id', 'socket', 'address'],
  description: 'Makes a handle for the guest that has this `secret`, calling from the address `source`.',
  args: z.strictObject({ secret: wordArg.min(32), source: wordArg }),
  guard: requireGuestRegistry,
  *run(ctx, args, guests) {
    const { id: gateway, team } = ctx.handle as Handle;
    const room = getSharedRoom(ctx).id;
    // A keyed hash prevents offline brute-forcing of a guest's secret, and keeps network addresses out of the log.
    const { key } = ctx.store.get('SELECT key FROM shares WHERE room = ?', room) as { key: string };
    const computeHmac = (text: string) => createHmac('sha256', key).update(text).digest('hex').slice(0, 12);
    const source = computeHmac(`source ${args.source}`);
    const sameSourceGuests = [...guests.values()].filter(({ visit }) => visit?.source === source);
    if (guests.size >= SHARE_LIMITS.guests || sameSourceGuests.length >= SHARE_LIMITS.sourceGuests) {
      const scopeText = guests.size >= SHARE_LIMITS.guests ? '' : ' from your network address';
      throw new Refusal('quota-exceeded', `Too many guests${scopeText} are here now. Try again in a minute.`);
    }

    const id = `${gateway}/${ctx.broker.createId('g', 8)}`;
    const address = `${GUESTS}:${computeHmac(`secret ${args.secret}`)}`;
    const visit = { gateway, room, source };
    const guest: Handle = { id, kind: 'guest', team, address, lifetime: 'run', created: ctx.now, visit };
    guests.set(id, guest);
    let isAdmitted = false;
    ctx.defer((finalContext) => {
      if (!isAdmitted && guests.delete(id)) finalContext.closeSocket(guest);
    });
    const socket = yield* openSocket(guest);
    isAdmitted = true;
    return { id, socket, address };
  },
});

const releaseGuestCall = defineCall({
  name: 'share.release',
  handles: ['gateway'],
  description: "Closes a guest's handle. The guest keeps its seat.",
  args: z.strictObject({ id: wordArg }),
  guard: requireGuestRegistry,
  *run(ctx, { id }, guests) {
    const guest = guests.get(id);
    guests.delete(id);
    if (guest) ctx.closeSocket(guest);
    return { id };
  },
});

const closeShareCall = defineCall({
  name: 'share.close',
  handles: ['gateway'],
  description: "Ends the gateway's handle, and its guests' with it.",
  args: noArgs,
  *run(ctx) {
    const handle = ctx.handle as Handle;
    revokeHandle(ctx, handle);
    return { id: handle.id };
  },
});

export const shareFeature = defineFeature({
  calls: [openShareCall, attachShareCall, describeShareCall, admitGuestCall, releaseGuestCall, closeShareCall],
});
