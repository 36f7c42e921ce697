import * as z from 'zod';
import { cursorArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { runEffect, type Steps } from '../../broker/effects.ts';
import { WITHHELD } from '../../broker/secret-filter.ts';
import type { Answers, LibrarySpec, Lookup, LookupResult, Queries } from '../../ports/library.ts';
import { Refusal } from '../../protocol/errors.ts';
import { NOTE_TYPES, SCOPES } from '../../protocol/library.ts';
import { LIBRARY_LIMITS } from '../../protocol/limits/library.ts';
import { formatList, formatUnknownValue } from '../../protocol/suggestions.ts';
import { listUniverses } from '../../team/library.ts';
import { hasVerb, type Role, type Team } from '../../team/team.ts';
import { formatProblem, formatZodIssue, toProblems } from '../../team/validation-errors.ts';
import {
  checkUniverse,
  describeUniverses,
  getDeclaredLibraries,
  requireLibrary,
  snapshotDirectories,
  toLibraryRef,
} from './access.ts';

const path = z.string().max(4 * LIBRARY_LIMITS.path);
const phrase = z.string().max(LIBRARY_LIMITS.query);
const line = z.int().min(1).optional();
const offset = cursorArg.optional();
// An invalid value must fail with `query-argument-invalid`, which schema validation cannot produce. So these enums are
// only metadata for the model.
const scope = z
  .string()
  .meta({ enum: [...SCOPES] })
  .optional();
const type = z
  .string()
  .meta({ enum: [...NOTE_TYPES] })
  .optional();

const universeArgs = { universe: wordArg, project: wordArg.optional() };
const book = path.optional();

const ARGS = {
  find: z.strictObject({ ...universeArgs, query: phrase, type, book, scope, offset }),
  get: z.strictObject({ ...universeArgs, path, from: line, column: offset, links_from: offset }),
  search: z.strictObject({ ...universeArgs, text: phrase.min(1), book, scope, offset }),
  manuscript: z
    .strictObject({
      ...universeArgs,
      book: path,
      scope,
      chapter: z.union([path, z.number()], { error: "Give a chapter's name or number." }).optional(),
      from: line,
      column: offset,
      to: line,
    })
    .refine(({ from = 1, to = from }) => from <= to, '`to` must not come before `from`.'),
  universe: z.strictObject({ ...universeArgs, book, offset }),
};

type Args<Name extends Lookup> = Queries[Name] & { universe: string; project?: string };

function requireUniverse(team: Team, role: Role | undefined, { project, universe }: Args<Lookup>): LibrarySpec {
  const { library, spec } = requireLibrary(team, project);
  checkUniverse(library, role, universe);
  return spec;
}

function* runLookup<Name extends Lookup>(
  ctx: Context,
  spec: LibrarySpec,
  name: Name,
  args: Args<Name>,
): Steps<LookupResult<Answers[Name]>> {
  const library = toLibraryRef(ctx, spec);
  const waitMs = yield* runEffect(({ libraries }) => libraries.getSyncWaitMs(library));
  if (waitMs !== undefined) yield* runEffect(({ libraries }) => libraries.sync(library, { waitMs }));
  const withheld = { secrets: ctx.broker.secrets.all, marker: WITHHELD };
  return yield* runEffect<LookupResult<Answers[Name]>>(({ libraries }) =>
    libraries.lookup(library, name, args, withheld),
  );
}

function defineLookupCall<const Name extends Lookup>(name: Name, description: string) {
  return defineCall({
    name: `library.${name}`,
    tool: `library_${name}`,
    handles: ['launch'],
    verb: 'read_library',
    description,
    describe: describeUniverses,
    isOffered: (team) => getDeclaredLibraries(team).size > 0,
    args: ARGS[name],
    readOnly: true,
    guard: (ctx, args) => requireUniverse(ctx.team, ctx.role, args as Args<Lookup>),
    getFingerprint: (spec) => spec.key,
    run: (ctx, args, spec) => runLookup(ctx, spec, name, args as Args<Name>),
  });
}

const previewLibraryCall = defineCall({
  name: 'library.preview',
  handles: ['human'],
  description: 'Makes a lookup as the role would, or with every universe open if no role is named.',
  args: z.strictObject({
    lookup: z.enum(['find', 'get', 'search', 'manuscript', 'universe']),
    role: wordArg.optional(),
    args: z.record(z.string(), z.unknown()),
  }),
  readOnly: true,
  guard({ team }, { lookup: name, role: roleName, args }) {
    const role = roleName === undefined ? undefined : requireReaderRole(team, roleName);
    // The human may omit `universe` if there is only one.
    const getDefaultUniverse = () =>
      requireSoleUniverse(team, role, typeof args.project === 'string' ? args.project : undefined);
    const parsed = ARGS[name].safeParse(
      { ...args, universe: args.universe ?? getDefaultUniverse() },
      { error: formatZodIssue },
    );
    if (parsed.success) return { query: parsed.data, spec: requireUniverse(team, role, parsed.data) };
    const problems = toProblems(parsed.error.issues).map(formatProblem).join(' ');
    throw new Refusal('invalid-request', `Wrong arguments for library.${name}. ${problems}`);
  },
  getFingerprint: ({ spec }) => spec.key,
  *run(ctx, { lookup: name, args }, { spec, query }) {
    const isFirstPage = !(args.offset || args.from || args.links_from);
    if (isFirstPage) yield* snapshotDirectories(ctx, [spec]);
    return yield* runLookup(ctx, spec, name, query);
  },
});

function requireReaderRole(team: Team, name: string): Role {
  const role = team.roles.get(name);
  if (!role) throw new Refusal('not-found', formatUnknownValue('role', name, [...team.roles.keys()]));
  if (hasVerb(role, 'read_library')) return role;
  const message = `The role "${name}" does not have the verb "read_library". Add it to the role in usher.yaml.`;
  throw new Refusal('verb-required', message, { reason: 'role-lacks-verb', verb: 'read_library' });
}

function requireSoleUniverse(team: Team, role: Role | undefined, project: string | undefined): string {
  const [firstUniverse, ...others] = listUniverses(requireLibrary(team, project).library, role);
  if (firstUniverse !== undefined && others.length === 0) return firstUniverse;
  throw new Refusal(
    'invalid-request',
    `Name a universe. Valid: ${formatList(firstUniverse ? [firstUniverse, ...others] : [])}.`,
  );
}

export const lookupCalls = [
  defineLookupCall('find', 'Finds notes by part of a title, alias or file name; "" lists all. Pass next as offset.'),
  defineLookupCall('get', "Reads a note's lines, links and backlinks. Go on with from: next, column: next_column."),
  defineLookupCall('search', 'Finds lines that contain the exact text, in any case. Pass next as offset.'),
  defineLookupCall(
    'manuscript',
    "Reads a book's chapter, by name or number. Go on with from: next, then next_chapter.",
  ),
  defineLookupCall('universe', "Lists a universe's books and note types, or a book's chapters."),
  previewLibraryCall,
] as const;
