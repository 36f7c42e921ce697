import { existsSync, readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { formatCount } from '#bus/protocol/format.ts';
import { INFERRED_UNIVERSE } from '#bus/protocol/library.ts';
import { surveyVault } from '#library/vault/mapping/survey.ts';
import { CliError } from '../../terminal/cli-error.ts';
import { formatInlineYaml } from '../../views/inline-yaml.ts';
import { formatMapping } from '../../views/library-map.ts';
import { formatUnserved } from '../../views/unserved-notes.ts';

/** The maximum directory depth to search for a vault. */
const MAX_SEARCH_DEPTH = 3;

const isVault = (directory: string) => existsSync(join(directory, '.obsidian'));

/** Returns the Obsidian vault that is `directory` or one of its ancestors. */
export function findEnclosingVault(directory: string): string | undefined {
  if (isVault(directory)) return directory;
  const parent = dirname(directory);
  return parent === directory || parent === homedir() ? undefined : findEnclosingVault(parent);
}

export function listNestedVaults(directory: string, depth = MAX_SEARCH_DEPTH): string[] {
  if (depth === 0) return [];
  try {
    return readdirSync(directory, { withFileTypes: true })
      .filter((entry) => entry.isDirectory() && !/^(\.|node_modules$)/.test(entry.name))
      .map(({ name }) => join(directory, name))
      .flatMap((child) => (isVault(child) ? [child] : listNestedVaults(child, depth - 1)));
  } catch {
    // An unreadable directory is not the user's vault.
    return [];
  }
}

const SOURCE_COMMENTS = {
  folder: 'Read as it is on disk, committed or not. usher never writes in it.',
  remote: 'Agents read what is committed. For the files as they are on disk, write "folder" in place of "remote".',
};

interface Vault {
  project: string;
  directory: string;
  source: keyof typeof SOURCE_COMMENTS;
  /** The directory's path as written in the team file. */
  path: string;
}

/** Builds a library's entry in the team file, with the mapping inferred from its notes. */
export async function buildLibraryEntry({ project, directory, source, path }: Vault) {
  const report = await surveyVault(directory);
  const { hidden, template, unmapped, ...withheldCounts } = report.unserved;
  const withheld = formatUnserved(withheldCounts);
  if (report.notes === 0 && !withheld) {
    throw new CliError(`${directory} has no Markdown notes. Run \`usher init\` in a vault or a Git repository.`);
  }
  const text = `  ${formatInlineYaml(project)}:
    kind: library
    # ${SOURCE_COMMENTS[source]}
    ${source}: ${formatInlineYaml(path)}
    # A folder named Private, and a note with "private: true" or #private, is withheld unless "include" names it.
    # Other folders, notes or patterns that no agent may read:
    # exclude: [Diary]
    # This was worked out from the notes: correct what is wrong. A key that you delete is worked out at every sync.
${formatMapping({ [INFERRED_UNIVERSE]: report })}
`;
  const sum = (counts: (number | undefined)[]) => counts.reduce<number>((total, count = 0) => total + count, 0);
  const chapters = Object.values(report.chapters);
  const typeCounts = Object.entries(report.mapping.types ?? {}).map(([type, directories]) =>
    formatCount(sum(directories.map((typeDirectory) => report.counts[typeDirectory])), `${type} note`),
  );
  const books = `${formatCount(chapters.length, 'book')} with ${formatCount(sum(chapters), 'chapter')}`;
  const summary = `${project}: ${[formatCount(report.notes, 'note'), books, ...typeCounts].join(', ')}.`;
  return { text, note: withheld ? `${summary} Withheld from agents: ${withheld}.` : summary };
}

const WRITERS_ROLES = {
  continuity: 'checks a chapter against the rest',
  ideas: 'thinks up what could happen next',
  proofreader: 'finds slips of spelling and grammar',
  'fact-checker': 'checks claims against your research notes',
};

export function formatWriterRoles(harness: string): string {
  const roles = Object.entries(WRITERS_ROLES).map(
    ([role, job]) => `  # It ${job}.\n  ${role}: {definition: ${role}, harness: ${harness}}`,
  );
  return `roles:
${roles.join('\n')}
  # These can read the web too, and so could put your text in a search or an address.
  # companion: {definition: companion, harness: ${harness}}
  # research: {definition: research, harness: ${harness}}
`;
}

export const WRITERS_NOTES = [
  `Roles: ${Object.keys(WRITERS_ROLES).join(', ')}. Each can read the library and send mail, and nothing else.`,
  'Check the mapping in the file. Then run `usher up`, and `usher chat continuity`.',
];
