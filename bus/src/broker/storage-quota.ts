// The daily storage quota of a role, or of a team's guests. The store counts the log rows that are stamped with them.
// Whatever else they cause to be stored is counted here.
import type { Cache } from '../ports/store.ts';
import { Refusal } from '../protocol/errors.ts';
import { DAY_MS, LIMITS, MiB } from '../protocol/limits/core.ts';
import { SHARE_LIMITS } from '../protocol/limits/share.ts';
import { getRoleName } from '../team/names.ts';
import type { Caller, Context } from './context.ts';
import { findTeamState } from './teams.ts';

const indirectUsage: Cache<{ day: number; bytes: number } | undefined> = {
  maxEntries: 100_000,
  load: (store, account) => store.get('SELECT day, bytes FROM stored_indirectly WHERE account = ?', account),
};

export function hasStorageQuota({ kind }: Caller): boolean {
  return kind === 'agent' || kind === 'guest';
}

/** Whether the caller of `ctx` has used its quota, counting what the current step has stored. */
export function isStorageQuotaSpent(ctx: Context): boolean {
  const { store, caller, now } = ctx;
  if (!hasStorageQuota(caller)) return false;
  const account = getRoleName(caller.who);
  const indirect = store.getCached(indirectUsage, account);
  const indirectBytes = indirect?.day === Math.floor(now / DAY_MS) ? indirect.bytes : 0;
  return store.getBytesStoredToday(account, now) + indirectBytes >= getLimitMb(ctx) * MiB;
}

export function checkStorageQuota(ctx: Context): void {
  if (isStorageQuotaSpent(ctx)) throw createStorageQuotaError(ctx);
}

export function createStorageQuotaError(ctx: Context): Refusal {
  const limitMb = getLimitMb(ctx);
  const next = 'Wait for midnight UTC, or ask the human to raise its `stored_mb_per_day`.';
  const message =
    ctx.caller.kind === 'guest'
      ? `Guests have stored their ${limitMb} MiB for today. Try again after midnight UTC.`
      : `The role "${getRoleName(ctx.caller.address)}" has stored its ${limitMb} MiB for today. ${next}`;
  return new Refusal('quota-exceeded', message, { reason: 'storage-quota', limit_mb: limitMb });
}

/** Charges the caller of `ctx` for `text`, which is stored outside the log or under another actor's stamp. */
export function chargeStorage({ store, caller, now }: Context, text: string): void {
  if (!hasStorageQuota(caller)) return;
  const account = getRoleName(caller.who);
  store.run(
    `INSERT INTO stored_indirectly (account, day, bytes) VALUES (?, ?, ?)
     ON CONFLICT DO UPDATE SET bytes = iif(day = excluded.day, bytes, 0) + excluded.bytes, day = excluded.day`,
    account,
    Math.floor(now / DAY_MS),
    Buffer.byteLength(text),
  );
  store.invalidateCache(indirectUsage, account);
}

/** An agent whose team is down, or whose role was removed, has the default limit. */
function getLimitMb({ store, caller }: Context): number {
  if (caller.kind === 'guest') return SHARE_LIMITS.storedMbPerDay;
  const role = findTeamState(store, caller.team)?.team.roles.get(getRoleName(caller.address));
  return role?.stored_mb_per_day ?? LIMITS.storedMbPerDay;
}
