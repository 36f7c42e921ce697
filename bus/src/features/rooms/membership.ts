import type { Caller, Context } from '../../broker/context.ts';
import { chargeStorage } from '../../broker/storage-quota.ts';
import { Refusal } from '../../protocol/errors.ts';
import { ROOM_LIMITS } from '../../protocol/limits/rooms.ts';
import type { Manifest } from '../../team/manifest.ts';
import { splitAddress, toRelativeAddress } from '../../team/names.ts';
import { addDecider } from '../decisions/index.ts';
import { followStream, unfollowStream } from '../mail/index.ts';
import { checkMetadataRateLimit } from './access.ts';
import { dropCodes } from './codes.ts';
import { listPendingDecisions, withdrawRoomDecision } from './pending.ts';
import { type Proposal, proposalDecision } from './proposals.ts';
import {
  getPrincipal,
  listMembers,
  listReadableStreams,
  loadSeat,
  logRoomEvent,
  type Room,
  roomCache,
  type Seat,
  seatCache,
} from './room.ts';
import { findLatestRevision, mayWrite } from './surface-items.ts';
import { forfeitBallot, voteDecision } from './votes.ts';

/** Opens an empty room with the caller as its creator. */
export function openRoom(ctx: Context, manifest: Manifest): Room {
  const { store, caller } = ctx;
  const sql = 'SELECT count(*) AS n FROM rooms WHERE creator = ? AND closed IS NULL';
  if ((store.get<{ n: number }>(sql, caller.who)?.n ?? 0) >= ROOM_LIMITS.rooms) {
    throw new Refusal('quota-exceeded', `You have ${ROOM_LIMITS.rooms} open rooms. Close some first.`);
  }
  const id = ctx.broker.createId('r');
  const room: Room = { id, team: caller.team, creator: caller.who, manifest, opened: 0, closed: null };
  room.opened = logRoomEvent(ctx, room, { type: 'open', meter: checkMetadataRateLimit(ctx) });
  const json = JSON.stringify(manifest);
  chargeStorage(ctx, json);
  const values = [id, room.team, manifest.name, room.creator, json, room.opened];
  store.run(
    'INSERT INTO rooms (id, team, name, creator, manifest, opened, closed) VALUES (?, ?, ?, ?, ?, ?, NULL)',
    ...values,
  );
  store.invalidateCache(roomCache, id);
  return room;
}

export function closeRoom(ctx: Context, room: Room): void {
  for (const decision of listPendingDecisions(ctx, room))
    withdrawRoomDecision(ctx, room, decision, 'The room was closed.');
  dropCodes(ctx.store, room);
  const seq = logRoomEvent(ctx, room, { type: 'close' });
  for (const seat of listMembers(ctx.store, room)) endSeat(ctx, room, seat, 'closed', seq);
  ctx.store.run('UPDATE rooms SET closed = ? WHERE id = ?', seq, room.id);
  ctx.store.invalidateCache(roomCache, room.id);
  ctx.recheck();
}

/** Throws if `who` already has a seat in `room`, or the room is full. */
export function checkVacancy({ store }: Context, room: Room, who: string): void {
  const existingSeat = loadSeat(store, room, who);
  if (existingSeat?.until === null) {
    throw new Refusal(
      'conflict',
      `This member already has a seat in room ${room.id} as "${existingSeat.role}". It must leave first.`,
    );
  }
  const occupancy = store.get<{ n: number }>(
    'SELECT count(*) AS n FROM seats WHERE room = ? AND until IS NULL',
    room.id,
  );
  if ((occupancy?.n ?? 0) >= room.manifest.seats) {
    throw new Refusal('quota-exceeded', `All ${room.manifest.seats} seats of room ${room.id} are taken. Try later.`);
  }
}

export function addMember(
  ctx: Context,
  room: Room,
  member: Caller,
  { role, via, accepts, listed = null }: Pick<Seat, 'role' | 'via' | 'accepts'> & Partial<Pick<Seat, 'listed'>>,
): void {
  const { store } = ctx;
  const { who } = member;
  checkVacancy(ctx, room, who);
  const seq = logRoomEvent(ctx, room, { type: 'join', facts: { member: toRelativeAddress(room.team, who), role } });
  const values = [room.id, who, getPrincipal(member), role, via, JSON.stringify(accepts), listed, ctx.now];
  store.run(
    `INSERT OR REPLACE INTO seats (room, who, voice, role, via, accepts, listed, until, ended, active)
     VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL, ?)`,
    ...values,
  );
  store.invalidateCache(seatCache, who);
  for (const stream of listReadableStreams(room, role)) followStream(store, who, stream, seq);

  const seat = loadSeat(store, room, who) as Seat;
  for (const decision of listPendingDecisions<Proposal>(ctx, room, proposalDecision)) {
    const { key } = decision.subject;
    if (mayWrite({ room, seat }, key, findLatestRevision(store, room, key))) addDecider(ctx, decision, member.team);
  }
}

const DEPARTURES = {
  left: { type: 'leave', reason: 'left the room' },
  removed: { type: 'remove', reason: 'was removed from the room' },
  unseated: { type: 'unseat', reason: 'lost its seat by a change to its team file' },
  lapsed: { type: 'lapse', reason: 'was silent, and lost its seat to a new guest' },
} as const;

/** Ends `seat`, withdraws the requests and proposals that depend on it, and forfeits its ballots. */
export function removeMember(ctx: Context, room: Room, seat: Seat, cause: keyof typeof DEPARTURES): void {
  const { who } = seat;
  const { type, reason } = DEPARTURES[cause];
  const isRemoval = cause === 'removed';
  const seq = logRoomEvent(ctx, room, {
    type,
    facts: { member: toRelativeAddress(room.team, who) },
    audience: isRemoval ? [who] : undefined,
    body: isRemoval ? `${splitAddress(who).address} ${reason}.` : undefined,
  });
  endSeat(ctx, room, seat, cause, seq);
  if (isRemoval)
    ctx.store.run('INSERT OR REPLACE INTO room_removals (room, voice, seq) VALUES (?, ?, ?)', room.id, seat.voice, seq);
  for (const decision of listPendingDecisions<{ to?: string }>(ctx, room)) {
    if (decision.kind === voteDecision.name) forfeitBallot(ctx, room, decision, seat.voice);
    else if (decision.asker.who === who || decision.subject.to === who)
      withdrawRoomDecision(ctx, room, decision, `${who} ${reason}.`);
  }
  ctx.recheck();
}

function endSeat({ store }: Context, room: Room, { who, role }: Seat, cause: Seat['ended'], seq: number): void {
  store.run(
    'UPDATE seats SET until = coalesce(until, ?), ended = ? WHERE room = ? AND who = ?',
    seq,
    cause,
    room.id,
    who,
  );
  store.invalidateCache(seatCache, who);
  for (const stream of listReadableStreams(room, role)) unfollowStream(store, who, stream, seq);
}
