import type { Command } from 'commander';
import type { Result } from '#bus/protocol/client.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { withHumanClient } from '../../session/session.ts';
import { CliError, EXIT_CODES } from '../../terminal/cli-error.ts';
import { parseWholeNumber, readArgsOrStdin } from '../../terminal/input.ts';
import {
  applyStyle,
  formatLocalTime,
  isJsonRequested,
  printLine,
  printResult,
  printTable,
} from '../../terminal/output.ts';
import { createTranscriptPrinter } from '../../views/run-events.ts';
import type { CommandFamily } from '../command-family.ts';

const DEFAULT_EVENT_COUNT = 50;

function printAgents({ agents }: Result<'run.list'>): void {
  const rows = agents.map(({ address, harness, state, since, mail, tokens, tokens_per_day }) => [
    address,
    harness ?? '-',
    state,
    since ? formatLocalTime(since) : '-',
    mail < LIMITS.page ? String(mail) : `${mail}+`,
    tokens_per_day ? `${tokens} of ${tokens_per_day}` : String(tokens),
  ]);
  printTable(['ADDRESS', 'HARNESS', 'STATE', 'SINCE', 'MAIL', "ROLE'S TOKENS"], rows);
  for (const { address, state, why } of agents) {
    if (why && state !== 'manual') printLine(applyStyle('dim', `${address}: `), why.replace(/\s+/g, ' '));
  }
}

export const runsCommands: CommandFamily = {
  register(program) {
    program
      .command('chat')
      .description('talk with an agent, or ask it one question')
      .meta({
        group: 'Work with agents',
        order: 10,
        examples: ['usher chat bean # a conversation', 'usher chat bean "Where is Wren in chapter 3?" # one answer'],
        suggestFor: ['ask'],
      })
      .argument('<address>', 'ROLE, or ROLE:THREAD, which is made if it is new')
      .argument('[question...]', 'ask this, print the answer, and end (default: a conversation, or standard input)')
      .option('-q, --quiet', "don't show tool calls")
      .option('--timeout <seconds>', 'for one question: stop waiting after this long', parseWholeNumber)
      .action(async (address: string, textArgs: string[], options, command: Command) => {
        const isConversation = textArgs.length === 0 && process.stdin.isTTY && !isJsonRequested(command);
        const question = isConversation ? undefined : await readArgsOrStdin(textArgs);
        if (question?.trim() === '')
          throw new CliError('The question is empty. Give one after the address.', EXIT_CODES.misused);
        const { askOnce, runInteractiveChat } = await import('./chat.ts');
        await withHumanClient(command, (client) =>
          question === undefined
            ? runInteractiveChat(client, address, options)
            : askOnce(command, client, address, question),
        );
      });

    program
      .command('ps')
      .description('show what each agent is doing')
      .meta({ group: 'Work with agents', order: 50, examples: ['usher ps'], suggestFor: ['agents', 'ls'] })
      .action(async (_, command: Command) => {
        printResult(command, await withHumanClient(command, (client) => client.call('run.list')), printAgents);
      });

    program
      .command('stop')
      .description("end an agent's run; its next mail resumes the conversation")
      .meta({
        group: 'Stay in control',
        order: 60,
        examples: ['usher stop coder', 'usher stop --all --drop'],
        progressLabel: 'Stopping',
        suggestFor: ['kill'],
      })
      .argument('[address]', 'ROLE or ROLE:THREAD')
      .option('--all', 'every agent')
      .option('--drop', 'also discard its unhandled mail')
      .option('--forget', 'also delete its conversation, so that the next is a new one; its workspace stays')
      .action(async (address: string | undefined, { all, drop, forget }, command: Command) => {
        if ((address === undefined) !== (all === true))
          throw new CliError('Give an address, or --all.', EXIT_CODES.misused);
        const result = await withHumanClient(command, (client) => client.call('run.stop', { address, drop, forget }));
        printResult(command, result, ({ stopped }) => {
          if (stopped.length > 0) printLine(`Stopped ${stopped.join(', ')}.`);
          if (forget) printLine(`Deleted the conversation of ${address}.`);
          else if (stopped.length === 0) printLine('There was no run to stop.');
        });
      });

    program
      .command('logs')
      .description("show what an agent's runs were given, said and did")
      .meta({ group: 'Work with agents', order: 60, examples: ['usher logs coder -n 20', 'usher logs coder --follow'] })
      .argument('<address>', 'ROLE or ROLE:THREAD')
      .option(
        '-n, --last <count>',
        `this many events from the end (default: ${DEFAULT_EVENT_COUNT}; with --json, all)`,
        parseWholeNumber,
      )
      .option('--all', 'all retained events')
      .option('--follow', 'keep printing new events; with --json, one value per line')
      .action((address: string, { last, all, follow }, command: Command) =>
        withHumanClient(command, async (client) => {
          const isOneValue = isJsonRequested(command) && !follow;
          const query = {
            address,
            last: last ?? (all || isOneValue ? undefined : DEFAULT_EVENT_COUNT),
            wait: follow && LIMITS.wait,
          };
          const events = [];
          const printNext = isJsonRequested(command)
            ? (event: object) => printLine(JSON.stringify(event))
            : createTranscriptPrinter();
          let after: number | undefined;
          let hasMore = true;
          while (hasMore || follow) {
            const page = await client.call('run.log', { ...query, after });
            if (isOneValue) events.push(...page.events);
            else for (const event of page.events) printNext(event);
            after = page.next;
            hasMore = page.more;
          }
          if (isOneValue) printLine(JSON.stringify({ events }));
        }),
      );

    program
      .command('thread')
      .description('make threads: further agents of one role')
      .meta({ group: 'Work with agents', order: 70 })
      .command('new')
      .description('make ROLE:THREAD, with its own conversation, workspace and inbox')
      .meta({ examples: ['usher thread new coder:login "Fix the login test"'] })
      .argument('<address>', 'ROLE:THREAD')
      .argument('[text...]', 'its first assignment; - reads it from standard input')
      .action(async (address: string, textArgs: string[], _, command: Command) => {
        const [, role, thread] = /^([^:]+):(.+)$/s.exec(address) ?? [];
        if (!role || !thread)
          throw new CliError('Name the thread as ROLE:THREAD, such as coder:login.', EXIT_CODES.misused);
        const text = textArgs.length > 0 ? await readArgsOrStdin(textArgs) : undefined;
        const result = await withHumanClient(command, (client) => client.call('thread.create', { role, thread, text }));
        printResult(command, result, ({ created, seq }) => {
          printLine(created ? `Made ${address}.` : `${address} was there already.`, seq ? ` Sent #${seq} to it.` : '');
        });
      });
  },

  status({ runs: { running, queued, failing, pause } }) {
    printLine(`runs: ${running} running`, queued > 0 ? `, ${queued} queued` : '');
    if (failing.length > 0) printLine(applyStyle('red', `failing: ${failing.join(', ')}`), '; `usher ps` says why');
    if (pause) printLine(applyStyle('yellow', 'paused'), ' after too many turns without you; `usher resume` goes on');
  },
};
