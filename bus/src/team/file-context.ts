import { dirname, join, resolve } from 'node:path';
import * as z from 'zod';

/** Where a team file is, and whose it is. Its paths and defaults depend on these. */
export interface TeamFileContext {
  file: string;
  home: string;
  login: string;
}

function resolvePath(place: TeamFileContext, path: string): string {
  return path === '~' || path.startsWith('~/') ? join(place.home, path.slice(1)) : resolve(dirname(place.file), path);
}

/** A path on the host, relative to the team file or to `~`. */
export function createHostPathSchema(place: TeamFileContext) {
  return z
    .string()
    .min(1)
    .transform((path) => resolvePath(place, path));
}

/** A Git URL, or a path. As for Git, a colon before the first slash makes it a URL. */
export function createGitRemoteSchema(place: TeamFileContext) {
  return z
    .string()
    .min(1)
    .refine(
      (remote) => !/^(-|[^/]*::)/.test(remote),
      'Give a Git URL or a path. Options and remote helpers are not run.',
    )
    .transform((remote) => (/^[^/]+:/.test(remote) ? remote : resolvePath(place, remote)));
}
