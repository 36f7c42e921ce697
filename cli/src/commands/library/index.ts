import type { Command } from 'commander';
import type { LibraryStatus } from '#bus/ports/library.ts';
import type { Client } from '#bus/protocol/client.ts';
import { abbreviateCommit, formatCount } from '#bus/protocol/format.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { withHumanClient } from '../../session/session.ts';
import { CliError } from '../../terminal/cli-error.ts';
import { applyStyle, formatLocalTime, printLine, printNotice, printResult, writeParts } from '../../terminal/output.ts';
import { escapeNewlines } from '../../views/single-line.ts';
import { formatUnserved } from '../../views/unserved-notes.ts';
import type { CommandFamily } from '../command-family.ts';
import { registerLookups } from './lookups.ts';
import { formatSyncProgress, withProgress } from './progress.ts';

const PROJECT_OPTION = ['--project <name>', 'the library (default: the only one)'] as const;
const EVERY_PROJECT_OPTION = ['--project <name>', 'the library (default: each one)'] as const;

function printStatus(status: LibraryStatus): void {
  const { project, source, served, last_fetch, last_error, syncing, problems, more_problems } = status;
  printLine(applyStyle('bold', project), ` from ${source}`);
  printLine('  served: ', served ? abbreviateCommit(served) : applyStyle('red', 'nothing'));
  if (last_fetch) printLine(`  last sync: ${formatLocalTime(last_fetch)}`);
  if (syncing) printLine(`  now: ${formatSyncProgress(syncing)}`);
  if (last_error) printLine('  ', applyStyle('red', `${last_error.code}: `), escapeNewlines(last_error.message));
  for (const [name, notes] of Object.entries(status.universes))
    printLine(`  universe ${name}: ${formatCount(notes, 'note')}`);
  const unserved = formatUnserved(status.unserved);
  if (unserved) printLine(`  not served: ${unserved}`);
  if (problems.length > 0)
    printLine('  ', applyStyle('yellow', `${formatCount(problems.length + more_problems, 'problem')}:`));
  for (const { path, message } of problems)
    printLine('    ', applyStyle('bold', escapeNewlines(path)), `: ${escapeNewlines(message)}`);
  if (more_problems > 0) printLine(`    and ${more_problems} more`);
}

/** Prints the result of `fetchStatus` for the library given with `--project`, or else for every library. */
async function showEachLibrary(
  command: Command,
  fetchStatus: (client: Client, project?: string) => Promise<LibraryStatus>,
) {
  const statuses = await withHumanClient(command, async (client) => {
    const { project } = command.opts();
    const names = project ? [project] : (await client.call('team.status')).libraries.map((library) => library.project);
    // If the team has no library, make the call anyway to get the broker's error.
    return Promise.all(names.length > 0 ? names.map((name) => fetchStatus(client, name)) : [fetchStatus(client)]);
  });
  printResult(command, statuses.length === 1 ? statuses[0] : statuses, () => statuses.forEach(printStatus));
}

async function waitForSync(client: Client, project: string): Promise<LibraryStatus> {
  for (;;) {
    const status = await client.call('library.status', { project, wait: 1 });
    // If the mirror is already being served, don't block `usher up` on an unresponsive remote.
    const isServed = status.served && status.syncing?.step === 'fetching' && status.syncing.total === 0;
    if (!status.syncing) return status;
    if (isServed) return client.call('library.status', { project, wait: LIBRARY_LIMITS.syncWaitMs / 1000 });
  }
}

export const libraryCommands: CommandFamily = {
  register(program) {
    const parent = program
      .command('library')
      .description("look things up in the team's library, and keep it in sync")
      .meta({ group: 'Notes and code', order: 10 });
    registerLookups(parent);

    parent
      .command('file')
      .description('print a whole file of the served commit')
      .meta({ examples: ['usher library file "Characters/Wren.md"'] })
      .argument('<path>', "the file's path in the library")
      .option(...PROJECT_OPTION)
      .action(async (path: string, { project }, command: Command) => {
        printResult(
          command,
          await withHumanClient(command, (client) => client.call('library.file', { project, path })),
          (file) => {
            if (file.warning) printNotice(applyStyle('yellow', file.warning));
            writeParts(process.stdout, [file.text.replace(/\r\n?/g, '\n')]);
          },
        );
      });

    parent
      .command('status')
      .description('show what is served, the last sync and any problems')
      .meta({ examples: ['usher library status'] })
      .option(...EVERY_PROJECT_OPTION)
      .action((_, command) =>
        showEachLibrary(command, (client, project) => client.call('library.status', { project })),
      );

    parent
      .command('sync')
      .description('sync now')
      .meta({
        examples: ['usher library sync', 'usher library sync --accept 4f2a9c1 # after a rewrite of its history'],
        progressLabel: 'Syncing',
      })
      .option(...EVERY_PROJECT_OPTION)
      .option('--accept <commit>', 'serve this commit although it rewrites history or may disclose withheld notes')
      .action(({ accept }, command) =>
        showEachLibrary(command, (client, project) =>
          withProgress(client, project, client.call('library.sync', { project, accept })),
        ),
      );

    parent
      .command('map')
      .description('write out the books, types and playgrounds that were found, to correct in the team file')
      .meta({ examples: ['usher library map'] })
      .option(...PROJECT_OPTION)
      .action(async ({ project }, command: Command) => {
        const { formatMapping } = await import('../../views/library-map.ts');
        printResult(
          command,
          await withHumanClient(command, (client) => client.call('library.map', { project })),
          ({ universes }) => {
            printLine('    # To change this, put it under the library in usher.yaml, edit it, and run `usher up`.');
            printLine(formatMapping(universes));
          },
        );
      });
  },

  async ready(human, team) {
    for (const [project, { kind }] of team.projects) {
      if (kind !== 'library') continue;
      const { served, last_error, problems } = await withProgress(human, project, waitForSync(human, project));
      if (!served) {
        const cause = last_error ? `${last_error.message} (${last_error.code})` : '';
        throw new CliError(`The team is up, but its library "${project}" cannot be served. ${cause}`);
      }
      if (last_error?.reason === 'exclude-unmatched') {
        throw new CliError(
          `The team is up, but its library "${project}" is served as it was before. ${last_error.message}`,
        );
      }
      if (last_error) printNotice(applyStyle('yellow', `${project} is served as it was before. `), last_error.message);
      else if (problems.length > 0) {
        printNotice(
          applyStyle('yellow', `${project} has ${formatCount(problems.length, 'problem')}. `),
          'See `usher library status`.',
        );
      }
    }
  },

  status({ libraries }) {
    for (const { project, served, notes, error, problems, syncing } of libraries) {
      const state = served ? `${formatCount(notes, 'note')} at ${abbreviateCommit(served)}` : 'nothing is served';
      const problemSummary = [error, problems > 0 && formatCount(problems, 'problem')].filter(Boolean).join(', ');
      const advice = problemSummary && applyStyle('yellow', `; ${problemSummary}: see \`usher library status\``);
      printLine(
        `library${project === 'library' ? '' : ` ${project}`}: ${state}`,
        syncing ? `; ${formatSyncProgress(syncing)}` : '',
        advice,
      );
    }
  },
};
