import type { Command, Option } from 'commander';
import { findTeamFile, readTeamFile } from '../../session/team-file.ts';

type Completion = [word: string, description: string];

/** The parser state at the end of a partial command line. */
interface Position {
  command: Command;
  /** How many of the command's arguments have been given. */
  argumentCount: number;
  /** The option whose value comes next. */
  pendingOption?: Option;
}

/** Returns the completions for the last of `words`. If there are none, the shell completes file names. */
export async function listCompletions(program: Command, words: readonly string[]): Promise<Completion[]> {
  const precedingWords = words.slice(0, -1);
  const partial = words.at(-1) ?? '';
  if (precedingWords.includes('--')) return [];
  const candidates = await listCandidates(findPosition(program, precedingWords), partial);
  return candidates.filter(([word]) => word.startsWith(partial));
}

function listOptions(command: Command): Option[] {
  const help = command.createHelp();
  return [...help.visibleOptions(command), ...help.visibleGlobalOptions(command)];
}

function findPosition(program: Command, words: readonly string[]): Position {
  let position: Position = { command: program, argumentCount: 0 };
  for (const word of words) {
    const { command, argumentCount, pendingOption } = position;
    const subcommand = command.commands.find((child) => child.name() === word || child.aliases().includes(word));
    if (pendingOption) {
      // bash splits `--file=x` into three words.
      if (word === '=') continue;
      if (pendingOption.long === '--file') program.setOptionValue('file', word);
      position = { command, argumentCount };
    } else if (word.startsWith('-')) {
      position.pendingOption = listOptions(command).find(
        (option) => option.required && [option.short, option.long].includes(word),
      );
    } else if (subcommand && word !== 'help') {
      position = { command: subcommand, argumentCount: 0 };
    } else if (word !== 'help' || command.commands.length === 0) {
      position.argumentCount++;
    }
  }
  return position;
}

async function listCandidates(
  { command, argumentCount, pendingOption }: Position,
  partial: string,
): Promise<Completion[]> {
  if (pendingOption) return listValues(command, /<(\w+)/.exec(pendingOption.flags)?.[1], pendingOption.argChoices);
  if (partial.startsWith('-')) {
    const longOptions = listOptions(command).flatMap(({ long, description }): Completion[] =>
      long ? [[long, description]] : [],
    );
    return [...new Map(longOptions)];
  }
  const subcommands = argumentCount === 0 ? command.createHelp().visibleCommands(command) : [];
  const last = command.registeredArguments.at(-1);
  const argument = command.registeredArguments[argumentCount] ?? (last?.variadic ? last : undefined);
  return [
    ...subcommands.map((child): Completion => [child.name(), child.summary() || child.description()]),
    ...(await listValues(command, argument?.name(), argument?.argChoices)),
  ];
}

/** Returns the values for an argument or option: its `choices`, or the team file's roles or projects. */
async function listValues(command: Command, name = '', choices?: readonly string[]): Promise<Completion[]> {
  if (choices) return choices.map((choice) => [choice, '']);
  if (!['address', 'role', 'project'].includes(name)) return [];
  // A room has roles of its own.
  if (name === 'role' && command.parent?.name() === 'room') return [];
  try {
    const { team } = await readTeamFile(findTeamFile(command));
    if (name === 'project') return [...team.projects].map(([project, { kind }]) => [project, kind]);
    return [...team.roles].map(([role, { definition }]) => [role, definition ?? '']);
  } catch {
    // Completion must not print errors for a missing or invalid team file.
    return [];
  }
}
