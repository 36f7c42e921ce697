import { lstatSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '#bus/ports/host.ts';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { formatList } from '#bus/protocol/suggestions.ts';
import { readGitOutput, runGit } from '../git/run.ts';
import { findLocalPath } from './remote-location.ts';

export interface PullOptions {
  /** The human's checkout, and usher's repository. */
  checkout: string;
  repository: string;
  branch: string;
  /** Exactly what the human was shown. */
  commit: string;
  env: Environment;
}

/**
 * Brings landed work into the human's checkout, at their word. Either all of it comes in, or the checkout stays as it
 * was. No hook runs, since hooks that a repository keeps in its own tree may be part of what the agents changed.
 */
export async function pullIntoCheckout({
  checkout,
  repository,
  branch,
  commit,
  env,
}: PullOptions): Promise<'fast-forward' | 'merge'> {
  const cwd = (findLocalPath(checkout) ?? checkout).replace(/\/\.git\/?$/, '');
  const options = { env, cwd, variables: { GIT_LFS_SKIP_SMUDGE: '0', ...getIdentityVariables(env) } };
  const [ref, landed] = [`refs/heads/${branch}`, `refs/remotes/usher/${branch}`];
  const fetch = ['fetch', '-q', '--no-tags', '--no-write-fetch-head', '--no-prune'];
  await readGitOutput([...fetch, '--', repository, `+${commit}:${landed}`], options);
  const isAhead = (await runGit(['merge-base', '--is-ancestor', ref, commit], { ...options, allow: [1] })).code === 0;
  const byHand = `The landed work is in your repository as usher/${branch}: \`git merge usher/${branch}\` brings it in.`;
  const refuse = (explanation: string) => new Error(`Nothing was changed. ${explanation}\n${byHand}`);

  if ((await readGitOutput(['symbolic-ref', '-q', 'HEAD'], { ...options, allow: [1] })) !== ref) {
    if (!isAhead) throw refuse(`${branch} has commits of yours, so this needs a merge. Switch to ${branch} first.`);
    await readGitOutput([...fetch, '.', `${commit}:${ref}`], options).catch((error) =>
      Promise.reject(refuse(getErrorMessage(error))),
    );
    return 'fast-forward';
  }

  const isMerging = async () =>
    (await readGitOutput(['rev-parse', '-q', '--verify', 'MERGE_HEAD'], { ...options, allow: [1] })) !== '';
  if (await isMerging()) throw refuse('A merge is under way in your checkout. Finish it first.');
  if (!isAhead) {
    // Undoing a merge that has conflicts is safe only from a clean start.
    const changed = await readGitOutput(['status', '--porcelain', '--untracked-files=no'], options);
    if (changed !== '')
      throw refuse('This needs a merge, and you have uncommitted changes. Commit or stash them first.');
    // A true merge takes ignored files for expendable, whatever it is told, and one may be the human's `.env`.
    const paths = async (args: string[]) => (await readGitOutput(args, options)).split('\0').filter(Boolean);
    const added = await paths(['diff', '--name-only', '--no-renames', '--diff-filter=A', '-z', 'HEAD', commit, '--']);
    const tracked = new Set(await paths(['ls-files', '-z']));
    const inTheWay = added.flatMap((path) => findBlockingPath(cwd, path) ?? []).filter((path) => !tracked.has(path));
    if (inTheWay.length > 0)
      throw refuse(`It would overwrite files of yours. Move them first: ${formatList(inTheWay)}.`);
  }
  const how = isAhead ? ['--ff-only'] : ['--no-ff', '--commit', '-m', `Merge the work that landed on ${branch}`];
  try {
    await readGitOutput(
      ['merge', ...how, '--no-squash', '--no-autostash', '--no-overwrite-ignore', '--no-edit', commit],
      options,
    );
  } catch (error) {
    const conflicts = await readGitOutput(['diff', '--name-only', '--diff-filter=U'], options);
    if (await isMerging()) await readGitOutput(['merge', '--abort'], options);
    throw refuse(
      conflicts
        ? `It conflicts with your own commits in: ${formatList(conflicts.split('\n'))}.`
        : getErrorMessage(error),
    );
  }
  return isAhead ? 'fast-forward' : 'merge';
}

/** What is at a path, or the file that is where one of its folders should be. */
function findBlockingPath(root: string, path: string): string | undefined {
  let at = '';
  for (const part of path.split('/')) {
    at = join(at, part);
    const found = lstatSync(join(root, at), { throwIfNoEntry: false });
    if (!found?.isDirectory()) return found && at;
  }
  return path;
}

function getIdentityVariables(env: Environment): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => /^GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)$/.test(name)));
}
