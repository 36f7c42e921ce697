import { hash } from 'node:crypto';
import type { Clock } from '#bus/ports/host.ts';
import type { RefMove, Repo, SyncResult, Target } from '#bus/ports/repos.ts';
import { getErrorMessage, Refusal } from '#bus/protocol/errors.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { GitError } from '../git/run.ts';
import type { ProjectMirror } from './mirror.ts';
import { getPushMarker, killOrphanedPushes } from './orphaned-pushes.ts';
import { createBranchMovedError, pushRefMove } from './push-move.ts';
import { findLocalPath, isCheckout, probeRemoteBranch } from './remote-location.ts';

/** One name each, so that `release` and `release/1` can't collide if the team file changes from one to the other. */
export const getBranchRef = (kind: 'target' | 'upstream' | 'fetched', branch: string) =>
  `refs/${kind}/${encodeURIComponent(branch)}`;

/** A project's remote and branch, and the target that follows from them. */
export class Remote {
  #isCheckout: boolean | undefined;
  #attempts = 0;
  #last: { at: number; error?: string } | undefined;

  constructor(
    private readonly mirror: ProjectMirror,
    private readonly clock: Clock,
  ) {}

  async sync(repo: Repo, maxAgeMs = 0): Promise<SyncResult> {
    const age = this.#last && !findLocalPath(repo.remote) ? this.clock.now() - this.#last.at : -1;
    const attempts = this.#attempts;
    if (age < 0 || age >= maxAgeMs) {
      // An attempt that began while this one waited for its turn is as good as its own.
      await this.mirror.mutex.runExclusive('target', repo.signal, async () => {
        if (this.#attempts === attempts || !this.#last) await this.#attempt(repo);
      });
    }
    return { target: await this.#target(repo), error: this.#last?.error };
  }

  move(repo: Repo, move: RefMove): Promise<void> {
    const { id, branch, from, to } = move;
    const { mirror } = this;
    return mirror.mutex.runExclusive('target', repo.signal, async () => {
      const target = await this.#target(repo);
      if (target?.branch !== branch || target.tip !== from || !(await mirror.contains(repo, to, from))) {
        throw createBranchMovedError(branch);
      }
      if (target.isCheckout) return mirror.setRefs(repo, { [getBranchRef('target', branch)]: to }, getPushMarker(id));

      await pushRefMove(mirror, repo, move);
      // It has moved, and the next sync would see that even if this failed.
      const unstoppable = { ...repo, signal: new AbortController().signal };
      await mirror.setRefs(unstoppable, {
        [getBranchRef('target', branch)]: to,
        [getBranchRef('upstream', branch)]: to,
      });
    });
  }

  hasMoved(repo: Repo, { id, branch, to }: RefMove): Promise<boolean> {
    return this.mirror.mutex.runExclusive('target', repo.signal, async () => {
      await killOrphanedPushes(id);
      await this.mirror.invalidateRefs();
      await this.#read(repo);
      const tip = (await this.mirror.refs(repo)).get(getBranchRef('target', branch));
      return tip !== undefined && this.mirror.contains(repo, tip, to);
    });
  }

  discard(repo: Repo, tip: string): Promise<void> {
    return this.mirror.mutex.runExclusive('target', repo.signal, async () => {
      const target = await this.#target(repo);
      if (target?.tip !== tip) throw new Refusal('stale', 'More work has landed meanwhile. Look at it, and try again.');
      await this.mirror.setRefs(repo, {
        [`refs/discarded/${tip}`]: tip,
        [getBranchRef('target', target.branch)]: target.upstream,
      });
    });
  }

  async #attempt(repo: Repo): Promise<void> {
    this.#attempts++;
    try {
      await this.#read(repo);
      this.#last = { at: this.clock.now() };
    } catch (error) {
      this.#last = repo.signal.aborted ? undefined : { at: this.clock.now(), error: describeReadFailure(error) };
      repo.signal.throwIfAborted();
    }
  }

  async #target(repo: Repo): Promise<Target | undefined> {
    const refs = await this.mirror.refs(repo);
    const branch = await this.#branch(repo);
    if (branch === undefined) return undefined;
    const [tip, upstream] = [refs.get(getBranchRef('target', branch)), refs.get(getBranchRef('upstream', branch))];
    // Until a folder has been seen to be bare, it is taken for a checkout, which is never written to.
    const isCheckout = this.#isCheckout ?? findLocalPath(repo.remote) !== undefined;
    return tip && upstream ? { branch, tip, upstream, isCheckout } : undefined;
  }

  /** A checkout's HEAD follows whatever its owner is working on, so the remote's own branch is asked for only once. */
  async #branch(repo: Repo): Promise<string | undefined> {
    if (repo.branch) return repo.branch;
    const prefix = getDefaultRefPrefix(repo);
    const noted = [...(await this.mirror.refs(repo)).keys()].find((ref) => ref.startsWith(prefix));
    return noted && decodeURIComponent(noted.slice(prefix.length));
  }

  async #read(repo: Repo): Promise<void> {
    const { mirror } = this;
    const known = await this.#branch(repo);
    const { branch, id } = await probeRemoteBranch(repo, known);
    this.#isCheckout ??= await isCheckout(repo);
    await mirror.create(repo, id);
    const before = await this.#target({ ...repo, branch });
    let upstream = id;
    if (before?.upstream !== id) {
      const signal = AbortSignal.any([repo.signal, AbortSignal.timeout(REPO_LIMITS.transferMs)]);
      const args = ['-q', '--update-shallow', '--no-write-fetch-head', '--no-prune', '--', repo.remote];
      await mirror.fetch(repo, [...args, `+refs/heads/${branch}:${getBranchRef('fetched', branch)}`], signal);
      upstream = (await mirror.refs(repo)).get(getBranchRef('fetched', branch)) as string;
      await mirror.repackIfNeeded(repo);
    }
    const isWaiting = before?.isCheckout && (await this.#isWaiting(repo, before, upstream));
    // The team file has gone from a checkout to another kind of remote, while landed work waited.
    const isLeftBehind = before && !before.isCheckout && before.tip !== before.upstream;
    await mirror.setRefs(repo, {
      ...(isLeftBehind ? { [`refs/discarded/${before.tip}`]: before.tip } : {}),
      [getBranchRef('target', branch)]: isWaiting ? before.tip : upstream,
      [getBranchRef('upstream', branch)]: upstream,
      ...(known ? {} : { [getDefaultRefPrefix(repo) + encodeURIComponent(branch)]: upstream }),
    });
  }

  /** Whether landed work is still missing from the checkout. The human may also have rebased or cherry-picked it. */
  async #isWaiting(repo: Repo, { tip, upstream: last }: Target, upstream: string): Promise<boolean> {
    if (tip === last) return false;
    if (upstream === last) return true;
    const missing = ['rev-list', '-1', '--cherry-pick', '--right-only', `${upstream}...${tip}`, `^${last}`];
    return (await this.mirror.git(repo, missing)) !== '';
  }
}

function describeReadFailure(error: unknown): string {
  // Git's own words for this speak of corruption.
  const isPartial = error instanceof GitError && error.exit.stderr.includes('promisor remote');
  return isPartial
    ? 'It is a partial clone, which lacks files of its history. Name a whole clone, or its URL.'
    : getErrorMessage(error);
}

const getDefaultRefPrefix = ({ remote }: Repo) => `refs/default/${hash('sha256', remote).slice(0, 16)}/`;
