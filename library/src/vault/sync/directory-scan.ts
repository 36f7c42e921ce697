import type { Layout, LibraryProblem } from '#bus/ports/library.ts';
import { checkCount } from '../mapping/listing.ts';
import { type IgnoreFilters, readIgnoreFilters } from '../privacy/obsidian-filters.ts';
import { PrivacyPolicy } from '../privacy/policy.ts';
import { walkVault } from './walk.ts';

export interface DirectoryScan {
  /** The notes and the template settings, withheld or not. */
  paths: string[];
  /** For each entry of `exclude` that matches no note, a directory, link or other file that it does match. */
  excludedOtherPaths: string[];
  settings: Map<string, IgnoreFilters>;
  policy: PrivacyPolicy;
  /** The members of `paths` that `policy` withholds. */
  withheldPaths: Set<string>;
  /** None is about a withheld path. */
  problems: LibraryProblem[];
}

/** Lists a library's directory, and applies the rules that depend on paths alone. It does not enter `avoid`. */
export async function scanDirectory(root: string, layout: Layout, avoid?: string): Promise<DirectoryScan> {
  const { paths, otherPaths, problems } = walkVault(root, avoid);
  checkCount(paths.length);
  const settings = readIgnoreFilters(root, otherPaths);
  const policy = await PrivacyPolicy.create(layout, settings, [...paths, ...problems.map(({ path }) => path)]);
  // Settings are hidden files, which are never served, and the template rule needs their content.
  const withheldPaths = new Set(paths.filter((path) => policy.getFileVerdict(path).reason && !path.endsWith('.json')));

  const excludedOtherPaths: string[] = [];
  const entryCount = new Set(layout.exclude).size;
  for (const path of otherPaths) {
    const matchedCount = policy.matchedExclusions.size;
    if (matchedCount === entryCount) break;
    if (/(^|\/)\./.test(path)) continue;
    policy.getFileVerdict(path);
    if (policy.matchedExclusions.size > matchedCount) excludedOtherPaths.push(path);
  }
  const visibleProblems = problems.filter(({ path }) => !policy.getFileVerdict(path).reason);
  return { paths, excludedOtherPaths, settings, policy, withheldPaths, problems: visibleProblems };
}
