import * as z from 'zod';
import { textArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import type { Decision, DecisionKind, DecisionState } from '../../broker/decision-kind.ts';
import type { Store } from '../../ports/store.ts';
import { Refusal } from '../../protocol/errors.ts';
import type { Tally } from '../../protocol/log-facts.ts';
import { splitAddress } from '../../team/names.ts';
import { checkPending, getFirstLine, raiseDecision, settleDecision } from '../decisions/index.ts';
import { runBeforeMessageHooks } from '../mail/index.ts';
import { checkTextRateLimit, findReadScope, ROOM_CALL, requireSeat, reserveAudience, WITH_GUESTS } from './access.ts';
import { selectReplyClass } from './guests.ts';
import { impersonateUsher, isInHistory, type RoomSubject, requireSeatForDecision, toRoomSubject } from './pending.ts';
import { getRoomById, hasSeatVerb, listMembers, logRoomEvent, type Room } from './room.ts';

/**
 * The approval count that passes a vote. It is a fraction of the whole electorate, so absences and abstentions do not
 * lower it.
 */
const REQUIRED_APPROVALS = {
  majority: (voters: number) => Math.floor(voters / 2) + 1,
  'two-thirds': (voters: number) => Math.ceil((voters * 2) / 3),
  unanimous: (voters: number) => voters,
};

export interface Vote extends RoomSubject {
  question: string;
  rule: keyof typeof REQUIRED_APPROVALS;
  voters: number;
  needed: number;
}

export type { Tally };

function getTally(store: Store, id: string): Tally {
  const sql = `SELECT coalesce(choice, 'waiting') AS choice, count(*) AS n FROM ballots WHERE decision = ? GROUP BY 1`;
  const tally: Tally = { approve: 0, reject: 0, abstain: 0, absent: 0, waiting: 0 };
  for (const { choice, n: count } of store.all<{ choice: keyof Tally; n: number }>(sql, id)) tally[choice] = count;
  return tally;
}

declare module '../../broker/decision-kind.ts' {
  interface DecisionTypes {
    vote: { subject: Vote; details: Tally };
  }
}

export const voteDecision: DecisionKind<Vote> = {
  name: 'vote',
  summarize: ({ question }) => getFirstLine(question),
  isVisible: isInHistory,
  getDetails(ctx, { id, subject }): Tally | undefined {
    const room = getRoomById(ctx.store, subject.room);
    return findReadScope(ctx, room)?.until === room.closed ? getTally(ctx.store, id) : undefined;
  },
  // A vote outlives its opener's seat, and a removed member must not keep a veto.
  admitWithdrawal: (ctx, { subject }) => void requireSeat(ctx, subject.room),
  onSettled(ctx, { id, state, subject }) {
    const facts = { decision: id, state, ...getTally(ctx.store, id) };
    logRoomEvent(ctx, getRoomById(ctx.store, subject.room), { type: 'vote.close', ref: id, facts });
  },
};

/** Closes the vote if the remaining ballots cannot change the outcome. */
function closeVoteIfDecided(
  ctx: Context,
  room: Room,
  decision: Decision<Vote>,
): { state: DecisionState; tally: Tally } {
  const tally = getTally(ctx.store, decision.id);
  const { voters, needed } = decision.subject;
  if (tally.approve < needed && tally.approve + tally.waiting >= needed) return { state: 'pending', tally };
  const state = tally.approve >= needed ? 'approved' : 'rejected';
  const note = `${tally.approve} of ${voters} approved, and ${needed} had to.`;
  settleDecision(
    impersonateUsher(ctx, room),
    decision,
    state,
    note,
    selectReplyClass(ctx, room, decision.asker.who, 'DECISION'),
  );
  return { state, tally };
}

function listVoters({ store }: Context, room: Room): Set<string> {
  return new Set(listMembers(store, room).flatMap((seat) => (hasSeatVerb(room, seat, 'vote') ? seat.voice : [])));
}

/**
 * Marks the uncast ballot of `principal` as absent if it has no voting seat left. It still counts in the electorate.
 */
export function forfeitBallot(ctx: Context, room: Room, decision: Decision, principal: string): void {
  if (listVoters(ctx, room).has(principal)) return;
  const sql = `UPDATE ballots SET choice = 'absent' WHERE decision = ? AND voice = ? AND choice IS NULL`;
  if (ctx.store.run(sql, decision.id, principal) > 0) closeVoteIfDecided(ctx, room, decision as Decision<Vote>);
}

export const openVoteCall = defineCall({
  name: 'vote.open',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'vote_open',
  description: 'Opens a vote among the seats that may vote now.',
  args: z.strictObject({
    room: wordArg,
    question: textArg,
    rule: z.enum(['majority', 'two-thirds', 'unanimous']).optional(),
  }),
  guard: (ctx, { room }) => requireSeat(ctx, room, 'vote'),
  getFingerprint: ({ room, seat }) => room.id + seat.via,
  *run(ctx, { question, rule = 'majority' }, { room, seat }) {
    yield* runBeforeMessageHooks(ctx);
    const meter = checkTextRateLimit(ctx, room, seat);
    const electorate = [...listVoters(ctx, room)];
    const terms = { rule, voters: electorate.length, needed: REQUIRED_APPROVALS[rule](electorate.length) };
    const watchers = [room.team, ...electorate.map((principal) => splitAddress(principal).team)];
    const subject = { ...toRoomSubject(room), question, ...terms };
    const { id, state } = raiseDecision(ctx, voteDecision, { subject, humans: [], watchers, meter });
    ctx.store.run(
      'INSERT INTO ballots (decision, voice, choice) SELECT ?, value, NULL FROM json_each(?)',
      id,
      JSON.stringify(electorate),
    );
    const facts = { decision: id, class: 'DECISION', ...terms } as const;
    logRoomEvent(ctx, room, {
      type: 'vote.open',
      audience: reserveAudience(ctx, room, seat),
      ref: id,
      facts,
      body: question,
    });
    return { decision: id, state, ...terms };
  },
});

export const castVoteCall = defineCall({
  name: 'vote.cast',
  ...ROOM_CALL,
  handles: WITH_GUESTS,
  tool: 'vote_cast',
  description: "Casts your role's one ballot, for good.",
  args: z.strictObject({ decision: wordArg, choice: z.enum(['approve', 'reject', 'abstain']) }),
  guard(ctx, { decision: id }) {
    const membership = requireSeatForDecision(ctx, id, voteDecision, 'vote');
    checkPending(ctx, membership.decision);
    const sql = 'SELECT choice FROM ballots WHERE decision = ? AND voice = ?';
    const ballot = ctx.store.get<{ choice: keyof Tally | null }>(sql, id, membership.seat.voice);
    if (!ballot || ballot.choice === 'absent') {
      throw new Refusal('not-permitted', 'Only those who have been able to vote here since this vote opened may cast.');
    }
    if (ballot.choice) throw new Refusal('conflict', `Your role has voted to ${ballot.choice}, and that is final.`);
    return membership;
  },
  *run(ctx, { choice }, { room, seat, decision }) {
    const { id } = decision;
    ctx.store.run('UPDATE ballots SET choice = ? WHERE decision = ? AND voice = ?', choice, id, seat.voice);
    logRoomEvent(ctx, room, { type: 'vote.cast', ref: id, facts: { decision: id, choice } });
    return { decision: id, ...closeVoteIfDecided(ctx, room, decision) };
  },
});
