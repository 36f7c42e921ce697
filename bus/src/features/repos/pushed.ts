import type { Context } from '../../broker/context.ts';
import type { Commit } from '../../ports/repos.ts';

// Tracks which commits were pushed by agents. The table is global, since teams can share a remote.

/** The commit metadata that survives a rebase, a cherry-pick or an amend. */
const getAuthorshipKey = ({ at, email }: Commit) => `${at} ${email}`;

export function recordPushedCommits({ store, now }: Context, commits: readonly Commit[]): void {
  const rows = JSON.stringify(commits.map((commit) => [commit.commit, getAuthorshipKey(commit)]));
  store.run(
    `INSERT OR IGNORE INTO pushed_commits (id, authorship, pushed_at)
     SELECT value ->> 0, value ->> 1, ? FROM json_each(?)`,
    now,
    rows,
  );
}

export function wasPushed({ store }: Context, commit: string): boolean {
  return store.get('SELECT 1 FROM pushed_commits WHERE id = ?', commit) !== undefined;
}

/**
 * Whether `commit` is derived from one that an agent pushed, as when the human rebases landed work, which gives a
 * forged author line a new id. A commit that predates the push is the original, which the agent copied.
 */
export function isCopyOfPushed({ store }: Context, commit: Commit): boolean {
  const sql = 'SELECT 1 FROM pushed_commits WHERE authorship = ? AND pushed_at < ?';
  return store.get(sql, getAuthorshipKey(commit), Date.parse(commit.committed_at)) !== undefined;
}
