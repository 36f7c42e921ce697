import * as z from 'zod';
import { LIMITS } from '../protocol/limits/core.ts';
import { formatUnknownValue } from '../protocol/suggestions.ts';
import { DEFINITION_NAMES } from './definitions.ts';
import type { TeamFileContext } from './file-context.ts';
import { type FingerprintedKey, type KeyDeclaration, toShape } from './keys.ts';
import { createLaunchRoleKeys, createLaunchTeamKeys } from './launch.ts';
import { createLibraryKeys, createLibrarySchema, universeKeys } from './library.ts';
import { createMapSchema, nameSchema, unreservedNameSchema } from './names.ts';
import { createRepoKeys, createRepoSchema } from './repo.ts';
import { roomKeys, roomTeamKeys } from './rooms.ts';
import { runRoleKeys, runTeamKeys } from './runs.ts';
import { VERB_NAMES } from './verbs.ts';
import { createWebTeamKeys, webRoleKeys } from './web.ts';

const verb = z.enum(VERB_NAMES, { error: ({ input }) => formatUnknownValue('verb', String(input), VERB_NAMES) });
const definition = z.enum(DEFINITION_NAMES, {
  error: ({ input }) => formatUnknownValue('definition', String(input), DEFINITION_NAMES),
});

export function createRoleKeys(place: TeamFileContext) {
  return {
    definition: {
      schema: definition.optional(),
      description: 'Gives the role its verbs and its contract, which is its prompt. A role needs this or `can`.',
      order: 10,
      fingerprints: [],
    },
    can: {
      schema: z.array(verb).optional(),
      description: 'Its verbs, in place of all that the definition gives, those under `ask` included.',
      order: 20,
      fingerprints: [],
    },
    ask: {
      schema: createMapSchema(z.string(), z.string()),
      description: 'Verbs that need a decision each time, each with who gives it: `human` or an arbiter.',
      order: 30,
      fingerprints: [],
    },
    universes: {
      schema: z.array(z.string()).optional(),
      description: 'The only universes that it may read.',
      order: 40,
      fingerprints: [],
    },
    sends_to: {
      schema: z.array(z.string()).optional(),
      description:
        'The only roles, addresses or `human` that it may write to. It then sits only in rooms where its human seated it.',
      order: 50,
      fingerprints: [],
    },
    sends_per_minute: {
      schema: z.int().min(0).default(LIMITS.sendsPerMinute),
      description: `Its rate for mail, shared by its threads. The default is ${LIMITS.sendsPerMinute}.`,
      order: 80,
      fingerprints: [],
    },
    stored_mb_per_day: {
      schema: z.number().positive().default(LIMITS.storedMbPerDay),
      description: `How much it may store in a day, whatever its rates: mail, answers, requests, decisions and transcripts. At the limit its texts are refused, and whoever waits for its answer is told. The default is ${LIMITS.storedMbPerDay}.`,
      order: 90,
      fingerprints: [],
    },
    launches: {
      schema: z.array(z.string()).optional(),
      description:
        'The roles whose threads it may start. A `pm` has the coders and reviewers, and a `chief` every role.',
      order: 60,
      fingerprints: [],
    },
    sandbox: {
      schema: z.literal('none').optional(),
      description:
        '`none` runs it unsandboxed, and lets `usher handle new launch` hand out its socket. It then has all of your power.',
      order: 250,
      fingerprints: ['sandbox'],
    },
    ...createLaunchRoleKeys(place),
    ...runRoleKeys,
    ...webRoleKeys,
  } satisfies Record<string, FingerprintedKey<'sandbox'>>;
}

function createRoleSchema(place: TeamFileContext) {
  return z
    .strictObject(toShape(createRoleKeys(place)))
    .refine((role) => role.definition ?? role.can, 'A role needs a `definition`, or its verbs in `can`.');
}

/** The top-level keys. Each feature adds its own. */
function createTeamKeys(place: TeamFileContext) {
  const project = z.discriminatedUnion('kind', [createLibrarySchema(place), createRepoSchema(place)], {
    error: 'A project needs `kind: library` or `kind: repo`.',
  });
  return {
    team: {
      schema: unreservedNameSchema,
      description:
        'Its name. What a team stores is kept under this name, which [belongs to one file](#moving-and-renaming).',
      order: 10,
    },
    human: {
      schema: z.string().min(1).max(100).default(place.login),
      description: "The person's name, for prompts. The default is the login name. Their address is always `human`.",
      order: 20,
    },
    tester: {
      schema: z.boolean().default(false),
      description: '`true` allows tester handles.',
      order: 100,
    },
    secrets: {
      schema: z.array(z.string().regex(/^[A-Za-z_]\w*$/, 'Give the name of an environment variable.')).default([]),
      description: 'Names of environment variables whose values no text may carry.',
      order: 90,
    },
    projects: {
      schema: createMapSchema(nameSchema, project),
      description: 'By name: a library or a repository.',
      order: 30,
    },
    roles: {
      schema: createMapSchema(unreservedNameSchema, createRoleSchema(place)),
      description: 'By name: what its agents may do, and what runs them.',
      order: 40,
    },
    arbiters: {
      schema: createMapSchema(unreservedNameSchema, z.string()),
      description: 'By subject, the role that may make decisions on it.',
      order: 50,
    },
    notify: {
      schema: createLaunchRoleKeys(place).command.schema,
      description:
        'A command that is run on the host for each decision that waits for you, with the event as JSON on standard input. A line for the shell, or a list of words.',
      order: 70,
    },
    ...createLaunchTeamKeys(place),
    ...runTeamKeys,
    ...roomTeamKeys,
    ...createWebTeamKeys(place),
  };
}

/** The team file as it is written. */
export function createTeamFileSchema(place: TeamFileContext) {
  return z.strictObject(toShape(createTeamKeys(place)));
}

/** Every key's declaration, by section of the team file, for the manual and the JSON Schema. */
export function createKeySections(place: TeamFileContext): Record<string, Record<string, KeyDeclaration>> {
  return {
    team: createTeamKeys(place),
    role: createRoleKeys(place),
    library: createLibraryKeys(place),
    universe: universeKeys,
    repo: createRepoKeys(place),
    room: roomKeys,
  };
}

export type TeamFile = z.output<ReturnType<typeof createTeamFileSchema>>;
export type RoleEntry = z.output<ReturnType<typeof createRoleSchema>>;
