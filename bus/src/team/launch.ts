import { dirname, isAbsolute } from 'node:path';
import * as z from 'zod';
import { HARNESSES, PROVIDERS, THINKING } from '../ports/launcher.ts';
import { formatUnknownValue } from '../protocol/suggestions.ts';
import { createHostPathSchema, type TeamFileContext } from './file-context.ts';
import { hostList } from './hosts.ts';
import type { FingerprintedKey } from './keys.ts';
import type { Role, Team } from './team.ts';
import type { Problem } from './validation-errors.ts';

const createEnumSchema = <const Words extends readonly [string, ...string[]]>(what: string, words: Words) =>
  z.enum(words, { error: ({ input }) => formatUnknownValue(what, String(input), words) });

/** The hosts that a sandbox may reach. */
export const networkHosts = hostList.default([]);

const model = z.string().regex(/^[^\s-]\S{0,199}$/, "Give a model's name, with no spaces.");

const baseUrl = z
  .url({ protocol: /^https?$/, error: 'Give a whole URL, such as http://localhost:11434.' })
  .refine((url) => !/^[^/]*\/\/[^/]*@/.test(url), 'Leave the credential out, and name it in `key_env` or `key_file`.');

/** One line that ends like a file's name is a file. Anything else is the text itself. */
function createPersonaSchema(place: TeamFileContext) {
  return z
    .string()
    .trim()
    .min(1)
    .transform((text) =>
      /^.*\.(md|markdown|txt)$/i.test(text) ? { file: createHostPathSchema(place).parse(text) } : { text },
    );
}

/** A list of words, or a line for the shell. In a list, `./x` is a file beside the team file, which is mounted. */
function createCommandSchema(place: TeamFileContext) {
  const word = z.union([z.string(), z.number()]).transform(String);
  const isFile = (text: string) => /^(\.\.?|~)\//.test(text);
  const resolved = (text: string) => (isFile(text) ? createHostPathSchema(place).parse(text) : text);
  return z
    .union([z.string().trim().min(1), z.array(word).min(1)], {
      error: 'Give a list of words, or a line for the shell.',
    })
    .transform((given) =>
      typeof given === 'string'
        ? { words: ['/bin/sh', '-c', given], files: [] }
        : { words: given.map(resolved), files: given.filter(isFile).map(resolved) },
    );
}

export function createLaunchRoleKeys(place: TeamFileContext) {
  return {
    harness: {
      schema: createEnumSchema('harness', HARNESSES).optional(),
      description: 'What runs it: `claude-code`, `codex`, `pi` or `command`. usher never launches a role without one.',
      order: 120,
      fingerprints: [],
    },
    command: {
      schema: createCommandSchema(place).optional(),
      description: 'The program of `harness: command`: a line for the shell, or a list of words.',
      order: 130,
      fingerprints: [],
    },
    model: {
      schema: model.optional(),
      description: "Its model, by a name that the harness knows. The default is the harness's own.",
      order: 140,
      fingerprints: [],
    },
    fallback: {
      schema: model.optional(),
      description: 'The model that takes over when the first is unavailable.',
      order: 150,
      fingerprints: [],
    },
    thinking: {
      schema: createEnumSchema('level', THINKING).optional(),
      description: 'How hard the model thinks: `off`, `low`, `medium`, `high` or `xhigh`.',
      order: 160,
      fingerprints: [],
    },
    provider: {
      schema: createEnumSchema('provider', PROVIDERS).optional(),
      description:
        'The API of its model: `anthropic`, `openai` or `openai-chat`. The default follows the harness and model.',
      order: 170,
      fingerprints: [],
    },
    base_url: {
      schema: baseUrl.optional(),
      description:
        "Where that API is, if not at the provider's own address. It gets only the key that `key_env` or `key_file` names.",
      order: 180,
      fingerprints: [],
    },
    key_env: {
      schema: z
        .string()
        .regex(/^[A-Za-z_]\w*$/, 'Give the name of an environment variable, and not the key.')
        .optional(),
      description: 'The environment variable that has its key, if not the usual one.',
      order: 190,
      fingerprints: [],
    },
    key_file: {
      schema: createHostPathSchema(place).optional(),
      description: 'A file that has its key.',
      order: 200,
      fingerprints: [],
    },
    persona: {
      schema: createPersonaSchema(place).optional(),
      description: 'Words that are added to its prompt, or a `.md` or `.txt` file that has them.',
      order: 210,
      fingerprints: [],
    },
    skills: {
      schema: z.array(createHostPathSchema(place)).default([]),
      description: 'Markdown files, or folders with a `SKILL.md`, that it is given.',
      order: 220,
      fingerprints: [],
    },
    network: {
      schema: networkHosts,
      description: 'The hosts that its sandbox can reach. The default is none.',
      order: 230,
      fingerprints: ['sandbox'],
    },
    mounts: {
      schema: z.array(createHostPathSchema(place)).default([]),
      description: 'Paths of the host that its sandbox can read.',
      order: 240,
      fingerprints: ['sandbox'],
    },
  } satisfies Record<string, FingerprintedKey<'sandbox'>>;
}

export function createLaunchTeamKeys(_place: TeamFileContext) {
  return {};
}

/** The host paths that no sandbox of the team may see, even where they lie under a folder that it has. */
export function listHiddenPaths({ place, projects, roles, search }: Team): string[] {
  const sources = [...projects.values()].flatMap((project) => {
    const { remote, folder: directory } = project as { remote?: string; folder?: string };
    return [directory, remote?.replace(/^file:\/\//, '')];
  });
  const keys = [...roles.values(), search].map((holder) => (holder && 'key_file' in holder ? holder.key_file : ''));
  return [place.home, dirname(place.file), ...sources, ...keys].filter((path): path is string =>
    isAbsolute(path ?? ''),
  );
}

const MODEL_KEYS = ['model', 'fallback', 'thinking', 'provider', 'base_url', 'key_env', 'key_file'] as const;
const ONLY_PROVIDER: Record<string, string> = { 'claude-code': 'anthropic', codex: 'openai' };

export function* validateLaunchKeys(team: Team): Iterable<Problem> {
  for (const role of team.roles.values()) {
    for (const [key, message] of validateRoleKeys(role)) yield { path: ['roles', role.name, key], message };
  }
}

/** The keys that would have no effect, or that can't both hold. */
function* validateRoleKeys(role: Role): Iterable<[key: string, message: string]> {
  const { harness, provider } = role;
  if (harness === 'command' && !role.command)
    yield ['harness', 'Give the program too, as `command: [node, ./bot.mjs]`.'];
  if (harness !== 'command' && role.command) yield ['command', 'This needs `harness: command`.'];
  for (const key of MODEL_KEYS.filter((each) => role[each] !== undefined)) {
    if (!harness) yield [key, `This needs a \`harness\`: one of ${HARNESSES.join(', ')}.`];
    else if (harness === 'command' && !provider && key !== 'model' && key !== 'thinking') {
      yield [key, `This needs a \`provider\`: one of ${PROVIDERS.join(', ')}.`];
    }
  }
  const only = ONLY_PROVIDER[harness ?? ''];
  if (only && provider && provider !== only) {
    yield ['provider', `${harness} speaks only the API of ${only}. Use that, or \`harness: pi\`.`];
  }
  if (harness === 'pi' && provider === 'openai-chat' && !role.model) yield ['provider', 'Name the `model` too.'];
  if (role.key_env && role.key_file) yield ['key_file', 'Give `key_env` or `key_file`, not both.'];
  for (const key of ['network', 'mounts'] as const) {
    if (role.sandbox === 'none' && role[key].length > 0) {
      yield [key, 'With `sandbox: none` everything is in reach, so this would mean nothing. Remove one of the two.'];
    }
  }
}
