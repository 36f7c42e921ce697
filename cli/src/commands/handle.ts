import { join } from 'node:path';
import { Argument, type Command } from 'commander';
import { ownSessionSettings, type Paste } from '#harness/drivers/mcp-settings.ts';
import { DIST, Home } from '../session/home.ts';
import { withHumanClient } from '../session/session.ts';
import { CliError, EXIT_CODES } from '../terminal/cli-error.ts';
import { applyStyle, printLine, printResult, printTable } from '../terminal/output.ts';
import type { CommandFamily } from './command-family.ts';

/** How an MCP client starts the bridge. The paths are whole, since a client's PATH is often not the shell's. */
function getMcpServerEntry(socket: string) {
  const args = [join(DIST, 'usher.cjs'), 'mcp', '--socket', socket, '--guard'];
  return { command: process.execPath, args, env: { USHER_HOME: Home.fromEnvironment().path } };
}

function printSettings(settings: readonly Paste[]): void {
  for (const { into, text } of settings) printLine('\n', applyStyle('bold', `For ${into}:\n`), text.trimEnd());
  printLine('\nThat session runs as you, outside any sandbox. usher decides only what it does through these tools.');
}

export const handleCommands: CommandFamily = {
  register(program) {
    const handle = program
      .command('handle')
      .description('make, list and revoke handles')
      .meta({ group: 'Connect your own programs', order: 20 });

    handle
      .command('new')
      .description('make a socket for an agent that you run yourself, a dashboard or a gate script')
      .meta({ examples: ['usher handle new reader', 'usher handle new launch --role bot'] })
      .addArgument(new Argument('<kind>').choices(['launch', 'reader', 'tester']))
      .option('--role <address>', 'for a launch handle: ROLE or ROLE:THREAD')
      .action(async (kind: 'launch' | 'reader' | 'tester', { role }, command: Command) => {
        if ((kind === 'launch') !== (role !== undefined)) {
          throw new CliError('A launch handle needs --role ADDRESS, and no other kind takes it.', EXIT_CODES.misused);
        }
        const made = await withHumanClient(command, (client) => client.call('handle.new', { kind, role }));
        const mcp = kind === 'launch' ? getMcpServerEntry(made.socket) : undefined;
        const settings = mcp && ownSessionSettings(mcp);
        printResult(command, { ...made, mcp, settings }, ({ id, socket }) => {
          printLine(`${id}  ${socket}`);
          printLine(`Whoever can connect to that socket holds the handle. \`usher handle revoke ${id}\` ends it.`);
          if (settings) printSettings(settings);
        });
      });

    handle
      .command('list')
      .description('list the live handles')
      .meta({ examples: ['usher handle list'] })
      .action(async (_, command: Command) => {
        printResult(command, await withHumanClient(command, (client) => client.call('handle.list')), ({ handles }) => {
          const rows = handles.map((h) => [h.id, h.kind, h.address, h.holder ? 'yes' : 'no', h.socket]);
          if (rows.length > 0) printTable(['ID', 'KIND', 'ADDRESS', 'HOLDER', 'SOCKET'], rows);
          else printLine('No handles.');
        });
      });

    handle
      .command('revoke')
      .description('end a handle, and free the address that it holds')
      .meta({ examples: ['usher handle revoke h-4xa7f3k92q'] })
      .argument('<id>')
      .action(async (id: string, _, command: Command) => {
        printResult(command, await withHumanClient(command, (client) => client.call('handle.revoke', { id })), () =>
          printLine(`Revoked ${id}.`),
        );
      });
  },
};
