import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Commit, Repo } from '#bus/ports/repos.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { MiB } from '#bus/protocol/limits/core.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { GitError, type GitOptions, streamGit } from '../git/run.ts';
import { listCommits } from './history.ts';
import type { ProjectMirror } from './mirror.ts';

const HEADER = /^# v2 git bundle\n([0-9a-f]{40}|[0-9a-f]{64}) [^\n]+\n\n/;
const HEADER_BYTES = 1024;

export function createCorruptBundleError(explanation: string): Refusal {
  const next = 'Check your clone with `git fsck`, use working_fetch, and push again.';
  return new Refusal(
    'invalid-request',
    `Nothing was pushed: the bundle from your clone is corrupt (${explanation}). ${next}`,
  );
}

export function createApprovedCommitError(): Refusal {
  const message = 'Nothing was pushed: your clone no longer has the commit that was approved. Use working_push again.';
  return new Refusal('stale', message, { reason: 'commit-missing' });
}

export function createOversizedPushError(what: string): Refusal {
  const next = 'Take large or generated files out of its commits, or push it in parts.';
  return new Refusal('quota-exceeded', `Nothing was pushed: the branch is too large, at ${what}. ${next}`);
}

/**
 * Takes in a bundle that an agent may have forged. Its objects wait in a folder of their own until each has been
 * checked, and until `confirm` has said that the stream ended well.
 */
export async function receiveBundle(
  mirror: ProjectMirror,
  repo: Repo,
  bundle: AsyncIterator<Buffer>,
  {
    secrets,
    confirm,
    expectedCommit,
  }: { secrets: readonly string[]; confirm(): Promise<void>; expectedCommit?: string },
): Promise<{ commit: string; commits: Commit[] }> {
  const { commit, pack } = await readHeader(bundle);
  if (expectedCommit !== undefined && commit !== expectedCommit) throw createApprovedCommitError();
  await mkdir(mirror.quarantine, { recursive: true });
  const directory = await mkdtemp(join(mirror.quarantine, 'push-'));
  const alone = { GIT_OBJECT_DIRECTORY: directory, GIT_ALLOC_LIMIT: String(REPO_LIMITS.pushUnpackedBytes) };
  const variables = { ...alone, GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(mirror.objects) };
  try {
    await mkdir(join(directory, 'pack'));
    // Besides fsck's checks, --strict makes sure that every object which these name is in the pack or here already.
    await mirror.git(repo, ['index-pack', '--stdin', '--fix-thin', '--strict'], { input: pack, variables });
    await confirm();
    const isNew = [`${commit}^{commit}`, '--not', '--all'];
    const [commits, suspects] = await Promise.all([
      listCommits(mirror, repo, isNew, { most: REPO_LIMITS.pushCommits + 1, variables }),
      inspectObjects(mirror.options(repo, { variables: alone }), secrets),
    ]);
    if (commits.length > REPO_LIMITS.pushCommits)
      throw createOversizedPushError(`over ${REPO_LIMITS.pushCommits} new commits`);
    await refuseNewSecrets(mirror, repo, suspects);
    if (commits.length > 0) await installPack(directory, mirror);
    await mirror.repackIfNeeded(repo);
    return { commit, commits };
  } catch (error) {
    if (!(error instanceof GitError)) throw error;
    if (/over limit/.test(error.message)) throw createUnpackedSizeError();
    if (/No space left|Disk quota/.test(error.message)) {
      throw new Refusal('unavailable', "Nothing was pushed: the host's disk is full. Tell the human.");
    }
    throw createCorruptBundleError(error.message.replaceAll(directory, '').replaceAll(mirror.path, '').slice(0, 600));
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}

async function readHeader(bundle: AsyncIterator<Buffer>): Promise<{ commit: string; pack: AsyncIterable<Buffer> }> {
  let start = Buffer.alloc(0);
  while (!start.includes('\n\n') && start.length < HEADER_BYTES) {
    const { done, value } = await bundle.next();
    if (done) break;
    start = Buffer.concat([start, value]);
  }
  const [header, commit] = HEADER.exec(start.toString('latin1', 0, HEADER_BYTES)) ?? [];
  if (!header || !commit) throw createCorruptBundleError('it has no header');
  const rest = start.subarray(header.length);
  async function* pack() {
    yield rest;
    for (let next = await bundle.next(); !next.done; next = await bundle.next()) yield next.value;
  }
  return { commit, pack: pack() };
}

const createUnpackedSizeError = () =>
  createOversizedPushError(`over ${REPO_LIMITS.pushUnpackedBytes / MiB} MiB unpacked`);

/** Adds up the objects' sizes, and refuses too many bytes. @returns the objects that contain a credential */
async function inspectObjects(options: GitOptions, secrets: readonly string[]): Promise<Set<string>> {
  const needles = secrets.map((secret) => Buffer.from(secret));
  const overlap = Math.max(0, ...needles.map((needle) => needle.length));
  const withContent = needles.length > 0;
  const list = [
    'cat-file',
    '--batch-all-objects',
    '--unordered',
    '--buffer',
    withContent ? '--batch' : '--batch-check',
  ];
  const suspects = new Set<string>();
  let [id, header, left, total] = ['', '', 0, 0];
  let tail: Buffer = Buffer.alloc(0);
  for await (const chunk of streamGit(list, options)) {
    for (let at = 0; at < chunk.length; ) {
      if (left > 0) {
        const piece = chunk.subarray(at, at + left);
        const seen = Buffer.concat([tail, piece]);
        if (needles.some((needle) => seen.includes(needle))) suspects.add(id);
        tail = seen.subarray(-overlap);
        at += piece.length;
        left -= piece.length;
        continue;
      }
      const end = chunk.indexOf('\n', at);
      header += chunk.toString('latin1', at, end < 0 ? chunk.length : end);
      if (end < 0) break;
      const [name = '', , size] = header.split(' ');
      [id, header, at, tail] = [name, '', end + 1, Buffer.alloc(0)];
      left = withContent ? Number(size) + 1 : 0;
      total += Number(size);
      if (total > REPO_LIMITS.pushUnpackedBytes) throw createUnpackedSizeError();
    }
  }
  return suspects;
}

/** A pack also holds the old objects that its deltas are based on, and a credential in those isn't the agent's doing. */
async function refuseNewSecrets(mirror: ProjectMirror, repo: Repo, suspects: Set<string>): Promise<void> {
  if (suspects.size === 0) return;
  const found = await mirror.git(repo, ['cat-file', '--batch-check'], { input: `${[...suspects].join('\n')}\n` });
  const id = /^(\w+) missing$/m.exec(found)?.[1];
  if (id === undefined) return;
  const next = `Find it with \`git log --find-object=${id}\`, take it out of every commit, and push again.`;
  throw new Refusal('secret-detected', `Nothing was pushed: the object ${id} contains a credential. ${next}`);
}

/** Git finds a pack by its index, so that goes last. */
async function installPack(directory: string, mirror: ProjectMirror): Promise<void> {
  const names = await readdir(join(directory, 'pack'));
  for (const name of names.sort((a, b) => Number(a.endsWith('.idx')) - Number(b.endsWith('.idx')))) {
    await rename(join(directory, 'pack', name), join(mirror.objects, 'pack', name));
  }
}
