import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import type { Environment } from '#bus/ports/host.ts';
import type { Layout, LibrarySource } from '#bus/ports/library.ts';
import { readGitOutput } from '../../git/run.ts';
import { findLocalPath } from '../../repo/remote-location.ts';
import { isNote } from '../paths.ts';
import { scanDirectory } from '../sync/directory-scan.ts';
import { tryReadFile } from '../sync/walk.ts';
import { hasPrivateMarker } from './private-marker.ts';

/** Lists each file that a commit on any branch or tag added, relative to the working directory. */
const LIST_ADDED_FILES = [
  ...['log', '--branches', '--tags', '--remotes', '--full-history', '--root', '--no-show-signature', '--no-follow'],
  ...['--format=', '--name-only', '--relative', '--no-renames', '--diff-filter=A'],
];

/** A Git remote or a directory, resolved so that different spellings compare equal. */
interface Location {
  /** The real path, if it is on this machine. */
  directory?: string;
  /** The root of the work tree that contains `directory`. */
  workTree?: string;
  /** Identifies the repository, and the repositories that its work tree has as remotes. */
  identities: string[];
}

/** Reduces the SSH, scp-like and HTTPS URLs of one repository to `host/path`. */
function normalizeUrl(url: string): string {
  const hostAndPath = url.includes('://')
    ? url.replace(/^[^:]*:\/\/(?:.*@)?([^/:]*)(?::\d*)?/, '$1/')
    : url.replace(/^(?:[^/]*@)?([^/:]*):/, '$1/');
  const names = hostAndPath.toLowerCase().split('/');
  return names
    .filter((name) => !['', '.', '~', '.git'].includes(name))
    .join('/')
    .replace(/\.git$/, '');
}

function resolveDirectory(path: string): string {
  const existing = [path, `${path}.git`].find((candidate) => existsSync(candidate));
  const real = existing ? realpathSync.native(existing) : resolve(path);
  return basename(real) === '.git' ? dirname(real) : real;
}

async function resolveLocation(remote: string, env: Environment): Promise<Location> {
  const path = findLocalPath(remote);
  if (path === undefined) return { identities: [normalizeUrl(remote)] };
  const directory = resolveDirectory(path);
  // A directory that is missing or in no repository has no other identity.
  const queryGit = (...args: string[]) => readGitOutput(args, { env, cwd: directory }).catch(() => '');
  const [commonDirectory, workTree, urls] = await Promise.all([
    queryGit('rev-parse', '--git-common-dir'),
    queryGit('rev-parse', '--show-toplevel'),
    queryGit('config', '--local', '--get-regexp', '^remote\\..*\\.(push)?url$'),
  ]);
  const identities = (urls.match(/(?<=^\S+ ).+/gm) ?? []).map((url) => {
    const isUrl = /^[^/]+:/.test(url) && findLocalPath(url) === undefined;
    return isUrl ? normalizeUrl(url) : resolveDirectory(findLocalPath(url) ?? resolve(workTree || directory, url));
  });
  identities.push(resolveDirectory(resolve(directory, commonDirectory)));
  return { directory, workTree: workTree || undefined, identities };
}

/** Whether the index or the history of `workTree` has a note that the library at `root` withholds. */
async function tracksWithheldNote(workTree: string, root: string, layout: Layout, env: Environment): Promise<boolean> {
  const cwd = workTree.length > root.length ? workTree : root;
  const listNotes = async (...args: string[]) => {
    const paths = (await readGitOutput([...args, '-z', '--', '.'], { env, cwd })).split('\0').filter(isNote);
    return new Set(paths.map((path) => relative(root, join(cwd, path)).normalize()));
  };
  const [indexed, committed, { paths, withheldPaths, policy }] = await Promise.all([
    listNotes('ls-files'),
    listNotes(...LIST_ADDED_FILES),
    scanDirectory(root, layout),
  ]);
  for (const path of committed) {
    const { reason } = policy.getFileVerdict(path);
    // A conflict copy that has been deleted is only an old version of a served note.
    if (reason && reason !== 'conflict') return true;
  }
  return paths.some((path) => {
    if (!indexed.has(path.normalize()) && !committed.has(path.normalize())) return false;
    if (withheldPaths.has(path)) return true;
    const bytes = tryReadFile(join(root, path));
    return bytes !== undefined && hasPrivateMarker(bytes) && !policy.isNoteIncluded(path);
  });
}

/**
 * Whether a clone of `repoRemote` bypasses the library: it is the same repository or directory, or one of the two
 * lies inside the other and the repository has ever tracked a note that the library withholds.
 */
export async function isVaultInRepository(
  library: Layout & { source: LibrarySource },
  repoRemote: string,
  env: Environment,
): Promise<boolean> {
  const source = 'folder' in library.source ? library.source.folder : library.source.remote;
  const [vault, repo] = await Promise.all([resolveLocation(source, env), resolveLocation(repoRemote, env)]);
  const { directory, workTree } = vault;
  if (directory !== undefined && directory === repo.directory) return true;
  if (vault.identities.some((identity) => repo.identities.includes(identity))) {
    if (!directory || !workTree || workTree === directory) return true;
    return tracksWithheldNote(workTree, directory, library, env);
  }
  if (!directory || !repo.workTree?.startsWith(`${directory}/`)) return false;
  return tracksWithheldNote(repo.workTree, directory, library, env);
}
