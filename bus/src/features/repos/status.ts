import * as z from 'zod';
import { wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import type { Steps } from '../../broker/effects.ts';
import { Refusal } from '../../protocol/errors.ts';
import { LIMITS } from '../../protocol/limits/core.ts';
import { toRelativeAddress } from '../../team/names.ts';
import { type Landing, listOpenLandings } from './landing/landing-record.ts';
import {
  findProject,
  listRepoProjects,
  PROJECT_CALL,
  type Project,
  projectArg,
  requireCommit,
  runRepoEffect,
  syncTargetBranch,
} from './projects.ts';

export interface RepoStatus {
  project: string;
  branch?: string;
  commit?: string;
  /** Whether landed work waits for `usher pull`. */
  waiting: boolean;
  /** Whether, while `waiting`, the checkout has commits that are not yet visible to the agents. */
  diverged: boolean;
  /** The number of landings in progress. */
  landings: number;
  error?: string;
}

declare module '../../broker/feature.ts' {
  interface StatusSections {
    repos: RepoStatus[];
  }
}

function* inspectProject(ctx: Context, project: Project, maxAgeMs: number) {
  const { target, error } = yield* runRepoEffect(ctx, project, ({ repos }, repo) => repos.sync(repo, maxAgeMs));
  const waiting = target !== undefined && target.tip !== target.upstream;
  const status: RepoStatus = {
    project: project.name,
    branch: target?.branch,
    commit: target?.tip,
    waiting,
    diverged:
      waiting &&
      !(yield* runRepoEffect(ctx, project, ({ repos }, repo) => repos.contains(repo, target.tip, target.upstream))),
    landings: listOpenLandings(ctx).filter((landing) => landing.project === project.name).length,
    error: error && (ctx.caller.kind === 'human' ? error : "The remote can't be read."),
  };
  return { status, target };
}

/** A dashboard may poll this, so a remote URL is reported from its cached state. */
export function* getRepoStatus(ctx: Context): Steps<{ repos: RepoStatus[] }> {
  const repos: RepoStatus[] = [];
  for (const project of listRepoProjects(ctx.team))
    repos.push((yield* inspectProject(ctx, project, Number.POSITIVE_INFINITY)).status);
  return { repos };
}

export const getProjectStatusCall = defineCall({
  ...PROJECT_CALL,
  name: 'project.status',
  handles: ['human'],
  description: "Reads a repo project's remote, and gives its target, its pushed branches, and where usher keeps them.",
  args: z.strictObject({ project: projectArg }),
  readOnly: true,
  *run(ctx, _, project) {
    const { status, target } = yield* inspectProject(ctx, project, 0);
    const pushed = yield* runRepoEffect(ctx, project, ({ repos }, repo) => repos.branches(repo));
    return {
      ...status,
      upstream: target?.upstream,
      checkout: target?.isCheckout ? project.remote : undefined,
      repository: yield* runRepoEffect(ctx, project, ({ repos }, repo) => repos.path(repo)),
      branches: [...pushed].map(([branch, commit]) => ({ branch, commit })),
    };
  },
});

export const getProjectLandingsCall = defineCall({
  name: 'project.landings',
  handles: ['human', 'reader'],
  description: 'The latest landings, the newest first, each with its state: gates, deciding, moving, landed or failed.',
  args: z.strictObject({ project: projectArg }),
  readOnly: true,
  guard: (ctx, { project }) => project === undefined || findProject(ctx, project),
  *run({ store, caller: { team } }, { project = null }) {
    const sql = 'SELECT * FROM landings WHERE team = ? AND project = coalesce(?, project) ORDER BY rowid DESC LIMIT ?';
    const landings = store.all<Landing>(sql, team, project, LIMITS.page).map((row) => {
      const { job, project, commit_id: commit, stage: state, task, decision } = row;
      return { job, project, commit, state, from: toRelativeAddress(team, row.asker), task, decision };
    });
    return { landings };
  },
});

export const getProjectCommitCall = defineCall({
  name: 'project.commit',
  handles: ['human'],
  description:
    'The whole id of a commit, from its start or from a pushed branch, in any repo project or the one named.',
  args: z.strictObject({ project: projectArg, commit: wordArg }),
  readOnly: true,
  guard: (ctx, { project }) => (project === undefined ? listRepoProjects(ctx.team) : [findProject(ctx, project)]),
  getFingerprint: (projects: Project[]) => JSON.stringify(projects),
  *run(ctx, { commit: revision }, projects) {
    for (const project of projects.slice(1)) {
      const commit = yield* runRepoEffect(ctx, project, ({ repos }, repo) => repos.resolve(repo, revision));
      if (commit) return { project: project.name, commit };
    }
    const project = projects[0] ?? findProject(ctx);
    return { project: project.name, commit: yield* requireCommit(ctx, project, revision) };
  },
});

export const discardCommitsCall = defineCall({
  ...PROJECT_CALL,
  name: 'project.discard',
  handles: ['human'],
  description:
    'Turns down the landed work that waits for `usher pull`, if `commit` is still its tip. No commit is deleted.',
  args: z.strictObject({ project: projectArg, commit: wordArg }),
  *run(ctx, { commit }, project) {
    const { tip, upstream } = yield* syncTargetBranch(ctx, project, 'exact');
    if (tip === upstream) throw new Refusal('conflict', 'No landed work is waiting.');
    yield* runRepoEffect(
      ctx,
      project,
      ({ repos }, repo) => repos.discard(repo, commit),
      (finalContext, { ok }) =>
        ok && finalContext.log({ type: 'repo.discard', ref: commit, facts: { project: project.name, commit } }),
    );
    return { project: project.name, commit: upstream };
  },
});
