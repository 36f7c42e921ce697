import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type { Clones, Repo } from '#bus/ports/repos.ts';
import { SANDBOX_HOME, type Sandbox, type SandboxJob, type SandboxResult, WORKSPACE } from '#bus/ports/sandbox.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { MiB } from '#bus/protocol/limits/core.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { formatUnknownValue } from '#bus/protocol/suggestions.ts';
import {
  BUNDLE,
  DIFF,
  EXISTS,
  GIT_VARIABLES,
  RESOLVE,
  SCRIPT_EXIT,
  toShellCommand,
  UNBUNDLE,
  UNLOCK,
} from './clone-scripts.ts';
import { getObjectFormat, OBJECT_ID, type ProjectMirror, splitNonEmptyLines } from './mirror.ts';
import {
  createApprovedCommitError,
  createCorruptBundleError,
  createOversizedPushError,
  receiveBundle,
} from './receive-bundle.ts';
import { getStderrTail, runCommand } from './run-command.ts';
import { PackSender } from './send-pack.ts';

const LISTING_BYTES = 16 * MiB;
const STDERR_TAIL_BYTES = 8192;

export function createClonesAdapter(sandbox: Sandbox, getMirror: (repo: Repo) => ProjectMirror): Clones {
  const directoryOf = (repo: Repo) => join(WORKSPACE, repo.project);

  /** Only the workspace is mounted, so a link that the agent made there leads nowhere. */
  const inWorkspace = (repo: Repo, address: string, writable: boolean, job: SandboxJob) =>
    sandbox.run({
      mounts: [{ source: sandbox.workspace(repo.team, address), target: WORKSPACE, writable }],
      env: GIT_VARIABLES,
      signal: repo.signal,
      timeoutMs: REPO_LIMITS.transferMs,
      maxOutput: STDERR_TAIL_BYTES,
      ...job,
    });

  /** One transfer at a time for each clone, so that an agent can't fill the host with sandboxes. */
  const inTurn = <T>(repo: Repo, address: string, task: (mirror: ProjectMirror) => Promise<T>) =>
    getMirror(repo).mutex.runExclusive(`clone ${address}`, repo.signal, () => task(getMirror(repo)));

  return {
    workspace: (team, address) => sandbox.workspace(team, address),

    exists: (repo, address) =>
      inTurn(repo, address, async () => {
        return (
          (await inWorkspace(repo, address, false, { command: toShellCommand(EXISTS, directoryOf(repo)) })).code === 0
        );
      }),

    removeStaleLocks: (repo, address) =>
      inTurn(repo, address, async () => {
        const mounts = [
          { source: sandbox.workspace(repo.team, address), target: WORKSPACE, writable: true },
          { source: sandbox.home(repo.team, address), target: SANDBOX_HOME, writable: true },
        ];
        const command = toShellCommand(UNLOCK, directoryOf(repo), WORKSPACE);
        return (await inWorkspace(repo, address, true, { command, mounts })).code === 0;
      }),

    resolveBranch: (repo, address, branch) =>
      inTurn(repo, address, async () => {
        const result = await inWorkspace(repo, address, false, {
          command: toShellCommand(RESOLVE, directoryOf(repo), branch, ''),
        });
        refuseFailedBundle(repo, branch, result);
        const commit = result.stdout.toString().trim();
        if (!OBJECT_ID.test(commit)) throw createCorruptBundleError('its branch names no commit');
        return commit;
      }),

    fetch: (repo, address, target) =>
      inTurn(repo, address, async (mirror) => {
        const [stdin, said] = [new PassThrough(), new PassThrough()];
        const delivery = new PackSender(mirror, repo, target);
        const email = `${address.replace(':', '+')}@${repo.team}.usher.invalid`;
        const running = inWorkspace(repo, address, true, {
          command: toShellCommand(
            UNBUNDLE,
            directoryOf(repo),
            target.branch,
            getObjectFormat(target.tip),
            address,
            email,
          ),
          stdin,
          stdout: { to: said, maxBytes: LISTING_BYTES },
        });
        // A failure here destroys `stdin` with its error, which ends the sandbox and is thrown from there.
        pipeline(delivery.answer(said), stdin).catch(() => {});
        const result = await running.finally(() => {
          said.end();
          stdin.destroy();
        });
        if (result.code === 0) return { isNew: delivery.isNew, updated: delivery.updated };
        const next = `Mend that, or move the folder "${repo.project}" aside to get a new clone, and fetch again.`;
        throw new Refusal('conflict', `Git failed in your clone: ${getStderrTail(result) || result.ended}\n${next}`);
      }),

    receive: (repo, address, { branch, commit: expectedCommit }, secrets) =>
      inTurn(repo, address, async (mirror) => {
        const bundle = new PassThrough();
        const refs = [...(await mirror.refs(repo))].filter(([ref]) => !ref.startsWith('refs/tags/'));
        const running = inWorkspace(repo, address, false, {
          command: toShellCommand(BUNDLE, directoryOf(repo), branch, expectedCommit ?? ''),
          stdin: [...new Set(refs.map(([, id]) => `${id}\n`))].join(''),
          stdout: { to: bundle, maxBytes: REPO_LIMITS.pushBytes },
        }).finally(() => bundle.end());
        running.catch(() => {});
        const confirm = async () => {
          // Whatever follows the pack is let through, or the script would wait for a reader.
          bundle.removeAllListeners('readable').resume();
          refuseFailedBundle(repo, branch, await running);
        };
        try {
          return await receiveBundle(mirror, repo, bundle.iterator({ destroyOnReturn: false }), {
            secrets,
            confirm,
            expectedCommit,
          });
        } catch (error) {
          // A bundle that broke off is better explained by the script that was writing it.
          await confirm();
          throw error;
        }
      }),

    async diff(repo, address, { branch }) {
      const job = { command: toShellCommand(DIFF, directoryOf(repo), branch), maxOutput: REPO_LIMITS.diffBytes };
      const result = await inWorkspace(repo, address, false, job);
      if (result.code === 0 && !result.isCut) return result.stdout.toString();
      if (result.code === SCRIPT_EXIT.noClone)
        throw new Refusal('conflict', `${address} has no clone of "${repo.project}" yet.`);
      const explanation = result.isCut ? `It is over ${REPO_LIMITS.diffBytes / MiB} MiB.` : getStderrTail(result);
      throw new Refusal(
        'conflict',
        `The diff can't be shown. ${explanation}\nLook for yourself with \`usher run ${address} -- bash\`.`,
      );
    },

    run: (repo, { address, isUnsandboxed }, command) =>
      inTurn(repo, address, () => {
        // Setup writes its own path into what it makes, such as a virtualenv, so it must be the one that runs see.
        const source = sandbox.workspace(repo.team, address);
        const target = isUnsandboxed ? source : WORKSPACE;
        return runCommand(sandbox, command, {
          command: ['/bin/sh', '-c', command.line],
          cwd: join(target, repo.project),
          signal: repo.signal,
          mounts: [
            { source, target, writable: true },
            { source: sandbox.home(repo.team, address), target: SANDBOX_HOME, writable: true },
          ],
        });
      }),
  };
}

function refuseFailedBundle({ project }: Repo, branch: string, result: SandboxResult): void {
  if (result.ended === 'overflow') throw createOversizedPushError(`over ${REPO_LIMITS.pushBytes / MiB} MiB`);
  if (result.ended === 'timeout') throw new Refusal('timeout', 'Bundling the branch took too long. Push it in parts.');
  if (result.code === SCRIPT_EXIT.noClone) {
    throw new Refusal('not-found', `Your workspace has no clone of "${project}". Use working_fetch to get one.`);
  }
  if (result.code === SCRIPT_EXIT.noCommit) throw createApprovedCommitError();
  const said = result.stderr.toString();
  if (result.code === SCRIPT_EXIT.noBranch && !/^(error|fatal): /m.test(said)) {
    throw new Refusal(
      'not-found',
      `Your clone has no such branch. ${formatUnknownValue('branch', branch, splitNonEmptyLines(said))}`,
    );
  }
  if (result.code !== 0) throw createCorruptBundleError(getStderrTail(result));
}
