import type { Command } from 'commander';
import { runCall } from '#harness/inside/call.ts';
import { Home } from '../session/home.ts';
import { markHarness } from '../session/parent-harness.ts';
import { connectAsHuman, connectWithHeartbeat } from '../session/session.ts';
import { CliError, EXIT_CODES } from '../terminal/cli-error.ts';
import type { CommandFamily } from './command-family.ts';

export const callCommands: CommandFamily = {
  register(program) {
    program
      .command('call')
      .description('make any call, and print its result as JSON')
      .meta({
        group: 'Connect your own programs',
        order: 40,
        examples: ['usher call team.status', 'usher call message.send \'{"to": "bean", "text": "Hello"}\''],
      })
      .argument('<call>', 'a call or a tool, such as team.status')
      .argument('[json]', 'its arguments; - reads them from standard input')
      .option('--socket <path>', "the handle to use (default: USHER_SOCKET, or else the human's)")
      .action(async (name: string, json: string | undefined, options, command: Command) => {
        const socket: string | undefined = options.socket ?? process.env.USHER_SOCKET;
        process.exitCode = await runCall(
          () => (socket ? connectWithHeartbeat(socket) : connectAsHuman(command)),
          name,
          json,
        );
      });

    program
      .command('mcp')
      .description("serve a launch handle's tools over MCP, on standard input and output")
      .meta({ group: 'Connect your own programs', order: 30, examples: ['usher mcp --socket PATH'] })
      .option('--socket <path>', 'the handle, from `usher handle new launch` (default: USHER_SOCKET)')
      .option('--guard', "while it runs, the human's commands refuse to run under the program that started it")
      .action(async ({ socket = process.env.USHER_SOCKET, guard }) => {
        if (!socket) {
          const hint = '`usher handle new launch --role ADDRESS` makes one, and prints the settings for an MCP client.';
          throw new CliError(`Name a launch handle with --socket. ${hint}`, EXIT_CODES.misused);
        }
        if (guard) markHarness(Home.fromEnvironment());
        await (await import('#harness/inside/bridge.ts')).runBridge(socket);
      });
  },
};
