import { type Fingerprint, type FingerprintedKey, PLACEHOLDER_CONTEXT } from './keys.ts';
import { createRepoKeys, type RepoProject } from './repo.ts';
import { createRoleKeys } from './schema.ts';
import type { Role } from './team.ts';

const ROLE_KEYS = createRoleKeys(PLACEHOLDER_CONTEXT);
const REPO_KEYS = createRepoKeys(PLACEHOLDER_CONTEXT);

/** The positional part of the digests in `landings.terms` and `setups.terms`. It is a stored format: never edit it. */
const POSITIONAL_KEYS: Record<Fingerprint, readonly (keyof RepoProject)[]> = {
  landing: ['remote', 'branch', 'gates', 'setup', 'env', 'mounts', 'network'],
  setup: ['setup', 'env', 'mounts'],
  sandbox: [],
};

/** Returns `[key, value]` for each key that declares `fingerprint`, unless `values` has `undefined` or `[]` for it. */
function selectEntries(keys: Record<string, FingerprintedKey>, values: object, fingerprint: Fingerprint) {
  return Object.entries(keys).flatMap(([name, { fingerprints }]): [string, unknown][] => {
    if (!fingerprints.some((declared) => declared === fingerprint)) return [];
    const value: unknown = Reflect.get(values, name);
    // JSON.stringify would serialize any Map or Set as `{}`.
    const serializable = value instanceof Map || value instanceof Set ? [...value] : value;
    const isEmpty = serializable === undefined || (Array.isArray(serializable) && serializable.length === 0);
    return isEmpty ? [] : [[name, serializable]];
  });
}

/** Returns the JSON-serializable values of `role` that the `sandbox` fingerprint includes. */
export function listRoleSandboxInputs(role: Role): unknown[] {
  return selectEntries(ROLE_KEYS, role, 'sandbox');
}

/** Returns the JSON-serializable values of `project` that `fingerprint` includes. An unset new key adds nothing. */
export function listProjectInputs(project: RepoProject, fingerprint: Fingerprint): unknown[] {
  const positional = POSITIONAL_KEYS[fingerprint];
  const named = selectEntries(REPO_KEYS, project, fingerprint).filter(
    ([name]) => !positional.some((key) => key === name),
  );
  return [...positional.map((key) => project[key]), ...named];
}
