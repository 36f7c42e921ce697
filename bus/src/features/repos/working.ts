import * as z from 'zod';
import { wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { runEffect } from '../../broker/effects.ts';
import { startJob } from '../../broker/jobs.ts';
import { WORKSPACE } from '../../ports/sandbox.ts';
import { Refusal } from '../../protocol/errors.ts';
import { KiB } from '../../protocol/limits/core.ts';
import { REPO_LIMITS } from '../../protocol/limits/repos.ts';
import { takePage } from '../../protocol/pagination.ts';
import { formatList, formatUnknownValue, quoteValue } from '../../protocol/suggestions.ts';
import { toRelativeAddress } from '../../team/names.ts';
import { branchName } from '../../team/repo.ts';
import type { Team } from '../../team/team.ts';
import { formatTaskId, requireTask } from '../tasks/index.ts';
import { landingJob } from './landing/job.ts';
import { beginLanding, listOpenLandings } from './landing/landing-record.ts';
import {
  findProject,
  linkTrail,
  listRepoEntries,
  PROJECT_CALL,
  projectArg,
  requireCommit,
  runRepoEffect,
  syncTargetBranch,
} from './projects.ts';
import { recordPushedCommits } from './pushed.ts';
import { NO_DEADLINE_MS, runSetup, updateClone } from './workspace.ts';

/** The only place where an agent's branches are stored. It comes from the handle, never from an argument. */
function getBranchPrefix({ caller }: Context): string {
  const [role, thread = '_'] = caller.address.split(':');
  return `usher/${role}/${thread}/`;
}

function getPushedName(ctx: Context, branch: string): string {
  return branch.startsWith(getBranchPrefix(ctx)) ? branch : getBranchPrefix(ctx) + branch;
}

/** A task's id as the trail has it, however it was typed. */
const resolveTaskId = (ctx: Context, id?: string) =>
  id === undefined ? undefined : formatTaskId(requireTask(ctx, id).n);

function requireProjectAndTask(ctx: Context, { project, task }: { project?: string; task?: string }) {
  const found = findProject(ctx, project);
  resolveTaskId(ctx, task);
  return found;
}

export const fetchCloneCall = defineCall({
  ...PROJECT_CALL,
  name: 'working.fetch',
  handles: ['launch'],
  verb: 'fetch',
  tool: 'working_fetch',
  description: "Brings the target branch and the team's pushed branches into your clone, as origin/NAME.",
  describe: (team: Team) => `Projects: ${formatList(listRepoEntries(team).map(([name]) => name))}.`,
  args: z.strictObject({ project: projectArg }),
  deadlineMs: NO_DEADLINE_MS,
  *run(ctx, _, project) {
    const { team, address } = ctx.caller;
    const target = yield* syncTargetBranch(ctx, project, 'latest');
    const { isNew, updated } = yield* updateClone(ctx, project, address, target);
    const warning = isNew ? yield* runSetup(ctx, project, address) : undefined;
    // A role with no sandbox lives among the host's paths, and has no other way to find its clone.
    const workspace = ctx.role?.sandbox ? yield* runEffect(({ clones }) => clones.workspace(team, address)) : WORKSPACE;
    const branches = [...updated].map(([branch, commit]) => ({ ref: `origin/${branch}`, commit }));
    const { items } = takePage(branches, branches.length, 4 * KiB);
    return {
      path: `${workspace}/${project.name}`,
      target: `origin/${target.branch}`,
      commit: target.tip,
      updated: items,
      more: items.length < branches.length ? 'See the rest with `git branch -r`.' : undefined,
      stale: target.stale,
      warning,
    };
  },
});

export const pushBranchCall = defineCall({
  ...PROJECT_CALL,
  name: 'working.push',
  handles: ['launch'],
  verb: 'push',
  tool: 'working_push',
  description: 'Stores a branch of your clone under usher/ROLE/THREAD/, where the team can fetch it. Commit first.',
  args: z.strictObject({
    project: projectArg,
    branch: branchName,
    task: wordArg.optional(),
    delete: z.boolean().optional(),
  }),
  guard: requireProjectAndTask,
  *bindArgs(ctx, { branch, delete: isDelete }, project) {
    const { address } = ctx.caller;
    const commit = isDelete
      ? (yield* runRepoEffect(ctx, project, ({ repos }, repo) => repos.branches(repo))).get(getPushedName(ctx, branch))
      : yield* runRepoEffect(ctx, project, ({ clones }, repo) => clones.resolveBranch(repo, address, branch));
    if (commit) return { project: project.name, commit };
    throw new Refusal('not-found', `You have no pushed branch ${quoteValue(branch)}. Use working_fetch to list them.`);
  },
  *run(ctx, args, project) {
    const { branch, task: named, delete: isDelete } = args;
    // Only `bindArgs` adds `commit`. No client can pass it.
    const { commit: approvedCommit } = args as { commit?: string };
    if (ctx.approvedVerb === 'push' && approvedCommit === undefined) {
      throw new Refusal('stale', 'The approval names no commit. Use working_push again.', { reason: 'unbound-push' });
    }
    const task = resolveTaskId(ctx, named);
    const prefix = getBranchPrefix(ctx);
    const name = getPushedName(ctx, branch);
    const all = yield* runRepoEffect(ctx, project, ({ repos }, repo) => repos.branches(repo));
    const own = [...all.keys()].filter((each) => each.startsWith(prefix));
    if (isDelete && !all.has(name)) throw new Refusal('not-found', formatUnknownValue('pushed branch', name, own));
    if (isDelete && approvedCommit && all.get(name) !== approvedCommit) {
      const message = `${quoteValue(name)} has moved since its deletion at ${approvedCommit} was requested. Ask again.`;
      throw new Refusal('stale', message, { reason: 'branch-moved' });
    }
    if (!all.has(name) && own.length >= REPO_LIMITS.branches) {
      const next = 'Reuse a name, or push some with `delete`.';
      throw new Refusal('quota-exceeded', `You have ${REPO_LIMITS.branches} pushed branches. ${next}`);
    }

    const { address } = ctx.caller;
    const { all: secrets } = ctx.broker.secrets;
    const { commit, commits } = isDelete
      ? { commit: all.get(name) as string, commits: [] }
      : yield* runRepoEffect(ctx, project, ({ clones }, repo) =>
          clones.receive(repo, address, { branch, commit: approvedCommit }, secrets),
        );
    // Where these commits came from is on disk before any branch has them.
    if (commits.length > 0) recordPushedCommits(ctx, commits);
    yield* runRepoEffect(
      ctx,
      project,
      ({ repos }, repo) => repos.setBranch(repo, name, isDelete ? null : commit),
      (last, { ok }) => {
        if (!ok) return;
        const facts = { project: project.name, commit, task, was: all.get(name) };
        last.log({ type: isDelete ? 'repo.delete' : 'repo.push', ref: commit, facts, body: name });
        linkTrail(last, commit, task);
      },
    );
    return { commit, branch: name };
  },
});

/** The task that the newest push of this commit named. */
function findPushTask({ store, caller }: Context, commit: string): string | undefined {
  const sql = `SELECT facts ->> 'task' AS task FROM log WHERE ref = ? AND +team = ? AND type = 'repo.push'
               AND task IS NOT NULL ORDER BY seq DESC LIMIT 1`;
  return store.get<{ task: string }>(sql, commit, caller.team)?.task;
}

export const landCommitCall = defineCall({
  ...PROJECT_CALL,
  name: 'working.land',
  handles: ['launch'],
  verb: 'land',
  asksItself: true,
  tool: 'working_land',
  description: "Runs the gates on a pushed commit, then fast-forwards the target to it. It's a job that mails you.",
  args: z.strictObject({ project: projectArg, commit: wordArg, task: wordArg.optional() }),
  guard: requireProjectAndTask,
  *run(ctx, args, project) {
    const { who, team } = ctx.caller;
    const pushed = yield* runRepoEffect(ctx, project, ({ repos }, repo) => repos.branches(repo));
    // An id is never taken for a name, whatever a branch is called.
    const own = /^[0-9a-f]{7,}$/i.test(args.commit) ? undefined : pushed.get(getBranchPrefix(ctx) + args.commit);
    const commit = own ?? (yield* requireCommit(ctx, project, args.commit));
    const open = listOpenLandings(ctx);
    const same = open.find((landing) => landing.project === project.name && landing.commit_id === commit);
    if (same?.asker === who) return { job: same.job, commit };
    if (same) {
      throw new Refusal(
        'conflict',
        `${toRelativeAddress(team, same.asker)} is landing this commit, in job ${same.job}. Wait for it.`,
      );
    }
    if (open.filter(({ asker }) => asker === who).length >= REPO_LIMITS.landings) {
      const next = 'Wait for one, or withdraw its decision.';
      throw new Refusal('quota-exceeded', `You have ${REPO_LIMITS.landings} landings under way. ${next}`);
    }
    const job = startJob(ctx, landingJob, null);
    beginLanding(ctx, { job, project, commit, task: resolveTaskId(ctx, args.task) ?? findPushTask(ctx, commit) });
    return { job, commit };
  },
});
