import type { Call } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import type { DecisionKind } from '../../broker/decision-kind.ts';
import { type Job, startJob } from '../../broker/jobs.ts';
import type { AskHandler } from '../../broker/table.ts';
import { sendSystemMessage } from '../mail/index.ts';
import { getFirstLine, raiseDecision } from './decision-record.ts';

interface CallSubject {
  call: string;
  args: unknown;
}

/**
 * Executes the approved call once with the approved arguments, if the role is still authorized, and mails the result.
 */
export const approvedCallJob: Job<CallSubject & { decision: string }> = {
  name: 'approved-call',
  plan: (ctx, { input }) => ({ work: ctx.broker.table.find(input.call) as Call, args: input.args, approved: true }),
  onDone(ctx, { input: { call, decision } }, result) {
    const text = `${call} was carried out. Its result: ${JSON.stringify(ctx.broker.secrets.withhold(result ?? null))}`;
    sendSystemMessage(ctx, ctx.caller.who, { text, class: 'RESULT', ref: decision, facts: { decision } });
  },
  onFailed(ctx, { input: { call, decision } }, { code, message }) {
    const text = `${call} was approved, but not carried out (${code}). ${message}`;
    sendSystemMessage(ctx, ctx.caller.who, { text, class: 'RESULT', ref: decision, facts: { decision, code } });
  },
};

declare module '../../broker/decision-kind.ts' {
  interface DecisionTypes {
    call: { subject: CallSubject };
  }
}

export const callDecision: DecisionKind<CallSubject> = {
  name: 'call',
  summarize: ({ call, args }) => getFirstLine(`${call} ${JSON.stringify(args)}`),
  onSettled(ctx, { id, state, subject, asker }) {
    if (state === 'approved') startJob(ctx, approvedCallJob, { ...subject, decision: id }, asker);
  },
};

/** Raises a decision on executing `call` with `args` as the caller. */
export function raiseCall(ctx: Context, call: string, args: unknown, decider: string) {
  const { id } = raiseDecision(ctx, callDecision, { subject: { call, args }, decider });
  return { decision: id, state: 'pending' };
}

export const requestCallApproval: AskHandler = function* (ctx, operation, args, decider) {
  if (!operation.bindArgs) return raiseCall(ctx, operation.name, args, decider);
  const boundArgs = yield* operation.bindArgs(ctx, args, operation.guard?.(ctx, args));
  return raiseCall(ctx, operation.name, { ...(args as object), ...boundArgs }, decider);
};
