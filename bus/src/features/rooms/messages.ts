import * as z from 'zod';
import { cursorArg, textArg, waitArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { longPoll } from '../../broker/effects.ts';
import type { LogRow } from '../../ports/store.ts';
import { Refusal } from '../../protocol/errors.ts';
import { LIMITS } from '../../protocol/limits/core.ts';
import { ROOM_LIMITS } from '../../protocol/limits/rooms.ts';
import { matchesStoredBody } from '../../protocol/log-hash.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import { toRelativeAddress } from '../../team/names.ts';
import { runBeforeMessageHooks } from '../mail/index.ts';
import {
  checkTextRateLimit,
  ROOM_CALL,
  requireMember,
  requireReadableRoom,
  requireSeat,
  reserveAudience,
  SEAT_EXEMPT_CALL,
  WITH_GATEWAYS,
  WITH_GUESTS,
} from './access.ts';
import { getCursorBeforeLast, readEvents } from './events.ts';
import { logRoomEvent, type Room } from './room.ts';

/** Returns the `seq` of the message that the caller already sent to `room` with the idempotency key `key`, if any. */
function findIdempotentSend(
  ctx: Context,
  room: Room,
  key: string,
  body: string,
  to: string[] | undefined,
): number | undefined {
  const sql = 'SELECT log.* FROM mail_keys AS sent JOIN log USING (seq) WHERE (sender, sent.stream, key) = (?, ?, ?)';
  const row = ctx.store.get<LogRow>(sql, ctx.caller.who, room.id, key);
  if (!row || (matchesStoredBody(row.body, body) && JSON.parse(row.facts).to?.join() === to?.join())) return row?.seq;
  throw new Refusal('key-reused', `The key ${quoteValue(key)} was used for a different message. Choose a new key.`);
}

export const sendRoomMessageCall = defineCall({
  name: 'room.send',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'room_send',
  description: 'Says something to a room. It wakes those in `to`, or everyone; all can read it.',
  args: z.strictObject({
    room: wordArg,
    text: textArg,
    to: z
      .union([wordArg, z.array(wordArg).min(1).max(ROOM_LIMITS.addressees)], 'Give a member, or a list of them.')
      .optional(),
    key: wordArg.optional(),
  }),
  guard(ctx, { room: requested, to }) {
    const { room, seat } = requireSeat(ctx, requested, 'send');
    const addresses = to === undefined ? undefined : [to].flat().map((name) => requireMember(ctx, room, name).who);
    return { room, seat, recipients: addresses && [...new Set(addresses)].sort() };
  },
  getFingerprint: ({ room, seat }) => room.id + seat.via,
  *run(ctx, { text: body, key }, { room, seat, recipients }) {
    yield* runBeforeMessageHooks(ctx);
    const to = recipients?.map((who) => toRelativeAddress(room.team, who));
    const existingSeq = key === undefined ? undefined : findIdempotentSend(ctx, room, key, body, to);
    if (existingSeq !== undefined) return { seq: existingSeq };
    const meter = checkTextRateLimit(ctx, room, seat);
    const seq = logRoomEvent(ctx, room, {
      type: 'message',
      audience: reserveAudience(ctx, room, seat, recipients),
      meter,
      facts: to && { to },
      body,
    });
    if (key !== undefined)
      ctx.store.run(
        'INSERT INTO mail_keys (sender, stream, key, seq) VALUES (?, ?, ?, ?)',
        seat.who,
        room.id,
        key,
        seq,
      );
    return { seq };
  },
});

export const readRoomCall = defineCall({
  name: 'room.read',
  ...SEAT_EXEMPT_CALL,
  handles: WITH_GATEWAYS,
  tool: 'room_read',
  description: "A room's history: from its start, `after` the last `next`, or its `last` N events.",
  args: z.strictObject({
    room: wordArg,
    after: cursorArg.optional(),
    last: z.int().min(1).max(LIMITS.scan, `At most ${LIMITS.scan}. Leave it out to read from the start.`).optional(),
    wait: waitArg.optional(),
  }),
  readOnly: true,
  guard: (ctx, { room }) => requireReadableRoom(ctx, room),
  *run(ctx, { after, last, wait: seconds }, { room, streams, until }) {
    const { store, caller } = ctx;
    const from = after ?? (last ? getCursorBeforeLast(store, streams, last, until) : 0);
    return yield* longPoll(
      ctx,
      seconds,
      () => streams,
      () => {
        const readScope = requireReadableRoom(ctx, room.id);
        const { items: events, more } = readEvents(store, caller.team, readScope.streams, from, readScope.until);
        const ended = readScope.until !== null && !more;
        const result = { events, next: events.at(-1)?.seq ?? from, more, ended };
        return { result, isEmpty: events.length === 0 && !ended };
      },
    );
  },
});
