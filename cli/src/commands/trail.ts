import type { Command } from 'commander';
import type { Args, Client } from '#bus/protocol/client.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { quoteValue } from '#bus/protocol/suggestions.ts';
import { withHumanClient } from '../session/session.ts';
import { CliError } from '../terminal/cli-error.ts';
import { isJsonRequested, printLine } from '../terminal/output.ts';
import { readTrail, showEvents } from './log.ts';

/** Expands a bare number to a task id. Seven or more digits could be a commit hash, and are not expanded. */
export function expandTaskId(id: string): string {
  return /^\d{1,6}$/.test(id) ? `t-${id}` : id.toLowerCase();
}

async function hasEvents(client: Client, query: Args<'trail.read'>): Promise<boolean> {
  for await (const _ of readTrail(client, query)) return true;
  return false;
}

/** Resolves `id` to a trail subject. If the trail has no events for it, resolves it as a Git branch or commit. */
async function resolveSubject(client: Client, id: string): Promise<string> {
  const about = expandTaskId(id);
  if (await hasEvents(client, { about })) return about;
  try {
    return (await client.call('project.commit', { commit: id })).commit;
  } catch (error) {
    const isUnknown =
      error instanceof Refusal && ['not-found', 'not-configured', 'invalid-request'].includes(error.code);
    if (!isUnknown) throw error;
    throw new CliError(
      `The trail has nothing about ${quoteValue(id)}. Give the id of a task, decision or job, or a commit.`,
    );
  }
}

export function registerTrail(program: Command): void {
  program
    .command('trail')
    .description('show all that happened to a task, decision, job or commit; with no id, every record')
    .meta({ group: 'Stay in control', order: 50, examples: ['usher trail t-1', 'usher trail --type record'] })
    .argument('[id]')
    .option('--type <type>', 'only this type or family, such as record or message')
    .action((id: string | undefined, { type }, command: Command) =>
      withHumanClient(command, async (client) => {
        const query = id === undefined ? { type: type ?? 'record' } : { type, about: await resolveSubject(client, id) };
        if (!isJsonRequested(command) && !(await hasEvents(client, query)))
          printLine(id === undefined && !type ? 'No records.' : 'No such events.');
        else await showEvents(command, readTrail(client, query));
      }),
    );
}
