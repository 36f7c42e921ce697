import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import type { Sandbox } from '#bus/ports/sandbox.ts';
import type { Workspaces } from '#bus/ports/workspaces.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { KiB } from '#bus/protocol/limits/core.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { EMPTY, GIT_VARIABLES, toShellCommand } from './clone-scripts.ts';
import { splitNonEmptyLines } from './mirror.ts';

const LINES_SHOWN = 8;

/**
 * Takes a time in seconds. It prints the size, whether anything is newer, and then a line for each kind of work that
 * would be lost. A commit is safe only if the host's own refs lead to it: a clone's `origin/` may be out of date.
 */
const INSPECT = `
cd /agent
du -sk . | cut -f1
[ -z "$(find . -newermt "@$1" -print -quit)" ] && echo old || echo recent
export GIT_OPTIONAL_LOCKS=0
some() { found=$("$@") && [ -z "$found" ] || echo "$name has $what"; }
[ ! -d home ] || { name='its home'; what='a Git repository'; some find home -name .git -print -quit; }
for path in workspace/* workspace/.[!.]* workspace/..?*; do
  [ -e "$path" ] || continue
  name=\${path#workspace/}
  mirror="/repos/$name.git"
  if [ ! -d "$path/.git" ] || [ ! -d "$mirror" ]; then
    echo "$name is in no project's clone"
    continue
  fi
  git --git-dir="$mirror" for-each-ref --format='^%(objectname)' >/tmp/safe
  inside() { GIT_ALTERNATE_OBJECT_DIRECTORIES="$mirror/objects" git -C "$path" "$@"; }
  hidden() { inside ls-files -v | grep -m1 '^[a-zS]' || :; }
  what='changes that are not committed'; some inside status --porcelain --untracked-files=normal
  what='files whose changes Git is told to overlook'; some hidden
  what='commits or a stash that were not pushed'; some inside rev-list -1 --exclude=refs/remotes/\\* --all --stdin </tmp/safe
  what='a repository inside it'; some find "$path" -mindepth 2 -name .git -print -quit
done`;

const listSubdirectories = (path: string) =>
  existsSync(path) ? readdirSync(path, { withFileTypes: true }).flatMap((it) => (it.isDirectory() ? it.name : [])) : [];

/** Only the host writes down to an address's own folder. Below that, everything is done from a sandbox. */
export function createWorkspacesAdapter(sandbox: Sandbox, directories: { agents: string; repos: string }): Workspaces {
  const directoryOf = (team: string, address: string) => {
    const [role = '', thread = '_'] = address.split(':');
    return join(directories.agents, team, role, thread);
  };

  return {
    listAddresses: (team) =>
      listSubdirectories(join(directories.agents, team)).flatMap((role) =>
        listSubdirectories(join(directories.agents, team, role)).map((thread) =>
          thread === '_' ? role : `${role}:${thread}`,
        ),
      ),

    async inspect(team, address, since, signal) {
      const repos = join(directories.repos, team);
      const { code, stdout, isCut } = await sandbox.run({
        command: toShellCommand(INSPECT, String(since / 1000)),
        mounts: [
          { source: directoryOf(team, address), target: '/agent' },
          ...(existsSync(repos) ? [{ source: repos, target: '/repos' }] : []),
        ],
        env: GIT_VARIABLES,
        timeoutMs: REPO_LIMITS.transferMs,
        signal,
      });
      const [kib, age, ...unpushed] = splitNonEmptyLines(stdout.toString());
      if (code !== 0 || isCut) unpushed.unshift('not all of it could be read');
      return { bytes: Number(kib) * KiB || 0, isRecent: age === 'recent', unpushed: unpushed.slice(0, LINES_SHOWN) };
    },

    async remove(team, address) {
      // Moved away first, so that no run ever finds half a clone. No team's name begins with a dot.
      const bin = join(directories.agents, '.pruned', team);
      mkdirSync(bin, { recursive: true, mode: 0o700 });
      renameSync(directoryOf(team, address), join(mkdtempSync(`${bin}/`), 'agent'));
      const mounts = [{ source: bin, target: '/pruned', writable: true }];
      const { code } = await sandbox.run({ command: toShellCommand(EMPTY, '/pruned'), mounts });
      if (code !== 0) throw new Refusal('unavailable', `What ${address} had is in ${bin}, and could not be removed.`);
    },
  };
}
