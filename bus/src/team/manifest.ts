import * as z from 'zod';
import { ROOM_LIMITS } from '../protocol/limits/rooms.ts';
import { getJsonSize } from '../protocol/pagination.ts';
import { ROOM_VERBS, type RoomVerb } from '../protocol/room-verbs.ts';
import { formatUnknownValue, quoteValue } from '../protocol/suggestions.ts';
import { toShape } from './keys.ts';
import { unreservedNameSchema } from './names.ts';
import type { Problem } from './validation-errors.ts';

export const roomVerb = z.enum(ROOM_VERBS, {
  error: ({ input }) => formatUnknownValue('verb', String(input), ROOM_VERBS),
});

/** A name or a key that people read. Composed and decomposed accents are the same one. */
export function createLabelSchema(limit: number) {
  return z
    .string()
    .min(1)
    .max(limit, { error: `This may have at most ${limit} characters.`, abort: true })
    .refine((text) => /\S/.test(text) && !/[\p{Cc}\p{Cs}]/u.test(text), 'Give one line of text.')
    .normalize('NFC');
}

export const roomName = createLabelSchema(ROOM_LIMITS.name);
export const surfaceKey = createLabelSchema(256);

const roleSchema = z.strictObject({
  can: z.array(roomVerb).transform((verbs) => [...new Set(verbs)]),
  invites: z.union([z.literal('any'), z.array(z.string())], 'Give `any`, or a list of roles.').optional(),
  surface: z.union([z.literal('own'), z.array(surfaceKey)], 'Give `own`, or a list of key prefixes.').optional(),
});

export type RoomRole = z.output<typeof roleSchema>;

/** A room's rules, as they are recorded. `room.open` takes one back as it is. */
export interface Manifest {
  name: string;
  roles: Record<string, RoomRole>;
  creator_role: string;
  public: boolean;
  sends_per_minute: number;
  seats: number;
  /** How many of guests' texts an hour reach inboxes, and so wake agents. Without it, none does. */
  guest_wakes_per_hour?: number;
}

const PRESETS = {
  pair: definePreset('host', { peer: ['send', 'write_surface', 'request_actions', 'respond_actions', 'vote'] }, 2),
  swarm: definePreset('lead', { helper: ['send', 'request_actions', 'respond_actions', 'vote'], observer: [] }),
  review: definePreset('author', { reviewer: ['send', 'respond_actions', 'vote'] }),
  social: definePreset('host', { guest: ['send'] }),
  topic: definePreset('maintainer', { contributor: ['send', 'request_actions'] }),
};

function definePreset(creator: string, others: Record<string, RoomVerb[]>, seats: number = ROOM_LIMITS.seats) {
  const verbs = Object.entries({ [creator]: [...ROOM_VERBS], ...others });
  return { roles: Object.fromEntries(verbs.map(([role, can]) => [role, { can }])), creator_role: creator, seats };
}

const PRESET_NAMES = Object.keys(PRESETS) as [keyof typeof PRESETS];

/** A manifest as it is written, but for its name. */
export const manifestKeys = {
  preset: {
    schema: z
      .enum(PRESET_NAMES, { error: ({ input }) => formatUnknownValue('preset', String(input), PRESET_NAMES) })
      .optional(),
    description: '`pair`, `swarm`, `review`, `social` or `topic`. A room needs this or `roles`.',
    order: 10,
  },
  roles: {
    schema: z.record(z.string(), roleSchema).optional(),
    description: 'By name: `can`, its room verbs, and perhaps `invites` and `surface`, which narrow them.',
    order: 20,
  },
  creator_role: {
    schema: z.string().optional(),
    description: 'The role of the first seat, which is yours unless a member is listed with it.',
    order: 30,
  },
  public: {
    schema: z.boolean().optional(),
    description: '`true` lets outsiders ask questions, and lets the room have permanent codes.',
    order: 50,
  },
  sends_per_minute: {
    schema: z.int().min(0).optional(),
    description: "Each seat's rate.",
    order: 70,
  },
  seats: {
    schema: z.int().min(1).max(ROOM_LIMITS.seats, `A room has at most ${ROOM_LIMITS.seats} seats.`).optional(),
    description: 'How many members it may have.',
    order: 60,
  },
  guest_wakes_per_hour: {
    schema: z.int().min(0).optional(),
    description: "How many of guests' texts an hour reach inboxes, and so wake agents. The default is none.",
    order: 80,
  },
};

const manifestShape = toShape(manifestKeys);

export type ManifestDraft = z.output<z.ZodObject<typeof manifestShape>>;

/** The arguments of `room.open`, and the contents of a manifest file. */
export const manifestSchema = z.strictObject({ name: roomName, ...manifestShape }).superRefine((draft, check) => {
  for (const { path, message } of validateManifest(draft.name, draft))
    check.addIssue({ code: 'custom', path, message });
});

/** A draft with its preset and defaults written out. */
export function expandManifest(name: string, draft: ManifestDraft): Manifest {
  const base = draft.preset && PRESETS[draft.preset];
  return {
    name,
    roles: draft.roles ?? base?.roles ?? {},
    creator_role: draft.creator_role ?? base?.creator_role ?? '',
    public: draft.public ?? false,
    sends_per_minute: draft.sends_per_minute ?? ROOM_LIMITS.sendsPerMinute,
    seats: draft.seats ?? base?.seats ?? ROOM_LIMITS.seats,
    ...(draft.guest_wakes_per_hour ? { guest_wakes_per_hour: draft.guest_wakes_per_hour } : {}),
  };
}

export function* validateManifest(name: string, draft: ManifestDraft): Iterable<Problem> {
  const manifest = expandManifest(name, draft);
  const names = Object.keys(manifest.roles);
  if (manifest.guest_wakes_per_hour && !manifest.public) {
    yield {
      path: ['guest_wakes_per_hour'],
      message: 'Only a public room has guests. Make it public, or leave this out.',
    };
  }
  if (draft.preset ? (draft.roles ?? draft.creator_role) !== undefined : !draft.roles) {
    yield {
      path: [],
      message: `Give either \`roles\` and \`creator_role\`, or a \`preset\`: ${PRESET_NAMES.join(', ')}.`,
    };
  } else if (names.length === 0 || names.length > ROOM_LIMITS.roles) {
    yield { path: ['roles'], message: `A room has 1 to ${ROOM_LIMITS.roles} roles, and this one has ${names.length}.` };
  } else if (getJsonSize(manifest) > ROOM_LIMITS.manifest) {
    yield { path: ['roles'], message: `A manifest may be at most ${ROOM_LIMITS.manifest} bytes. Shorten its lists.` };
  } else {
    for (const role of names) yield* validateRoomRole(manifest, role);
    if (!names.includes(manifest.creator_role)) {
      const missing = `This is required. Give one of: ${names.join(', ')}.`;
      const message =
        draft.creator_role === undefined ? missing : formatUnknownValue('role', draft.creator_role, names);
      yield { path: ['creator_role'], message };
    }
  }
}

function* validateRoomRole({ roles }: Manifest, name: string): Iterable<Problem> {
  const names = Object.keys(roles);
  const role = roles[name] as RoomRole;
  const at = (message: string, ...keys: PropertyKey[]): Problem => ({ path: ['roles', name, ...keys], message });

  const invalid = unreservedNameSchema.safeParse(name).error?.issues[0]?.message;
  const twin = names.find((other) => other !== name && other.toLowerCase() === name.toLowerCase());
  if (invalid)
    yield at(twin ? `${quoteValue(name)} and ${quoteValue(twin)} differ only in case. Rename one.` : invalid);

  for (const [key, verb] of [
    ['invites', 'invite'],
    ['surface', 'write_surface'],
  ] as const) {
    if (role[key] && !role.can.includes(verb)) yield at(`This narrows the verb "${verb}", which the role lacks.`, key);
  }
  for (const [i, invited] of Array.isArray(role.invites) ? role.invites.entries() : []) {
    if (!names.includes(invited)) yield at(formatUnknownValue('role', invited, names), 'invites', i);
  }
  if (role.invites || !role.can.includes('invite')) return;
  for (const [other, reached] of Object.entries(roles)) {
    const more = findExcessRight(role, reached);
    if (!more) continue;
    const mend = 'Say `invites: any` if you mean that, or list the roles that it may invite under `invites`.';
    yield at(`With "invite", "${name}" could give itself the role "${other}", which has ${more}. ${mend}`);
    return;
  }
}

/** What `other` may do that `role` may not. A role that gives no `invites` may invite any, so none exceeds it there. */
function findExcessRight(role: RoomRole, other: RoomRole): string | undefined {
  const verb = other.can.find((each) => !role.can.includes(each));
  if (verb) return `the verb "${verb}"`;
  const [own, theirs] = [role.surface, other.surface];
  if (!own || !other.can.includes('write_surface') || own === theirs) return undefined;
  const isCovered = Array.isArray(own) && Array.isArray(theirs) && theirs.every((key) => hasPrefix(key, own));
  return isCovered ? undefined : 'more of the surface';
}

export function hasPrefix(key: string, prefixes: readonly string[]): boolean {
  return prefixes.some((prefix) => key.startsWith(prefix));
}
