import type { Command } from 'commander';
import type { Args, CallName, Result } from '#bus/protocol/client.ts';
import { withHumanClient } from '../../session/session.ts';
import { printLine, printResult } from '../../terminal/output.ts';

/** Adds a subcommand whose first argument is a room. */
export function addRoomCommand(parent: Command, name: string, description: string): Command {
  return parent.command(name).description(description).argument('<room>', 'its name or id');
}

/** Makes one call as the human, and prints its result as the line that `formatResult` returns. */
export async function callAndPrint<Name extends CallName>(
  command: Command,
  name: Name,
  args: Args<Name>,
  formatResult: (result: Result<Name>) => string,
): Promise<void> {
  const result = (await withHumanClient(command, (client) => client.request(name, args as object))) as Result<Name>;
  printResult(command, result, () => printLine(formatResult(result)));
}
