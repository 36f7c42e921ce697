import type { Layout, WithholdingReason } from '#bus/ports/library.ts';
import { ROOT } from '#bus/protocol/library.ts';
import { getBaseName, getParentPath } from '../paths.ts';
import { findIgnoredPaths, type IgnoreFilters } from './obsidian-filters.ts';
import { compilePathMatcher, getPathKey, type PathMatcher } from './path-rules.ts';

/** `Private`, `_private`, `90 Private`, `Private notes`, `Private 1`, `Private copy` or `Private (keep out)`, but not `Private Ryan`. */
const PRIVATE_DIRECTORY = /^\P{L}*private(?:[ _-]?notes)?(?:[ _-]+copy)?(?: ?[([][^/]*[)\]])?\P{L}*$/u;
/** The defaults of Copilot, Smart Connections, ChatGPT MD and BMO. Smart Composer uses hidden directories. */
const CHAT_DIRECTORY = /(?:^|\/)(?:copilot-conversations|copilot\/memory|smart-chats|chatgpt_md\/chats|bmo\/history)$/;
const CONFLICT_COPY = new RegExp(
  [
    /[._]sync-conflict-\d{8}|_conflict-\d{8}-\d{6}|-\d{4}_(?:case)?conflict(?:\.md)?$/i.source,
    /[([][^()[\]]{0,200}(?:conflicted copy|sfconflict |# edit conflict |case conflict|sync conflict)/i.source,
    /[([]conflicted(?: \d+)?[)\]]|\[conflict(?: \d+)?\]|\(conflict \d{4}-/i.source,
  ].join('|'),
  'i',
);

export interface Verdict {
  reason?: WithholdingReason;
  /** The directory or note that `reason` applies to as a whole. */
  origin?: string;
  /** Whether an entry of `include` matches the path or one of its ancestors. */
  isIncluded?: boolean;
}

const SERVED: Verdict = {};

/**
 * Decides from paths what `exclude` and the defaults withhold. An entry of `include` overrides the defaults at and
 * above what it matches, but not those below it, and never `exclude`.
 */
export class PrivacyPolicy {
  /** The entries that have matched a path so far. */
  readonly matchedExclusions = new Set<string>();
  readonly matchedInclusions = new Set<string>();
  readonly #directories = new Map<string, Verdict>();

  private constructor(
    private readonly matchExclude: PathMatcher | undefined,
    private readonly matchInclude: PathMatcher | undefined,
    private readonly ignoredPaths: ReadonlySet<string>,
  ) {}

  static async create(
    { exclude, include = [] }: Layout,
    settings: ReadonlyMap<string, IgnoreFilters>,
    paths: readonly string[],
  ): Promise<PrivacyPolicy> {
    const compile = (entries: string[]) => (entries.length > 0 ? compilePathMatcher(entries) : undefined);
    return new PrivacyPolicy(await compile(exclude), await compile(include), findIgnoredPaths(settings, paths));
  }

  getFileVerdict(path: string): Verdict {
    const verdict = this.#applyRules(path, this.#getDirectoryVerdict(getParentPath(path)), undefined);
    if (verdict.reason || verdict.isIncluded || !this.ignoredPaths.has(path)) return verdict;
    return { reason: 'ignored', origin: getParentPath(path) === ROOT ? path : getParentPath(path) };
  }

  /** Whether an entry of `include` matches the note itself, which is what overrides a marker inside it. */
  isNoteIncluded(path: string): boolean {
    if (!this.matchInclude) return false;
    // A saved chat has its assistant's tag, so to include its directory must be enough.
    const isInChatDirectory = CHAT_DIRECTORY.test(getPathKey(getParentPath(path)));
    return this.matchInclude(getPathKey(path)).length > 0 || (isInChatDirectory && !this.getFileVerdict(path).reason);
  }

  #getDirectoryVerdict(directory: string): Verdict {
    let verdict = this.#directories.get(directory);
    if (!verdict) {
      const inherited = directory === ROOT ? SERVED : this.#getDirectoryVerdict(getParentPath(directory));
      verdict = this.#applyRules(directory, inherited, getDirectoryDefault(getPathKey(directory)));
      this.#directories.set(directory, verdict);
    }
    return verdict;
  }

  #applyRules(path: string, inherited: Verdict, directoryDefault: WithholdingReason | undefined): Verdict {
    if (this.matchExclude || this.matchInclude) {
      const key = getPathKey(path);
      const exclusions = this.matchExclude?.(key) ?? [];
      const inclusions = this.matchInclude?.(key) ?? [];
      for (const entry of exclusions) this.matchedExclusions.add(entry);
      for (const entry of inclusions) this.matchedInclusions.add(entry);
      if (inherited.reason === 'excluded') return inherited;
      if (exclusions.length > 0) return { reason: 'excluded', origin: path };
      if (inclusions.length > 0) return { isIncluded: true };
    }
    if (inherited.reason) return inherited;
    const reason = directoryDefault ?? (isConflictCopy(path) ? 'conflict' : undefined);
    return reason ? { reason, origin: path } : inherited;
  }
}

function getDirectoryDefault(key: string): WithholdingReason | undefined {
  if (PRIVATE_DIRECTORY.test(getBaseName(key))) return 'private';
  return CHAT_DIRECTORY.test(key) ? 'chat' : undefined;
}

function isConflictCopy(path: string): boolean {
  return /conflict/i.test(path) && CONFLICT_COPY.test(getBaseName(path));
}
