import type { Context } from '../../../broker/context.ts';
import type { Steps } from '../../../broker/effects.ts';
import type { Environment } from '../../../ports/host.ts';
import type { HarnessName, LaunchProblem, ProviderName, Readiness, RoleSpec } from '../../../ports/launcher.ts';
import type { Role, Team } from '../../../team/team.ts';
import { buildDeclaredSpec, inspectRole } from './spec.ts';

export interface HarnessStatus {
  role: string;
  harness: HarnessName;
  model?: string;
  provider?: ProviderName;
  /** Where the credential comes from. */
  credential?: string;
  /** The `message` of each of `problem_details`. */
  problems: string[];
  problem_details: LaunchProblem[];
}

export function createHarnessStatus({ name, model }: Role, harness: HarnessName, readiness: Readiness): HarnessStatus {
  const { provider, credential, problems } = readiness;
  return {
    role: name,
    harness,
    model,
    provider,
    credential: credential?.source,
    problems: problems.map(({ message }) => message),
    problem_details: problems,
  };
}

/**
 * Returns the spec of `role` as if it were alone in its team, for checking its harness, key and files. A full briefing
 * lists every other role and project, so building one for each role takes quadratic time.
 */
export function getStandaloneSpec(team: Team, role: Role, env: Environment): RoleSpec {
  const emptyTeam = { ...team, roles: new Map(), projects: new Map(), arbiters: new Map() };
  return buildDeclaredSpec(emptyTeam, { ...role, launches: [] }, env);
}

/** Inspects each role that has a harness. Roles with equal launch settings share one inspection. */
export function* inspectRoles(ctx: Context, team: Team, env: Environment): Steps<Map<Role, Readiness>> {
  const bySettings = new Map<string, Readiness>();
  const byRole = new Map<Role, Readiness>();
  for (const role of team.roles.values()) {
    if (!role.harness) continue;
    const spec = getStandaloneSpec(team, role, env);
    const key = JSON.stringify([spec.harness, spec.command, spec.settings, spec.briefing.sandboxed]);
    const readiness = bySettings.get(key) ?? (yield* inspectRole(ctx, spec));
    bySettings.set(key, readiness);
    byRole.set(role, readiness);
  }
  return byRole;
}
