import { type Context, createCaller } from '../../../broker/context.ts';
import { runEffect, type Steps } from '../../../broker/effects.ts';
import { getSecretOwner } from '../../../broker/secret-filter.ts';
import type { Environment } from '../../../ports/host.ts';
import type { Briefing, Readiness, RoleSpec, RunSpec } from '../../../ports/launcher.ts';
import { listProjectInputs, listRoleSandboxInputs } from '../../../team/fingerprints.ts';
import { formatHostNames } from '../../../team/hosts.ts';
import { listHiddenPaths } from '../../../team/launch.ts';
import { listLibraries, listUniverses } from '../../../team/library.ts';
import { hasVerb, type Role, type Team } from '../../../team/team.ts';
import { VERB_NAMES, VERBS } from '../../../team/verbs.ts';
import { requireRole } from '../../mail/index.ts';
import { listRepoEntries, prepareWorkspace } from '../../repos/index.ts';

function listClonedProjects(team: Team, role: Role) {
  return hasVerb(role, 'fetch') ? listRepoEntries(team) : [];
}

/** Lists the host paths that the sandbox of `role` can read. */
export function listMounts(team: Team, role: Role): string[] {
  const projects = listClonedProjects(team, role).flatMap(([, project]) => project.mounts);
  return [...new Set([...projects, ...role.mounts, ...(role.command?.files ?? [])])];
}

function listReadableLibraries(team: Team, role: Role): Briefing['libraries'] {
  if (!hasVerb(role, 'read_library')) return [];
  return listLibraries(team)
    .map(([project, library]) => ({ project, universes: listUniverses(library, role) }))
    .filter(({ universes }) => universes.length > 0);
}

function buildBriefing(team: Team, role: Role, address: string): Briefing {
  const clones = listClonedProjects(team, role);
  const otherRoles = [...team.roles.values()].filter((other) => other !== role);
  return {
    team: team.name,
    address,
    human: team.human,
    definition: role.definition,
    verbs: VERB_NAMES.map((verb) => ({ verb, means: VERBS[verb], has: hasVerb(role, verb), asks: role.ask.get(verb) })),
    teammates: otherRoles.map(({ name, definition }) => ({ role: name, definition })),
    sends_to: role.sends_to,
    launches: hasVerb(role, 'launch') ? [...role.launches] : [],
    arbiter_of: [...team.arbiters].filter(([, holder]) => holder === role.name).map(([arbiter]) => arbiter),
    libraries: listReadableLibraries(team, role),
    clones: clones.map(([project]) => project),
    network: [...new Set(formatHostNames([...role.network, ...clones.flatMap(([, project]) => project.network)]))],
    sandboxed: role.sandbox !== 'none',
  };
}

/** Builds the part of a role's spec that depends only on the team file: everything except `tools`. */
export function buildDeclaredSpec(team: Team, role: Role, env: Environment, address = role.name): RoleSpec {
  const { model, fallback, thinking, provider, base_url, key_env, key_file } = role;
  return {
    briefing: buildBriefing(team, role, address),
    tools: [],
    persona: role.persona,
    skills: role.skills,
    harness: role.harness,
    command: role.command?.words,
    settings: { model, fallback, thinking, provider, base_url, key_env, key_file },
    hasShell: role.can.has('shell'),
    // The provider's search would bypass a host allowlist, an approval, and the team's configured search service.
    hasProviderSearch: role.can.has('web') && !role.web_hosts && !team.search,
    env,
  };
}

export function buildRoleSpec(ctx: Context, address: string): RoleSpec {
  const { team, broker } = ctx;
  const declared = buildDeclaredSpec(
    team,
    requireRole(ctx, address),
    broker.environments.get(team.name) ?? {},
    address,
  );
  return {
    ...declared,
    tools: broker.table.listTools(ctx.impersonateCaller(createCaller(team.name, 'agent', address))),
  };
}

/** Looks up a role's harness and credential, and registers the credential as a secret. */
export function* inspectRole(ctx: Context, spec: RoleSpec): Steps<Readiness> {
  const readiness = yield* runEffect(({ launcher }) => launcher.inspect(spec));
  ctx.broker.secrets.add(readiness.credential?.secret, getSecretOwner(ctx));
  return readiness;
}

/** Prepares the workspace of `address`, and returns the spec of the process to launch in it. */
export function* prepareRunSpec(ctx: Context, address: string, socket: string): Steps<RunSpec> {
  const workspace = yield* prepareWorkspace(ctx, address, { isIdle: true });
  yield* inspectRole(ctx, buildRoleSpec(ctx, address));
  const role = requireRole(ctx, address);
  const mounts = [...role.mounts, ...(role.command?.files ?? [])].map((source) => ({ source, target: source }));
  const sandboxOptions = {
    mounts: [...(workspace.mounts ?? []), ...mounts],
    env: workspace.env,
    network: [...role.network, ...(workspace.network ?? [])],
    hidden: listHiddenPaths(ctx.team),
  };
  return { ...buildRoleSpec(ctx, address), socket, surroundings: sandboxOptions, warnings: workspace.warnings };
}

/**
 * Returns a fingerprint of the sandbox mode, network allowlist and mounts of `role`. They are fixed at spawn, so a
 * change must terminate the process.
 */
export function getSandboxFingerprint(team: Team, role: Role): string {
  const projects = listClonedProjects(team, role).map(([, project]) => listProjectInputs(project, 'sandbox'));
  const projectInputs = projects.filter((inputs) => inputs.length > 0);
  return JSON.stringify([listRoleSandboxInputs(role), projectInputs]);
}
