import type { Command } from 'commander';
import { VERSION } from '#bus/protocol/version.ts';
import { families } from './commands/all.ts';
import { UsherCommand } from './commands/command-metadata.ts';
import { addHelp } from './terminal/help/help.ts';
import { showProgress } from './terminal/progress.ts';

/**
 * Builds the command tree. A usage error is thrown as a `CommanderError`, not printed.
 *
 * @param requested the command that will run, if known. Later command families are not registered, to reduce startup
 * time.
 */
export function buildProgram(requested?: string): Command {
  const program = new UsherCommand('usher')
    .description('A broker for teams of AI agents. A prompt is a suggestion; here the server decides.')
    .meta({
      examples: [
        'usher demo # see it work, with no account or key',
        'usher init # in the directory of your notes or code',
        'usher up # start the team',
        'usher chat ROLE # talk with one of its agents',
        'usher watch # see all that they do',
      ],
    })
    .version(VERSION, '-V, --version', "show usher's version")
    .helpOption('-h, --help', 'show this help')
    .option('-f, --file <file>', 'the team file (default: the nearest usher.yaml)')
    .option('--json', 'print one JSON value')
    .configureOutput({ outputError() {} })
    .exitOverride()
    .hook('preAction', (_, command) => {
      const label = command.metadata.progressLabel;
      // With `--foreground`, the daemon logs to stderr.
      if (label && !command.opts().foreground) showProgress(label);
    });
  for (const family of families) {
    family.register(program);
    if (requested !== 'complete' && program.commands.some((command) => command.name() === requested)) break;
  }
  addHelp(program);
  return program;
}
