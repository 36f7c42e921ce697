import type { Context } from '../../broker/context.ts';
import { Refusal } from '../../protocol/errors.ts';
import { LIMITS } from '../../protocol/limits/core.ts';
import { formatList, formatUnknownValue } from '../../protocol/suggestions.ts';
import { getRoleName } from '../../team/names.ts';
import { isAgent, listAgentAddresses } from './addresses.ts';

/** Returns the refusal if the caller may not write to the address `to`. */
function findRecipientViolation(ctx: Context, to: string): Refusal | undefined {
  const { team, role } = ctx;
  if (to !== 'human' && !(to === 'tester' && team.tester) && !isAgent(ctx, to)) {
    const validAddresses = ['human', ...(team.tester ? ['tester'] : []), ...listAgentAddresses(ctx)];
    return new Refusal('not-found', formatUnknownValue('address', to, validAddresses));
  }
  if (!role?.sends_to || role.sends_to.includes(to) || role.sends_to.includes(getRoleName(to))) return undefined;
  return new Refusal(
    'not-permitted',
    `"${role.name}" may not write to "${to}". Write to: ${formatList(role.sends_to)}.`,
    {
      reason: 'recipient-not-allowed',
      recipient: to,
    },
  );
}

/** Refuses unless the address exists and the caller's role may write to it. */
export function checkRecipient(ctx: Context, to: string): void {
  const refusal = findRecipientViolation(ctx, to);
  if (refusal) throw refusal;
}

/** Whether mail sent on the caller's behalf, outside `message.send`, may go to the address `to`. */
export function mayWriteTo(ctx: Context, to: string): boolean {
  const { role } = ctx;
  return (!role || (role.can.has('send') && role.sends_per_minute > 0)) && !findRecipientViolation(ctx, to);
}

/** Whether the team file puts the caller's mail under `ask`, or leaves `to` out of its `sends_to`. */
export function isMailRestricted(ctx: Context, to: string): boolean {
  return ctx.role?.ask.has('send') === true || findRecipientViolation(ctx, to) !== undefined;
}

/**
 * Throws unless the caller may send mail to `to` now. Checks the verb, the recipient, and the rate limit that a role's
 * threads share.
 *
 * @returns the key of the rate counter to charge
 */
export function checkSendRight(ctx: Context, to: string): string | undefined {
  const { caller, role } = ctx;
  if (caller.kind === 'human' || caller.kind === 'usher') return undefined;
  if (role && !role.can.has('send') && ctx.approvedVerb !== 'send') {
    const message = `The role "${role.name}" needs the verb "send" to mail a text to "${to}". Leave the text out.`;
    throw new Refusal('verb-required', message, { reason: 'role-lacks-verb', verb: 'send' });
  }
  checkRecipient(ctx, to);
  const meter = getRoleName(caller.who);
  const limit = role?.sends_per_minute ?? LIMITS.testerSendsPerMinute;
  ctx.checkRate(meter, limit, 'messages', role && { reason: 'role-rate-limit', limit });
  return meter;
}
