import { existsSync, lstatSync, readdirSync, readlinkSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { type Mount, SANDBOX_HOME, type SpawnPlan } from '#bus/ports/sandbox.ts';
import { appendFix, Refusal } from '#bus/protocol/errors.ts';
import { FIRST_INPUT_FD, PARENT_LIVENESS_FD, STATUS_FD } from './child-process.ts';
import {
  CERTIFICATES,
  findProgram,
  findRealPath,
  isBelow,
  isSystem,
  listRuntimeMounts,
  SHARED_ETC,
  SYSTEM_DIRECTORIES,
  SYSTEM_SECRETS,
} from './system.ts';

/** usher's own programs, inside a sandbox. */
export const USHER_MOUNT = { bin: '/opt/usher/bin', inside: '/opt/usher/inside', node: '/opt/usher/node' };

/** One sandbox, with every path as it is inside, except the sources of mounts and what is hidden. */
export interface SandboxSpec {
  command: readonly string[];
  cwd: string;
  env: Readonly<Record<string, string>>;
  mounts: readonly Mount[];
  hidden: readonly string[];
}

const ISOLATION = [
  ...['--unshare-all', '--unshare-user', '--disable-userns', '--die-with-parent', '--new-session'],
  // Without this, root keeps its capabilities.
  ...['--cap-drop', 'ALL'],
  ...['--uid', '1000', '--gid', '1000', '--hostname', 'sandbox', '--clearenv'],
  ...['--proc', '/proc', '--dev', '/dev', '--tmpfs', '/tmp', '--tmpfs', SANDBOX_HOME, '--symlink', '/tmp', '/var/tmp'],
];

const SHELL = existsSync('/bin/bash') ? '/bin/bash' : '/bin/sh';

const FILES = [
  ['/etc/passwd', '0644', `agent:x:1000:1000:agent:${SANDBOX_HOME}:${SHELL}\n`],
  ['/etc/group', '0644', 'agent:x:1000:\n'],
  ['/etc/hosts', '0644', '127.0.0.1 localhost sandbox\n::1 localhost\n'],
  [
    `${USHER_MOUNT.bin}/usher`,
    '0755',
    `#!/bin/sh\nexec ${USHER_MOUNT.bin}/node ${USHER_MOUNT.inside}/usher.mjs "$@"\n`,
  ],
] as const;

/** What a sandbox is needed for. `sandbox: none` is an alternative only for a role without a clone. */
export type SandboxPurpose = 'role' | 'repositories';

/** @throws `unavailable`, with the remedy that applies to `purpose` on this platform */
export function findBubblewrap(path: string | undefined, purpose: SandboxPurpose = 'role'): string {
  const found = findProgram('bwrap', path);
  if (found) return found;
  const [cause, remedy] =
    process.platform === 'linux'
      ? ['and `bwrap` is not on the PATH', 'Install it, as with `sudo apt-get install bubblewrap`']
      : ['which runs only on Linux', 'Use a Linux machine or VM'];
  const scope = 'clones, pushes, gates and the pruning of workspaces run in a sandbox for every role';
  const [context, alternative] =
    purpose === 'role'
      ? ['', ', or give the role `sandbox: none` to run it with all of your own power']
      : [`Repositories need Linux: ${scope}. `, ''];
  const detail = `${context}The sandbox needs bubblewrap, ${cause}.`;
  throw appendFix(
    new Refusal('unavailable', detail, { reason: 'bubblewrap-missing', purpose }),
    `${remedy}${alternative}.`,
  );
}

/** @param inside the folder on the host with the code that runs in a sandbox */
export function planSandbox(bwrap: string, inside: string, spec: SandboxSpec): SpawnPlan {
  const hidden = [...SYSTEM_SECRETS, ...spec.hidden].flatMap((path) => findRealPath(path) ?? []);
  const system = listSystemMounts();
  const node = listNodeMounts(hidden);
  const mounts = [{ source: inside, target: USHER_MOUNT.inside }, ...node.mounts, ...spec.mounts];
  checkMounts(mounts);
  const options = [
    ...ISOLATION,
    ...['--json-status-fd', `${STATUS_FD}`, '--sync-fd', `${PARENT_LIVENESS_FD}`],
    ...system.links,
    ...node.links,
    ...FILES.flatMap(([path, mode], i) => ['--perms', mode, '--file', `${FIRST_INPUT_FD + 1 + i}`, path]),
    // Outer folders go first, so that none covers a mount below it.
    ...[...system.mounts, ...mounts]
      .sort((a, b) => a.target.length - b.target.length)
      .flatMap((mount) => toBindArgs(mount, hidden)),
    ...['--remount-ro', '/', '--chdir', spec.cwd],
    ...Object.entries(spec.env).flatMap(([name, value]) => ['--setenv', name, value]),
  ];
  if (options.some((option) => option.includes('\0'))) {
    throw new Refusal('invalid-request', 'A path or a variable for the sandbox holds a NUL character. Take it out.');
  }
  // Options go by a descriptor and the environment is empty, since both can be read in /proc, inside and out.
  return {
    isSandboxed: true,
    program: bwrap,
    args: ['--args', `${FIRST_INPUT_FD}`, '--', ...spec.command],
    cwd: '/',
    env: {},
    inputs: [`${options.join('\0')}\0`, ...FILES.map(([, , text]) => text)],
  };
}

function listSystemMounts(): { mounts: Mount[]; links: string[] } {
  const etc = readdirSync('/etc').flatMap((name) => (SHARED_ETC.test(name) ? `/etc/${name}` : []));
  const mounts: Mount[] = [];
  const links: string[] = [];
  for (const path of [...SYSTEM_DIRECTORIES, ...etc, ...CERTIFICATES]) {
    const real = findRealPath(path);
    if (!real) continue;
    // A link is much cheaper to make than a mount.
    if (lstatSync(path).isSymbolicLink() && isSystem(real)) {
      links.push('--symlink', SYSTEM_DIRECTORIES.includes(path) ? readlinkSync(path) : real, path);
    } else mounts.push({ source: path, target: path });
  }
  return { mounts, links };
}

function listNodeMounts(hidden: readonly string[]): { mounts: Mount[]; links: string[] } {
  const node = process.execPath;
  const link = (name: string, to: string) => ['--symlink', to, `${USHER_MOUNT.bin}/${name}`];
  const isMasked = hidden.some((path) => isSystem(path) && isBelow(node, path));
  if (isSystem(node) && !isMasked) return { mounts: [], links: link('node', node) };
  const mounts = listRuntimeMounts(node, USHER_MOUNT.node);
  const npm = mounts.find(({ target }) => target.endsWith('/npm'));
  const tools = npm ? ['npm', 'npx'].flatMap((name) => link(name, `${npm.target}/bin/${name}-cli.js`)) : [];
  return { mounts, links: [...link('node', `${USHER_MOUNT.node}/bin/node`), ...tools] };
}

function checkMounts(mounts: readonly Mount[]): void {
  for (const { source, target } of mounts) {
    if (!findRealPath(source)) {
      throw new Refusal(
        'unavailable',
        `${source} can't be mounted, since it isn't there. Make it, or mend usher.yaml.`,
      );
    }
    // bubblewrap makes the mount point while the host is still in its reach, and would follow an agent's link.
    const outer = mounts.find((other) => other.writable && isBelow(target, other.target));
    if (outer || /^\/((proc|run|opt|home)\/?)?$/.test(target)) {
      throw new Refusal('invalid-request', `Nothing can be mounted at ${target}, which the sandbox uses itself.`);
    }
  }
}

/** A mount, with an empty folder or file over each hidden path below it. */
function toBindArgs({ source, target, writable }: Mount, hidden: readonly string[]): string[] {
  const real = findRealPath(source) ?? source;
  const below = [...new Set(hidden)].filter((path) => isBelow(path, real));
  const masks = below
    .filter((path) => !below.some((other) => isBelow(path, other)))
    .flatMap((path) => [
      ...(statSync(path).isDirectory() ? ['--tmpfs'] : ['--ro-bind', '/dev/null']),
      join(target, path.slice(real.length)),
    ]);
  return [writable ? '--bind' : '--ro-bind', real, target, ...masks];
}
