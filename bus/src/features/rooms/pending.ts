import { type Context, createCaller } from '../../broker/context.ts';
import type { Decision, DecisionKind } from '../../broker/decision-kind.ts';
import type { LogRow } from '../../ports/store.ts';
import { Refusal } from '../../protocol/errors.ts';
import type { RoomVerb } from '../../protocol/room-verbs.ts';
import { type DecisionRow, findDecision, requireDecision, settleDecision, toDecision } from '../decisions/index.ts';
import { maySee } from '../mail/index.ts';
import { type Membership, requireSeat } from './access.ts';
import { getSeatsByRoom, type Room } from './room.ts';

/** Fields common to the subjects of all room decisions. */
export interface RoomSubject {
  room: string;
  room_name: string;
}

export function toRoomSubject({ id, manifest }: Room): RoomSubject {
  return { room: id, room_name: manifest.name };
}

export function listPendingDecisions<Subject>(
  { store }: Context,
  room: Room,
  kind?: DecisionKind<Subject>,
): Decision<Subject>[] {
  const sql = `SELECT * FROM decisions WHERE subject ->> 'room' = ? AND state = 'pending' AND kind = coalesce(?, kind)`;
  return store.all<DecisionRow>(sql, room.id, kind?.name ?? null).map((row) => toDecision<Subject>(row));
}

/** Returns `ctx` with usher as the caller, for an outcome that is determined by a rule and not by a person. */
export function impersonateUsher(ctx: Context, room: Room): Context {
  return ctx.impersonateCaller(createCaller(room.team, 'usher'));
}

export function withdrawRoomDecision(ctx: Context, room: Room, decision: Decision, explanation: string): void {
  settleDecision(impersonateUsher(ctx, room), decision, 'withdrawn', explanation);
}

/** Whether the decision's text is in a row of the room's history that the caller may read. */
export function isInHistory({ store, caller }: Context, { id, subject }: Decision<RoomSubject>): boolean {
  const sql = 'SELECT * FROM log WHERE ref = ? AND +stream = ? AND body IS NOT NULL ORDER BY seq LIMIT 1';
  const row = store.get<LogRow>(sql, id, subject.room);
  return row !== undefined && maySee(store, caller, row);
}

/** Returns the decision `id` of `kind`, and the caller's seat in its room. Throws unless the seat has `verb`. */
export function requireSeatForDecision<Subject extends RoomSubject>(
  ctx: Context,
  id: string,
  kind: DecisionKind<Subject>,
  verb: RoomVerb,
): Membership & { decision: Decision<Subject> } {
  const candidate = findDecision<Subject>(ctx.store, id);
  const hasSeat = candidate !== undefined && getSeatsByRoom(ctx.store, ctx.caller.who).has(candidate.subject.room);
  if (!hasSeat && ctx.caller.kind === 'guest') {
    throw new Refusal('not-found', 'You know of no such decision. Join the room, and read it to find the id.');
  }
  const decision = hasSeat ? candidate : requireDecision<Subject>(ctx, id);
  const membership = hasSeat || decision.kind === kind.name ? requireSeat(ctx, decision.subject.room, verb) : undefined;
  if (membership && decision.kind === kind.name) return { ...membership, decision };
  throw new Refusal('invalid-request', `Decision ${id} is not a ${kind.name}. Check the id.`);
}
