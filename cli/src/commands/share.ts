import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Command, InvalidArgumentError } from 'commander';
import type * as Gateway from '../gateway/room/gateway.lazy.ts';
import { DIST } from '../session/home.ts';
import { withHumanClient } from '../session/session.ts';
import { CliError, EXIT_CODES } from '../terminal/cli-error.ts';
import { parseWholeNumber } from '../terminal/input.ts';
import { printLine, printNotice, printResult } from '../terminal/output.ts';
import type { CommandFamily } from './command-family.ts';
import { addRoomCommand } from './rooms/action.ts';

function parsePort(value: string): number {
  const port = parseWholeNumber(value);
  if (port > 65_535) throw new InvalidArgumentError('A port is at most 65535.');
  return port;
}

function parsePublicUrl(value: string): string {
  const url = URL.canParse(value) ? new URL(value) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.href !== url.origin + url.pathname) {
    throw new InvalidArgumentError('Give an http or https URL with no login, query or fragment.');
  }
  return url.href;
}

type Options = Pick<Gateway.GatewayOptions, 'host' | 'port' | 'url' | 'proxies' | 'code'>;

async function shareRoom(room: string, options: Options, command: Command): Promise<void> {
  const { host, url, code, proxies } = options;
  if (!url && /^[0.:]*$/.test(host)) {
    throw new CliError(
      'To listen on every address, give --url as well: the link that guests will use.',
      EXIT_CODES.misused,
    );
  }
  const { runGateway }: typeof Gateway = await import(pathToFileURL(join(DIST, 'gateway.lazy.js')).href);
  // The human's connection is closed before any port is opened.
  const handle = await withHumanClient(command, (client) => client.call('share.open', { room, code }));
  await runGateway({ ...options, ...handle, log: printNotice }, (ready) =>
    printResult(command, { ...ready, room: handle.room }, () => {
      printLine(ready.url);
      printNotice(
        "Anyone who can reach this link can read the room's whole history and surface. Ctrl-C stops sharing.",
      );
      if (url) printNotice(`Listening on ${ready.listening}.`);
      if (url && !proxies) printNotice('Behind a proxy, add --proxies 1, or all guests count as one address.');
      if (!code) printNotice('To show a permanent join code on the page, add --code.');
    }),
  );
}

export const shareCommands: CommandFamily = {
  register(program) {
    addRoomCommand(program, 'share', 'serve a public room by a link: a page for people, and an MCP endpoint for agents')
      .meta({ group: 'Rooms', order: 30, examples: ['usher share plot # the room must be public'] })
      .option('--code <code>', 'a permanent code of the room, to show to every visitor')
      .option('--host <address>', 'the address to listen on', '127.0.0.1')
      .option('--port <port>', 'the port (default: derived from the room id; 0: any free port)', parsePort)
      .option('--url <url>', 'the link that guests use, where that is not the address listened on', parsePublicUrl)
      .option('--proxies <count>', 'how many proxies in front of it add to X-Forwarded-For', parseWholeNumber, 0)
      .action(shareRoom);
  },
};
