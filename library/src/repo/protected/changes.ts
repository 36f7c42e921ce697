import { join } from 'node:path';
import { setImmediate as yieldToEventLoop } from 'node:timers/promises';
import type { CommitRange, ProtectionRules, Repo } from '#bus/ports/repos.ts';
import { quoteShellWord } from '#bus/protocol/format.ts';
import { MiB } from '#bus/protocol/limits/core.ts';
import type { ProjectMirror } from '../mirror.ts';
import { createDefaultMatcher, foldPath } from './defaults.ts';
import { type GateCalls, traceGateCalls } from './gate-calls.ts';
import { findSettingsExtractor, hasManifestName, type SettingsExtractor } from './manifests.ts';
import {
  type GlobCompiler,
  listPathPrefixes,
  MAX_PATH_LENGTH,
  readBlobTexts,
  SourceTree,
  SYMLINK_MODE,
} from './source-tree.ts';

const ABSENT_MODE = '000000';
const SUBMODULE_MODE = '160000';
/** A path with more aliases than this is protected without further analysis. */
const MAX_ALIASES = 256;
/** A change that adds, removes or retargets more symbolic links than this has them all protected. */
const MAX_CHANGED_LINKS = 100;
/** Manifests past this count in one change, or past this total length, are protected as a whole. */
const MAX_CHANGED_MANIFESTS = 1000;
const MAX_PARSED_LENGTH = 8 * MiB;
const PATHS_PER_TIME_SLICE = 500;

interface ChangedPath {
  path: string;
  /** The mode and object id before the change, and after it. */
  versions: { mode: string; id: string }[];
}

/** `true` if any change to a path is protected, `false` if none is, or else what extracts a manifest's protected part. */
type Protection = boolean | SettingsExtractor;

/**
 * Returns the protected paths that differ between `base` and `commit`. A rename counts under both names. What the gates
 * call is read from `base`, so a commit has no say in what is protected.
 */
export async function listProtectedChanges(
  mirror: ProjectMirror,
  repo: Repo,
  { base, commit }: CommitRange,
  rules: ProtectionRules,
): Promise<string[]> {
  const changes = await listChangedPaths(mirror, repo, base, commit);
  if (changes.length === 0) return [];
  const { default: picomatch } = await import('picomatch');
  const compileGlob: GlobCompiler = (pattern) => {
    const isMatch = picomatch(pattern, { dot: true, nonegate: true, flags: 's' });
    return (path) => isMatch(path);
  };
  const baseTree = await SourceTree.load(mirror, repo, base, compileGlob);
  const commandLines = rules.commands.map((line) => (baseTree.entries.has(join(line)) ? quoteShellWord(line) : line));
  const calls = await traceGateCalls(baseTree, commandLines);
  const getProtection = createClassifier(rules, calls, compileGlob);
  const listAliases = createAliasLister(baseTree);
  const isLink = ({ versions }: ChangedPath) => versions.some(({ mode }) => mode === SYMLINK_MODE);
  const linkCount = changes.filter(isLink).length;
  const trees = linkCount > 0 ? [baseTree, await SourceTree.load(mirror, repo, commit, compileGlob)] : [];

  const protectedPaths = new Set<string>();
  const manifests: (ChangedPath & { extractSettings: SettingsExtractor })[] = [];
  for (const [index, change] of changes.entries()) {
    if (isLink(change) || index % PATHS_PER_TIME_SLICE === 0) await yieldToEventLoop();
    const { path } = change;
    const pathsBelow = isLink(change) ? linkCount <= MAX_CHANGED_LINKS && listPathsThroughLink(trees, path) : [];
    const aliases = pathsBelow && listAliases([path, ...pathsBelow]);
    if (!aliases) {
      if (getProtection(path, true)) protectedPaths.add(path);
      continue;
    }
    const isSubmodule = change.versions.some(({ mode }) => mode === SUBMODULE_MODE);
    const holdsCalledFile = isSubmodule && [...calls.paths].some((called) => called.startsWith(`${path}/`));
    for (const alias of aliases) {
      const protection = getProtection(alias, holdsCalledFile);
      if (protection === false) continue;
      const isComparable =
        isContentChange(change) && hasManifestName(alias) && manifests.length < MAX_CHANGED_MANIFESTS;
      if (protection !== true && isComparable) {
        manifests.push({ ...change, extractSettings: protection });
      } else protectedPaths.add(path);
    }
  }

  const ids = manifests.flatMap(({ versions }) => versions.flatMap(({ mode, id }) => (mode === ABSENT_MODE ? [] : id)));
  const texts = readBlobTexts(mirror, repo, ids);
  let parsedLength = 0;
  try {
    for (const { path, versions, extractSettings } of manifests) {
      const settings: (string | undefined)[] = [];
      for (const { mode } of versions) {
        const text = mode === ABSENT_MODE ? '' : (await texts.next()).value;
        parsedLength += text?.length ?? 0;
        settings.push(serializeSettings(parsedLength > MAX_PARSED_LENGTH ? undefined : text, extractSettings, calls));
      }
      if (settings[0] === undefined || settings[0] !== settings[1]) protectedPaths.add(path);
    }
  } finally {
    await texts.return(undefined);
  }
  return changes.map(({ path }) => path).filter((path) => protectedPaths.has(path));
}

async function listChangedPaths(
  mirror: ProjectMirror,
  repo: Repo,
  base: string,
  commit: string,
): Promise<ChangedPath[]> {
  const raw = await mirror.git(repo, [
    'diff-tree',
    '-r',
    '-z',
    '--no-renames',
    '--ignore-submodules=none',
    base,
    commit,
  ]);
  return [...raw.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]*)\0/g)].map(
    ([, oldMode = '', newMode = '', oldId = '', newId = '', path = '']) => ({
      path,
      versions: [
        { mode: oldMode, id: oldId },
        { mode: newMode, id: newId },
      ],
    }),
  );
}

/** Whether a regular file was added, deleted, or edited with its mode unchanged. */
function isContentChange({ versions }: ChangedPath): boolean {
  const modes = new Set(versions.map(({ mode }) => mode).filter((mode) => mode !== ABSENT_MODE));
  return modes.size === 1 && [...modes].every((mode) => mode.startsWith('100'));
}

/** Returns undefined for a manifest that is too large or doesn't parse, which is then protected as a whole. */
function serializeSettings(text: string | undefined, extract: SettingsExtractor, calls: GateCalls): string | undefined {
  try {
    return text === undefined ? undefined : JSON.stringify(extract(text, calls.words));
  } catch {
    return undefined;
  }
}

/** The classifier's `isDefault` makes it treat `path` as protected by default, so that only a `!` entry exempts it. */
function createClassifier({ paths, entries }: ProtectionRules, calls: GateCalls, compileGlob: GlobCompiler) {
  const matchesDefault = createDefaultMatcher(calls.words);
  const namedPaths = new Set(paths.map(foldPath));
  const calledPaths = new Set([...calls.paths].map(foldPath));
  const calledPatterns = [...calls.patterns].map((pattern) => compileGlob(foldPath(pattern)));
  // As in .gitignore, the last entry that matches decides, and one with no slash before its end matches at any depth.
  const overrides = entries.toReversed().map((entry) => {
    const pattern = foldPath(entry).replace(/^!/, '').replace(/\/+$/, '');
    const anchored = pattern.includes('/') ? pattern.replace(/^\.?\//, '') : `**/${pattern}`;
    return { isProtected: !entry.startsWith('!'), matches: compileGlob(anchored) };
  });
  return (path: string, isDefault: boolean): Protection => {
    if (path.length > MAX_PATH_LENGTH) return true;
    const folded = foldPath(path);
    const prefixes = listPathPrefixes(folded);
    const override = overrides.find(({ matches }) => prefixes.some(matches));
    if (override) return override.isProtected;
    const isCalled = calledPaths.has(folded) || calledPatterns.some((matches) => matches(folded));
    if (isDefault || isCalled || matchesDefault(folded) || prefixes.some((prefix) => namedPaths.has(prefix)))
      return true;
    return findSettingsExtractor(folded) ?? false;
  };
}

/** The lister returns `paths` with every other path by which the links of `tree` reach them, or undefined if too many. */
function createAliasLister(tree: SourceTree) {
  const linksByTarget = new Map<string, string[]>();
  for (const [link, target] of tree.linkTargets) {
    // A link to one of its own parents gives endless aliases, and no new file name.
    if (target === undefined || target === '.' || link.startsWith(`${target}/`)) continue;
    const links = linksByTarget.get(target) ?? [];
    links.push(link);
    linksByTarget.set(target, links);
  }
  return (paths: string[]): Set<string> | undefined => {
    const aliases = new Set(paths);
    for (const path of linksByTarget.size > 0 ? aliases : []) {
      if (aliases.size > paths.length + MAX_ALIASES || path.length > MAX_PATH_LENGTH) return undefined;
      for (const prefix of listPathPrefixes(path)) {
        for (const link of linksByTarget.get(prefix) ?? []) aliases.add(link + path.slice(prefix.length));
      }
    }
    return aliases;
  };
}

/** Returns the paths that `link` provides as a directory in any of `trees`, or undefined if its target can't be told. */
function listPathsThroughLink(trees: SourceTree[], link: string): string[] | undefined {
  const paths: string[] = [];
  for (const { entries, linkTargets } of trees) {
    if (!linkTargets.has(link)) continue;
    const target = linkTargets.get(link);
    if (target === undefined || target === '.') return undefined;
    if (listPathPrefixes(target).some((prefix) => linkTargets.has(prefix))) return undefined;
    for (const path of entries.keys()) {
      if (!path.startsWith(`${target}/`)) continue;
      if (linkTargets.has(path)) return undefined;
      paths.push(join(link, path.slice(target.length)));
    }
  }
  return paths;
}
