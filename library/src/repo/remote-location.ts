import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Repo } from '#bus/ports/repos.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { formatUnknownValue } from '#bus/protocol/suggestions.ts';
import { readGitOutput } from '../git/run.ts';
import { splitNonEmptyLines } from './mirror.ts';

/** The remote's folder, if it is on this machine. */
export function findLocalPath(remote: string): string | undefined {
  return remote.startsWith('/') ? remote : remote.startsWith('file://') ? fileURLToPath(remote) : undefined;
}

/** The Git directory of a remote on this machine, looked for in the same order as Git does. */
export function findGitDirectory(remote: string): string | undefined {
  const path = findLocalPath(remote);
  for (const directory of path === undefined ? [] : [path, `${path}.git`]) {
    if (existsSync(join(directory, '.git'))) return join(directory, '.git');
    if (existsSync(join(directory, 'HEAD'))) return directory;
  }
  return undefined;
}

/** Whether the remote is a folder with a work tree. */
export async function isCheckout({ remote, env, signal }: Repo): Promise<boolean> {
  if (findLocalPath(remote) === undefined) return false;
  const gitDir = findGitDirectory(remote);
  if (gitDir !== findLocalPath(remote) && gitDir !== `${findLocalPath(remote)}.git`) return true;
  return (
    (await readGitOutput(['config', '--local', '--bool', 'core.bare'], { env, signal, gitDir, allow: [1] })) !== 'true'
  );
}

/** Asks the remote where a branch is, or else its own. */
export async function probeRemoteBranch(repo: Repo, branch?: string): Promise<{ branch: string; id: string }> {
  const patience = AbortSignal.timeout(REPO_LIMITS.probeMs);
  const ask = async (option: string, ...patterns: string[]) => {
    const options = { env: repo.env, signal: AbortSignal.any([repo.signal, patience]) };
    const listing = await readGitOutput(['ls-remote', option, '--', repo.remote, ...patterns], options).catch(
      (error) => {
        throw patience.aborted ? new Error(`It didn't answer in ${REPO_LIMITS.probeMs / 1000} s.`) : error;
      },
    );
    return splitNonEmptyLines(listing).map((line) => line.split('\t') as [value: string, ref: string]);
  };
  const named = branch ?? /^ref: refs\/heads\/(.*)/.exec((await ask('--symref', 'HEAD'))[0]?.[0] ?? '')?.[1];
  const ref = `refs/heads/${named}`;
  const id = named && (await ask('--heads', ref)).find(([, name]) => name === ref)?.[0];
  if (id) return { branch: named, id };

  const branches = (await ask('--heads')).map(([, name]) => name.slice('refs/heads/'.length));
  if (branches.length === 0) throw new Error('It has no commits. Make a first one.');
  // A bare repository's HEAD often names a branch that nobody has pushed.
  if (named === undefined && branches.length === 1) return probeRemoteBranch(repo, branches[0]);
  const explanation =
    named === undefined ? 'It names no branch as its own.' : formatUnknownValue('branch', named, branches);
  throw new Error(`${explanation} Set the project's \`branch\` in usher.yaml.`);
}
