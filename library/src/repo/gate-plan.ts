import { dirname, normalize } from 'node:path';
import type { CommitRange, Gate, Repo } from '#bus/ports/repos.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { quoteShellWord } from '#bus/protocol/format.ts';
import { REPO_LIMITS } from '#bus/protocol/limits/repos.ts';
import { quoteValue } from '#bus/protocol/suggestions.ts';
import { isRegular, listTreeEntries, type TreeEntry } from './files.ts';
import type { ProjectMirror } from './mirror.ts';

/** A word that a command line runs: its first, one after `;`, `&&`, `|` or `(`, or the one that a shell is given there. */
const RUN_WORD =
  /(?:^|[;&|(\n])\s*(?:(?:\w+=\S*|env|exec|time)\s+)*((?:\S*\/)?(?:ba|da|z)?sh\s+(?:-[abd-z]+\s+)*|(?:\.|source)\s+)?(?:"([^"]+)"|'([^']+)'|([^\s;&|)]+))/g;

/** Files that say what `npm test`, `make` and their like do, and those of CI. */
const RUNNER_SETTINGS =
  /(^|\/)(package\.json|\.npmrc|\.yarnrc(\.yml)?|(GNU)?[Mm]akefile|[Jj]ustfile|Rakefile|Taskfile\.ya?ml|pyproject\.toml|setup\.(cfg|py)|(tox|pytest)\.ini|noxfile\.py|Cargo\.toml|build\.(rs|gradle(\.kts)?)|pom\.xml|CMakeLists\.txt|(jest|vitest|playwright|eslint)\.config\.\w+|\.mocharc\.\w+|biome\.jsonc?|tsconfig\.json|\.gitlab-ci\.yml)$|^\.(github\/workflows|ci|circleci|cargo)\//;

/** Files that choose which test runner, and which release of it, `setup` installs. */
const DEPENDENCIES =
  /(^|\/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|(yarn|Cargo|poetry|uv)\.lock|requirements[\w-]*\.txt|go\.(mod|work)|Gemfile(\.lock)?)$/;

/** What a gate's script is likely to call. Only running it could tell for sure. */
const HELPERS = /\.((ba|z)?sh|mk)$|^(scripts?|ci)\//;

function isGlobEntry(entry: string): boolean {
  return !/^[/~$]|[\s;&|<>]/.test(entry) && /[/*?[{]|\.sh$/.test(entry);
}

/** What the team file's `gates` stand for, in their order, with each pattern's scripts in the order of their names. */
export async function planGates(
  mirror: ProjectMirror,
  repo: Repo,
  base: string,
  entries: readonly string[],
): Promise<Gate[]> {
  return entries.length === 0 ? [] : planGatesInTree(mirror, repo, await listTreeEntries(mirror, repo, base), entries);
}

/** Returns the first entry that `base` can run and `commit` could not, since it lacks a script or has a link for one. */
export async function findBrokenEntry(
  mirror: ProjectMirror,
  repo: Repo,
  { base, commit }: CommitRange,
  entries: readonly string[],
): Promise<string | undefined> {
  if (entries.length === 0) return undefined;
  const trees = await Promise.all([listTreeEntries(mirror, repo, base), listTreeEntries(mirror, repo, commit)]);
  const planOrGetFailedEntry = (tree: TreeEntry[]) =>
    planGatesInTree(mirror, repo, tree, entries).catch((error) => {
      if (error instanceof Refusal && error.details.entry !== undefined) return String(error.details.entry);
      throw error;
    });
  const [before, after] = await Promise.all(trees.map(planOrGetFailedEntry));
  if (typeof before !== 'object') return undefined;
  if (typeof after !== 'object') return after;
  // A command, or a script that an entry names exactly, stays in the plan without its script, and then always fails.
  const countScripts = (plan: Gate[], entry: string) =>
    plan.find(({ name }) => name === entry || name === normalize(entry))?.scripts.length ?? 0;
  return entries.find((entry) => countScripts(after, entry) < countScripts(before, entry));
}

async function planGatesInTree(
  mirror: ProjectMirror,
  repo: Repo,
  tree: TreeEntry[],
  entries: readonly string[],
): Promise<Gate[]> {
  const { default: picomatch } = await import('picomatch');
  const files = new Map(tree.map((entry) => [entry.path, entry]));
  const gates = new Map<string, Gate>();
  for (const entry of entries) {
    const exact = /[/.]/.test(entry) ? files.get(normalize(entry)) : undefined;
    if (!exact && !isGlobEntry(entry)) {
      gates.set(entry, {
        name: entry,
        line: entry,
        scripts: listScriptsRun(entry, files).map((file) => toGateScript(file, entry)),
      });
      continue;
    }
    const matches = picomatch(normalize(entry));
    const scripts = exact ? [exact] : tree.filter(({ path }) => matches(path));
    if (scripts.length === 0) {
      const next = `The human can commit a script, or mend \`gates\` in usher.yaml. For a file that \`setup\` makes, write "exec ${entry}".`;
      throw new Refusal(
        'not-configured',
        `The gate pattern ${quoteValue(entry)} matches nothing on the target branch. ${next}`,
        { reason: 'gate-unmatched', entry },
      );
    }
    if (gates.size + scripts.length > REPO_LIMITS.gates) {
      const next = 'The human can narrow `gates` in usher.yaml.';
      throw new Refusal('quota-exceeded', `${quoteValue(entry)} makes over ${REPO_LIMITS.gates} gates. ${next}`, {
        reason: 'too-many-gates',
        entry,
      });
    }
    for (const script of scripts) {
      gates.set(script.path, {
        name: script.path,
        scripts: [toGateScript(script, entry)],
        line: await buildScriptCommand(mirror, repo, script),
      });
    }
  }
  return [...gates.values()];
}

export async function filterGateInputs(entries: readonly string[], paths: readonly string[]): Promise<string[]> {
  const { default: picomatch } = await import('picomatch');
  const words = new Set(entries.flatMap((entry) => [entry, ...entry.split(/[\s;&|()<>='"]+/)]).map(normalize));
  const matches = picomatch(entries.filter(isGlobEntry).map(normalize));
  const scripts = [...words].filter((word) => word.endsWith('.sh') || entries.map(normalize).includes(word));
  const directories = new Set(scripts.map(dirname).filter((directory) => directory !== '.'));
  const isBeside = (path: string) => directories.has(dirname(path));
  const isOfAKind = (path: string) => [RUNNER_SETTINGS, DEPENDENCIES, HELPERS].some((kind) => kind.test(path));
  return paths.filter((path) => words.has(path) || matches(path) || isBeside(path) || isOfAKind(path));
}

function listScriptsRun(line: string, files: ReadonlyMap<string, TreeEntry>): TreeEntry[] {
  return [...line.matchAll(RUN_WORD)].flatMap(([, shell, ...forms]) => {
    const word = forms.find(Boolean) ?? '';
    // Without a slash, a first word is looked for on the PATH.
    return (shell || word.includes('/') ? files.get(normalize(word)) : undefined) ?? [];
  });
}

function toGateScript(file: TreeEntry, entry: string): Gate['scripts'][number] {
  if (isRegular(file)) return { path: file.path, blob: file.id, isExecutable: file.mode === '100755' };
  const next = 'The human can name the script itself under `gates` in usher.yaml.';
  throw new Refusal(
    'not-configured',
    `The gate ${quoteValue(file.path)} is a link, so a commit could redirect it. ${next}`,
    { reason: 'gate-is-link', entry },
  );
}

/** A script that was committed without its executable bit runs all the same, by its `#!` line or else by the shell. */
async function buildScriptCommand(mirror: ProjectMirror, repo: Repo, { path, id, mode }: TreeEntry): Promise<string> {
  const script = quoteShellWord(`./${path}`);
  if (mode === '100755') return `exec ${script}`;
  const interpreter = /^#!(.+)/.exec(await mirror.git(repo, ['cat-file', 'blob', id]))?.[1] ?? 'sh';
  return `exec ${interpreter.trim().split(/\s+/).map(quoteShellWord).join(' ')} ${script}`;
}
