import type { Context } from '../../broker/context.ts';
import { qualifyAddress } from '../../team/names.ts';
import type { Role } from '../../team/team.ts';
import { sendSystemMessage } from '../mail/index.ts';
import { getRunRegistry } from './run-registry.ts';

const HOUR_MS = 3600_000;
const WINDOW_HOURS = 24;

const getCurrentHour = ({ now }: Context) => Math.floor(now / HOUR_MS);

/** The tokens that a role and its threads have used in this hour and the 24 before it. */
export function getTokensUsed(ctx: Context, role: string): number {
  const sql = 'SELECT total(tokens) AS n FROM token_use WHERE role = ? AND hour >= ?';
  return (
    ctx.store.get<{ n: number }>(sql, qualifyAddress(ctx.caller.team, role), getCurrentHour(ctx) - WINDOW_HOURS)?.n ?? 0
  );
}

export function spendTokens(ctx: Context, role: string, tokens: number): void {
  // A `command` harness reports its own usage, and must not be able to reduce the total.
  if (!Number.isSafeInteger(tokens) || tokens <= 0) return;
  const qualifiedRole = qualifyAddress(ctx.caller.team, role);
  ctx.store.run('DELETE FROM token_use WHERE role = ? AND hour < ?', qualifiedRole, getCurrentHour(ctx) - WINDOW_HOURS);
  ctx.store.run(
    `INSERT INTO token_use (role, hour, tokens)
     VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET tokens = min(tokens + excluded.tokens, ?)`,
    qualifiedRole,
    getCurrentHour(ctx),
    tokens,
    Number.MAX_SAFE_INTEGER,
  );
}

export function isOverBudget(ctx: Context, role: Role | undefined): boolean {
  return role?.tokens_per_day !== undefined && getTokensUsed(ctx, role.name) >= role.tokens_per_day;
}

/** Returns the milliseconds until the oldest hourly bucket leaves the window. */
export function getMsUntilNextHour({ now }: Context): number {
  return HOUR_MS - (now % HOUR_MS);
}

export function formatBudgetAdvice({ name, tokens_per_day }: Role): string {
  const advice = 'Its mail waits until that use is a day old, or until you raise `tokens_per_day` and run `usher up`.';
  return `"${name}" has used its ${tokens_per_day} tokens for the day. ${advice}`;
}

/** Notifies the human once each time that the role's token budget starts to block its mail. */
export function reportBudget(ctx: Context, role: Role, isSpent: boolean): void {
  const { overBudget } = getRunRegistry(ctx);
  if (!isSpent) overBudget.delete(role.name);
  if (!isSpent || overBudget.has(role.name)) return;
  overBudget.add(role.name);
  const message = { text: formatBudgetAdvice(role), class: 'BLOCK', facts: { agent: role.name } } as const;
  sendSystemMessage(ctx, qualifyAddress(ctx.caller.team, 'human'), message);
}
