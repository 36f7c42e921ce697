import { type Context, createCaller } from '../../broker/context.ts';
import { GUESTS } from '../../broker/handles.ts';
import { Refusal } from '../../protocol/errors.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import type { Manifest } from '../../team/manifest.ts';
import { getRoleName, qualifyAddress, splitAddress } from '../../team/names.ts';
import { type DeclaredSeat, listDeclaredRooms } from '../../team/rooms.ts';
import { ensureAgent } from '../mail/index.ts';
import { addMember, openRoom, removeMember } from './membership.ts';
import { getRoomById, listTeamSeats, loadSeat, type Room, type Seat, seatCache } from './room.ts';

/** Serializes `manifest` independently of the order of its roles and lists. */
function canonicalizeManifest(manifest: Manifest): string {
  return JSON.stringify(manifest, (_, value) => {
    if (Array.isArray(value)) return value.toSorted();
    return typeof value === 'object' ? Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)) : value;
  });
}

/** Returns the human's open room named `manifest.name`, and opens it if there is none. */
function ensureRoom(ctx: Context, manifest: Manifest): Room {
  const sql = 'SELECT id FROM rooms WHERE name = ? AND creator = ? AND closed IS NULL ORDER BY opened';
  const row = ctx.store.get<{ id: string }>(sql, manifest.name, ctx.caller.who);
  if (!row) return openRoom(ctx, manifest);
  const room = getRoomById(ctx.store, row.id);
  if (canonicalizeManifest(room.manifest) === canonicalizeManifest(manifest)) return room;
  throw new Refusal(
    'conflict',
    `The room ${quoteValue(manifest.name)} is open with another manifest, and a manifest is fixed once its room is open. ` +
      `Undo the change, or give the room a new name, or close the open one first: \`usher room close ${room.id}\`.`,
  );
}

/** Whether the team file allows a seat that it doesn't list. */
function isAllowed({ team }: Context, seat: Seat): boolean {
  const { address } = splitAddress(seat.who);
  const role = team.roles.get(getRoleName(address));
  const needsNoRole = address === 'human' || getRoleName(address) === GUESTS;
  return seat.listed === null && (needsNoRole || (role !== undefined && !role.sends_to));
}

/** Whether the seat was created from the team file entry `entry`, or is equivalent to it. */
function matchesEntry({ listed, role, accepts, via }: Seat, entry: string): boolean {
  return listed === entry || (via !== 'permanent' && JSON.stringify({ role, accepts }) === entry);
}

function setListed({ store }: Context, { room, who }: Seat, listed: string | null): void {
  store.run('UPDATE seats SET listed = ? WHERE room = ? AND who = ?', listed, room, who);
  store.invalidateCache(seatCache, who);
}

/** Reconciles the team's rooms and seats with its file. Idempotent: writes nothing if they already match. */
export function applyRooms(ctx: Context): void {
  const { store, team } = ctx;
  const declaredSeats = new Map<string, DeclaredSeat & { room: Room; address: string; listed: string }>();
  for (const { manifest, members } of listDeclaredRooms(team)) {
    const room = ensureRoom(ctx, manifest);
    for (const [address, seat] of members) {
      declaredSeats.set(`${room.id} ${qualifyAddress(team.name, address)}`, {
        ...seat,
        room,
        address,
        listed: JSON.stringify(seat),
      });
    }
  }

  // Remove members before adding any, so that a full room can replace one member with another.
  for (const seat of listTeamSeats(store, team.name)) {
    const entry = declaredSeats.get(`${seat.room} ${seat.who}`);
    const isHeld = seat.until === null || seat.ended === 'unconfirmed';
    const isRetained = isHeld && (entry ? matchesEntry(seat, entry.listed) : isAllowed(ctx, seat));
    if (isHeld && !isRetained) removeMember(ctx, getRoomById(store, seat.room), seat, 'unseated');
    const listed = entry && (isRetained || entry.listed === seat.listed) ? entry.listed : null;
    if (listed !== seat.listed) setListed(ctx, seat, listed);
  }
  for (const { room, address, role, accepts, listed } of declaredSeats.values()) {
    const member = createCaller(team.name, address === 'human' ? 'human' : 'agent', address);
    const previousSeat = loadSeat(store, room, member.who);
    // A removal persists until the member's entry changes, so that reapplying the same file cannot revert it. So does a
    // suspension, since the member may have been removed after the backup.
    const isBarred =
      (previousSeat?.ended === 'removed' || previousSeat?.ended === 'unconfirmed') && previousSeat.listed === listed;
    if (previousSeat?.until === null || isBarred) continue;
    if (member.kind === 'agent') ensureAgent(ctx, address);
    addMember(ctx, room, member, { role, accepts, via: 'file', listed });
  }
}
