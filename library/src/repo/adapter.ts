import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Clock, Logger } from '#bus/ports/host.ts';
import type { Repo, RepoFiles, RepoPorts, Repos } from '#bus/ports/repos.ts';
import type { Sandbox } from '#bus/ports/sandbox.ts';
import { getErrorMessage, Refusal } from '#bus/protocol/errors.ts';
import { quoteValue } from '#bus/protocol/suggestions.ts';
import { createClonesAdapter } from './clones.ts';
import {
  commitEdit,
  findNewestCommitWith,
  findTreeEntry,
  isRegular,
  listTreeEntries,
  readBlobText,
  readGitUser,
} from './files.ts';
import { createGatesAdapter } from './gates.ts';
import { readChange, readDiff, readHistory } from './history.ts';
import { ProjectMirror } from './mirror.ts';
import { getBranchRef, Remote } from './remote.ts';

export interface RepoDependencies {
  /** The folders for the projects' repositories, and for the gates' scratch checkouts. */
  folders: { repos: string; gates: string };
  sandbox: Sandbox;
  clock: Clock;
  logger: Logger;
}

function getOrCreate<V>(map: Map<string, V>, key: string, make: () => V): V {
  if (!map.has(key)) map.set(key, make());
  return map.get(key) as V;
}

/** The ports for repo projects. `stop` waits for every change to a repository that is under way. */
export function createRepoPorts({ folders: directories, sandbox, clock, logger }: RepoDependencies) {
  const stopping = new AbortController();
  const mirrors = new Map<string, ProjectMirror>();
  const remotes = new Map<string, Remote>();

  const mirrorOf = ({ team, project }: Repo) =>
    getOrCreate(mirrors, `${team}/${project}`, () => {
      const mirror = new ProjectMirror(join(directories.repos, team, `${project}.git`), stopping.signal);
      rmSync(mirror.quarantine, { recursive: true, force: true });
      return mirror;
    });
  const remoteOf = (repo: Repo) =>
    getOrCreate(
      remotes,
      JSON.stringify([repo.team, repo.project, repo.remote, repo.branch]),
      () => new Remote(mirrorOf(repo), clock),
    );

  const repos: Repos = {
    sync: (repo, maxAgeMs) => remoteOf(repo).sync(repo, maxAgeMs),
    contains: (repo, commit, ancestor) => mirrorOf(repo).contains(repo, commit, ancestor),
    branches: (repo) => mirrorOf(repo).branches(repo),
    hasMoved: (repo, move) => remoteOf(repo).hasMoved(repo, move),
    discard: (repo, tip) => remoteOf(repo).discard(repo, tip),
    path: (repo) => mirrorOf(repo).path,

    async resolve(repo, name) {
      const mirror = mirrorOf(repo);
      const [refs, branch] = [await mirror.refs(repo), name.replace(/^origin\//, '').toWellFormed()];
      const named = refs.get(`refs/heads/${branch}`) ?? refs.get(getBranchRef('target', branch));
      if (named || !/^[0-9a-f]{4,64}$/i.test(name) || !existsSync(mirror.path)) return named;
      const id = await mirror.git(repo, ['rev-parse', '-q', '--verify', `${name}^{commit}`], { allow: [1, 128] });
      return id.startsWith(name.toLowerCase()) ? id : undefined;
    },

    async setBranch(repo, branch, commit) {
      const others = [...(await mirrorOf(repo).branches(repo)).keys()];
      const clash = others.find((other) => other.startsWith(`${branch}/`) || branch.startsWith(`${other}/`));
      if (clash) {
        const next = 'Choose another name, or push that one with `delete`.';
        throw new Refusal('conflict', `Git can't keep ${quoteValue(branch)} beside ${quoteValue(clash)}. ${next}`);
      }
      await mirrorOf(repo).setRefs(repo, { [`refs/heads/${branch}`]: commit });
    },

    async move(repo, move) {
      try {
        await remoteOf(repo).move(repo, move);
      } catch (error) {
        const cause = error instanceof Refusal ? error.cause : getErrorMessage(error);
        if (cause) logger.error({ team: repo.team, project: repo.project, cause }, 'the target could not be moved');
        if (error instanceof Refusal) throw error;
        throw new Refusal(
          'unavailable',
          `${move.branch} could not be written. The human can find why in the daemon's log.`,
        );
      }
    },
  };

  // A long diff is read in pages, each of which asks for all of it.
  let lastDiff: { of: string; text: string } | undefined;
  const repoFiles: RepoFiles = {
    list: async (repo, commit, path) =>
      (await listTreeEntries(mirrorOf(repo), repo, commit, path))
        .filter(isRegular)
        .map(({ path, size }) => ({ path, size })),
    findObjectId: async (repo, commit, path) => (await findTreeEntry(mirrorOf(repo), repo, commit, path))?.id,
    read: (repo, commit, path) => readBlobText(mirrorOf(repo), repo, commit, path),
    findNewestCommitWith: (repo, target, path) => findNewestCommitWith(mirrorOf(repo), repo, target, path),
    history: (repo, target, commit, path) => readHistory(mirrorOf(repo), repo, target, commit, path),
    user: readGitUser,
    commit: (repo, edit) => commitEdit(mirrorOf(repo), repo, edit),
    change: (repo, other, commit) => readChange(mirrorOf(repo), repo, other, commit),
    async diff(repo, base, commit) {
      const of = `${mirrorOf(repo).path} ${base} ${commit}`;
      const diff = lastDiff?.of === of ? lastDiff : { of, text: await readDiff(mirrorOf(repo), repo, base, commit) };
      lastDiff = diff;
      return diff.text;
    },
  };

  const clones = createClonesAdapter(sandbox, mirrorOf);
  const ports: RepoPorts = {
    repos,
    repoFiles,
    clones,
    gates: createGatesAdapter(sandbox, mirrorOf, directories.gates),
  };
  async function stop(): Promise<void> {
    stopping.abort();
    await Promise.all([...mirrors.values()].map(({ mutex: turns }) => turns.waitUntilIdle()));
  }
  return { ports, stop };
}
