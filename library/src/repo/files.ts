import { isUtf8 } from 'node:buffer';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Person, Repo, RepoFiles, Target } from '#bus/ports/repos.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { quoteValue } from '#bus/protocol/suggestions.ts';
import { GitError, readGitOutput, runGit } from '../git/run.ts';
import { type ProjectMirror, splitNonEmptyLines } from './mirror.ts';
import { findGitDirectory } from './remote-location.ts';

export interface TreeEntry {
  mode: string;
  id: string;
  size: number;
  path: string;
}

export const isRegular = ({ mode }: TreeEntry): boolean => mode.startsWith('100');

async function listTree(mirror: ProjectMirror, repo: Repo, args: string[]): Promise<TreeEntry[]> {
  const listing = await mirror.git(repo, ['ls-tree', '-z', ...args]);
  return Array.from(
    listing.matchAll(/(\d+) \w+ (\w+) *([\d-]*)\t([^\0]*)\0/g),
    ([, mode = '', id = '', size, path = '']) => ({
      mode,
      id,
      size: Number(size),
      path,
    }),
  );
}

/** Everything at or below a path, or in the whole commit. */
export function listTreeEntries(
  mirror: ProjectMirror,
  repo: Repo,
  commit: string,
  path?: string,
): Promise<TreeEntry[]> {
  return listTree(mirror, repo, ['-r', '-l', commit, '--', ...(path ? [path] : [])]);
}

export async function findTreeEntry(
  mirror: ProjectMirror,
  repo: Repo,
  commit: string,
  path: string,
): Promise<TreeEntry | undefined> {
  return (await listTree(mirror, repo, ['-l', commit, '--', path]))[0];
}

export async function readBlobBytes(mirror: ProjectMirror, repo: Repo, blob: string): Promise<Buffer> {
  return (await runGit(['cat-file', 'blob', blob], mirror.options(repo))).stdout;
}

export async function readBlobText(
  mirror: ProjectMirror,
  repo: Repo,
  commit: string,
  path: string,
): Promise<string | undefined> {
  const entry = await findTreeEntry(mirror, repo, commit, path);
  if (!entry || !isRegular(entry)) return undefined;
  if (entry.size > REPO_LIMITS.fileBytes) {
    const limit = `usher reads files of up to ${REPO_LIMITS.fileBytes}. Read it in a clone.`;
    throw new Refusal('quota-exceeded', `${quoteValue(path)} has ${entry.size} bytes, and ${limit}`);
  }
  const { legacyHookDecode } = await import('@exodus/bytes/encoding-lite.js');
  return legacyHookDecode(await readBlobBytes(mirror, repo, entry.id));
}

export async function findNewestCommitWith(
  mirror: ProjectMirror,
  repo: Repo,
  { tip, upstream }: Target,
  path: string,
): Promise<string> {
  if (tip === upstream) return tip;
  const changed = await mirror.git(repo, ['rev-list', '-1', `${tip}..${upstream}`, '--', path]);
  return changed === '' ? tip : upstream;
}

/** Git's `user.name` and `user.email`, as they are in the remote if that is on this machine. */
export async function readGitUser({ remote, env, signal }: Repo): Promise<Person> {
  const options = { env, signal, gitDir: findGitDirectory(remote), allow: [1] };
  const lines = splitNonEmptyLines(await readGitOutput(['config', '--get-regexp', '^user\\.(name|email)$'], options));
  return Object.fromEntries(lines.map((line) => /^user\.(\w+) ?(.*)/.exec(line)?.slice(1) ?? []));
}

/** Reading drops a byte-order mark, and replaces bytes that aren't UTF-8. Saving must not make either a change. */
function preserveEncoding(old: Buffer, path: string, text: string): string {
  if (text.includes('\ufffd') && !isUtf8(old)) {
    const next = 'Convert it to UTF-8, or change it with Git.';
    throw new Refusal(
      'conflict',
      `${quoteValue(path)} isn't UTF-8, so saving this would lose some of its letters. ${next}`,
    );
  }
  return old.toString('utf8', 0, 3) === '\ufeff' ? text.replace(/^\ufeff?/, '\ufeff') : text;
}

export async function commitEdit(
  mirror: ProjectMirror,
  repo: Repo,
  edit: Parameters<RepoFiles['commit']>[1],
): Promise<string> {
  const { parent, path, message, by } = edit;
  const old = await findTreeEntry(mirror, repo, parent, path);
  if (old && !isRegular(old)) throw new Refusal('conflict', `${quoteValue(path)} is a folder or a link. Name a file.`);
  const isReadable = old && old.size <= REPO_LIMITS.fileBytes;
  const text = isReadable ? preserveEncoding(await readBlobBytes(mirror, repo, old.id), path, edit.text) : edit.text;
  const { name = by, email = '' } = await readGitUser(repo);
  await mkdir(mirror.quarantine, { recursive: true });
  const scratch = await mkdtemp(join(mirror.quarantine, 'index-'));
  const variables = {
    GIT_INDEX_FILE: join(scratch, 'index'),
    ...{ GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email, GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: email },
  };
  const run = (args: string[], input?: string) => mirror.git(repo, args, { variables, input });
  try {
    const blob = await run(['hash-object', '-w', '--no-filters', '--stdin'], text);
    if (blob === old?.id) return parent;
    await run(['read-tree', parent]);
    await run(['update-index', '--add', '--cacheinfo', old?.mode ?? '100644', blob, path]).catch((error) => {
      throw error instanceof GitError
        ? new Refusal('conflict', `${quoteValue(path)} can't be saved: ${error.message}`)
        : error;
    });
    return await run(['commit-tree', '-p', parent, await run(['write-tree'])], `${message.trim()}\n`);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
