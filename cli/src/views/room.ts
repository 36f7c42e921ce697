import type { RoomEvent } from '#bus/features/rooms/events.ts';
import type { Result } from '#bus/protocol/client.ts';
import { ROOM_VERBS } from '#bus/protocol/room-verbs.ts';
import type { Manifest } from '#bus/team/manifest.ts';
import { applyStyle, formatLocalTime, printLine, printQuoted, printTable } from '../terminal/output.ts';

/** Prints the role-by-verb permission table, and each role's restrictions. */
export function printManifest(manifest: Manifest, note?: string): void {
  const roles = Object.entries(manifest.roles);
  const rows = roles.map(([role, { can }]) => [
    role,
    ...ROOM_VERBS.map((verb) => (can.includes(verb) ? applyStyle('green', 'yes') : applyStyle('dim', '-'))),
  ]);
  printTable(['ROLE', ...ROOM_VERBS], rows);
  for (const [role, { invites, surface }] of roles) {
    if (Array.isArray(invites)) printLine(`${role} may invite only: ${invites.join(', ') || 'nobody'}`);
    if (surface === 'own') printLine(`${role} may write only the items that it made`);
    else if (surface) printLine(`${role} may write only keys that start with: ${JSON.stringify(surface)}`);
  }
  if (note) printLine(applyStyle('yellow', note));
  const { public: isPublic, seats, sends_per_minute: rate } = manifest;
  printLine(
    applyStyle('dim', `${isPublic ? 'public' : 'private'}, up to ${seats} seats, ${rate} sends a minute for each`),
  );
  const wakes = manifest.guest_wakes_per_hour;
  if (wakes) printLine(applyStyle('dim', `guests may wake its agents ${wakes} times an hour`));
}

/** The human's role in a room, and how their seat ended if it has. */
export function formatSeat({ role, seat }: { role?: string; seat?: string }): string | undefined {
  return role && (seat === 'held' || seat === 'closed' ? role : `${role} (${seat})`);
}

export function printRoom(room: Result<'room.show'>): void {
  const seat = room.role ? `; your role: ${formatSeat(room)}` : '';
  printLine(applyStyle('bold', room.name), `  ${room.room}  ${room.state}, created by ${room.creator}${seat}\n`);
  printManifest(room.manifest, room.note);
  if (room.members.length > 0) {
    printLine();
    const rows = room.members.map(({ member, role, accepts }) => [member, role, accepts.join(', ') || '-']);
    printTable(['MEMBER', 'ROLE', 'ACCEPTS'], rows);
  }
  if (room.codes.length > 0) {
    printLine();
    const rows = room.codes.map(({ role, uses, expires }) => [
      role,
      String(uses ?? 'any'),
      expires ? formatLocalTime(expires) : 'never',
    ]);
    printTable(['LIVE CODE FOR', 'USES LEFT', 'EXPIRES'], rows);
  }
}

export function printPreview({ manifest, team, role, can, note }: Result<'room.preview'>): void {
  printLine(applyStyle('bold', manifest.name), `, a room of team ${team}\n`);
  printManifest(manifest, note);
  printLine('\nThis code seats you as ', applyStyle('bold', role), `, who can: ${['read', ...can].join(', ')}.`);
}

const EVENT_DESCRIPTIONS: Record<string, (event: RoomEvent) => string> = {
  message: ({ to }) => (to ? `to ${to.join(', ')}` : ''),
  open: () => 'opened the room',
  close: () => 'closed the room',
  join: ({ from, member, role }) => (from === member ? `joined as ${role}` : `seated ${member} as ${role}`),
  leave: () => 'left',
  remove: ({ member }) => `removed ${member}`,
  unseat: ({ member }) => `unseated ${member} through the team file`,
  lapse: ({ member }) => `took the seat of ${member}, who had been silent`,
  invite: ({ role, expires }) => `minted a${expires ? '' : ' permanent'} code for ${role}`,
  revoke: ({ roles }) => `revoked the code for ${roles}`,
  consent: ({ accepts }) => `now accepts ${String(accepts) || 'nothing'}`,
  'surface.write': ({ key, rev, approved_by: by }) =>
    `wrote ${JSON.stringify(key)}, revision ${rev}${by ? `, approved by ${by}` : ''}`,
  'surface.remove': ({ key }) => `removed the item ${JSON.stringify(key)}`,
  proposal: ({ decision }) => `made proposal ${decision}`,
  request: ({ to, decision, approved_by: by }) => `asks ${to} to act (${decision}, approved by ${by})`,
  response: ({ decision }) => `responds to ${decision}`,
  'vote.open': ({ decision, needed, voters }) => `opened vote ${decision}, which needs ${needed} of ${voters}`,
  'vote.cast': ({ decision, choice }) => `voted to ${choice} in ${decision}`,
  'vote.close': ({ decision, state }) => `closed vote ${decision}: ${state}`,
  question: ({ question }) => `asks ${question}`,
  answer: ({ question }) => `answers ${question}`,
};

/** Returns a verb phrase that describes `event`, to follow the sender's name. */
export function describeRoomEvent(event: RoomEvent): string {
  return EVENT_DESCRIPTIONS[event.type]?.(event) ?? event.type;
}

export function printRoomEvent(event: RoomEvent): void {
  const { seq, at, from, type, text } = event;
  const description = describeRoomEvent(event);
  printLine(
    applyStyle('dim', `#${seq} ${formatLocalTime(at)}  `),
    applyStyle('bold', from),
    description && `  ${description}`,
  );
  if (text && type !== 'remove') printQuoted(text);
}
