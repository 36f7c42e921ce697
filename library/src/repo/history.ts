import type { Environment } from '#bus/ports/host.ts';
import type { Change, Commit, Repo, RepoFiles, Target } from '#bus/ports/repos.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { MiB } from '#bus/protocol/limits/core.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { type ProjectMirror, splitNonEmptyLines } from './mirror.ts';

const FIELDS = '--format=%x00%an%x00%ae%x00%at%x00%ct%x00%s';
const LATEST_DATE_MS = 253_402_300_799_000;
const FIELD_LENGTH = 200;

const toIsoTime = (seconds?: string) => new Date(Math.min(Number(seconds) * 1000 || 0, LATEST_DATE_MS)).toISOString();

/** Lists commits by `rev-list`, which no setting of the user's changes, as one does `log`. */
export async function listCommits(
  mirror: ProjectMirror,
  repo: Repo,
  args: string[],
  { most = REPO_LIMITS.commitsListed, variables }: { most?: number; variables?: Environment } = {},
): Promise<Commit[]> {
  const listing = await mirror.git(repo, ['rev-list', `--max-count=${most}`, FIELDS, ...args], { variables });
  return [...listing.matchAll(/commit (\w+)\n\0([^\n]*)/g)].map(([, commit = '', fields = '']) => {
    const cut = fields.split('\0').map((field) => field.slice(0, FIELD_LENGTH).toWellFormed());
    const [author = '', email = '', authored, committed, subject = ''] = cut;
    return { commit, author, email, at: toIsoTime(authored), committed_at: toIsoTime(committed), subject };
  });
}

export async function readHistory(
  mirror: ProjectMirror,
  repo: Repo,
  { tip, upstream }: Target,
  commit: string,
  path: string,
): ReturnType<RepoFiles['history']> {
  const changes = await listCommits(mirror, repo, [commit, '--', path]);
  const [newest] = changes;
  if (!newest) return { changes: [], merges: [] };
  // Git follows only the parent that a merge took the file from, and so hides a merge that undid a later change.
  const since = ['--full-history', '--topo-order', commit, `^${newest.commit}`, '--', path];
  const [dropped, beside] = await Promise.all([
    mirror.git(repo, ['rev-list', '-1', '--no-merges', ...since]),
    commit === tip ? '' : mirror.git(repo, ['rev-list', commit, `^${tip}`, `^${upstream}`]),
  ]);
  const merges = dropped === '' ? [] : await listCommits(mirror, repo, ['--merges', ...since]);
  const offTarget = new Set(splitNonEmptyLines(beside));
  const asVersion = (each: Commit) => ({ ...each, isOnTarget: !offTarget.has(each.commit) });
  return { changes: changes.map(asVersion), merges: merges.map(asVersion) };
}

export async function readChange(mirror: ProjectMirror, repo: Repo, other: string, commit: string): Promise<Change> {
  // Histories with nothing in common are compared as they stand.
  const base = (await mirror.git(repo, ['merge-base', other, commit], { allow: [1] })) || other;
  const [commits, count, stat] = await Promise.all([
    listCommits(mirror, repo, ['--topo-order', `${other}..${commit}`]),
    mirror.git(repo, ['rev-list', '--count', `${other}..${commit}`]),
    // A renamed file counts under both its names, so that moving a test away shows as touching it.
    mirror.git(repo, ['diff-tree', '-r', '-z', '--numstat', '--no-renames', '--ignore-submodules=none', base, commit], {
      maxBytes: REPO_LIMITS.diffBytes,
    }),
  ]);
  const files = Array.from(stat.matchAll(/(\d+|-)\t(\d+|-)\t([^\0]*)\0/g), ([, added, removed, path = '']) => ({
    path,
    added: Number(added) || 0,
    removed: Number(removed) || 0,
    isBinary: added === '-',
  }));
  return { base, commits, commitCount: Number(count), files };
}

export function readDiff(mirror: ProjectMirror, repo: Repo, base: string, commit: string): Promise<string> {
  const diff = ['diff-tree', '-p', '-M', '--no-ext-diff', '--no-textconv', '--ignore-submodules=none', base, commit];
  return mirror.git(repo, diff, { maxBytes: REPO_LIMITS.diffBytes }).catch((error) => {
    if (!(error instanceof Refusal) || error.code !== 'quota-exceeded') throw error;
    return `The diff is over ${REPO_LIMITS.diffBytes / MiB} MiB, so it isn't shown. In a clone: git diff ${base} ${commit}`;
  });
}
