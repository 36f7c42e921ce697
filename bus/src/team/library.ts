import * as z from 'zod';
import { INFERRED_UNIVERSE, NOTE_TYPES, ROOT } from '../protocol/library.ts';
import { LIBRARY_LIMITS } from '../protocol/limits/library.ts';
import { getJsonSize } from '../protocol/pagination.ts';
import { formatUnknownValue, quoteValue } from '../protocol/suggestions.ts';
import { createGitRemoteSchema, createHostPathSchema, type TeamFileContext } from './file-context.ts';
import { toShape } from './keys.ts';
import type { Role, Team } from './team.ts';
import type { Problem } from './validation-errors.ts';

/** A folder in a library, however it was typed. YAML reads a name such as 1984 as a number. */
const directorySchema = z
  .preprocess((value) => (Number.isInteger(value) ? String(value) : value), z.string().min(1).max(LIBRARY_LIMITS.path))
  .transform((path) => path.normalize().split('/'))
  .refine((names) => !names.includes('..'), 'Give a folder from the library\'s root, without "..".')
  .transform((names) => names.filter((name) => name !== '' && name !== '.').join('/') || ROOT);

const directoryListSchema = z.array(directorySchema);

/** An entry of `exclude` or `include`. One that is blank must not turn into the root. */
const pathRules = z
  .array(z.preprocess((value) => (typeof value === 'string' ? value.trim() : value), directorySchema))
  .default([]);

const isShort = (value: unknown) => getJsonSize(value) <= LIBRARY_LIMITS.remarks;
const TOO_LONG = `This may be at most ${LIBRARY_LIMITS.remarks} bytes. Put the rest in a note.`;
const remark = z.union([z.string(), z.array(z.string())], { error: 'This must be text, or a list of texts.' });

export const universeKeys = {
  folders: {
    schema: directoryListSchema.min(1),
    description: 'Its folders, from the root of the library. `.` is all of it.',
    order: 10,
  },
  books: {
    schema: z.record(directorySchema, directorySchema).optional(),
    description: "By a book's folder, the folder of its chapters.",
    order: 20,
  },
  types: {
    schema: z
      .strictObject(Object.fromEntries(NOTE_TYPES.map((type) => [type, directoryListSchema.optional()])))
      .optional(),
    description: 'By type of note (`character`, `place`, `research`, `tracker`, `summary`), its folders.',
    order: 30,
  },
  playground: {
    schema: directoryListSchema.optional(),
    description: 'Folders of notes that are not canon.',
    order: 40,
  },
  hybrid: {
    schema: z
      .strictObject({ sources: remark.optional(), constraints: remark.optional(), notes: remark.optional() })
      .refine(isShort, TOO_LONG)
      .optional(),
    description: '`sources`, `constraints` and `notes`, which agents are told. It opens nothing.',
    order: 50,
  },
  draft: {
    schema: z.record(z.string(), z.unknown()).refine(isShort, TOO_LONG).optional(),
    description: 'Anything that agents should be told of the draft. It opens nothing.',
    order: 60,
  },
};

const mapping = z.strictObject(toShape(universeKeys));

const universeName = z.string().regex(/^[^\p{C}]{1,64}$/u, 'Give a name of 1 to 64 characters.');

export function createLibraryKeys(place: TeamFileContext) {
  return {
    kind: {
      schema: z.literal('library'),
      description: '`library`',
      order: 10,
    },
    remote: {
      schema: createGitRemoteSchema(place).optional(),
      description: 'A Git URL or path, of which only commits are read.',
      order: 30,
    },
    folder: {
      schema: createHostPathSchema(place).optional(),
      description: 'A plain folder of notes, read as it is. A library needs this or `remote`.',
      order: 20,
    },
    branch: {
      schema: z
        .string()
        .regex(/^[^\s~^:?*[\\]+$/, 'Give the name of a branch.')
        .optional(),
      description: "The branch of `remote`. The default is the remote's own.",
      order: 40,
    },
    universes: {
      schema: z.record(universeName, mapping).optional(),
      description: 'By name: parts that are sealed from each other. Without it, one universe `main` is inferred.',
      order: 50,
    },
    exclude: {
      schema: pathRules,
      description: 'Folders, notes and glob patterns that are never served.',
      order: 60,
    },
    include: {
      schema: pathRules,
      description:
        'Folders, notes and glob patterns that are served although a [default](library.md#withheld-notes) would withhold them.',
      order: 70,
    },
  };
}

export function createLibrarySchema(place: TeamFileContext) {
  return z.strictObject(toShape(createLibraryKeys(place)));
}

export type LibraryProject = z.output<ReturnType<typeof createLibrarySchema>>;

export function listLibraries(team: Team): [name: string, library: LibraryProject][] {
  return [...team.projects].filter((entry): entry is [string, LibraryProject] => entry[1].kind === 'library');
}

/** The universes of a library that the role may read, or all of them. */
export function listUniverses(library: LibraryProject, role?: Role): string[] {
  const all = library.universes ? Object.keys(library.universes) : [INFERRED_UNIVERSE];
  return all.filter((universe) => role?.universes?.includes(universe) ?? true);
}

export function* validateLibraries(team: Team): Iterable<Problem> {
  const libraries = listLibraries(team);
  for (const [name, library] of libraries) {
    for (const { path, message } of validateLibrary(library)) yield { path: ['projects', name, ...path], message };
  }
  const known = new Set(libraries.flatMap(([, library]) => listUniverses(library)));
  for (const role of team.roles.values()) {
    for (const [i, universe] of role.universes?.entries() ?? []) {
      const path = ['roles', role.name, 'universes', i];
      if (!known.has(universe)) yield { path, message: formatUnknownValue('universe', universe, [...known]) };
    }
  }
}

function* validateLibrary({ remote, folder, branch, universes }: LibraryProject): Iterable<Problem> {
  if ((remote === undefined) === (folder === undefined)) {
    yield { path: [], message: 'A library needs either `remote` (a Git URL or path) or `folder` (a plain folder).' };
  } else if (folder !== undefined && branch !== undefined) {
    yield { path: ['branch'], message: 'A `folder` is read as it is, and has no branch. Use `remote` for a branch.' };
  }
  if (universes && Object.keys(universes).length === 0) {
    yield { path: ['universes'], message: 'Declare a universe, or leave `universes` out to have one inferred.' };
  }
  const owners = new Map<string, string>();
  for (const [universe, { folders }] of Object.entries(universes ?? {})) {
    for (const [i, each] of folders.entries()) {
      const owner = owners.get(each) ?? universe;
      owners.set(each, owner);
      const message = `${quoteValue(each)} already belongs to the universe "${owner}". A folder can have only one.`;
      if (owner !== universe) yield { path: ['universes', universe, 'folders', i], message };
    }
  }
}
