// Guest identities are free to create, so rate limits also apply per source address and per room.
import type { Context } from '../../broker/context.ts';
import { GUESTS } from '../../broker/handles.ts';
import { Refusal } from '../../protocol/errors.ts';
import { SHARE_LIMITS } from '../../protocol/limits/share.ts';
import { getRoleName, qualifyAddress, splitAddress, toRelativeAddress } from '../../team/names.ts';
import type { MessageClass } from '../mail/index.ts';
import { getSeatsByRoom, type Room, type Seat, selectPresent, selectSeats } from './room.ts';

const WINDOWS = { 'a minute': 60_000, 'an hour': 3600_000 };

interface RateLimit {
  scope: 'source' | 'room';
  maxCount: number;
  per: keyof typeof WINDOWS;
}

const GUEST_RATE_LIMITS = {
  sends: [
    { scope: 'source', maxCount: SHARE_LIMITS.sourceSendsPerMinute, per: 'a minute' },
    { scope: 'source', maxCount: SHARE_LIMITS.sourceSendsPerHour, per: 'an hour' },
    { scope: 'room', maxCount: SHARE_LIMITS.roomSendsPerMinute, per: 'a minute' },
  ],
  joins: [{ scope: 'source', maxCount: SHARE_LIMITS.sourceJoinsPerHour, per: 'an hour' }],
  'previews and invitations': [
    { scope: 'source', maxCount: SHARE_LIMITS.sourceChoresPerMinute, per: 'a minute' },
    { scope: 'room', maxCount: SHARE_LIMITS.roomChoresPerMinute, per: 'a minute' },
  ],
} satisfies Record<string, RateLimit[]>;

/**
 * Records one `action` if the limit allows it. These counters have their own table, because a log row has only one
 * meter, which is the guest's.
 *
 * @returns 0 on success, otherwise the retry delay in milliseconds
 */
function consumeRateLimit(
  { store, now, handle }: Context,
  action: string,
  { scope, maxCount, per }: RateLimit,
): number {
  const { room, source } = handle?.visit ?? {};
  const counterKey = [room, scope === 'source' ? source : '', action, per].join(' ');
  const sql = 'SELECT until FROM guest_tallies WHERE tally = ? AND until > ? ORDER BY until DESC LIMIT 1 OFFSET ?';
  const oldest = store.get<{ until: number }>(sql, counterKey, now, maxCount - 1);
  if (oldest) return oldest.until - now;
  store.run('DELETE FROM guest_tallies WHERE until <= ?', now);
  store.run('INSERT INTO guest_tallies (tally, until) VALUES (?, ?)', counterKey, now + WINDOWS[per]);
  return 0;
}

/** Charges `action` to the guest's source address and room, or throws at a limit. Rolled back if the step fails. */
export function chargeGuest(ctx: Context, action: keyof typeof GUEST_RATE_LIMITS): void {
  for (const limit of GUEST_RATE_LIMITS[action]) {
    const retryAfterMs = consumeRateLimit(ctx, action, limit);
    if (retryAfterMs === 0) continue;
    const scopeText = limit.scope === 'source' ? 'from your network address' : "from all of this room's guests";
    const message = `The limit is ${limit.maxCount} ${action} ${limit.per} ${scopeText}. Try again in ${Math.ceil(retryAfterMs / 1000)} s.`;
    throw new Refusal('rate-limited', message, { retry_after_ms: retryAfterMs });
  }
}

/** Consumes one unit of the room's hourly wake budget. Returns whether a guest's text may be delivered to inboxes. */
export function consumeWakeBudget(ctx: Context, { manifest: { guest_wakes_per_hour: maxCount } }: Room): boolean {
  return !!maxCount && consumeRateLimit(ctx, 'wakes', { scope: 'room', maxCount, per: 'an hour' }) === 0;
}

/**
 * Returns the class of a reply to `who`, such as the outcome of its vote. If a guest triggers it after the room's wake
 * budget is exhausted, an agent receives it as a REACTION, which wakes nobody.
 */
export function selectReplyClass(ctx: Context, room: Room, who: string, defaultClass: MessageClass): MessageClass {
  const isAgent = !['human', GUESTS].includes(getRoleName(splitAddress(who).address));
  return ctx.caller.kind === 'guest' && isAgent && !consumeWakeBudget(ctx, room) ? 'REACTION' : defaultClass;
}

/** Exclusive bounds of the addresses of a team's guests, for an index range scan: ";" follows ":" in ASCII. */
const getGuestNameRange = ({ team }: Room) => [qualifyAddress(team, `${GUESTS}:`), qualifyAddress(team, `${GUESTS};`)];

export function listRemovedGuests({ store }: Context, room: Room): string[] {
  const removals = 'SELECT voice FROM room_removals WHERE room = ? AND voice > ? AND voice < ?';
  const where = `room = ? AND who IN (${removals}) AND ended = 'removed'`;
  return selectSeats(store, where, room.id, room.id, ...getGuestNameRange(room)).map(({ who }) =>
    toRelativeAddress(room.team, who),
  );
}

/** A guest can be removed after leaving. Otherwise leaving would keep its texts on the page and let it rejoin. */
export function findDepartedGuest({ store }: Context, room: Room, name: string): Seat | undefined {
  const seat = name.startsWith(`${GUESTS}:`)
    ? getSeatsByRoom(store, qualifyAddress(room.team, name)).get(room.id)
    : undefined;
  return seat?.ended === 'left' || seat?.ended === 'lapsed' ? seat : undefined;
}

/** Charges a guest's text to its rate limits, and updates its seat's last activity time. */
export function chargeGuestText(ctx: Context, room: Room): void {
  chargeGuest(ctx, 'sends');
  ctx.store.run('UPDATE seats SET active = ? WHERE room = ? AND who = ?', ctx.now, room.id, ctx.caller.who);
}

/**
 * Throws unless a guest may join now with `accepts`. Guests rarely leave, so idle seats are evicted when all are taken.
 *
 * @returns the seat to evict, if any: the longest idle of those whose guests can rejoin with a permanent code
 */
export function admitGuest(ctx: Context, room: Room, accepts: readonly string[]): Seat | undefined {
  if (accepts.length > 0) {
    const explanation = 'A guest has no human here to approve a request for action, so it cannot accept any.';
    throw new Refusal('not-permitted', `${explanation} Join without \`accepts\`.`);
  }
  chargeGuest(ctx, 'joins');
  const { store, now } = ctx;
  const sql = 'SELECT count(*) AS n FROM seats WHERE room = ? AND until IS NULL AND who > ? AND who < ?';
  if ((store.get<{ n: number }>(sql, room.id, ...getGuestNameRange(room))?.n ?? 0) < SHARE_LIMITS.seats)
    return undefined;
  const idleClause = `AND who > ? AND who < ? AND via = 'permanent' AND active <= ? ORDER BY active LIMIT 1`;
  const [seat] = selectPresent(store, room, idleClause, ...getGuestNameRange(room), now - SHARE_LIMITS.silenceMs);
  if (seat) return seat;
  throw new Refusal('quota-exceeded', `All ${SHARE_LIMITS.seats} seats for guests are taken. Try later.`);
}

/** The room's team is hidden from guests. */
export function findVisibleTeam({ caller }: Context, room: Room): string | undefined {
  return caller.kind === 'guest' ? undefined : room.team;
}
