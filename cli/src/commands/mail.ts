import type { Command } from 'commander';
import type { MessageClass } from '#bus/features/mail/inbox.ts';
import { withHumanClient } from '../session/session.ts';
import { parseWholeNumber, readArgsOrStdin } from '../terminal/input.ts';
import { printLine, printResult } from '../terminal/output.ts';
import { printMessage } from '../views/message.ts';
import type { CommandFamily } from './command-family.ts';

export const mailCommands: CommandFamily = {
  register(program) {
    program
      .command('send')
      .description('send mail to an agent')
      .meta({
        group: 'Work with agents',
        order: 30,
        examples: ['usher send coder "Fix the login test" --class ASSIGNMENT', 'usher send bean < notes.md'],
      })
      .argument('<address>', 'ROLE or ROLE:THREAD')
      .argument('[text...]', 'the message (default: standard input)')
      .option('--class <class>', 'REQUEST, ASSIGNMENT, INFO (the default) and so on', (value) => value.toUpperCase())
      .option('--reply-to <seq>', 'the message that this answers', parseWholeNumber)
      .option('--key <key>', 'an idempotency key: resending with it creates no duplicate')
      .action(async (to: string, textArgs: string[], options, command: Command) => {
        const text = await readArgsOrStdin(textArgs);
        const args = { to, text, class: options.class as MessageClass, reply_to: options.replyTo, key: options.key };
        const result = await withHumanClient(command, (client) => client.call('message.send', args));
        printResult(command, result, ({ seq }) => printLine(`Sent #${seq} to ${to}.`));
      });

    program
      .command('inbox')
      .description('show your new mail, and mark it as read')
      .meta({
        group: 'Work with agents',
        order: 40,
        examples: ['usher inbox', 'usher inbox --all --peek'],
        suggestFor: ['mail'],
      })
      .option('--all', 'start from the first message')
      .option('--peek', "don't mark it as read")
      .option('--wait <seconds>', 'wait up to this long, 50 at most, if there is none', parseWholeNumber)
      .action(({ all, peek, wait }, command: Command) =>
        withHumanClient(command, async (client) => {
          let page = await client.call('inbox.read', { after: all ? 0 : undefined, wait });
          const messages = [...page.messages];
          while (page.more) {
            page = await client.call('inbox.read', { after: page.next, peek: true });
            messages.push(...page.messages);
          }
          printResult(command, { messages, next: page.next }, () => {
            if (messages.length === 0) printLine('No new mail.');
            messages.forEach(printMessage);
          });
          // Mark mail as read only after stdout has been flushed.
          await new Promise((resolve) => process.stdout.write('', (error) => error || resolve(undefined)));
          if (!peek) await client.call('inbox.read', { after: page.next });
        }),
      );
  },
};
