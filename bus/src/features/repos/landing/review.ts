import { basename } from 'node:path';
import * as z from 'zod';
import { cursorArg, wordArg } from '../../../broker/args.ts';
import { defineCall } from '../../../broker/call.ts';
import type { Context } from '../../../broker/context.ts';
import type { DecisionKind } from '../../../broker/decision-kind.ts';
import type { Steps } from '../../../broker/effects.ts';
import type { Change } from '../../../ports/repos.ts';
import { Refusal } from '../../../protocol/errors.ts';
import { abbreviateCommit, formatCount } from '../../../protocol/format.ts';
import { KiB } from '../../../protocol/limits/core.ts';
import { getJsonSize, takePage } from '../../../protocol/pagination.ts';
import { quoteValue } from '../../../protocol/suggestions.ts';
import { paginateText } from '../../../protocol/text-page.ts';
import { requireDecision } from '../../decisions/index.ts';
import { escapeLineBreaks, truncateLines } from '../excerpts.ts';
import { listRecordedGates } from '../gates.ts';
import {
  findProject,
  hasRepos,
  mayReadRepository,
  PROJECT_CALL,
  type Project,
  projectArg,
  requireCommit,
  runRepoEffect,
  syncTargetBranch,
} from '../projects.ts';
import { listProtectedChanges } from '../protected-paths.ts';
import { findLanding, type Landing } from './landing-record.ts';

/** The subject of a landing's approval. The commit id determines all content, so the other fields are informational. */
export interface LandingSubject {
  project: string;
  branch: string;
  commit: string;
  base: string;
  job: string;
  task?: string;
  warning?: string;
  /** The changed protected paths, truncated, and their total count. If there are any, only the human can approve. */
  protected?: string[];
  protected_count?: number;
  gates: string;
  commits: string;
  files: string;
  /** `diff` is set if it is short and the asker may fetch. Otherwise `read` says how to get it. */
  diff?: string;
  read?: string;
}

declare module '../../../broker/decision-kind.ts' {
  interface DecisionTypes {
    land: { subject: LandingSubject };
  }
}

export const landDecision: DecisionKind<LandingSubject> = {
  name: 'land',
  summarize({ commit, branch, project, warning, protected_count: count }) {
    const remark = count ? ` (changes ${formatCount(count, 'protected path')})` : warning ? ' (see its warning)' : '';
    return `Land ${abbreviateCommit(commit)} on ${branch} of "${project}"${remark}`;
  },
};

const TEST_DIRECTORY = /(^|\/)([Tt]ests?|__tests__|__snapshots__|specs?|e2e|testdata|fixtures)\//;
/** Matched against the base name, since extracting that within the pattern would take quadratic time. */
const TEST_FILE = /(^|[._-])(tests?|spec|conftest)[._-]|[a-z]Tests?\.\w+$/;
const PART_BYTES = 3 * KiB;
const INLINE_DIFF_BYTES = 8 * KiB;
const PAGE_BYTES = 24 * KiB;

/** Groups the changed files that need careful review, because they affect what passes or are not shown in a diff. */
function* classifySensitiveFiles(ctx: Context, project: Project, { files }: Change): Steps<Record<string, string[]>> {
  const paths = files.map(({ path }) => path);
  const entries = [...project.gates, ...project.setup];
  const kinds = {
    gates: yield* runRepoEffect(ctx, project, ({ gates }) => gates.filterGateInputs(entries, paths)),
    tests: paths.filter((path) => TEST_DIRECTORY.test(path) || TEST_FILE.test(basename(path))),
    'the team file': paths.filter((path) => ['usher.yaml', basename(ctx.team.place.file)].includes(basename(path))),
    'the spec': paths.filter((path) => path === project.spec),
    'the requirements': paths.filter((path) => path === project.requirements),
    'binary files, which no diff shows': files.filter(({ isBinary }) => isBinary).map(({ path }) => path),
  };
  return Object.fromEntries(Object.entries(kinds).filter(([, touched]) => touched.length > 0));
}

function formatWarnings(touched: Record<string, string[]>): string[] {
  const formatPaths = (paths: string[]) => truncateLines(paths.map(escapeLineBreaks), KiB / 2).replaceAll('\n', ', ');
  return Object.entries(touched).map(([kind, paths]) => `This change touches ${kind}: ${formatPaths(paths)}`);
}

const formatCommitLines = ({ commits }: Change) =>
  commits.map(({ commit, subject }) => `${abbreviateCommit(commit)} ${escapeLineBreaks(subject)}`);
const formatFileLines = ({ files }: Change) =>
  files.map(
    ({ path, added, removed, isBinary }) =>
      `${escapeLineBreaks(path)} (${isBinary ? 'binary' : `+${added} -${removed}`})`,
  );

/** Returns the commits, files, warnings and diff that `commit` has and `baseline` does not. */
function* reviewChange(ctx: Context, project: Project, baseline: string, commit: string) {
  const change = yield* runRepoEffect(ctx, project, ({ repoFiles }, repo) => repoFiles.change(repo, baseline, commit));
  const diff = yield* runRepoEffect(ctx, project, ({ repoFiles }, repo) => repoFiles.diff(repo, change.base, commit));
  const warnings = formatWarnings(yield* classifySensitiveFiles(ctx, project, change));
  return { change, warnings, diff: ctx.broker.secrets.redact(diff) };
}

export function* buildLandingSubject(
  ctx: Context,
  project: Project,
  landing: Landing,
  protectedPaths: string[],
): Steps<LandingSubject> {
  const { job, commit_id: commit } = landing;
  const base = landing.base as string;
  const { change, warnings, diff } = yield* reviewChange(ctx, project, base, commit);
  const gates = listRecordedGates(ctx, project.name, commit, job).filter(({ gate }) => !gate.startsWith('setup: '));
  const gateLines = gates.map(
    ({ gate, code, seconds }) => `passed (exit code ${code}, ${seconds} s): ${escapeLineBreaks(gate)}`,
  );
  const read = 'An arbiter reads the diff with read_landing, and the human with `usher diff`.';
  // The asker can read the subject, and a diff contains lines from commits that it may never have fetched.
  const isInline = mayReadRepository(ctx) && diff.length < INLINE_DIFF_BYTES && getJsonSize(diff) < INLINE_DIFF_BYTES;
  return {
    project: project.name,
    branch: landing.branch as string,
    commit,
    base,
    job,
    task: landing.task ?? undefined,
    warning: warnings.join('\n') || undefined,
    ...(protectedPaths.length > 0 && {
      protected: takePage(
        protectedPaths.map((path) => path.slice(0, KiB / 2).toWellFormed()),
        PART_BYTES,
        PART_BYTES,
      ).items,
      protected_count: protectedPaths.length,
    }),
    gates: truncateLines(gateLines, PART_BYTES) || 'None ran: this project has no gates.',
    commits: truncateLines(formatCommitLines(change), PART_BYTES, change.commitCount),
    files: truncateLines(formatFileLines(change), PART_BYTES),
    ...(isInline ? { diff } : { read }),
  };
}

export const readLandingCall = defineCall({
  name: 'landing.read',
  handles: ['launch'],
  needs: 'holder',
  tool: 'read_landing',
  description: 'The commits and whole diff of a landing that is yours to decide.',
  isOffered: (team, role) => hasRepos(team) && [...team.arbiters.values()].includes(role.name),
  args: z.strictObject({ decision: wordArg, offset: cursorArg.optional().describe('The last `next`') }),
  readOnly: true,
  guard(ctx, { decision: id }) {
    const { kind, arbiter, subject } = requireDecision<LandingSubject>(ctx, id);
    if (arbiter === null || ctx.team.arbiters.get(arbiter) !== ctx.role?.name) {
      throw new Refusal('not-permitted', `Decision ${id} isn't yours to make. Use working_fetch to read pushed work.`);
    }
    if (kind !== landDecision.name) throw new Refusal('not-found', `Decision ${id} is no landing. Use list_decisions.`);
    return { subject, project: findProject(ctx, subject.project) };
  },
  *run(ctx, { offset = 0 }, { subject: { base, commit }, project }) {
    const { change, warnings, diff } = yield* reviewChange(ctx, project, base, commit);
    const commits = truncateLines(formatCommitLines(change), Number.MAX_SAFE_INTEGER, change.commitCount);
    const fullText = [...warnings, `Commits:\n${commits}`, `Files:\n${formatFileLines(change).join('\n')}`, diff].join(
      '\n\n',
    );
    return { commit, base, ...paginateText(ctx.broker.secrets.redact(fullText), offset, PAGE_BYTES) };
  },
});

export const getProjectDiffCall = defineCall({
  ...PROJECT_CALL,
  name: 'project.diff',
  handles: ['human'],
  description:
    'The commits, files, gate results and diff of a landing (its job or decision), a commit or a pushed branch. Without `of`, of the landed work that waits for `usher pull`.',
  args: z.strictObject({ project: projectArg, of: wordArg.optional() }),
  readOnly: true,
  guard(ctx, { project, of }) {
    const landing = of === undefined ? undefined : findLanding(ctx, of);
    if (!landing && /^[dj]-/.test(of ?? '')) {
      throw new Refusal(
        'not-found',
        `${quoteValue(of as string)} is no landing. \`usher project landings\` lists them.`,
      );
    }
    return findProject(ctx, landing?.project ?? project);
  },
  *run(ctx, { of }, project) {
    const target = yield* syncTargetBranch(ctx, project, 'recent');
    const commit =
      of === undefined ? target.tip : (findLanding(ctx, of)?.commit_id ?? (yield* requireCommit(ctx, project, of)));
    const landing = findLanding(ctx, of ?? '') ?? findCompletedLanding(ctx, project, of === undefined ? '' : commit);
    const baseline = of === undefined ? target.upstream : (landing?.base ?? target.tip);
    const { change, warnings, diff } = yield* reviewChange(ctx, project, baseline, commit);
    const protectedPaths = yield* listProtectedChanges(ctx, project, { base: change.base, commit });
    const isFastForward = yield* runRepoEffect(ctx, project, ({ repos }, repo) =>
      repos.contains(repo, commit, target.tip),
    );
    return {
      project: project.name,
      branch: target.branch,
      commit,
      base: change.base,
      fast_forward: isFastForward,
      warnings,
      protected: protectedPaths,
      commits: change.commits,
      commit_count: change.commitCount,
      files: change.files.map(({ isBinary, ...file }) => ({ ...file, binary: isBinary })),
      gates: listRecordedGates(ctx, project.name, commit, landing?.job),
      diff,
    };
  },
});

/** Once the target contains a commit, only its landing record identifies the base of its changes. */
function findCompletedLanding({ store, caller }: Context, project: Project, commit: string): Landing | undefined {
  const sql = `SELECT * FROM landings WHERE team = ? AND project = ? AND commit_id = ? AND stage = 'landed'`;
  return store.get(sql, caller.team, project.name, commit);
}
