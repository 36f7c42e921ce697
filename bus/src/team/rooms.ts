import * as z from 'zod';
import type { RoomVerb } from '../protocol/room-verbs.ts';
import { formatUnknownValue } from '../protocol/suggestions.ts';
import { toShape } from './keys.ts';
import { expandManifest, type Manifest, manifestKeys, roomName, roomVerb, validateManifest } from './manifest.ts';
import { createMapSchema, getRoleName, nameSchema } from './names.ts';
import type { Team } from './team.ts';
import type { Problem } from './validation-errors.ts';

export interface DeclaredSeat {
  role: string;
  accepts: RoomVerb[];
}

const member = z.union(
  [
    z.string().transform((role): DeclaredSeat => ({ role, accepts: [] })),
    z.strictObject({ role: z.string(), accepts: z.array(roomVerb).default([]) }),
  ],
  "Give the member's role in the room, or `{role, accepts}`.",
);

export const roomKeys = {
  ...manifestKeys,
  members: {
    schema: createMapSchema(z.string(), member),
    description: 'By address: its role in the room, or `{role, accepts}`.',
    order: 40,
  },
};

export const roomTeamKeys = {
  rooms: {
    schema: createMapSchema(roomName, z.strictObject(toShape(roomKeys))),
    description: 'By name: rooms that `usher up` opens and seats.',
    order: 60,
  },
};

/** The team file's rooms, with who sits in each. The human has the creator's role, unless somebody is listed with it. */
export function* listDeclaredRooms(team: Team): Iterable<{ manifest: Manifest; members: Map<string, DeclaredSeat> }> {
  for (const [room, draft] of team.rooms) {
    const manifest = expandManifest(room, draft);
    const isTaken = [...draft.members.values()].some(({ role }) => role === manifest.creator_role);
    const human: [string, DeclaredSeat] = ['human', { role: manifest.creator_role, accepts: [] }];
    yield { manifest, members: new Map([...(isTaken ? [] : [human]), ...draft.members]) };
  }
}

export function* validateRooms(team: Team): Iterable<Problem> {
  for (const { manifest, members } of listDeclaredRooms(team)) {
    const at = ['rooms', manifest.name];
    const problems = [...validateManifest(manifest.name, team.rooms.get(manifest.name) ?? {})];
    for (const { path, message } of problems) yield { path: [...at, ...path], message };
    if (problems.length > 0) continue;
    for (const [address, { role }] of members) {
      const message = findMemberProblem(team, address) ?? findSeatProblem(manifest, role);
      if (message) yield { path: [...at, 'members', address], message };
    }
    if (members.size > manifest.seats) {
      const who = [...members.keys()].includes('human') ? 'members, counting the human' : 'members';
      yield { path: [...at, 'members'], message: `The room has ${manifest.seats} seats for ${members.size} ${who}.` };
    }
  }
}

function findMemberProblem(team: Team, address: string): string | undefined {
  if (address === 'human') return undefined;
  const role = team.roles.get(getRoleName(address));
  if (!role) return formatUnknownValue('role', getRoleName(address), ['human', ...team.roles.keys()]);
  if (!role.can.has('rooms') && !role.ask.has('rooms')) {
    return `The role "${role.name}" lacks the verb "rooms", so it cannot take a seat. Add the verb to its \`can\`.`;
  }
  return address === role.name
    ? undefined
    : nameSchema.safeParse(address.slice(role.name.length + 1)).error?.issues[0]?.message;
}

function findSeatProblem({ roles }: Manifest, role: string): string | undefined {
  return Object.hasOwn(roles, role) ? undefined : formatUnknownValue('room role', role, Object.keys(roles));
}
