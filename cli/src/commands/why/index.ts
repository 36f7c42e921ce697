import type { Command } from 'commander';
import type { TrailEvent } from '#bus/features/trail/calls.ts';
import type { Client } from '#bus/protocol/client.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { formatUnknownValue } from '#bus/protocol/suggestions.ts';
import { withHumanClient } from '../../session/session.ts';
import { findTeamFile } from '../../session/team-file.ts';
import { CliError } from '../../terminal/cli-error.ts';
import { printResult } from '../../terminal/output.ts';
import type { CommandFamily } from '../command-family.ts';
import { readTrail } from '../log.ts';

async function loadRefusal(client: Client, seq: number): Promise<TrailEvent> {
  const [row] = (await client.call('trail.read', { after: Math.max(0, seq - 1) })).events;
  if (row?.seq === seq && row.type === 'refusal') return row;
  const problem = row?.seq === seq ? `Row #${seq} is a ${row.type}, and not a refusal` : `This team has no row #${seq}`;
  throw new CliError(`${problem}. \`usher log --type refusal\` lists them.`);
}

async function loadLastRefusal(client: Client, from: string | undefined): Promise<TrailEvent> {
  let last: TrailEvent | undefined;
  // The newest rows may be summaries, which contain only counts.
  for await (const row of readTrail(client, { type: 'refusal', from, last: LIMITS.page })) {
    if (row.type === 'refusal') last = row;
  }
  if (last) return last;
  if (from === undefined) throw new CliError('Nothing has been refused.');
  const knownAddresses = [
    ...(await client.call('run.list')).agents.map(({ address }) => address),
    'human',
    'reader',
    'tester',
  ];
  throw new CliError(
    knownAddresses.includes(from)
      ? `Nothing has been refused to ${from}.`
      : formatUnknownValue('address', from, knownAddresses),
  );
}

export const whyCommands: CommandFamily = {
  register(program) {
    program
      .command('why')
      .description('explain a refusal, and show the line of the team file that would change it')
      .meta({
        group: 'Stay in control',
        order: 40,
        examples: ['usher why # the last refusal', "usher why bean # bean's last", 'usher why 42 # row #42 of the log'],
        suggestFor: ['explain'],
      })
      .argument('[which]', "a row's number in `usher log`, or an address for its last refusal (default: the last one)")
      .action(async (selector: string | undefined, _, command: Command) => {
        const seq = /^#?(\d{1,15})$/.exec(selector ?? '')?.[1];
        const event = await withHumanClient(command, (client) =>
          seq ? loadRefusal(client, Number(seq)) : loadLastRefusal(client, selector),
        );
        const { explainRefusal, printExplanation } = await import('./explain.ts');
        printResult(command, await explainRefusal(findTeamFile(command), event), printExplanation);
      });
  },
};
