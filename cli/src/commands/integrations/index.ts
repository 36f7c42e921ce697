import { readFileSync } from 'node:fs';
import { Argument, type Command } from 'commander';
import { findTeamFile, resolveTeamFile } from '../../session/team-file.ts';
import { printLine, printResult } from '../../terminal/output.ts';
import type { CommandFamily } from '../command-family.ts';
import { listCompletions } from './complete.ts';
import { formatSchemaComment, SCHEMA_FILE } from './schema-file.ts';
import { SHELLS } from './shells.ts';
import { buildServiceUnit } from './unit.ts';

const showText = (command: Command, text: string) => printResult(command, { text }, () => printLine(text));

/** Integrations with shells, editors and service managers. Each prints a file, and installs nothing. */
export const integrationsCommands: CommandFamily = {
  register(program) {
    program
      .command('completion')
      .description('print the tab-completion script for a shell')
      .meta({
        group: 'Look after usher',
        order: 50,
        examples: [
          'usher completion bash # ~/.bashrc can eval this',
          'usher completion fish > ~/.config/fish/completions/usher.fish',
        ],
      })
      .addArgument(new Argument('<shell>').choices(Object.keys(SHELLS)))
      .action((shell: keyof typeof SHELLS, _, command: Command) => showText(command, SHELLS[shell]));

    program
      .command('complete', { hidden: true })
      .argument('<words...>', 'the command line after "usher", up to the cursor')
      .action(async (words: string[]) => {
        for (const [word, description] of await listCompletions(program, words)) printLine(`${word}\t${description}`);
      });

    program
      .command('schema')
      .description("print the team file's JSON Schema, for editors")
      .meta({
        group: 'Look after usher',
        order: 60,
        examples: ['usher schema', 'usher schema --line # for the top of usher.yaml'],
      })
      .option('--line', 'print the comment that points an editor at the installed schema')
      .action(({ line }, command: Command) => {
        if (line) showText(command, formatSchemaComment());
        else printLine(readFileSync(SCHEMA_FILE, 'utf8').trimEnd());
      });

    program
      .command('service')
      .description('print a systemd user unit that keeps the team up')
      .meta({
        group: 'Look after usher',
        order: 70,
        examples: [
          'usher service > ~/.config/systemd/user/usher.service',
          'usher service --also ~/Vault/usher.yaml # two teams',
        ],
      })
      .option('--also <files...>', 'other team files that the unit starts, with the same environment')
      .action(({ also = [] }, command: Command) => {
        const otherFiles = also.map((path: string) => resolveTeamFile(path, '--also'));
        showText(command, buildServiceUnit(findTeamFile(command), otherFiles));
      });
  },
};
