// Shell scripts for throwaway sandboxes. Whatever an agent has planted in a clone can act only in there, and all that
// these scripts print is treated as the agent's own word. Names reach them as arguments, never as part of their text.

export const SCRIPT_EXIT = { noClone: 70, noBranch: 71, noCommit: 72 } as const;

/** Settings from the environment outrank the clone's own, so that a stray hook doesn't break a transfer. */
export const GIT_VARIABLES = {
  GIT_CONFIG_COUNT: '2',
  GIT_CONFIG_KEY_0: 'core.hooksPath',
  GIT_CONFIG_VALUE_0: '/dev/null',
  GIT_CONFIG_KEY_1: 'core.fsmonitor',
  GIT_CONFIG_VALUE_1: 'false',
  GIT_NO_REPLACE_OBJECTS: '1',
  LC_ALL: 'C',
};

/** Takes the clone's folder. A clone counts only once its first checkout is done. */
export const EXISTS = `[ -e "$1/.git" ] && [ ! -e "$1/.git/usher-new" ] || exit ${SCRIPT_EXIT.noClone}`;

/** Defines a function that deletes the lock files below Git directories. It skips the loose objects, which have none. */
const REMOVE_LOCKS = `remove_locks() {
  find "$@" -path '*/objects/[0-9a-f][0-9a-f]' -prune -o -type f \\
    \\( -name '*.lock' -o -name packed-refs.new -o -name gc.pid \\) -exec rm -f {} + 2>/dev/null || :
}`;

/** Takes the clone's directory and the workspace. It unlocks each repository at its top, then ends as `EXISTS` does. */
export const UNLOCK = `${REMOVE_LOCKS}
remove_locks "$2"/*/.git/ "$2/.git/"
rm -f "$HOME/.gitconfig.lock" || :
${EXISTS}`;

/** Takes the clone's directory, a branch, and a commit id that replaces it unless empty. It sets `tip` to the commit. */
const FIND_TIP = `${EXISTS}
cd "$1"
tip=$(git rev-parse -q --verify "\${3:-refs/heads/$2}^{commit}") || {
  [ -z "$3" ] || exit ${SCRIPT_EXIT.noCommit}
  git for-each-ref --count=200 --sort=-committerdate --format='%(refname:lstrip=2)' refs/heads >&2
  exit ${SCRIPT_EXIT.noBranch}
}`;

/** Takes the arguments of `FIND_TIP`, and prints the commit. */
export const RESOLVE = `${FIND_TIP}
echo "$tip"`;

/** Takes the arguments of `FIND_TIP`, reads commits that the host has, and prints a bundle of the rest. */
export const BUNDLE = `${FIND_TIP}
had=$(git rev-list --no-walk=unsorted --ignore-missing --remotes=origin --stdin)
printf '# v2 git bundle\\n%s refs/heads/%s\\n\\n' "$tip" "$2"
exec git pack-objects -q --revs --thin --delta-base-offset --stdout <<END
$tip
--not
$had
END`;

/**
 * Takes the folder, the target's name, the object format, and a name and an address to commit under. It prints whether
 * the clone is new, then the refs that it has. It reads three lists, each ended by an empty line (refs to delete, refs
 * to set, the commits at which a shallow history ends), and then a pack, if there is anything to set.
 *
 * The agent may be running, so it removes only locks that a killed run of this script must have left.
 */
export const UNBUNDLE = `${REMOVE_LOCKS}
if [ ! -e "$1/.git" ] || [ -e "$1/.git/usher-new" ]; then
  mkdir -p "$1/.git"
  cd "$1"
  : >.git/usher-new
  remove_locks .git/
  git init -q --template= --object-format="$3" --initial-branch="$2"
  git config remote.origin.url use-working_push-and-working_fetch
  git config remote.origin.fetch '+refs/heads/*:refs/remotes/origin/*'
  git config user.name "$4"
  git config user.email "$5"
  echo new
else
  cd "$1"
  echo old
fi
[ ! -e .git/usher-fetching ] || remove_locks .git/refs/remotes/origin .git/packed-refs.lock .git/packed-refs.new
trap 'rm -f .git/usher-fetching' EXIT
: >.git/usher-fetching
git for-each-ref --format='%(refname) %(objectname)' refs/remotes/origin
echo
list() {
  lines=
  while IFS= read -r line && [ -n "$line" ]; do lines="$lines$line
"; done
}
list; deleted=$lines
list; updated=$lines
list; [ -z "$lines" ] || printf %s "$lines" >.git/shallow
[ -z "$deleted" ] || printf %s "$deleted" | git update-ref --no-deref --stdin
if [ -n "$updated" ]; then
  git index-pack --stdin --fix-thin >/dev/null
  printf %s "$updated" | git update-ref --no-deref --stdin
fi
if [ -e .git/usher-new ]; then
  git checkout -q -B "$2" --track "refs/remotes/origin/$2"
  rm .git/usher-new
fi`;

/** Takes the folder and the target's name. A scratch index lets it show new files without changing the clone. */
export const DIFF = `${EXISTS}
cd "$1"
mkdir /tmp/objects
cp -p .git/index /tmp/index
export GIT_INDEX_FILE=/tmp/index GIT_OBJECT_DIRECTORY=/tmp/objects GIT_ALTERNATE_OBJECT_DIRECTORIES="$1/.git/objects"
git add --intent-to-add .
exec git diff --no-color --no-ext-diff --no-textconv --merge-base "refs/remotes/origin/$2" --`;

/** Takes a folder, a commit, the target's name and tip, the object format and the folder of the host's objects. */
export const CHECK_OUT = `
git init -q --template= --object-format="$5" --initial-branch="$3" "$1"
cd "$1"
echo "$6" >.git/objects/info/alternates
[ -z "$7" ] || printf %s "$7" >.git/shallow
git update-ref --stdin
git update-ref "refs/remotes/origin/$3" "$4"
git checkout -q -B "$3" "$2"`;

/**
 * Takes the folder of the target's scripts, and a command line. The scripts are put in place just before it runs, when
 * no other process is left to change them, and by the system's own `cp`, whatever the project's PATH is.
 */
export const GATE = `command -p cp -R --remove-destination --preserve=mode "$1/." . && exec /bin/sh -c "$2"`;

/** Takes a folder, and empties it even if what ran there took the permissions away. */
export const EMPTY = `chmod -R u+rwx "$1" || :; find "$1" -mindepth 1 -delete`;

export function toShellCommand(script: string, ...args: string[]): string[] {
  return ['/bin/sh', '-ec', script, 'sh', ...args];
}
