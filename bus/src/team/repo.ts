import * as z from 'zod';
import { REPO_LIMITS } from '../protocol/limits/repos.ts';
import { quoteValue } from '../protocol/suggestions.ts';
import { createGitRemoteSchema, createHostPathSchema, type TeamFileContext } from './file-context.ts';
import { type FingerprintedKey, toShape } from './keys.ts';
import { networkHosts } from './launch.ts';

/** What `git check-ref-format --branch` refuses, and a leading "-" or "+", which a Git command would act on. */
const NOT_A_BRANCH = /^[-+/]|^(@|HEAD)$|[\p{Cc} ~^:?*[\\]|\.\.|@\{|\/\/|(^|\/)\.|\.lock(\/|$)|[/.]$/u;

export const branchName = z
  .string()
  .min(1)
  .max(REPO_LIMITS.branchName)
  .refine((branch) => !NOT_A_BRANCH.test(branch), {
    error: ({ input }) =>
      `${quoteValue(String(input))} is not a branch name. Give one such as "fix-login", with no leading "-", space or "..".`,
  });

/** A file's path from the root of a repository. */
export const repoPath = z
  .string()
  .min(1)
  .max(4096)
  .transform((path) => path.replace(/^(\.\/)+/, ''))
  .refine((path) => !/\p{Cc}/u.test(path) && path.split('/').every((part) => !/^(\.{0,2}|\.git)$/i.test(part)), {
    error: ({ input }) =>
      `${quoteValue(String(input))} is not a path in the repository. Give it from the root, with no ".." or ".git".`,
  });

/** `~` stands for the human's home at the start of a value, and after each colon, as it does in a shell. */
function createEnvironmentSchema(place: TeamFileContext) {
  const variable = z.string().regex(/^[A-Za-z_]\w*$/, 'Give the name of an environment variable.');
  const value = z
    .union([z.string(), z.number(), z.boolean()], { error: 'This must be text.' })
    .transform((text) => String(text).replace(/(?<=^|:)~(?=$|[/:])/g, () => place.home));
  return z.record(variable, value).default({});
}

const commands = z
  .union([z.string().trim().min(1), z.array(z.string().trim().min(1))], { error: 'Give a command, or a list of them.' })
  .nullish()
  .transform((given) => [given ?? []].flat());

/** An entry that could match no path in a repository is an error, since it would protect nothing without a word. */
const protectedEntry = z
  .string()
  .trim()
  .max(1024)
  .refine(
    (entry) =>
      !/^(\.?\/)?$|^[~!\s]|\\(?![*?[\]{}()!])|\/\/|\/\.(\/|$)|^\.$|(^|\/)\.\.(\/|$)/.test(entry.replace(/^!/, '')),
    {
      error: ({ input }) =>
        `${quoteValue(String(input))} is not a path or glob pattern in the repository. Give one such as "migrations/**", or "!AGENTS.md" in quotes, with "/" between directories and no "..".`,
    },
  );

export function createRepoKeys(place: TeamFileContext) {
  return {
    kind: {
      schema: z.literal('repo'),
      description: '`repo`',
      order: 10,
      fingerprints: [],
    },
    remote: {
      schema: createGitRemoteSchema(place),
      description: 'A checkout, a bare repository or a URL.',
      order: 20,
      fingerprints: ['landing'],
    },
    branch: {
      schema: branchName
        .refine((branch) => !/^usher(\/|$)/.test(branch), 'Branches under "usher" are where agents push. Name another.')
        .optional(),
      description: "Where work lands. The default is the remote's own.",
      order: 30,
      fingerprints: ['landing'],
    },
    setup: {
      schema: commands,
      description: 'A command, or a list, that runs in each new clone and before the gates.',
      order: 40,
      fingerprints: ['landing', 'setup'],
    },
    network: {
      schema: networkHosts,
      description: 'The hosts that the setup, the gates and agents with a clone can reach.',
      order: 80,
      fingerprints: ['sandbox', 'landing'],
    },
    env: {
      schema: createEnvironmentSchema(place),
      description: 'Their variables. Agents can read these, so put no credential here.',
      order: 100,
      fingerprints: ['landing', 'setup'],
    },
    mounts: {
      schema: z.array(createHostPathSchema(place)).default([]),
      description: 'Paths of the host that they can read.',
      order: 90,
      fingerprints: ['sandbox', 'landing', 'setup'],
    },
    gates: {
      schema: commands,
      description: 'Script patterns and commands that must exit with 0 before work can land.',
      order: 50,
      fingerprints: ['landing'],
    },
    protected: {
      schema: z.array(protectedEntry).max(REPO_LIMITS.protectedEntries).default([]),
      description:
        'Paths and glob patterns whose changes only you can approve, besides the defaults. An entry that starts with `!` lifts one.',
      order: 60,
      fingerprints: [],
    },
    timeout_minutes: {
      schema: z
        .number()
        .positive()
        .max(24 * 60)
        .default(REPO_LIMITS.gateMinutes),
      description: `How long the setup or a gate may take. The default is ${REPO_LIMITS.gateMinutes}.`,
      order: 70,
      fingerprints: [],
    },
    spec: {
      schema: repoPath.default('SPEC.md'),
      description: 'The file that agents read as the spec. The default is `SPEC.md`.',
      order: 110,
      fingerprints: [],
    },
    requirements: {
      schema: repoPath.optional(),
      description: 'The file whose ids a task must cite.',
      order: 120,
      fingerprints: [],
    },
  } satisfies Record<string, FingerprintedKey>;
}

export function createRepoSchema(place: TeamFileContext) {
  return z.strictObject(toShape(createRepoKeys(place)));
}

export type RepoProject = z.output<ReturnType<typeof createRepoSchema>>;
