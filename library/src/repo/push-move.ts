import type { RefMove, Repo } from '#bus/ports/repos.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { runGit } from '../git/run.ts';
import type { ProjectMirror } from './mirror.ts';
import { getPushMarker } from './orphaned-pushes.ts';
import { findLocalPath } from './remote-location.ts';

/** Git's progress as it begins the pack, without which a server does nothing. */
const SENDING = /^(Enumerating objects|Total \d)/m;

/**
 * Moves the remote's branch, if it is still at `from`. Ending Git stops a remote on this machine too, but a server goes
 * on with what it was sent. So from then on the work's signal no longer ends the push, whose answer alone tells the truth.
 */
export async function pushRefMove(mirror: ProjectMirror, repo: Repo, { id, branch, from, to }: RefMove): Promise<void> {
  repo.signal.throwIfAborted();
  const recalled = new AbortController();
  const recall = () => recalled.abort(repo.signal.reason);
  const onStderr = (text: string) => {
    if (SENDING.test(text)) repo.signal.removeEventListener('abort', recall);
  };
  repo.signal.addEventListener('abort', recall);
  const signal = AbortSignal.any([recalled.signal, mirror.stopping, AbortSignal.timeout(REPO_LIMITS.transferMs)]);
  const ref = `refs/heads/${branch}`;
  const progress = findLocalPath(repo.remote) === undefined ? '--progress' : '--no-progress';
  const push = ['push', '--porcelain', progress, '--no-follow-tags', `--force-with-lease=${ref}:${from}`];
  const options = mirror.options(repo, { signal, config: getPushMarker(id), allow: [1], onStderr });
  const { code, stdout, stderr } = await runGit([...push, '--', repo.remote, `${to}:${ref}`], options);
  if (code !== 0) throw createPushRejectedError(branch, stdout.toString(), stderr);
}

export function createBranchMovedError(branch: string): Refusal {
  return new Refusal('stale', `${branch} has moved meanwhile.`);
}

/** Git's own word for why a push was turned down names no path. What the remote's hooks printed may, so it is a detail. */
function createPushRejectedError(branch: string, porcelain: string, stderr: string): Refusal {
  const reason = /^!\t.*\((.*)\)$/m.exec(porcelain)?.[1] ?? 'no reason given';
  if (/stale info|fetch first|non-fast-forward/.test(reason)) return createBranchMovedError(branch);
  const refusal = new Refusal('unavailable', `The remote refused to move ${branch} (${reason}). Tell the human.`);
  return Object.assign(refusal, { cause: stderr.trim() });
}
