import { Argument, type Command } from 'commander';
import type { RoomEvent } from '#bus/features/rooms/events.ts';
import type { Args, Client } from '#bus/protocol/client.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { withHumanClient } from '../../session/session.ts';
import { parseWholeNumber, readArgsOrStdin } from '../../terminal/input.ts';
import { isJsonRequested, printLine, printNotice, writeParts } from '../../terminal/output.ts';
import { printRoomEvent } from '../../views/room.ts';
import { addRoomCommand, callAndPrint } from './action.ts';

const DEFAULT_EVENT_COUNT = 50;
const TEXT_ARGUMENT = ['[text...]', 'the text (default: standard input)'] as const;

/** Paginates through a room's events. If `query.wait` is set, long-polls until no more can arrive. */
async function* readRoom(client: Client, query: Args<'room.read'>): AsyncIterable<RoomEvent> {
  let { after } = query;
  for (;;) {
    const { events, next, more, ended } = await client.call('room.read', { ...query, after });
    yield* events;
    if (ended || !(more || query.wait)) return;
    after = next;
  }
}

function registerRead(room: Command): void {
  addRoomCommand(room, 'read', "show a room's history")
    .meta({ examples: ['usher room read plot -n 20', 'usher room read plot --follow'] })
    .option('--after <seq>', 'start after this event', parseWholeNumber)
    .option(
      '-n, --last <count>',
      `start this many events from the end (with --follow, ${DEFAULT_EVENT_COUNT})`,
      parseWholeNumber,
    )
    .option('--follow', 'keep printing new events; with --json, one value per line')
    .action((name: string, { after, last, follow }, command: Command) =>
      withHumanClient(command, async (client) => {
        // Resolve the name to an id once: the name may be reused for another room while following.
        const { room: id } = await client.call('room.show', { room: name });
        const query = { room: id, after, last: last ?? (follow && DEFAULT_EVENT_COUNT), wait: follow && LIMITS.wait };
        if (follow || !isJsonRequested(command)) {
          const showEvent = isJsonRequested(command)
            ? (event: RoomEvent) => printLine(JSON.stringify(event))
            : printRoomEvent;
          for await (const event of readRoom(client, query)) showEvent(event);
          if (follow && !isJsonRequested(command)) printNotice('There will be no more in this room for you.');
          return;
        }
        let next: number | undefined;
        const jsonPrefix = '{"events":[';
        for await (const event of readRoom(client, query)) {
          writeParts(process.stdout, [next === undefined ? jsonPrefix : ',', JSON.stringify(event)]);
          next = event.seq;
        }
        printLine(next === undefined ? jsonPrefix : '', `],"next":${next ?? after ?? 0}}`);
      }),
    );
}

function registerRequests(room: Command): void {
  addRoomCommand(room, 'consent', 'say whether members may ask you to act')
    .meta({ examples: ['usher room consent plot yes'] })
    .addArgument(new Argument('<answer>').choices(['yes', 'no']))
    .action((id: string, answer: string, _, command: Command) =>
      callAndPrint(command, 'room.consent', { room: id, accepts: answer === 'yes' ? ['request_actions'] : [] }, () => {
        return `Members may ${answer === 'yes' ? '' : 'not '}ask you to act.`;
      }),
    );
  addRoomCommand(room, 'request', 'ask a member to do something, if its human approves')
    .meta({ examples: ['usher room request plot coder "Run the tests"'] })
    .argument('<member>')
    .argument(...TEXT_ARGUMENT)
    .action(async (id: string, to: string, textArgs: string[], _, command: Command) => {
      const args = { room: id, to, text: await readArgsOrStdin(textArgs) };
      await callAndPrint(command, 'action.request', args, ({ decision, state }) => `Request ${decision} is ${state}.`);
    });
  room
    .command('respond')
    .description('report on an approved request that was made to you')
    .meta({ examples: ['usher room respond d-7f3k92qdm4 "They pass"'] })
    .argument('<decision>')
    .argument(...TEXT_ARGUMENT)
    .action(async (decision: string, textArgs: string[], _, command: Command) => {
      const args = { decision, text: await readArgsOrStdin(textArgs) };
      await callAndPrint(command, 'action.respond', args, ({ seq }) => `Sent #${seq}.`);
    });
}

function registerVotes(room: Command): void {
  addRoomCommand(room, 'vote', 'open a vote')
    .meta({ examples: ['usher room vote plot "Cut the prologue?" --rule two-thirds'] })
    .argument('[question...]', 'the question (default: standard input)')
    .option('--rule <rule>', 'majority (the default), two-thirds or unanimous')
    .action(async (id: string, textArgs: string[], { rule }, command: Command) => {
      const args = { room: id, question: await readArgsOrStdin(textArgs), rule };
      await callAndPrint(command, 'vote.open', args, ({ decision, needed, voters }) => {
        return `Vote ${decision} needs ${needed} of ${voters}. Cast yours: usher room cast ${decision} approve`;
      });
    });
  room
    .command('cast')
    .description('cast your ballot in a vote')
    .meta({ examples: ['usher room cast d-7f3k92qdm4 approve'] })
    .argument('<decision>')
    .addArgument(new Argument('<choice>').choices(['approve', 'reject', 'abstain']))
    .action((decision: string, choice: Args<'vote.cast'>['choice'], _, command: Command) =>
      callAndPrint(command, 'vote.cast', { decision, choice }, ({ state }) => `Vote ${decision} is ${state}.`),
    );
}

function registerQuestions(room: Command): void {
  addRoomCommand(room, 'ask', 'ask a public room a question, from outside')
    .meta({ examples: ['usher room ask plot "Is there a style guide?"'] })
    .argument(...TEXT_ARGUMENT)
    .action(async (id: string, textArgs: string[], _, command: Command) => {
      const args = { room: id, text: await readArgsOrStdin(textArgs) };
      await callAndPrint(
        command,
        'room.ask',
        args,
        ({ question }) => `Asked ${question}. The answer will come as mail.`,
      );
    });
  addRoomCommand(room, 'answer', "answer an outsider's question")
    .meta({ examples: ['usher room answer plot 42 "Yes, under style"'] })
    .argument('<question>', 'its id')
    .argument(...TEXT_ARGUMENT)
    .action(async (id: string, question: string, textArgs: string[], _, command: Command) => {
      const args = { room: id, question, text: await readArgsOrStdin(textArgs) };
      await callAndPrint(command, 'room.answer', args, () => `Answered ${question}.`);
    });
}

export function registerMessagingCommands(room: Command): void {
  registerRead(room);
  addRoomCommand(room, 'send', 'send a message to a room')
    .meta({ examples: ['usher room send plot "Chapter 3 is ready"'] })
    .argument(...TEXT_ARGUMENT)
    .option(
      '--to <members>',
      'wake only these members, comma-separated',
      (value: string, previousMembers: string[] = []) => {
        return [...previousMembers, ...value.split(/\s*,\s*/)];
      },
    )
    .option('--key <key>', 'an idempotency key: resending with it creates no duplicate')
    .action(async (id: string, textArgs: string[], { to, key }, command: Command) => {
      const args = { room: id, text: await readArgsOrStdin(textArgs), to, key };
      await callAndPrint(command, 'room.send', args, ({ seq }) => `Sent #${seq}.`);
    });
  for (const register of [registerRequests, registerVotes, registerQuestions]) register(room);
}
