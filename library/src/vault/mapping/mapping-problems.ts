import type { Layout, LibraryProblem } from '#bus/ports/library.ts';
import type { RefusalDetails } from '#bus/protocol/errors.ts';
import { ROOT } from '#bus/protocol/library.ts';
import { findClosestMatch, quoteValue } from '#bus/protocol/suggestions.ts';
import { findDeepestMatch, getParentPath, isWithin, listAncestors } from '../paths.ts';
import type { Sliced } from '../time-slicing.ts';
import { type Listing, listMappings } from './listing.ts';

/** A commit that can't be served under the present mapping. */
export class UnmappableCommitError extends Error {
  constructor(
    readonly problem: LibraryProblem,
    readonly details: RefusalDetails = {},
  ) {
    super(problem.message);
  }
}

function describeMissingDirectory(directory: string, namedBy: string, { folders: directories }: Listing): string {
  const guess = findClosestMatch(
    directory,
    [...directories].filter((real) => real !== ROOT && !/(^|\/)\./.test(real)),
  );
  const help = guess === undefined ? '' : ` The nearest is ${JSON.stringify(guess)}.`;
  return `${namedBy} names the folder ${quoteValue(directory)}, which is missing or empty.${help}`;
}

/** If a nested universe's folder was renamed, its notes would fall to the universe around it. */
export function checkNesting(layout: Layout, listing: Listing): void {
  for (const [name, { folders: directories }] of listMappings(layout)) {
    for (const path of directories.filter((directory) => !listing.folders.has(directory))) {
      const outer = listAncestors(getParentPath(path))
        .map((above) => listing.owners.get(above))
        .find((owner) => owner !== undefined && owner !== name);
      if (outer === undefined) continue;
      const risk = `Its notes could show in "${outer}", so this commit is not served.`;
      const message = `${describeMissingDirectory(path, `The universe "${name}"`, listing)} ${risk} Mend usher.yaml, then run \`usher up\`.`;
      throw new UnmappableCommitError({ path, message });
    }
  }
}

/** The folders of the team file that name nothing, or nothing of their own universe. */
export function* validateMapping(layout: Layout, listing: Listing): Sliced<LibraryProblem[]> {
  const problems: LibraryProblem[] = [];
  for (const [name, { folders: directories, books = {}, types = {}, playground = [] }] of listMappings(layout)) {
    const named = [...directories, ...Object.entries(books).flat(), ...Object.values(types).flat(), ...playground];
    for (const path of new Set(named)) {
      if (!listing.folders.has(path))
        problems.push({ path, message: describeMissingDirectory(path, `The universe "${name}"`, listing) });
      else if (!isReachableByUniverse(listing.owners, name, path)) {
        problems.push({
          path,
          message: `The universe "${name}" names this folder, but doesn't own it. See its \`folders\`.`,
        });
      }
      yield;
    }
  }
  return problems;
}

/** Whether any note under the folder can be the universe's. */
export function isReachableByUniverse(
  owners: ReadonlyMap<string, string>,
  universe: string,
  directory: string,
): boolean {
  if (findDeepestMatch(owners, directory) === universe) return true;
  return [...owners].some(([owned, owner]) => owner === universe && isWithin(owned, directory));
}
