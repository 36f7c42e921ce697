import type { Context } from '../../broker/context.ts';
import { runEffect, type Steps } from '../../broker/effects.ts';
import type { LibraryRef, LibrarySpec } from '../../ports/library.ts';
import { Refusal } from '../../protocol/errors.ts';
import { LIBRARY_LIMITS } from '../../protocol/limits/library.ts';
import { formatList, formatUnknownValue } from '../../protocol/suggestions.ts';
import { type LibraryProject, listLibraries, listUniverses } from '../../team/library.ts';
import type { Role, Team } from '../../team/team.ts';

interface DeclaredLibrary {
  library: LibraryProject;
  spec: LibrarySpec;
}

/** Memoized per `Team`, which is immutable: applying a team file creates a new object. */
const declarations = new WeakMap<Team, Map<string, DeclaredLibrary>>();

export function getDeclaredLibraries(team: Team): Map<string, DeclaredLibrary> {
  let declared = declarations.get(team);
  if (!declared) {
    declared = new Map();
    for (const [project, library] of listLibraries(team)) {
      const { remote = '', folder: directory, branch, universes, exclude, include } = library;
      const source = directory === undefined ? { remote, branch } : { folder: directory };
      const spec = { team: team.name, project, source, universes, exclude, include, key: JSON.stringify(library) };
      declared.set(project, { library, spec });
    }
    declarations.set(team, declared);
  }
  return declared;
}

/** Returns the library named `project`, or the team's only library if `project` is undefined. */
export function requireLibrary(team: Team, project: string | undefined): DeclaredLibrary {
  const declared = getDeclaredLibraries(team);
  if (declared.size === 0) {
    throw new Refusal('library-not-configured', 'This team has no library. Its human can add one in usher.yaml.');
  }
  if (project === undefined && declared.size > 1) {
    const names = formatList([...declared.keys()]);
    throw new Refusal('invalid-request', `This team has several libraries. Name one in \`project\`: ${names}.`);
  }
  const library = project === undefined ? declared.values().next().value : declared.get(project);
  if (library) return library;
  throw new Refusal('library-not-configured', formatUnknownValue('library', project ?? '', [...declared.keys()]));
}

/** Throws unless `role` may read `universe`. A forbidden universe is indistinguishable from a nonexistent one. */
export function checkUniverse(library: LibraryProject, role: Role | undefined, universe: string): void {
  const validUniverses = listUniverses(library, role);
  if (validUniverses.includes(universe)) return;
  throw new Refusal('query-argument-invalid', formatUnknownValue('universe', universe, validUniverses), {
    reason: 'unknown-universe',
    universe,
    valid: validUniverses.slice(0, 50),
  });
}

/** Lists the universes that `role` may read, for a tool description. */
export function describeUniverses(team: Team, role: Role): string {
  const libraries = listLibraries(team);
  const descriptions = libraries.map(([project, library]) => {
    const names = formatList(listUniverses(library, role));
    return libraries.length > 1 ? `${names} (project ${project})` : names;
  });
  return `Universes: ${descriptions.join('; ')}.`;
}

/** Forces a sync of the directory-backed libraries in `specs`, since the human may have just saved a note. */
export function* snapshotDirectories(ctx: Context, specs: readonly LibrarySpec[]): Steps<void> {
  const directories = specs.filter(({ source }) => 'folder' in source).map((spec) => toLibraryRef(ctx, spec));
  if (directories.length === 0) return;
  const request = { force: true, waitMs: LIBRARY_LIMITS.syncWaitMs };
  yield* runEffect(({ libraries }) =>
    Promise.allSettled(directories.map((library) => libraries.sync(library, request))),
  );
}

export function toLibraryRef(ctx: Context, spec: LibrarySpec): LibraryRef {
  return { spec, env: ctx.broker.environments.get(spec.team) ?? {} };
}
