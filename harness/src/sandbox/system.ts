import { accessSync, constants, existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import type { Mount } from '#bus/ports/sandbox.ts';

export const SYSTEM_PATH = '/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin';

export const SYSTEM_DIRECTORIES = ['/usr', '/bin', '/sbin', '/lib', '/lib32', '/lib64', '/libx32', '/nix/store'];

/** What programs need of /etc. The rest, with its passwords, keys and registry tokens, stays out. */
export const SHARED_ETC =
  /^(alternatives|ld\.so\.cache|ld-musl-.*|localtime|os-release|protocols|services|terminfo|fonts|mime\.types|ca-certificates|crypto-policies|java.*|python3.*)$/;

/** The public parts of folders that also hold private keys. */
export const CERTIFICATES = [
  '/etc/ssl/certs',
  '/etc/ssl/cert.pem',
  '/etc/ssl/openssl.cnf',
  '/etc/pki/tls/certs',
  '/etc/pki/tls/cert.pem',
  '/etc/pki/ca-trust',
];

/** Where a system-wide npm keeps its registry tokens. */
export const SYSTEM_SECRETS = ['/usr/etc/npmrc', '/usr/local/etc/npmrc'];

export function isBelow(path: string, directory: string): boolean {
  return path.startsWith(directory.endsWith('/') ? directory : `${directory}/`);
}

export function isSystem(path: string): boolean {
  return SYSTEM_DIRECTORIES.some((directory) => isBelow(path, directory));
}

/** A path without its links, if it exists. */
export function findRealPath(path: string): string | undefined {
  return existsSync(path) ? realpathSync.native(path) : undefined;
}

/** Where a shell would find a program. Relative entries are skipped: the daemon's own folder means nothing. */
export function findProgram(name: string, path = ''): string | undefined {
  const candidates = path.split(':').filter(isAbsolute);
  return candidates.map((directory) => join(directory, name)).find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/**
 * What a Node from outside the system's folders needs in order to run as `AT/bin/node`. Its prefix may be a home folder
 * or `~/.local`, so only Node's own parts of that are mounted.
 */
export function listRuntimeMounts(node: string, at: string): Mount[] {
  const prefix = dirname(dirname(node));
  const libraries = node === process.execPath ? listLibraryDirectories() : [];
  const parts = basename(dirname(node)) === 'bin' ? ['lib/node_modules/npm', 'include/node'] : [];
  const beside = [...parts.map((part) => join(prefix, part)).filter((path) => existsSync(path)), ...libraries];
  const targetOf = (path: string) => (isBelow(path, prefix) ? join(at, path.slice(prefix.length)) : path);
  return [
    { source: node, target: `${at}/bin/node` },
    ...beside.map((source) => ({ source, target: targetOf(source) })),
  ];
}

/** Conda's and Homebrew's Node are linked against libraries of their own. */
function listLibraryDirectories(): string[] {
  const libraries = readFileSync('/proc/self/maps', 'utf8').match(/\/.*\.so(\.[\d.]+)?$/gm) ?? [];
  return [...new Set(libraries.filter((path) => !isSystem(path)).map(dirname))];
}
