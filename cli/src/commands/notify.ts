import type { Command } from 'commander';
import { withHumanClient } from '../session/session.ts';
import { CliError } from '../terminal/cli-error.ts';
import { applyStyle, printLine, printQuoted, printResult } from '../terminal/output.ts';
import type { CommandFamily } from './command-family.ts';

export const notifyCommands: CommandFamily = {
  register(program) {
    program
      .command('notify')
      .description('test the command that notifies you of pending decisions')
      .meta({ group: 'Decide', order: 50, examples: ['usher notify'], progressLabel: 'Running the notify command' })
      .action(async (_, command: Command) => {
        const { failure } = await withHumanClient(command, (client) => client.call('notify.test'));
        if (failure) throw new CliError(`The \`notify\` command failed. ${failure}`);
        printResult(command, { sent: true }, () =>
          printLine('The `notify` command was given a test event, and succeeded.'),
        );
      });
  },

  status({ notify_failure }) {
    if (!notify_failure) return;
    printLine(applyStyle('red', 'the `notify` command is failing'), '; `usher notify` tries it');
    printQuoted(notify_failure);
  },
};
