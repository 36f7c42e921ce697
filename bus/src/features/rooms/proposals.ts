import * as z from 'zod';
import { cursorArg, textArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import type { DecisionKind } from '../../broker/decision-kind.ts';
import { Refusal } from '../../protocol/errors.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import { surfaceKey } from '../../team/manifest.ts';
import { splitAddress } from '../../team/names.ts';
import { raiseDecision } from '../decisions/index.ts';
import { checkOpen, checkTextRateLimit, ROOM_CALL, requireSeat, WITH_GUESTS } from './access.ts';
import { type RoomSubject, toRoomSubject } from './pending.ts';
import { getRoomById, listMembers, logRoomEvent, type Room } from './room.ts';
import {
  addRevision,
  checkBase,
  findLatestRevision,
  findRevisionAtSeq,
  type ItemKind,
  itemKind,
  mayWrite,
} from './surface-items.ts';

export interface Proposal extends RoomSubject {
  key: string;
  kind: ItemKind;
  /** The key's latest revision at the time of the proposal, which may be a removal. */
  base: number;
  text: string;
}

export interface ProposalDetails {
  /** The text that it would replace. */
  before: string;
  stale: boolean;
}

/** The teams that have a member who may write the key. */
function listWriterTeams({ store }: Context, room: Room, key: string): string[] {
  const current = findLatestRevision(store, room, key);
  const writers = listMembers(store, room).filter((seat) => mayWrite({ room, seat }, key, current));
  return [...new Set(writers.map(({ who }) => splitAddress(who).team))];
}

function isStale({ store }: Context, { room, key, base }: Proposal): boolean {
  return (findLatestRevision(store, getRoomById(store, room), key)?.rev ?? 0) !== base;
}

declare module '../../broker/decision-kind.ts' {
  interface DecisionTypes {
    proposal: { subject: Proposal; details: ProposalDetails };
  }
}

export const proposalDecision: DecisionKind<Proposal> = {
  name: 'proposal',
  summarize: ({ key, room_name }) => `Write ${quoteValue(key)} in ${quoteValue(room_name)}`,
  getDetails(ctx, { subject, seq, state }): ProposalDetails | undefined {
    // Both texts would exceed an agent's reply size limit. An agent can read the item's history instead.
    if (ctx.caller.kind !== 'human') return undefined;
    const before = findRevisionAtSeq(ctx.store, subject.room, subject.key, seq)?.text ?? '';
    return { before, stale: state === 'pending' && isStale(ctx, subject) };
  },
  admit(ctx, { subject }, choice) {
    const room = getRoomById(ctx.store, subject.room);
    if (choice === 'approve' && isStale(ctx, subject)) {
      throw new Refusal(
        'stale',
        `${quoteValue(subject.key)} has changed since this was proposed. Reject the proposal.`,
      );
    }
    if (!listWriterTeams(ctx, room, subject.key).includes(ctx.caller.team)) {
      throw new Refusal('not-permitted', 'No member of your team may write that key now, so others must decide this.');
    }
    if (choice === 'approve') checkOpen(ctx, room);
  },
  onSettled(ctx, { id, state, subject: { room, key, kind, text: body }, asker }) {
    if (state !== 'approved') return;
    addRevision(ctx.impersonateCaller(asker), getRoomById(ctx.store, room), {
      key,
      kind,
      text: body,
      approver: ctx.caller.who,
      ref: id,
    });
  },
};

export const proposeSurfaceItemCall = defineCall({
  name: 'surface.propose',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'surface_propose',
  description: 'Proposes a shared item, for the human of a member who may write it to approve.',
  args: z.strictObject({
    room: wordArg,
    key: surfaceKey,
    text: textArg,
    kind: itemKind.optional(),
    base: cursorArg.optional(),
  }),
  guard(ctx, { room, key, base }) {
    const membership = requireSeat(ctx, room, 'request_actions');
    const current = findLatestRevision(ctx.store, membership.room, key);
    checkBase(key, current, base);
    return { ...membership, current };
  },
  *run(ctx, { key, text: body, kind }, { room, seat, current }) {
    const { caller } = ctx;
    const meter = checkTextRateLimit(ctx, room, seat);
    // May be empty. The human of a member who later takes a seat with write access becomes a decider too.
    const humans = listWriterTeams(ctx, room, key).filter((team) => caller.kind !== 'human' || team !== caller.team);
    const subject = {
      ...toRoomSubject(room),
      key,
      kind: kind ?? current?.kind ?? 'text',
      base: current?.rev ?? 0,
      text: body,
    };
    const { id, state } = raiseDecision(ctx, proposalDecision, { subject, humans, meter });
    logRoomEvent(ctx, room, { type: 'proposal', ref: id, facts: { decision: id } });
    return { decision: id, state, deciders: humans.length };
  },
});
