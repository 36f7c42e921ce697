import type { Context, LogEntry } from '../../broker/context.ts';
import { TASK_LIMITS } from '../../protocol/limits/tasks.ts';
import type { LogFacts, TypedFacts } from '../../protocol/log-facts.ts';
import { getRoleName, qualifyAddress } from '../../team/names.ts';
import { getTaskStream } from '../mail/index.ts';

/**
 * Logs a task event or a record for the team, subject to the role's rate limit. If the role has `sends_to`, only those
 * recipients may read the body.
 *
 * @returns the row's `seq`
 */
export function logTaskEvent(ctx: Context, entry: TypedFacts<LogFacts> & Pick<LogEntry, 'ref' | 'body'>): number {
  const { role, caller } = ctx;
  const meter = role && `board ${getRoleName(caller.who)}`;
  if (meter) {
    const perMinute = Math.max(role.sends_per_minute, TASK_LIMITS.writesPerMinute);
    ctx.checkRate(meter, perMinute, 'records and changes to tasks', { reason: 'role-rate-limit', limit: perMinute });
  }
  const audience = role?.sends_to ? [role.name, ...role.sends_to].map((to) => qualifyAddress(caller.team, to)) : '*';
  return ctx.log({ ...entry, stream: getTaskStream(caller.team), audience, meter });
}
