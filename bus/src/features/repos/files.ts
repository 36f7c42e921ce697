import * as z from 'zod';
import { textArg as storedText, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import { Refusal } from '../../protocol/errors.ts';
import { REPO_LIMITS } from '../../protocol/limits/repos.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import { repoPath } from '../../team/repo.ts';
import { PROJECT_CALL, projectArg, requireCommit, runRepoEffect, syncTargetBranch } from './projects.ts';
import { readProjectFile } from './spec.ts';

const directory = z
  .string()
  .transform((path) => (/^\.?\/*$/.test(path) ? undefined : path.replace(/\/$/, '')))
  .pipe(repoPath.optional());

export const getProjectFilesCall = defineCall({
  ...PROJECT_CALL,
  name: 'project.files',
  handles: ['human'],
  description: "Every file of a repo project, or of one of its directories, at the target's tip or another commit.",
  args: z.strictObject({ project: projectArg, path: directory.optional(), commit: wordArg.optional() }),
  readOnly: true,
  *run(ctx, { path, commit: revision }, project) {
    const { tip, stale } = yield* syncTargetBranch(ctx, project, 'recent');
    const commit = revision === undefined ? tip : yield* requireCommit(ctx, project, revision);
    const files = yield* runRepoEffect(ctx, project, ({ repoFiles }, repo) => repoFiles.list(repo, commit, path));
    if (files.length > 0 || path === undefined) return { project: project.name, commit, files, stale };
    throw new Refusal(
      'not-found',
      `"${project.name}" has nothing at ${quoteValue(path)}. Leave it out to list every file.`,
    );
  },
});

export const getProjectFileCall = defineCall({
  ...PROJECT_CALL,
  name: 'project.file',
  handles: ['human'],
  description: "A file's text. Pass the `commit` as `base` to save a change to it.",
  args: z.strictObject({ project: projectArg, path: repoPath, commit: wordArg.optional() }),
  readOnly: true,
  *run(ctx, { path, commit: revision }, project) {
    const { commit, text, target } = yield* readProjectFile(ctx, project, path, revision);
    if (text.includes('\0')) throw new Refusal('conflict', `${quoteValue(path)} isn't text. Read it in a clone.`);
    // The reply would contain a redaction marker, which an editor might then save over the credential.
    if (ctx.broker.secrets.containsSecret(text)) {
      throw new Refusal('secret-detected', `${quoteValue(path)} contains a credential. Read it in a clone.`);
    }
    return { project: project.name, path, commit, text, stale: target.stale };
  },
});

export const saveProjectFileCall = defineCall({
  ...PROJECT_CALL,
  name: 'project.file.save',
  handles: ['human'],
  description:
    "Saves a file as the human's commit on the target. `base` is the commit at which it was read; a new file needs none.",
  args: z.strictObject({
    project: projectArg,
    path: repoPath,
    text: z.string().refine((text) => Buffer.byteLength(text) <= REPO_LIMITS.fileBytes, {
      error: `A file may be at most ${REPO_LIMITS.fileBytes} bytes. Commit a larger one with Git.`,
    }),
    base: wordArg.nullish(),
    message: storedText.regex(/^[^\0]*\S[^\0]*$/, 'Give a non-blank commit message with no NUL character.').optional(),
  }),
  *run(ctx, { path, text, base: revision, message = `Update ${path}` }, project) {
    const target = yield* syncTargetBranch(ctx, project, 'exact');
    const { branch, tip: parent, isCheckout } = target;
    const base = revision ? yield* requireCommit(ctx, project, revision) : undefined;
    const findObjectId = (commit: string) =>
      runRepoEffect(ctx, project, ({ repoFiles }, repo) => repoFiles.findObjectId(repo, commit, path));
    const newestCommit = yield* runRepoEffect(ctx, project, ({ repoFiles }, repo) =>
      repoFiles.findNewestCommitWith(repo, target, path),
    );
    if (newestCommit !== parent) {
      const advice = 'Run `usher pull` first.';
      throw new Refusal(
        'stale',
        `You changed ${quoteValue(path)} in your checkout while landed work was waiting. ${advice}`,
      );
    }
    if ((yield* findObjectId(parent)) !== (base && (yield* findObjectId(base)))) {
      const explanation = base
        ? 'has changed since it was read'
        : 'exists, and no `base` says which version this replaces';
      throw new Refusal('stale', `${quoteValue(path)} ${explanation}. Read it again, and redo your change.`, {
        commit: parent,
      });
    }

    const edit = { parent, path, text, message, by: ctx.team.human };
    const commit = yield* runRepoEffect(ctx, project, ({ repoFiles }, repo) => repoFiles.commit(repo, edit));
    if (commit === parent) return { project: project.name, path, commit, changed: false, waits: false };
    const move = { id: commit, branch, from: parent, to: commit };
    const entry = { ref: commit, facts: { project: project.name, commit }, body: path };
    ctx.log({ type: 'repo.save.begin', ...entry });
    yield* runRepoEffect(
      ctx,
      project,
      ({ repos }, repo) => repos.move(repo, move),
      (finalContext, { ok }) => finalContext.log({ type: ok ? 'repo.save.done' : 'repo.save.failed', ...entry }),
    );
    return { project: project.name, path, commit, changed: true, waits: isCheckout };
  },
});
