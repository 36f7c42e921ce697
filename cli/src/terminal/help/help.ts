import { type Command, type CommanderError, Help } from 'commander';
import { findClosestMatch, quoteValue } from '#bus/protocol/suggestions.ts';
import { COMMAND_GROUPS } from '../../commands/command-metadata.ts';
import { CliError, EXIT_CODES } from '../cli-error.ts';

/** Returns the subcommand path after `usher`, such as `room open`. */
export function getCommandPath(command: Command): string {
  return command.parent ? `${getCommandPath(command.parent)} ${command.name()}`.trim() : '';
}

/** Returns `command` and its visible descendants. */
export function listCommands(command: Command): Command[] {
  return [
    command,
    ...new Help()
      .visibleCommands(command)
      .filter(({ parent }) => parent)
      .flatMap(listCommands),
  ];
}

const findSubcommand = (command: Command, name: string | undefined) =>
  command.commands.find((child) => [child.name(), ...child.aliases()].includes(name ?? ''));

/** Returns the deepest subcommand that parsing reached. */
export function findCurrentCommand(command: Command): Command {
  const child = findSubcommand(command, command.args[0]);
  return child ? findCurrentCommand(child) : command;
}

/** Returns the examples of `command`, or if it has none, the first example of each of its first three subcommands. */
export function listExamples(command: Command): readonly string[] {
  return command.metadata.examples ?? command.commands.slice(0, 3).flatMap((child) => listExamples(child).slice(0, 1));
}

function listDeclaredSuggestions(program: Command, name: string): string[] {
  if (name === 'version') return ['--version'];
  return program.commands.filter(({ metadata }) => metadata.suggestFor?.includes(name)).map(getCommandPath);
}

function describeUnknownCommand(command: Command, name: string): string {
  const base = getCommandPath(command);
  const descendants = listCommands(command).slice(1);
  const names = descendants.filter(({ parent }) => parent === command).map((child) => child.name());
  const closestName = findClosestMatch(name, names) ?? '';
  const isTypo =
    [...name.toLowerCase()].filter((character) => closestName.includes(character)).length * 1.5 > closestName.length;
  const declaredSuggestions = base === '' ? listDeclaredSuggestions(command, name) : [];
  const nestedMatches = descendants.filter((descendant) => descendant.name() === name).map(getCommandPath);
  const suggestions =
    [declaredSuggestions, nestedMatches, isTypo ? [`${base} ${closestName}`.trim()] : []].find(
      (candidates) => candidates.length > 0,
    ) ?? [];
  const suggestionText =
    suggestions.length > 0 ? ` Did you mean ${suggestions.map((path) => `\`usher ${path}\``).join(' or ')}?` : '';
  return `There is no command ${quoteValue(`${base} ${name}`.trim())}.${suggestionText} \`${`usher help ${base}`.trim()}\` lists them.`;
}

/** Formats commander's error message, with an example or a suggested command. */
export function explainUsageError(command: Command, { code, message: character }: CommanderError): string {
  const isExtraArgument = code === 'commander.excessArguments' && command.commands.length > 0;
  if (code === 'commander.unknownCommand' || isExtraArgument)
    return describeUnknownCommand(command, command.args[0] ?? '');
  const sentence = character
    .replace(/^error: (.)/, (_, first) => first.toUpperCase())
    .replace(/\.?(\n\((.*)\))?$/, '. $2');
  const [example = ''] = listExamples(command);
  const helpHint = `\`${`usher help ${getCommandPath(command)}`.trim()}\` has more.`;
  return `${sentence.trim()}\n${command.parent && example ? `For example: ${example.replace(/ +# .*/, '')}\n` : ''}${helpHint}`;
}

function formatExamples(command: Command): string {
  const examples = listExamples(command).map((example) => example.split(' # '));
  const width = Math.max(...examples.map(([line = '', comment]) => (comment ? line.length : 0)));
  const lines = examples.map(([line = '', comment]) => `  ${comment ? `${line.padEnd(width)}   # ${comment}` : line}`);
  if (command.parent) return lines.length > 0 ? `\nExamples:\n${lines.join('\n')}` : '';
  return `\nFirst steps:\n${lines.join('\n')}\n\n\`usher help COMMAND\` has a command's options, with examples.`;
}

/** Orders by `group`, then by `order`. A command that lacks either sorts after those that have it. */
function compareCommands({ metadata: a }: Command, { metadata: b }: Command): number {
  const last = Number.MAX_SAFE_INTEGER;
  const getGroupIndex = (group: typeof a.group) => (group ? COMMAND_GROUPS.indexOf(group) : last);
  return getGroupIndex(a.group) - getGroupIndex(b.group) || (a.order ?? last) - (b.order ?? last);
}

/** Sorts the commands, and gives each one's help its examples. Call it once they are all registered. */
export function addHelp(program: Command): void {
  program
    .helpCommand(false)
    .command('help')
    .description("show a command's options and examples")
    .meta({ group: 'Get started', order: 60, examples: ['usher help room open'] })
    .argument('[command...]')
    .action((names: string[]) => {
      let command = program;
      for (const name of names) {
        const child = findSubcommand(command, name);
        if (!child) throw new CliError(describeUnknownCommand(command, name), EXIT_CODES.misused);
        command = child;
      }
      command.outputHelp();
    });

  (program.commands as Command[]).sort(compareCommands);
  const configureRecursively = (command: Command) => {
    command.configureHelp({ showGlobalOptions: true, subcommandTerm: (child) => child.name() }).helpCommand(false);
    command.commands.forEach(configureRecursively);
  };
  configureRecursively(program);
  program.addHelpText('afterAll', ({ command }) => formatExamples(command));
}
