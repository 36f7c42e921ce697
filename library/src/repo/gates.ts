import { chmod, mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Gate, Gates, Repo } from '#bus/ports/repos.ts';
import { type Mount, SANDBOX_HOME, type Sandbox, WORKSPACE } from '#bus/ports/sandbox.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { CHECK_OUT, EMPTY, GATE, GIT_VARIABLES, toShellCommand } from './clone-scripts.ts';
import { readBlobBytes } from './files.ts';
import { filterGateInputs, findBrokenEntry, planGates } from './gate-plan.ts';
import { KeyedMutex } from './keyed-mutex.ts';
import { getObjectFormat, type ProjectMirror } from './mirror.ts';
import { listProtectedChanges } from './protected/changes.ts';
import { getStderrTail, runCommand } from './run-command.ts';
import { formatRefUpdates, listReachableTags, readShallowCommits } from './send-pack.ts';

const OBJECTS = '/opt/usher-gate/objects';
const SCRIPTS = '/opt/usher-gate/scripts';

/** @param root the folder for scratch checkouts, which holds nothing else */
export function createGatesAdapter(sandbox: Sandbox, getMirror: (repo: Repo) => ProjectMirror, root: string): Gates {
  const turns = new KeyedMutex();
  let swept: Promise<unknown> | undefined;

  const limits = new Map<ProjectMirror, LimitFunction>();
  /** Many builds at once would only push each other past their time limits. */
  const whenThereIsRoom = <T>(mirror: ProjectMirror, task: () => Promise<T>) => {
    const limit = limits.get(mirror) ?? pLimit(REPO_LIMITS.gatesAtOnce);
    limits.set(mirror, limit);
    return limit(task);
  };

  /** A checkout borrows the host's objects, read-only, so that a long history costs nothing. */
  const mountsOf = (repo: Repo, checkout: string): Mount[] => [
    { source: join(root, checkout, 'work'), target: WORKSPACE, writable: true },
    { source: join(root, checkout, 'home'), target: SANDBOX_HOME, writable: true },
    { source: getMirror(repo).objects, target: OBJECTS },
  ];

  /** The commit's own code has written there, so the removing is done in a sandbox too. */
  const close = (checkout: string) =>
    turns.runExclusive(checkout, undefined, async () => {
      const source = join(root, checkout);
      if ((await readdir(source).catch(() => [])).length > 0) {
        await sandbox.run({
          command: toShellCommand(EMPTY, WORKSPACE),
          mounts: [{ source, target: WORKSPACE, writable: true }],
        });
      }
      await rm(source, { recursive: true, force: true });
    });

  /** A failure only leaves a folder, which the next daemon removes. */
  const discard = (checkout: string) => close(checkout).catch(() => {});

  return {
    plan: (repo, base, entries) => planGates(getMirror(repo), repo, base, entries),

    filterGateInputs,

    listProtectedChanges: (repo, range, rules) => listProtectedChanges(getMirror(repo), repo, range, rules),

    findBrokenEntry: (repo, range, entries) => findBrokenEntry(getMirror(repo), repo, range, entries),

    async open(repo, commit, { branch, tip }) {
      await mkdir(root, { recursive: true, mode: 0o700 });
      swept ??= readdir(root).then((left) => Promise.all(left.map(discard)));
      await swept;
      const checkout = basename(await mkdtemp(join(root, 'gate-')));
      if (repo.signal.aborted) await discard(checkout);
      repo.signal.addEventListener('abort', () => discard(checkout), { once: true });
      return turns.runExclusive(checkout, repo.signal, async () => {
        for (const name of ['work', 'home']) await mkdir(join(root, checkout, name));
        const [mirror, directory] = [getMirror(repo), join(WORKSPACE, repo.project)];
        const result = await sandbox.run({
          command: toShellCommand(
            CHECK_OUT,
            directory,
            commit,
            branch,
            tip,
            getObjectFormat(tip),
            OBJECTS,
            await readShallowCommits(mirror),
          ),
          stdin: formatRefUpdates(await listReachableTags(mirror, repo)),
          mounts: mountsOf(repo, checkout),
          env: GIT_VARIABLES,
          timeoutMs: REPO_LIMITS.transferMs,
          signal: repo.signal,
        });
        if (result.code === 0) return checkout;
        throw new Refusal('conflict', `The commit could not be checked out: ${getStderrTail(result)}`);
      });
    },

    run: (repo, checkout, command) =>
      turns.runExclusive(checkout, repo.signal, async () => {
        const scripts = await mkdtemp(join(root, checkout, 'scripts-'));
        for (const script of command.scripts ?? []) await writeScript(getMirror(repo), repo, scripts, script);
        const job = {
          command: toShellCommand(GATE, SCRIPTS, command.line),
          cwd: join(WORKSPACE, repo.project),
          mounts: [...mountsOf(repo, checkout), { source: scripts, target: SCRIPTS }],
          env: { CI: 'true' },
          socket: command.socket,
          signal: repo.signal,
        };
        return whenThereIsRoom(getMirror(repo), () => runCommand(sandbox, command, job));
      }),

    close,
  };
}

async function writeScript(
  mirror: ProjectMirror,
  repo: Repo,
  directory: string,
  script: Gate['scripts'][number],
): Promise<void> {
  const path = join(directory, script.path);
  if (!path.startsWith(`${directory}/`)) throw new Error(`A gate's path leaves the repository: ${script.path}`);
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, await readBlobBytes(mirror, repo, script.blob));
  await chmod(path, script.isExecutable ? 0o755 : 0o644);
}
