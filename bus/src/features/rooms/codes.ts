import { hash } from 'node:crypto';
import type { Context } from '../../broker/context.ts';
import { type Steps, waitFor } from '../../broker/effects.ts';
import type { Store } from '../../ports/store.ts';
import { Refusal } from '../../protocol/errors.ts';
import { normalizeJoinCode } from '../../protocol/join-code.ts';
import { CLOCK_POLL_MS } from '../../protocol/limits/core.ts';
import { ROOM_LIMITS } from '../../protocol/limits/rooms.ts';
import { getPrincipal, type Room } from './room.ts';

/** A join code. Only its hash is stored, so neither the store nor a backup contains a usable code. */
export interface JoinCode {
  /** The `seq` of the log row that created it. */
  seq: number;
  room: string;
  role: string;
  /** The remaining use count, or null if unlimited. */
  uses: number | null;
  /** Null for a permanent code. */
  expires: number | null;
}

/** Announced when a code with an expiry is minted. */
const CODES_TOPIC = 'room codes';

const UNEXPIRED_CONDITION = '(expires IS NULL OR expires > ?)';

/** Generates a code: 12 random characters of 5 bits each, followed by `role`. */
export function createJoinCode({ broker }: Context, role: string): string {
  const createGroup = () => broker.createId('', 4);
  return `USH${createGroup()}${createGroup()}${createGroup()}-${role}`.toUpperCase();
}

export function hashJoinCode(code: string): string {
  return hash('sha256', normalizeJoinCode(code));
}

export function listLiveCodes({ store, now }: Context, room: Room): JoinCode[] {
  return store.all(`SELECT * FROM room_codes WHERE room = ? AND ${UNEXPIRED_CONDITION} ORDER BY role`, room.id, now);
}

export function saveCode(store: Store, { seq, room, role, uses, expires }: JoinCode, digest: string): void {
  store.run(
    'INSERT INTO room_codes (seq, digest, room, role, uses, expires) VALUES (?, ?, ?, ?, ?, ?)',
    seq,
    digest,
    room,
    role,
    uses,
    expires,
  );
  if (expires !== null) store.announce(CODES_TOPIC);
}

/** Deletes expired codes, so that they stay expired if the clock is set back. */
function deleteExpiredCodes({ store, now }: Context): void {
  const fromClause = 'FROM room_codes WHERE expires <= ?';
  if (!store.get(`SELECT 1 ${fromClause}`, now)) return;
  store.run(`DELETE FROM room_tokens WHERE code IN (SELECT seq ${fromClause})`, now);
  store.run(`DELETE ${fromClause}`, now);
}

/** Deletes each code when it expires. */
export function* expireCodes(ctx: Context): Steps<void> {
  for (;;) {
    deleteExpiredCodes(ctx);
    const sql = 'SELECT expires FROM room_codes WHERE expires IS NOT NULL ORDER BY expires LIMIT 1';
    const nextCode = ctx.store.get<{ expires: number }>(sql);
    yield* waitFor([CODES_TOPIC], nextCode && Math.min(nextCode.expires - ctx.now, CLOCK_POLL_MS));
  }
}

/** Deletes the codes of `room`, or only those for `role`, and their tokens. */
export function dropCodes(store: Store, room: Room, role: string | null = null): void {
  const fromClause = 'FROM room_codes WHERE room = ? AND role = coalesce(?, role)';
  store.run(`DELETE FROM room_tokens WHERE code IN (SELECT seq ${fromClause})`, room.id, role);
  store.run(`DELETE ${fromClause}`, room.id, role);
}

export function consumeCodeUse(store: Store, room: Room, { seq, role, uses }: JoinCode): void {
  if (uses === 1) dropCodes(store, room, role);
  else store.run('UPDATE room_codes SET uses = uses - 1 WHERE seq = ?', seq);
}

/** Finds an unexpired code that admits the caller, i.e. one created after the caller's last removal from the room. */
export function findUsableCode(
  { store, caller, now }: Context,
  column: 'digest' | 'seq',
  key: string | number,
): JoinCode | undefined {
  return store.get(
    `SELECT * FROM room_codes AS code WHERE ${column} = ? AND ${UNEXPIRED_CONDITION}
     AND NOT EXISTS (SELECT 1 FROM room_removals WHERE room = code.room AND voice = ? AND seq > code.seq)`,
    key,
    now,
    getPrincipal(caller),
  );
}

/** The same error for every cause. It does not echo the attempted value. */
export function createInvalidCodeError(subject: string, advice = 'Ask a member of the room for a new code.'): Refusal {
  const causes = 'It may be mistyped, expired, used up or revoked.';
  return new Refusal('code-invalid', `${subject} is not valid. ${causes} ${advice}`);
}

/** Looks up `codeText`. Failed attempts are rate-limited, and over the limit a valid code is refused too. */
export function resolveCode(ctx: Context, codeText: string): JoinCode {
  const visit = ctx.handle?.visit;
  const meter = `guesses ${visit?.source ?? getPrincipal(ctx.caller)}`;
  ctx.checkRate(meter, ROOM_LIMITS.guessesPerMinute, 'wrong codes');
  const code = findUsableCode(ctx, 'digest', hashJoinCode(codeText));
  if (code && code.room === (visit?.room ?? code.room)) return code;
  // The refusal rolls back this step, so the failed attempt is logged in a deferred one.
  ctx.defer((finalContext) => finalContext.log({ type: 'room.wrong_code', meter }));
  ctx.defer(deleteExpiredCodes);
  throw createInvalidCodeError('The code');
}

export function createJoinToken({ store, caller, broker }: Context, { seq }: JoinCode): string {
  const token = broker.createId('t', 26);
  store.run('INSERT INTO room_tokens (digest, code, who) VALUES (?, ?, ?)', hashJoinCode(token), seq, caller.who);
  store.run(
    `DELETE FROM room_tokens WHERE rowid IN
     (SELECT rowid FROM room_tokens WHERE code = ? AND who = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)`,
    seq,
    caller.who,
    ROOM_LIMITS.tokens,
  );
  return token;
}

/** Consumes the caller's single-use `token`, and returns its join code. */
export function consumeJoinToken(ctx: Context, token: string): JoinCode {
  const digest = hashJoinCode(token);
  const sql = 'SELECT code FROM room_tokens WHERE digest = ? AND who = ?';
  const row = ctx.store.get<{ code: number }>(sql, digest, ctx.caller.who);
  const code = row && findUsableCode(ctx, 'seq', row.code);
  if (!code) {
    ctx.defer(deleteExpiredCodes);
    throw createInvalidCodeError('The token', 'Preview a live code to get a new token.');
  }
  ctx.store.run('DELETE FROM room_tokens WHERE digest = ?', digest);
  return code;
}
