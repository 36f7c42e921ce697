import * as z from 'zod';
import { textArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import type { DecisionKind, DecisionState } from '../../broker/decision-kind.ts';
import { Refusal } from '../../protocol/errors.ts';
import { splitAddress, toRelativeAddress } from '../../team/names.ts';
import { getFirstLine, raiseDecision, settleDecision } from '../decisions/index.ts';
import { runBeforeMessageHooks } from '../mail/index.ts';
import {
  checkOpen,
  checkTextRateLimit,
  ROOM_CALL,
  requireMember,
  requireSeat,
  reserveAudience,
  WITH_GUESTS,
} from './access.ts';
import { isInHistory, type RoomSubject, requireSeatForDecision, toRoomSubject } from './pending.ts';
import { findSeat, getRoomById, logRoomEvent, type Seat } from './room.ts';

export interface ActionRequest extends RoomSubject {
  /** `TEAM/ADDRESS` */
  to: string;
  text: string;
}

function checkConsent({ caller }: Context, who: string, seat: Seat | undefined): void {
  if (seat?.accepts.includes('request_actions')) return;
  const problem = `${toRelativeAddress(caller.team, who)} does not have "request_actions" in its \`accepts\`.`;
  throw new Refusal('consent-required', `${problem} Only that member can change this, with room.consent.`);
}

declare module '../../broker/decision-kind.ts' {
  interface DecisionTypes {
    request: { subject: ActionRequest };
  }
}

/** The text is added to the room only on approval. Otherwise any member could relay it to the addressee unapproved. */
export const actionRequestDecision: DecisionKind<ActionRequest> = {
  name: 'request',
  summarize: (subject) => `To ${subject.to}: ${getFirstLine(subject.text)}`,
  isVisible: isInHistory,
  admit(ctx, { subject: { room: id, to } }, choice) {
    if (choice === 'reject') return;
    const room = getRoomById(ctx.store, id);
    checkOpen(ctx, room);
    checkConsent(ctx, to, findSeat(ctx.store, room, to));
  },
  onSettled(ctx, { id, state, subject, asker }) {
    if (state !== 'approved') return;
    const room = getRoomById(ctx.store, subject.room);
    const to = toRelativeAddress(room.team, subject.to);
    const approver = toRelativeAddress(room.team, ctx.caller.who);
    const facts = { decision: id, class: 'REQUEST' as const, to: [to], approved_by: approver };
    logRoomEvent(ctx.impersonateCaller(asker), room, {
      type: 'request',
      audience: [subject.to],
      ref: id,
      facts,
      body: subject.text,
    });
  },
};

export const requestActionCall = defineCall({
  name: 'action.request',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'action_request',
  description: 'Asks a member to do something. It must accept requests, and sees this one only if its human approves.',
  args: z.strictObject({ room: wordArg, to: wordArg, text: textArg }),
  guard(ctx, { room, to }) {
    const membership = requireSeat(ctx, room, 'request_actions');
    const addressee = requireMember(ctx, membership.room, to);
    if (addressee.who === ctx.caller.who)
      throw new Refusal('invalid-request', '`to` is your own address. Name another member.');
    checkConsent(ctx, addressee.who, addressee);
    return { ...membership, to: addressee.who };
  },
  getFingerprint: ({ room, to }) => room.id + to,
  *run(ctx, { text: body }, { room, seat, to }) {
    yield* runBeforeMessageHooks(ctx);
    const { team } = splitAddress(to);
    const subject = { ...toRoomSubject(room), to, text: body };
    const decision = raiseDecision(ctx, actionRequestDecision, {
      subject,
      humans: [team],
      meter: checkTextRateLimit(ctx, room, seat),
    });
    // A human's request to their own agent is approved implicitly, since they would be its only decider.
    const isOwnAgent = ctx.caller.kind === 'human' && ctx.caller.team === team;
    if (isOwnAgent) settleDecision(ctx, decision, 'approved');
    return { decision: decision.id, state: (isOwnAgent ? 'approved' : 'pending') as DecisionState };
  },
});

export const respondToActionCall = defineCall({
  name: 'action.respond',
  ...ROOM_CALL,
  tool: 'action_respond',
  description: 'Reports on an approved request that was made to you.',
  args: z.strictObject({ decision: wordArg, text: textArg }),
  guard(ctx, { decision: id }) {
    const membership = requireSeatForDecision(ctx, id, actionRequestDecision, 'respond_actions');
    const { subject, state } = membership.decision;
    if (subject.to !== ctx.caller.who) throw new Refusal('not-permitted', 'Only the member who was asked may respond.');
    if (state !== 'approved')
      throw new Refusal('conflict', `Request ${id} is ${state}. Respond only to an approved one.`);
    return membership;
  },
  *run(ctx, { text: body }, { room, seat, decision: { id, asker } }) {
    const meter = checkTextRateLimit(ctx, room, seat);
    const facts = { decision: id, class: 'RESULT' as const, to: [toRelativeAddress(room.team, asker.who)] };
    const audience = reserveAudience(ctx, room, seat, [asker.who]);
    return { seq: logRoomEvent(ctx, room, { type: 'response', audience, ref: id, meter, facts, body }) };
  },
});
