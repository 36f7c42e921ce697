import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import type { SurfaceItem } from '#bus/features/rooms/surface-items.ts';
import type { Client } from '#bus/protocol/client.ts';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { loadAllPages, withHumanClient } from '../../session/session.ts';
import { CliError } from '../../terminal/cli-error.ts';
import { parseWholeNumber, readArgsOrStdin } from '../../terminal/input.ts';
import {
  applyStyle,
  formatLocalTime,
  printLine,
  printQuoted,
  printResult,
  printTable,
  writeParts,
} from '../../terminal/output.ts';
import { addRoomCommand, callAndPrint } from './action.ts';

function loadAllItems(client: Client, room: string, key?: string): Promise<SurfaceItem[]> {
  return loadAllPages(async (after: string | undefined) => {
    const page = await client.call('surface.read', { room, key, after });
    return [page.items, page.next];
  });
}

function formatAuthor({ by, approved_by }: SurfaceItem): string {
  return approved_by ? `${by}, approved by ${approved_by}` : by;
}

function printItem(item: SurfaceItem & { removed?: boolean }): void {
  const state = item.removed ? 'removed' : item.kind;
  printLine(
    applyStyle('bold', item.key),
    applyStyle('dim', `  revision ${item.rev}, ${state}, ${formatLocalTime(item.at)}  `),
    formatAuthor(item),
  );
  if (!item.removed) printQuoted(item.text);
}

const escapeMarkdown = (text: string) => text.replace(/[\\`*_[\]<>#&~|]/g, '\\$&');

function formatItemBody({ kind, text }: SurfaceItem): string {
  const body = text.replace(/\r\n?/g, '\n').trimEnd();
  if (kind === 'text') return body;
  if (kind === 'link') return /^https?:\/\/[^\s<>]+$/i.test(body) ? `<${body}>` : escapeMarkdown(body);
  const longestBacktickRun = (body.match(/`+/g) ?? []).reduce((maxLength, run) => Math.max(maxLength, run.length), 2);
  const fence = '`'.repeat(longestBacktickRun + 1);
  return `${fence}mermaid\n${body}\n${fence}`;
}

function toMarkdown(name: string, items: readonly SurfaceItem[]): string {
  const sections = items.map((item) => {
    return `## ${escapeMarkdown(item.key)}\n\n*Revision ${item.rev}, by ${escapeMarkdown(formatAuthor(item))}*\n\n${formatItemBody(item)}\n`;
  });
  return [`# ${escapeMarkdown(name)}\n`, ...sections].join('\n');
}

function registerReadCommands(surface: Command): void {
  addRoomCommand(surface, 'list', 'list the items')
    .meta({ examples: ['usher surface list plot'] })
    .action((room: string, _, command: Command) =>
      withHumanClient(command, async (client) => {
        printResult(command, { items: await loadAllItems(client, room) }, ({ items }) => {
          const rows = items.map((item) => [
            item.key,
            item.kind,
            String(item.rev),
            formatLocalTime(item.at),
            formatAuthor(item),
          ]);
          if (rows.length > 0) printTable(['KEY', 'KIND', 'REV', 'WRITTEN', 'BY'], rows);
          else printLine('The surface is empty.');
        });
      }),
    );

  addRoomCommand(surface, 'read', 'show one item, or all of them')
    .meta({ examples: ['usher surface read plot outline'] })
    .argument('[key]')
    .action((room: string, key: string | undefined, _, command: Command) =>
      withHumanClient(command, async (client) => {
        const items = await loadAllItems(client, room, key);
        if (key && items.length === 0) throw new CliError(`There is no item "${key}". See \`usher surface list\`.`);
        printResult(command, { items }, () =>
          items.length > 0 ? items.forEach(printItem) : printLine('The surface is empty.'),
        );
      }),
    );

  addRoomCommand(surface, 'history', "show an item's revisions")
    .meta({ examples: ['usher surface history plot outline'] })
    .argument('<key>')
    .action((room: string, key: string, _, command: Command) =>
      withHumanClient(command, async (client) => {
        const revisions = await loadAllPages(async (after: number | undefined) => {
          const page = await client.call('surface.history', { room, key, after });
          return [page.revisions, page.next];
        });
        if (revisions.length === 0) throw new CliError(`There has never been an item "${key}".`);
        printResult(command, { revisions }, () => revisions.forEach(printItem));
      }),
    );

  addRoomCommand(surface, 'export', 'write all of the items as one Markdown page')
    .meta({ examples: ['usher surface export plot --out plot.md'] })
    .option('-o, --out <file>', 'to this new file, not to standard output')
    .option('--force', 'replace the file if it exists')
    .action((room: string, { out, force }, command: Command) =>
      withHumanClient(command, async (client) => {
        const { room: id, name } = await client.call('room.show', { room });
        const markdown = toMarkdown(name, await loadAllItems(client, id));
        if (!out) return printResult(command, { markdown }, () => writeParts(process.stdout, [markdown]));
        try {
          writeFileSync(out, markdown, { flag: force ? 'w' : 'wx' });
        } catch (error) {
          const exists = (error as NodeJS.ErrnoException).code === 'EEXIST';
          throw new CliError(
            exists ? `${out} exists. Add --force to replace it.` : `Cannot write: ${getErrorMessage(error)}`,
          );
        }
        printResult(command, { file: out }, () => printLine(`Wrote ${out}.`));
      }),
    );
}

export function registerSurface(program: Command): void {
  const surface = program
    .command('surface')
    .description("read and write a room's shared items")
    .meta({ group: 'Rooms', order: 20 });
  const baseOption = ['--base <rev>', 'only if this is its revision (0: only if it is new)', parseWholeNumber] as const;
  const addWriteCommand = (name: string, description: string, examples: string[]) =>
    addRoomCommand(surface, name, description)
      .meta({ examples })
      .argument('<key>')
      .argument('[text...]', 'the text (default: standard input)')
      .option('--kind <kind>', 'text, link or diagram (default: as it is, or text)')
      .option(...baseOption);

  registerReadCommands(surface);
  addWriteCommand('write', 'write an item', [
    'usher surface write plot outline "Wren leaves at dawn"',
    'usher surface write plot map < map.md',
  ]).action(async (room: string, key: string, textArgs: string[], options, command) => {
    const args = { room, key, text: await readArgsOrStdin(textArgs), ...options };
    await callAndPrint(command, 'surface.write', args, ({ rev }) => `Wrote ${key}, revision ${rev}.`);
  });
  addWriteCommand('propose', 'propose an item, for the human of a member who may write it to approve', [
    'usher surface propose plot outline "Wren stays"',
  ]).action(async (room: string, key: string, textArgs: string[], options, command) => {
    const args = { room, key, text: await readArgsOrStdin(textArgs), ...options };
    await callAndPrint(command, 'surface.propose', args, ({ decision, deciders }) => {
      const noDeciderNote = ' Nobody can approve it until a member of another team may write that key.';
      return `Proposal ${decision} is pending.${deciders === 0 ? noDeciderNote : ''}`;
    });
  });
  addRoomCommand(surface, 'remove', 'remove an item; its history stays')
    .meta({ examples: ['usher surface remove plot outline'] })
    .argument('<key>')
    .option(...baseOption)
    .action((room: string, key: string, options, command: Command) =>
      callAndPrint(command, 'surface.remove', { room, key, ...options }, () => `Removed ${key}.`),
    );
}
