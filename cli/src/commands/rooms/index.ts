import { basename, extname } from 'node:path';
import type { Command } from 'commander';
import type { Args, Result } from '#bus/protocol/client.ts';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { loadAllPages, withHumanClient } from '../../session/session.ts';
import { CliError, EXIT_CODES } from '../../terminal/cli-error.ts';
import { parseWholeNumber, readText, requireConfirmation } from '../../terminal/input.ts';
import {
  applyStyle,
  formatLocalTime,
  isJsonRequested,
  printLine,
  printNotice,
  printResult,
  printTable,
} from '../../terminal/output.ts';
import { formatSeat, printManifest, printPreview, printRoom } from '../../views/room.ts';
import type { CommandFamily } from '../command-family.ts';
import { addRoomCommand, callAndPrint } from './action.ts';
import { registerSurface } from './surface.ts';
import { registerMessagingCommands } from './talk.ts';

/** Reads the manifest in `file`, and applies `overrides` from the command line. The name defaults to the file's. */
async function readManifest(file: string, overrides: object): Promise<Args<'room.open'>> {
  const [source, { parseManifest }] = await Promise.all([readText(file), import('#bus/team/manifest-file.ts')]);
  try {
    return parseManifest(file, source, basename(file, extname(file)), overrides);
  } catch (error) {
    throw new CliError(getErrorMessage(error));
  }
}

function registerOpen(room: Command): void {
  room
    .command('open')
    .description('open a room, and take its first seat')
    .meta({ examples: ['usher room open plot --preset review', 'usher room open --manifest room.yaml'] })
    .argument('[name]')
    .option('--preset <preset>', 'pair, swarm, review, social or topic')
    .option('--manifest <file>', 'a YAML file with the roles, or - for standard input')
    .option('--public', 'let it have permanent codes, and take questions from outsiders')
    .option('--sends-per-minute <count>', 'the rate for each seat', parseWholeNumber)
    .option('--seats <count>', 'the maximum number of members', parseWholeNumber)
    .option(
      '--guest-wakes-per-hour <count>',
      "how many of guests' texts an hour may wake agents (default: none)",
      parseWholeNumber,
    )
    .action(
      async (
        name: string | undefined,
        { manifest: file, sendsPerMinute, guestWakesPerHour, ...options },
        command: Command,
      ) => {
        if (!file && !(name && options.preset)) {
          throw new CliError('Give a name and a --preset, or a --manifest file.', EXIT_CODES.misused);
        }
        const entries = Object.entries({
          name,
          sends_per_minute: sendsPerMinute,
          guest_wakes_per_hour: guestWakesPerHour,
          ...options,
        });
        const overrides = Object.fromEntries(entries.filter(([, value]) => value !== undefined));
        const args = file ? await readManifest(file, overrides) : (overrides as Args<'room.open'>);
        const opened = await withHumanClient(command, (client) => client.call('room.open', args));
        printResult(command, opened, ({ room: id, manifest }) => {
          printLine(`Opened ${manifest.name} (${id}). Your role is ${manifest.creator_role}.\n`);
          printManifest(manifest);
        });
      },
    );
}

function registerViews(room: Command): void {
  room
    .command('list')
    .description("list your team's rooms, and those that its members sit in")
    .meta({ examples: ['usher room list'] })
    .option('--all', 'list the closed ones too')
    .action(({ all }, command: Command) =>
      withHumanClient(command, async (client) => {
        const allRooms = await loadAllPages(async (after: number | undefined) => {
          const page = await client.call('room.list', { after });
          return [page.rooms, page.next];
        });
        const rooms = allRooms.filter(({ state }) => all || state !== 'closed');
        printResult(command, { rooms }, () => {
          const rows = rooms.map((r) => [
            r.room,
            r.name,
            r.public ? 'public' : 'private',
            r.state,
            r.creator,
            formatSeat(r) ?? '-',
          ]);
          if (rows.length > 0) printTable(['ID', 'NAME', 'ACCESS', 'STATE', 'CREATOR', 'YOUR ROLE'], rows);
          else printLine(`No ${all ? '' : 'open '}rooms. Open one with \`usher room open NAME --preset swarm\`.`);
        });
      }),
    );

  addRoomCommand(room, 'show', 'show its roles against their verbs, and its members')
    .meta({ examples: ['usher room show plot'] })
    .action((id: string, _, command: Command) =>
      withHumanClient(command, async (client) => {
        let lastPage: Result<'room.show'> | undefined;
        const members = await loadAllPages(async (after: string | undefined) => {
          lastPage = await client.call('room.show', { room: id, after });
          return [lastPage.members, lastPage.next];
        });
        printResult(command, { ...(lastPage as Result<'room.show'>), members }, printRoom);
      }),
    );
}

function registerCodes(room: Command): void {
  addRoomCommand(room, 'invite', 'create a join code for a role, replacing its previous one')
    .meta({ examples: ['usher room invite plot reviewer --uses 1'] })
    .argument('<role>')
    .option('--uses <count>', 'how many may join with it (default: any number)', parseWholeNumber)
    .option('--permanent', 'it never expires; for a public room only')
    .action((id: string, role: string, options, command: Command) =>
      withHumanClient(command, async (client) => {
        printResult(
          command,
          await client.call('room.invite', { room: id, role, ...options }),
          ({ code = '', expires }) => {
            printLine(code);
            printNotice(
              `It is valid until ${expires ? formatLocalTime(expires) : 'it is revoked'}, and is not shown again.`,
            );
          },
        );
      }),
    );

  addRoomCommand(room, 'revoke', "revoke a role's code, or all codes")
    .meta({ examples: ['usher room revoke plot reviewer'] })
    .argument('[role]')
    .action((id: string, role: string | undefined, _, command: Command) =>
      callAndPrint(command, 'room.revoke', { room: id, role }, ({ revoked }) =>
        revoked.length > 0 ? `Revoked the code for: ${revoked.join(', ')}.` : 'There was no live code.',
      ),
    );

  room
    .command('join')
    .description('show the seat that a code offers, and take it')
    .meta({ examples: ['usher room join USH-7F3K-92QD-M4XA-REVIEWER'] })
    .argument('<code...>')
    .option('--accept-requests', 'let members ask you to act')
    .option('--preview', 'only show it')
    .option('-y, --yes', "don't ask again at a terminal")
    .action((codeArgs: string[], { acceptRequests, preview: isPreview, yes }, command: Command) =>
      withHumanClient(command, async (client) => {
        const preview = await client.call('room.preview', { code: codeArgs.join(' ') });
        if (isPreview) return printResult(command, preview, printPreview);
        if (!isJsonRequested(command)) {
          printPreview(preview);
          if (!yes) await requireConfirmation('Do you join?');
        }
        const { token, ...offer } = preview;
        await client.call('room.join', { token, accepts: acceptRequests ? ['request_actions'] : [] });
        printResult(command, offer, ({ room: id, role }) => printLine(`You joined ${id} as ${role}.`));
      }),
    );
}

function registerMembershipCommands(room: Command): void {
  addRoomCommand(room, 'leave', 'give up your seat')
    .meta({ examples: ['usher room leave plot'] })
    .action((id: string, _, command: Command) =>
      callAndPrint(command, 'room.leave', { room: id }, () => 'You have left, and can still read up to here.'),
    );
  addRoomCommand(room, 'remove', 'remove a member from a room that you created')
    .meta({ examples: ['usher room remove plot coder'] })
    .argument('<member>')
    .action((id: string, member: string, _, command: Command) =>
      callAndPrint(
        command,
        'room.remove',
        { room: id, member },
        () => `Removed ${member}. No present code lets it back.`,
      ),
    );
  addRoomCommand(room, 'confirm', 'give back the seats that a restore suspended')
    .meta({ examples: ['usher room confirm plot', 'usher room confirm plot --except coder'] })
    .option('--except <members...>', 'remove these members instead')
    .action((id: string, { except }, command: Command) =>
      callAndPrint(
        command,
        'room.confirm',
        { room: id, except },
        ({ confirmed }) => `Confirmed: ${confirmed.join(', ') || 'nobody'}.`,
      ),
    );
  addRoomCommand(room, 'close', 'close a room permanently; it stays readable')
    .meta({ examples: ['usher room close plot'] })
    .action((id: string, _, command: Command) =>
      callAndPrint(
        command,
        'room.close',
        { room: id },
        (closed) => `Closed ${closed.room}. Its history stays readable.`,
      ),
    );
}

export const roomsCommands: CommandFamily = {
  register(program) {
    const room = program
      .command('room')
      .description('open, join and take part in rooms')
      .meta({ group: 'Rooms', order: 10 });
    for (const register of [
      registerOpen,
      registerViews,
      registerCodes,
      registerMessagingCommands,
      registerMembershipCommands,
    ])
      register(room);
    registerSurface(program);
  },

  status({ unconfirmed_seats = [] }) {
    for (const { room, members } of unconfirmed_seats) {
      printLine(
        applyStyle('yellow', `seats suspended by a restore: ${members.join(', ')}`),
        `; see \`usher room confirm ${room}\``,
      );
    }
  },
};
