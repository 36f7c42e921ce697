import type { RoleSpec } from '../../ports/launcher.ts';
import type { Role, Team } from '../../team/team.ts';
import { buildDeclaredSpec, getSandboxFingerprint } from './launch/spec.ts';

type RestartPolicy = 'immediately' | 'after-turn' | 'never';

/** When a change to each field ends a run. The type makes a new field of `RoleSpec` require an entry. */
const RESTART_POLICIES: Record<keyof RoleSpec, RestartPolicy> = {
  harness: 'immediately',
  command: 'immediately',
  settings: 'immediately',
  hasShell: 'immediately',
  hasProviderSearch: 'immediately',
  briefing: 'after-turn',
  tools: 'after-turn',
  persona: 'after-turn',
  skills: 'after-turn',
  env: 'never',
};

function selectFields(spec: RoleSpec, policy: RestartPolicy): unknown[] {
  const fields = Object.keys(RESTART_POLICIES) as (keyof RoleSpec)[];
  return fields.filter((field) => RESTART_POLICIES[field] === policy).map((field) => spec[field]);
}

const fingerprints = new WeakMap<Role, string>();

/**
 * Returns a fingerprint of the process's privileges that the broker cannot revoke. A change ends the run immediately.
 */
export function getProcessFingerprint(team: Team, role: Role): string {
  if (!fingerprints.has(role)) {
    const fields = selectFields(buildDeclaredSpec(team, role, {}), 'immediately');
    fingerprints.set(role, JSON.stringify([...fields, getSandboxFingerprint(team, role)]));
  }
  return fingerprints.get(role) as string;
}

/** Returns a fingerprint of the prompt and tools that a harness starts with. A change ends the run after its turn. */
export function getBriefingFingerprint(spec: RoleSpec): string {
  return JSON.stringify(selectFields(spec, 'after-turn'));
}
