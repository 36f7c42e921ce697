import { rm, rmdir } from 'node:fs/promises';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';
import { findBubblewrap, planSandbox } from './bubblewrap.ts';
import { createSandboxError, SupervisedProcess } from './child-process.ts';
import type { LaunchHost } from './process-environment.ts';
import { OutputTail } from './streams.ts';
import { SYSTEM_PATH } from './system.ts';

const MOUNT_POINT = '/target';
/** It retries, since a process that is about to end may still create files. */
const EMPTY_SCRIPT = `for attempt in 1 2 3; do chmod -R u+rwx ${MOUNT_POINT}; find ${MOUNT_POINT} -mindepth 1 -delete && break; done`;

export interface RemovalOptions {
  /** Whether a sandboxed process had write access to anything below the directory. */
  isSandboxWritable: boolean;
  /** The PATH on which bubblewrap is found. */
  searchPath: string | undefined;
}

/**
 * Removes `directory` recursively. Only the host may be able to write its parent.
 *
 * A live process can replace a subdirectory with a symbolic link during the traversal, and the daemon can't know that
 * none is left: the process of `usher run` is a child of the CLI. So a sandbox-writable directory is emptied from a
 * sandbox in which no other host path is writable, and the host makes one `rmdir` call.
 */
export async function removeDirectory(site: LaunchHost, directory: string, options: RemovalOptions): Promise<void> {
  if (!options.isSandboxWritable) return rm(directory, { recursive: true, force: true });
  const plan = planSandbox(findBubblewrap(options.searchPath), site.inside, {
    command: ['/bin/sh', '-c', EMPTY_SCRIPT],
    cwd: '/',
    env: { PATH: SYSTEM_PATH },
    mounts: [{ source: directory, target: MOUNT_POINT, writable: true }],
    hidden: [],
  });
  const child = new SupervisedProcess(plan, ['ignore', 'ignore', 'pipe']);
  const stderr = new OutputTail(LAUNCH_LIMITS.lastErrors);
  child.process.stderr?.on('data', stderr.push);
  await child.stop(LAUNCH_LIMITS.removeMs);
  const { isUnstarted } = await child.ended;
  if (isUnstarted) throw createSandboxError(`${stderr.bytes}`);
  await rmdir(directory);
}
