import type { Context } from '../../broker/context.ts';
import type { DecisionKind } from '../../broker/decision-kind.ts';
import type { Cache } from '../../ports/store.ts';
import { Refusal } from '../../protocol/errors.ts';
import { abbreviateCommit } from '../../protocol/format.ts';
import { formatList, formatUnknownValue } from '../../protocol/suggestions.ts';
import type { Team } from '../../team/team.ts';
import { listRepoProjects, type Project } from './projects.ts';
import type { Requirement } from './requirement-ids.ts';

export type ProjectWithRequirements = Project & { requirements: string };

interface RequirementsVersion {
  decision: string;
  path: string;
  commit_id: string;
  items: string;
}

interface RequirementsSubject {
  project: string;
  path: string;
  commit: string;
  note?: string;
  added?: string;
  removed?: string;
  ids: string;
  text: string;
}

export const hasRequirements = (project: Project): project is ProjectWithRequirements =>
  project.requirements !== undefined;
export const listProjectsWithRequirements = (team: Team) => listRepoProjects(team).filter(hasRequirements);

export function findRequirementsVersion(
  { store }: Pick<Context, 'store'>,
  key: string,
  isApproved: boolean,
): RequirementsVersion | undefined {
  const sql = 'SELECT * FROM requirements WHERE team = ? AND project = ? AND is_approved = ?';
  return store.get(sql, ...key.split('/'), Number(isApproved));
}

/** Keyed by `TEAM/PROJECT`. */
const approvedVersionCache: Cache<(RequirementsVersion & { byId: Map<string, Requirement> }) | undefined> = {
  maxEntries: 1000,
  load(store, key) {
    const version = findRequirementsVersion({ store }, key, true);
    const items: Requirement[] = JSON.parse(version?.items ?? '[]');
    return version && { ...version, byId: new Map(items.map((item) => [item.id, item])) };
  },
};

/** An approval applies to one path, so it is ignored if the team file now names a different file. */
export function findApprovedRequirements({ store, caller }: Context, project: ProjectWithRequirements) {
  const version = store.getCached(approvedVersionCache, `${caller.team}/${project.name}`);
  return version?.path === project.requirements ? version : undefined;
}

/**
 * Throws unless `requirement` is an approved one, if `project` has a requirements file, or is undefined, if it has
 * none. Without `project`, all projects with such a file are considered. Has no side effects.
 */
export function checkCitation(
  ctx: Context,
  { project, requirement }: { project?: string; requirement?: string },
): void {
  const projects = listProjectsWithRequirements(ctx.team).filter(({ name }) => name === (project ?? name));
  if (projects.length === 0) {
    if (requirement === undefined) return;
    throw new Refusal('not-configured', 'There is no requirements file to cite. Leave `requirement` out.');
  }
  const versions = projects.flatMap((candidate) => findApprovedRequirements(ctx, candidate) ?? []);
  if (versions.some(({ byId }) => byId.has(requirement ?? ''))) return;
  const ids = versions.flatMap(({ byId }) => [...byId.keys()]);
  if (ids.length === 0) {
    const advice =
      'A pm asks for that with propose_requirements, and the human with `usher project requirements --propose`.';
    throw new Refusal('conflict', `A task must cite a requirement, and the human has approved none yet. ${advice}`);
  }
  if (requirement !== undefined) throw new Refusal('not-found', formatUnknownValue('requirement', requirement, ids));
  throw new Refusal('invalid-request', `A task must cite a requirement. Give \`requirement\`: ${formatList(ids)}.`);
}

declare module '../../broker/decision-kind.ts' {
  interface DecisionTypes {
    requirements: { subject: RequirementsSubject };
  }
}

export const requirementsDecision: DecisionKind<RequirementsSubject> = {
  name: 'requirements',
  summarize: ({ project, path, commit }) =>
    `Approve the requirements of "${project}": ${path} at ${abbreviateCommit(commit)}`,
  onSettled({ store }, { id, state, asker, subject: { project } }) {
    const sql = 'DELETE FROM requirements WHERE team = ? AND project = ? AND is_approved';
    if (state === 'approved') store.run(sql, asker.team, project);
    if (state === 'approved') store.run('UPDATE requirements SET is_approved = 1 WHERE decision = ?', id);
    else store.run('DELETE FROM requirements WHERE decision = ?', id);
    store.invalidateCache(approvedVersionCache, `${asker.team}/${project}`);
  },
};
