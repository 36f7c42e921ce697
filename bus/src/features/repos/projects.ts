import { hash } from 'node:crypto';
import { wordArg } from '../../broker/args.ts';
import type { Context } from '../../broker/context.ts';
import { type HostEffect, runEffect, type Steps } from '../../broker/effects.ts';
import type { Host } from '../../ports/host.ts';
import type { Repo, Target } from '../../ports/repos.ts';
import { Refusal } from '../../protocol/errors.ts';
import { REPO_LIMITS } from '../../protocol/limits/repos.ts';
import { formatList, formatUnknownValue, quoteValue } from '../../protocol/suggestions.ts';
import type { RepoProject } from '../../team/repo.ts';
import type { Team } from '../../team/team.ts';

export type Project = RepoProject & { name: string };

/** The team's repo projects, by name. */
export function listRepoEntries(team: Team): [name: string, project: RepoProject][] {
  return [...team.projects].flatMap(([name, project]) => (project.kind === 'repo' ? [[name, project]] : []));
}

export function listRepoProjects(team: Team): Project[] {
  return listRepoEntries(team).map(([name, project]) => ({ ...project, name }));
}

export const hasRepos = (team: Team): boolean => listRepoEntries(team).length > 0;

/** Returns the repo project `name`, which may be omitted if the team has only one. Throws if there is no match. */
export function findProject({ team }: Context, name?: string): Project {
  const projects = listRepoProjects(team);
  const names = projects.map((project) => project.name);
  if (names.length === 0) {
    throw new Refusal('not-configured', 'This team has no repository. The human can add a `kind: repo` project.', {
      reason: 'repository-missing',
    });
  }
  if (name === undefined && names.length > 1) {
    throw new Refusal('invalid-request', `This team has several repositories. Name the project: ${formatList(names)}.`);
  }
  const match = projects[name === undefined ? 0 : names.indexOf(name)];
  if (match) return match;
  throw new Refusal('not-found', formatUnknownValue('repo project', name as string, names));
}

/** Whether the caller has `fetch` without approval, and so may see any content of usher's repository. */
export function mayReadRepository({ role }: Context): boolean {
  return role === undefined || role.can.has('fetch');
}

/** Returns a fingerprint of settings from the team file. */
export const hashSettings = (settings: unknown): string => hash('sha256', JSON.stringify(settings));

export const projectArg = wordArg.optional();

/** Properties shared by all calls on one project: it must exist, and its settings must not change during the call. */
export const PROJECT_CALL = {
  guard: (ctx: Context, { project }: { project?: string }): Project => findProject(ctx, project),
  getFingerprint: (project: Project): string => JSON.stringify(project),
  *bindArgs(_ctx: Context, _args: unknown, project: Project): Steps<object> {
    return { project: project.name };
  },
  isOffered: hasRepos,
  deadlineMs: REPO_LIMITS.transferMs + REPO_LIMITS.probeMs,
};

/** Runs `perform` as a host effect on the project's repository. */
export function* runRepoEffect<T>(
  ctx: Context,
  { name, remote, branch }: Pick<Project, 'name' | 'remote' | 'branch'>,
  perform: (host: Host, repo: Repo) => T | Promise<T>,
  record?: HostEffect<T>['record'],
): Steps<T> {
  const { team } = ctx.caller;
  const env = ctx.broker.environments.get(team) ?? {};
  return yield* runEffect(
    (host, { signal }) => perform(host, { team, project: name, remote, branch, env, signal }),
    record,
  );
}

/**
 * Syncs with the remote, and returns the target branch. If the remote is unreadable, `freshness` "exact" throws, and
 * the others fall back to the cached state. "recent" also skips a URL that was synced within `REPO_LIMITS.freshMs`.
 */
export function* syncTargetBranch(
  ctx: Context,
  project: Project,
  freshness: 'exact' | 'latest' | 'recent',
): Steps<Target & { stale?: true }> {
  const maxAgeMs = freshness === 'recent' ? REPO_LIMITS.freshMs : 0;
  const { target, error } = yield* runRepoEffect(ctx, project, ({ repos }, repo) => repos.sync(repo, maxAgeMs));
  if (target && error === undefined) return target;
  if (target && freshness !== 'exact') return { ...target, stale: true };
  const explanation = ctx.caller.kind === 'human' ? error : 'Try again later; `usher status` tells the human why.';
  throw new Refusal('unavailable', `The remote of "${project.name}" can't be read. ${explanation}`);
}

/** Resolves `name` (a commit id, an id prefix or a pushed branch) to a commit id, or throws `not-found`. */
export function* requireCommit(ctx: Context, project: Project, name: string): Steps<string> {
  const commit = yield* runRepoEffect(ctx, project, ({ repos }, repo) => repos.resolve(repo, name));
  if (commit) return commit;
  const advice = 'Give the id of a commit that has been pushed, or a branch such as usher/coder/_/fix.';
  throw new Refusal('not-found', `"${project.name}" has no commit ${quoteValue(name)}. ${advice}`);
}

/** Includes the rows about `ref` in the trail of each of `subjects`. */
export function linkTrail({ store, caller }: Context, ref: string, ...subjects: (string | null | undefined)[]): void {
  for (const subject of subjects)
    if (subject)
      store.run('INSERT OR IGNORE INTO trail_links (team, about, ref) VALUES (?, ?, ?)', caller.team, subject, ref);
}
