import type { LibrarySpec } from '../../ports/library.ts';
import { Refusal } from '../../protocol/errors.ts';
import { formatList } from '../../protocol/suggestions.ts';
import { hasVerb, type Team } from '../../team/team.ts';
import { getDeclaredLibraries } from './access.ts';

/** A library and a repository project that `roles` can both read and clone. */
export interface ProjectPair {
  library: LibrarySpec;
  repo: string;
  remote: string;
  roles: string[];
}

export function listProjectPairs(team: Team): ProjectPair[] {
  const roles = [...team.roles.values()]
    .filter((role) => hasVerb(role, 'read_library') && hasVerb(role, 'fetch'))
    .map(({ name }) => name);
  if (roles.length === 0) return [];
  return [...getDeclaredLibraries(team).values()].flatMap(({ spec: library }) =>
    [...team.projects].flatMap(([repo, project]) =>
      project.kind === 'repo' ? [{ library, repo, remote: project.remote, roles }] : [],
    ),
  );
}

export const SHARED_VAULT_FIX =
  'Remove one of the two projects, or give no role both `read_library` and `fetch`. Then run `usher up`.';

export function describeSharedVault({ library, repo, roles }: ProjectPair): string {
  return `The library "${library.project}" and the repository "${repo}" have the same notes, so the clones of ${formatList(roles)} would contain what the library withholds.`;
}

export function createSharedVaultError(pair: ProjectPair): Refusal {
  const details = {
    reason: 'vault-in-repository',
    library: pair.library.project,
    repo: pair.repo,
    roles: pair.roles,
  } as const;
  return new Refusal('invalid-request', `${describeSharedVault(pair)} ${SHARED_VAULT_FIX}`, details);
}
