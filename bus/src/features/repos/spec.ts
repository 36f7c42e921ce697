import * as z from 'zod';
import { cursorArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import type { FileVersion, Person, Target } from '../../ports/repos.ts';
import { Refusal } from '../../protocol/errors.ts';
import { abbreviateCommit } from '../../protocol/format.ts';
import { KiB, LIMITS } from '../../protocol/limits/core.ts';
import { getJsonSize, takePage } from '../../protocol/pagination.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import { paginateText } from '../../protocol/text-page.ts';
import { PROJECT_CALL, type Project, projectArg, requireCommit, runRepoEffect, syncTargetBranch } from './projects.ts';
import { isCopyOfPushed, wasPushed } from './pushed.ts';

const HISTORY_BYTES = 4 * KiB;

/** Reads `path` at `revision`, or by default at the commit that has its newest version. */
export function* readProjectFile(ctx: Context, project: Project, path: string, revision?: string) {
  const target = yield* syncTargetBranch(ctx, project, 'recent');
  const commit =
    revision === undefined
      ? yield* runRepoEffect(ctx, project, ({ repoFiles }, repo) => repoFiles.findNewestCommitWith(repo, target, path))
      : yield* requireCommit(ctx, project, revision);
  const text = yield* runRepoEffect(ctx, project, ({ repoFiles }, repo) => repoFiles.read(repo, commit, path));
  if (text !== undefined) return { target, commit, text };
  const location = revision === undefined ? `on ${target.branch}` : `at ${abbreviateCommit(commit)}`;
  throw new Refusal(
    'not-found',
    `"${project.name}" has no file ${quoteValue(path)} ${location}. It must be committed there.`,
  );
}

function isByHuman({ author, email }: FileVersion, human: string, user: Person): boolean {
  const normalizeName = (name = '') => name.normalize().trim().toLowerCase();
  const names = [author, email, email.split('@')[0]].map(normalizeName).filter(Boolean);
  return (
    names.includes(normalizeName(human)) ||
    names[0] === normalizeName(user.name) ||
    (email !== '' && normalizeName(email) === normalizeName(user.email))
  );
}

/** Returns the history of `path`. A version that is not confirmed as the human's has the reason in `why`. */
export function* readFileHistory(ctx: Context, project: Project, target: Target, startCommit: string, path: string) {
  const user = yield* runRepoEffect(ctx, project, ({ repoFiles }, repo) => repoFiles.user(repo));
  const history = yield* runRepoEffect(ctx, project, ({ repoFiles }, repo) =>
    repoFiles.history(repo, target, startCommit, path),
  );
  const classifyVersion = (version: FileVersion) => {
    const { isOnTarget, email: _, committed_at: __, ...publicFields } = version;
    let explanation: string | undefined;
    if (wasPushed(ctx, version.commit)) explanation = "It arrived by an agent's push, whatever its author line says.";
    else if (isCopyOfPushed(ctx, version))
      explanation = 'It is a rebased or amended copy of a commit that an agent pushed.';
    else if (!isOnTarget) explanation = `It isn't on ${target.branch}.`;
    else if (!isByHuman(version, ctx.team.human, user)) explanation = "Its author isn't this team's human.";
    return { ...publicFields, confirmed: explanation === undefined, why: explanation };
  };
  const merges = history.merges.map(classifyVersion);
  const cause = merges.find(({ confirmed }) => !confirmed) ?? merges[0];
  return [...(cause ? [cause] : []), ...history.changes.map(classifyVersion)];
}

export const readSpecCall = defineCall({
  ...PROJECT_CALL,
  name: 'spec.read',
  handles: ['launch', 'human'],
  verb: 'read_team',
  tool: 'read_spec',
  description: "The project's spec and its history. Only where `confirmed` is true did the human write that version.",
  args: z.strictObject({
    project: projectArg,
    commit: wordArg.optional(),
    offset: cursorArg.optional().describe('The last `next`'),
  }),
  readOnly: true,
  *run(ctx, { commit: revision, offset = 0 }, project) {
    const { spec: path } = project;
    const { target, commit: readCommit, text } = yield* readProjectFile(ctx, project, path, revision);
    const versions = yield* readFileHistory(ctx, project, target, readCommit, path);
    const { commit = readCommit, confirmed = false, why: explanation } = versions[0] ?? {};
    const { items } = takePage(offset === 0 ? versions : [], LIMITS.page, HISTORY_BYTES);
    const history = items.map(({ why: _, ...version }) => version);
    const metadata = { project: project.name, path, commit, confirmed, why: explanation, stale: target.stale, history };
    return {
      ...metadata,
      ...paginateText(ctx.broker.secrets.redact(text), offset, LIMITS.reply - KiB - getJsonSize(metadata)),
    };
  },
});
