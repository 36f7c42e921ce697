import * as z from 'zod';
import { wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { runEffect, type Steps } from '../../broker/effects.ts';
import type { CommandResult, ProjectCommand, Target } from '../../ports/repos.ts';
import type { SandboxOptions } from '../../ports/sandbox.ts';
import { Refusal } from '../../protocol/errors.ts';
import { listProjectInputs } from '../../team/fingerprints.ts';
import { listHiddenPaths } from '../../team/launch.ts';
import { qualifyAddress } from '../../team/names.ts';
import { hasVerb } from '../../team/team.ts';
import { requireRole } from '../mail/index.ts';
import { getTextTail } from './excerpts.ts';
import {
  findProject,
  hashSettings,
  listRepoProjects,
  PROJECT_CALL,
  type Project,
  projectArg,
  runRepoEffect,
  syncTargetBranch,
} from './projects.ts';

export interface Workspace extends SandboxOptions {
  /** The projects that are cloned in the workspace, each in a directory with the project's name. */
  clones: string[];
  /** Non-fatal errors, such as a failed `setup`. */
  warnings: string[];
}

/** For calls that need no deadline, because each command that they run has its own timeout. */
export const NO_DEADLINE_MS = 2 ** 31 - 1;
const WARNING_BYTES = 2000;

/** Returns the mounts, network allowlist and environment that a sandbox needs to build `projects`. */
function getToolchainOptions(projects: readonly Project[]): SandboxOptions {
  const env = Object.assign({}, ...projects.map((project) => project.env));
  const directories = projects.flatMap((project) => project.env.PATH?.split(':') ?? []);
  // Drop references to $PATH: the sandbox's default PATH is always appended.
  const PATH = [...new Set(directories.filter((directory) => !/^(\$\{?PATH\}?)?$/.test(directory)))].join(':');
  if (PATH) env.PATH = PATH;
  else delete env.PATH;
  return {
    mounts: [...new Set(projects.flatMap((project) => project.mounts))].map((path) => ({ source: path, target: path })),
    network: projects.flatMap((project) => project.network),
    env,
  };
}

/** Combines the command `line` with the project's sandbox options and timeout. */
export function buildProjectCommand(ctx: Context, project: Project, line: string): ProjectCommand {
  const timeoutMs = Math.ceil(project.timeout_minutes * 60_000);
  return { ...getToolchainOptions([project]), hidden: listHiddenPaths(ctx.team), line, timeoutMs };
}

export function describeExit({ code, timedOut, seconds }: Omit<CommandResult, 'output'>): string {
  return timedOut ? `was stopped at its time limit, after ${Math.round(seconds)} s` : `ended with exit code ${code}`;
}

/** Whether this operation may give `address` a clone or new commits: by its role's `can`, or by an approved fetch. */
function mayFetch(ctx: Context, address: string): boolean {
  const isApproved = ctx.approvedVerb === 'fetch' && ctx.caller.address === address;
  return isApproved || requireRole(ctx, address).can.has('fetch');
}

/**
 * Updates a clone from the host's repository, creating it if needed. This is the only way for commits to reach a
 * workspace.
 */
export function* updateClone(ctx: Context, project: Project, address: string, target: Target) {
  if (!mayFetch(ctx, address)) {
    const message = `"${address}" needs an approved working_fetch to receive commits of "${project.name}".`;
    throw new Refusal('verb-required', message, { reason: 'fetch-not-approved', verb: 'fetch' });
  }
  const who = qualifyAddress(ctx.caller.team, address);
  return yield* runRepoEffect(
    ctx,
    project,
    ({ clones }, repo) => clones.fetch(repo, address, target),
    ({ store }, outcome) => {
      if (outcome.ok && outcome.value.isNew)
        store.run('DELETE FROM setups WHERE who = ? AND project = ?', who, project.name);
    },
  );
}

/**
 * Runs `setup` in a clone, unless it has already succeeded there with the current settings. Returns the error text, if
 * any.
 */
export function* runSetup(ctx: Context, project: Project, address: string): Steps<string | undefined> {
  const key = [qualifyAddress(ctx.caller.team, address), project.name];
  const owner = { address, isUnsandboxed: requireRole(ctx, address).sandbox === 'none' };
  const fingerprint = hashSettings([...listProjectInputs(project, 'setup'), owner]);
  const sql = 'SELECT 1 FROM setups WHERE who = ? AND project = ? AND terms = ?';
  if (project.setup.length === 0 || ctx.store.get(sql, ...key, fingerprint)) return undefined;
  for (const line of project.setup) {
    const command = buildProjectCommand(ctx, project, line);
    const result = yield* runRepoEffect(ctx, project, ({ clones }, repo) => clones.run(repo, owner, command));
    if (result.code === 0) continue;
    const output = getTextTail(ctx.broker.secrets.redact(result.output).trimEnd(), WARNING_BYTES);
    ctx.log({ type: 'repo.setup', facts: { project: project.name, address, code: result.code }, body: output });
    return `The setup of "${project.name}" (${line}) ${describeExit(result)}:\n${output}`;
  }
  ctx.log({ type: 'repo.setup', facts: { project: project.name, address, code: 0 } });
  ctx.store.run('INSERT OR REPLACE INTO setups (who, project, terms) VALUES (?, ?, ?)', ...key, fingerprint);
  return undefined;
}

/**
 * Creates the missing clones for the role of `address`, and runs `setup` where needed. Called before every run.
 *
 * @param isIdle whether the caller holds `address` and has started no process, so that any Git lock there is stale
 */
export function* prepareWorkspace(ctx: Context, address: string, { isIdle = false } = {}): Steps<Workspace> {
  const projects = hasVerb(requireRole(ctx, address), 'fetch') ? listRepoProjects(ctx.team) : [];
  const warnings: string[] = [];
  const cloned: string[] = [];
  for (const project of projects) {
    const inspectClone = () =>
      runRepoEffect(ctx, project, ({ clones }, repo) =>
        (isIdle ? clones.removeStaleLocks : clones.exists)(repo, address),
      );
    const exists = yield* inspectClone();
    if (!exists && !mayFetch(ctx, address)) {
      warnings.push(`There is no clone of "${project.name}" yet. It is made when a working_fetch is approved.`);
      continue;
    }
    if (!exists) yield* updateClone(ctx, project, address, yield* syncTargetBranch(ctx, project, 'recent'));
    cloned.push(project.name);
    const failure = yield* runSetup(ctx, project, address);
    if (!failure) continue;
    warnings.push(failure);
    // A `setup` that timed out was killed, perhaps inside a Git command.
    if (isIdle) yield* inspectClone();
  }
  return { ...getToolchainOptions(projects), clones: cloned, warnings };
}

export const prepareWorkspaceCall = defineCall({
  name: 'workspace.prepare',
  unfilteredFields: ['workspace'],
  handles: ['human'],
  description: "Makes an agent's clones as a run would, and says where its workspace is on the host.",
  args: z.strictObject({ address: wordArg }),
  deadlineMs: NO_DEADLINE_MS,
  guard: (ctx, { address }) => requireRole(ctx, address),
  *run(ctx, { address }) {
    const { clones, warnings } = yield* prepareWorkspace(ctx, address);
    const workspace = yield* runEffect((host) => host.clones.workspace(ctx.caller.team, address));
    return { workspace, clones, warnings };
  },
});

export const getWorkspaceDiffCall = defineCall({
  ...PROJECT_CALL,
  name: 'workspace.diff',
  handles: ['human'],
  description: "What an agent has changed in its clone, committed or not, as that clone's own Git tells it.",
  args: z.strictObject({ address: wordArg, project: projectArg }),
  readOnly: true,
  guard(ctx, { address, project }) {
    requireRole(ctx, address);
    return findProject(ctx, project);
  },
  *run(ctx, { address }, project) {
    const target = yield* syncTargetBranch(ctx, project, 'recent');
    const diff = yield* runRepoEffect(ctx, project, ({ clones }, repo) => clones.diff(repo, address, target));
    return { project: project.name, address, diff: ctx.broker.secrets.redact(diff) };
  },
});
