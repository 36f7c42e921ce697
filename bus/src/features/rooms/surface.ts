import * as z from 'zod';
import { cursorArg, textArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { Refusal } from '../../protocol/errors.ts';
import { takePage } from '../../protocol/pagination.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import { surfaceKey } from '../../team/manifest.ts';
import {
  checkTextRateLimit,
  READ_ONLY_ROOM_CALL,
  ROOM_CALL,
  requireReadableRoom,
  requireSeat,
  SEAT_EXEMPT_CALL,
  WITH_GATEWAYS,
  WITH_GUESTS,
} from './access.ts';
import {
  addRevision,
  checkBase,
  checkMayWrite,
  findLatestRevision,
  findRevisionAtSeq,
  itemKind,
  REVISIONS,
  type Revision,
  toSurfaceItem,
} from './surface-items.ts';

const MAX_SEQ = Number.MAX_SAFE_INTEGER;

export const readSurfaceCall = defineCall({
  name: 'surface.read',
  ...SEAT_EXEMPT_CALL,
  handles: WITH_GATEWAYS,
  tool: 'surface_read',
  description: "A room's shared items, or one by its key.",
  args: z.strictObject({ room: wordArg, key: wordArg.optional(), after: wordArg.optional() }),
  readOnly: true,
  guard: (ctx, { room }) => requireReadableRoom(ctx, room),
  *run({ store, caller }, { key: rawKey, after = '' }, { room, until }) {
    if (rawKey !== undefined) {
      const key = rawKey.normalize('NFC');
      const revision =
        until === null ? findLatestRevision(store, room, key) : findRevisionAtSeq(store, room.id, key, until);
      return { items: revision?.kind ? [toSurfaceItem(caller.team, revision)] : [], next: null };
    }
    function* iterateItems() {
      const rows = store.iterate<Revision>(
        `${REVISIONS} FROM surface AS first INDEXED BY surface_keys CROSS JOIN surface ON surface.seq =
           (SELECT seq FROM surface WHERE (room, key) = (first.room, first.key) AND +seq <= ? ORDER BY rev DESC LIMIT 1)
         CROSS JOIN log ON log.seq = surface.seq
         WHERE first.room = ? AND first.rev = 1 AND first.key > ? AND surface.kind IS NOT NULL ORDER BY first.key`,
        until ?? MAX_SEQ,
        room.id,
        after,
      );
      for (const row of rows) yield toSurfaceItem(caller.team, row);
    }
    const page = takePage(iterateItems());
    return { items: page.items, next: page.more ? (page.items.at(-1)?.key ?? null) : null };
  },
});

export const getSurfaceHistoryCall = defineCall({
  name: 'surface.history',
  ...READ_ONLY_ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'surface_history',
  description: "An item's revisions, oldest first.",
  args: z.strictObject({ room: wordArg, key: surfaceKey, after: cursorArg.optional() }),
  guard: (ctx, { room }) => requireReadableRoom(ctx, room),
  *run({ store, caller }, { key, after = 0 }, { room, until }) {
    function* iterateRevisions() {
      const rows = store.iterate<Revision>(
        `${REVISIONS} FROM surface JOIN log USING (seq) WHERE room = ? AND key = ? AND rev > ? AND +seq <= ? ORDER BY rev`,
        room.id,
        key,
        after,
        until ?? MAX_SEQ,
      );
      for (const row of rows) yield { ...toSurfaceItem(caller.team, row), removed: row.kind === null };
    }
    const { items, more } = takePage(iterateRevisions());
    return { revisions: items, next: more ? (items.at(-1)?.rev ?? null) : null };
  },
});

function requireWritableItem(ctx: Context, { room, key, base }: { room: string; key: string; base?: number }) {
  const membership = requireSeat(ctx, room, 'write_surface');
  const current = findLatestRevision(ctx.store, membership.room, key);
  checkMayWrite(membership, key, current);
  checkBase(key, current, base);
  return { ...membership, current };
}

export const writeSurfaceCall = defineCall({
  name: 'surface.write',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'surface_write',
  description: 'Writes a shared item. With `base`, only if that is its rev (0: only if new).',
  args: z.strictObject({
    room: wordArg,
    key: surfaceKey,
    text: textArg,
    kind: itemKind.optional(),
    base: cursorArg.optional(),
  }),
  guard: requireWritableItem,
  *run(ctx, { key, text: body, kind }, { room, seat, current }) {
    const meter = checkTextRateLimit(ctx, room, seat);
    return { rev: addRevision(ctx, room, { key, text: body, kind: kind ?? current?.kind ?? 'text', meter }) };
  },
});

export const removeSurfaceCall = defineCall({
  name: 'surface.remove',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'surface_remove',
  description: 'Removes a shared item. Its history stays.',
  args: z.strictObject({ room: wordArg, key: surfaceKey, base: cursorArg.optional() }),
  guard(ctx, args) {
    const { room, current } = requireWritableItem(ctx, args);
    if (current?.kind) return room;
    throw new Refusal('not-found', `The surface has no item ${quoteValue(args.key)}. Read it to find the key.`);
  },
  *run(ctx, { key }, room) {
    return { rev: addRevision(ctx, room, { key }) };
  },
});
