// A stored team belongs to the file that it was last applied from.
import type { Context } from '../../broker/context.ts';
import { runEffect, type Steps } from '../../broker/effects.ts';
import { findTeamRecord } from '../../broker/teams.ts';
import { Refusal } from '../../protocol/errors.ts';
import type { TeamRecord } from '../../team/record.ts';
import type { Team } from '../../team/team.ts';

function createOwnershipError({ team, file, state }: TeamRecord, fileExists: boolean): Refusal {
  const owner = `A team named "${team}" is already ${state === 'up' ? 'up' : 'stored'}, from ${file}`;
  const rename = 'If this is a different team, change `team` in this file to another name.';
  const move = 'If that team moved here, run `usher up --moved`, which gives this file its mail, clones and handles.';
  const message = fileExists ? `${owner}. ${rename} ${move}` : `${owner}, which no longer exists. ${move} ${rename}`;
  return new Refusal('conflict', message, { reason: 'team-owned-by-other-file', team, file, file_exists: fileExists });
}

/**
 * Refuses `team` if its name is stored for another file. Two paths that resolve to one file are the same file.
 *
 * @returns a function that repeats the check without yielding, for the step that saves the team
 */
export function* checkTeamOwnership({ store }: Context, { name, place }: Team): Steps<() => void> {
  const checked = findTeamRecord(store, name);
  if (checked && checked.file !== place.file) {
    const [storedPath, requestedPath] = yield* runEffect(({ paths }) =>
      Promise.all([paths.resolve(checked.file), paths.resolve(place.file)]),
    );
    const fileExists = storedPath !== undefined;
    if (!fileExists || storedPath !== requestedPath) throw createOwnershipError(checked, fileExists);
  }
  return () => {
    const current = findTeamRecord(store, name);
    if (current && current.file !== place.file && current.file !== checked?.file)
      throw createOwnershipError(current, true);
  };
}
