import { existsSync, lstatSync, realpathSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import type { Command } from 'commander';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { RESERVED, unreservedNameSchema } from '#bus/team/names.ts';
import { readGitOutput } from '#library/git/run.ts';
import { isNote } from '#library/vault/paths.ts';
import { TEAM_FILE } from '../../session/team-file.ts';
import { CliError, EXIT_CODES } from '../../terminal/cli-error.ts';
import { printLine, printResult } from '../../terminal/output.ts';
import { formatInlineYaml } from '../../views/inline-yaml.ts';
import { formatSchemaComment } from '../integrations/schema-file.ts';
import { selectHarness, selectSandboxMode } from './host.ts';
import { chooseTeamName } from './name.ts';
import { buildRepoTeamFile } from './repo.ts';
import { buildLibraryEntry, findEnclosingVault, formatWriterRoles, listNestedVaults, WRITERS_NOTES } from './vault.ts';

/** A repository with one of these at its root is software, however much Markdown it has. */
const BUILD_FILES =
  /^(package\.json|pyproject\.toml|setup\.py|Cargo\.toml|go\.mod|pom\.xml|CMakeLists\.txt|scripts\/test-.*\.sh)$/;
/** Files that don't indicate a repository's kind: attachments, dotfiles, and standard documents such as the README. */
const GENERIC_NAME =
  /(^|\/)(\.|(readme|licen[cs]e|changelog|spec)[^/]*$)|\.(png|jpe?g|gif|webp|svg|pdf|docx|epub|txt|canvas)$/i;

/** Converts the name of `directory` to a valid team or project name. */
function toValidName(directory: string, fallback: string): string {
  const plain = basename(directory).normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  const name =
    plain
      .match(/[a-z0-9]+/g)
      ?.join('-')
      .slice(0, 28) ?? fallback;
  return RESERVED.includes(name) ? `${name}-team` : name;
}

/** Detects whether `directory` contains a software repository, vaults, or both. */
async function inspectDirectory(directory: string, kind: 'library' | 'repo' | undefined) {
  const isRepository = existsSync(join(directory, '.git'));
  if (kind === 'repo' && !isRepository) throw new CliError(`${directory} is not the root of a Git repository.`);
  const runGit = (...args: string[]) => readGitOutput(args, { env: process.env, cwd: directory, allow: [1] });
  const tracked = isRepository ? (await runGit('ls-files', '-z')).split('\0').filter(Boolean) : [];
  const significantFiles = tracked.filter((path) => !GENERIC_NAME.test(path));
  const noteCount = significantFiles.filter(isNote).length;
  const hasBuildFile = tracked.some((path) => BUILD_FILES.test(path));

  const enclosingVault =
    isRepository && !existsSync(join(directory, '.obsidian')) ? undefined : findEnclosingVault(directory);
  const vaults = enclosingVault ? [enclosingVault] : listNestedVaults(directory);
  const isSoftware =
    !enclosingVault &&
    isRepository &&
    (hasBuildFile || (vaults.length === 0 && noteCount * 2 <= significantFiles.length));
  if (kind ? kind === 'repo' : isSoftware) return { isRepo: true, vaults, source: 'folder' as const };
  if (vaults.length > 0) return { isRepo: false, vaults, source: 'folder' as const };
  const isCommitted = noteCount > 0 && (await runGit('rev-parse', '-q', '--verify', 'HEAD')) !== '';
  return { isRepo: false, vaults: [directory], source: isCommitted ? ('remote' as const) : ('folder' as const) };
}

export async function initTeam(command: Command): Promise<void> {
  const options = command.optsWithGlobals();
  const directory = realpathSync.native('.');
  const file = resolve(options.file ?? TEAM_FILE);
  const existsError = new CliError(
    `${file} is already there, and was left as it is. Edit it, or name another with -f.`,
  );
  if (lstatSync(file, { throwIfNoEntry: false })) throw existsError;
  if (!existsSync(dirname(file)))
    throw new CliError(`There is no directory ${dirname(file)}. Check the path after -f.`);
  const realFile = join(realpathSync.native(dirname(file)), basename(file));
  const { team, notes: nameNotes } = await chooseTeamName(options.team, toValidName(directory, 'writing'), realFile);
  const nameError = unreservedNameSchema.safeParse(team).error?.issues[0]?.message;
  if (nameError) throw new CliError(nameError, EXIT_CODES.misused);

  const { isRepo, vaults, source: sourceKind } = await inspectDirectory(directory, options.kind);
  const fileDirectory = realpathSync.native(dirname(file));
  if (isRepo && fileDirectory !== directory)
    throw new CliError("A repository's team file is written in its root. Leave out -f.");
  const names = new Set(isRepo ? [team] : []);
  const libraries = [];
  for (const vault of vaults) {
    const requested = vaults.length === 1 ? 'library' : toValidName(vault, 'library');
    const project = names.has(requested) ? `${requested}-${names.size + 1}` : requested;
    names.add(project);
    // Without "./", a name with a colon would be parsed as a URL, and "~" as the home directory.
    const path = relative(fileDirectory, vault).replace(/^(?=~|[^/]*:)/, './') || '.';
    libraries.push(await buildLibraryEntry({ project, directory: vault, source: sourceKind, path }));
  }
  const entries = libraries.map(({ text }) => text).join('');

  const { harness, notes: harnessNotes } = selectHarness(options.harness);
  const draft = isRepo
    ? await buildRepoTeamFile({ directory, team, harness })
    : { source: `team: ${formatInlineYaml(team)}\nprojects:\n${formatWriterRoles(harness)}`, notes: WRITERS_NOTES };
  const combinedSource = draft.source.replace(/^(?=roles:$)/m, () => entries);
  const { source, notes: sandboxNotes } = await selectSandboxMode(combinedSource, !options.sandbox);
  try {
    writeFileSync(file, `${formatSchemaComment()}\n${source}`, { flag: 'wx' });
  } catch (error) {
    throw existsSync(file)
      ? existsError
      : new CliError(`Cannot write ${file}: ${getErrorMessage(error)}. Name another with -f.`);
  }
  const notes = [...nameNotes, ...libraries.map(({ note }) => note), ...harnessNotes, ...sandboxNotes, ...draft.notes];
  printResult(command, { file, team, kind: isRepo ? 'repo' : 'library', harness, notes }, () => {
    printLine(`Wrote ${file}, for the team "${team}".`);
    for (const line of notes) printLine(`  ${line}`);
  });
}
