import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { PruneResult } from '#bus/features/maintenance/prune.ts';
import { formatCount } from '#bus/protocol/format.ts';
import { LIMITS, MiB } from '#bus/protocol/limits/core.ts';
import { requireHumanHome, withHumanClient } from '../../session/session.ts';
import { CliError, EXIT_CODES } from '../../terminal/cli-error.ts';
import { parseWholeNumber } from '../../terminal/input.ts';
import { applyStyle, printLine, printNotice, printResult, printTable } from '../../terminal/output.ts';
import type { CommandFamily } from '../command-family.ts';

const formatSize = (bytes: number) => `${(bytes / MiB).toFixed(1)} MiB`;

function describePruneResult({ outcome, unpushed }: PruneResult): string {
  const unpushedText = unpushed.join('; ');
  if (outcome === 'in-use') return 'kept: it is in use';
  if (outcome === 'recent') return 'kept: it was used lately';
  if (outcome === 'unpushed') return `kept: ${unpushedText}`;
  return `${outcome === 'removed' ? 'removed' : 'would be removed'}${unpushedText && `, although ${unpushedText}`}`;
}

function printPruned({ workspaces }: { workspaces: PruneResult[] }): void {
  if (workspaces.length === 0) {
    printLine('No run has left anything behind.');
    return;
  }
  const rows = workspaces.map((workspace) => [
    workspace.address,
    workspace.outcome === 'in-use' ? '' : formatSize(workspace.bytes),
    describePruneResult(workspace),
  ]);
  printTable(['ADDRESS', 'SIZE', 'OUTCOME'], rows);
  if (workspaces.some(({ outcome }) => outcome === 'unpushed')) {
    printLine(applyStyle('dim', '`usher prune --discard ADDRESS` removes one together with its unpushed work.'));
  }
}

async function pruneLibraries(command: Command) {
  return (await withHumanClient(command, (client) => client.call('library.prune'))).libraries;
}

export const maintenanceCommands: CommandFamily = {
  register(program) {
    program
      .command('backup')
      .description("copy every team's store and repositories, while they run")
      .meta({
        group: 'Look after usher',
        order: 10,
        examples: ['usher backup', 'usher backup ~/Backups/usher'],
        progressLabel: 'Copying',
      })
      .argument('[folder]', "where to make the backup (default: backups, in usher's home)")
      .action(async (directory: string | undefined, _, command: Command) => {
        const home = requireHumanHome();
        const { createBackup } = await import('./backup.ts');
        const backup = await createBackup(
          home,
          directory === undefined ? resolve(home.path, 'backups') : resolve(directory),
        );
        printResult(command, backup, ({ path, rows, repositories: { length }, bytes, problems }) => {
          printLine(
            `Backed up ${rows} rows and ${length} ${length === 1 ? 'repository' : 'repositories'} (${formatSize(bytes)}) to`,
          );
          printLine(path);
          for (const problem of problems) printNotice(applyStyle('red', `In the original too: ${problem}`));
        });
        if (backup.problems.length > 0) process.exitCode = EXIT_CODES.failed;
      });

    program
      .command('restore')
      .description('restore a backup, with every team halted and no handle, code or approval left')
      .meta({
        group: 'Look after usher',
        order: 20,
        examples: ['usher restore BACKUP # a directory that `usher backup` made'],
        progressLabel: 'Restoring',
      })
      .argument('<backup>', 'a directory that `usher backup` made, or the copy of a store from before a migration')
      .action(async (backup: string, _, command: Command) => {
        const { restoreBackup } = await import('./restore.ts');
        printResult(
          command,
          await restoreBackup(requireHumanHome(), resolve(backup)),
          ({ teams, replaced, unconfirmed_seats }) => {
            printLine('Restored. Every team is down and halted, and no handle, code or approval has come back.');
            if (replaced) printLine(`What was here before is kept in ${replaced}.`);
            printTable(
              ['TEAM', 'ITS FILE WAS'],
              teams.map(({ team, file }) => [team, file]),
            );
            if (unconfirmed_seats > 0) {
              printLine(
                `No store here shows who was removed from a room since, so ${formatCount(unconfirmed_seats, 'seat')} must be confirmed.`,
              );
              printLine('`usher status` lists them, and `usher room confirm ROOM` gives them back.');
            }
            printLine('For each: `usher up`, check its rooms and tasks, and then `usher resume`.');
          },
        );
      });

    program
      .command('prune')
      .description(
        'remove the workspaces and conversations of idle agents, unless they hold unpushed work, and old library snapshots',
      )
      .meta({
        group: 'Look after usher',
        order: 30,
        examples: [
          'usher prune --dry-run',
          'usher prune coder:login',
          'usher prune --log 365 # also the texts of log rows over a year old',
        ],
        progressLabel: 'Looking through the workspaces',
      })
      .argument('[addresses...]', 'only these addresses, even if recently used')
      .option('--days <days>', `how long they must have been idle (default: ${LIMITS.pruneDays})`, parseWholeNumber)
      .option('--discard', 'remove the addresses that are named even with unpushed work')
      .option('--log <days>', 'also remove the texts of log rows that are older than this', parseWholeNumber)
      .option('--dry-run', 'only show what would be removed')
      .action(async (addressArgs: string[], { days, discard, dryRun, log: logDays }, command: Command) => {
        if (discard && addressArgs.length === 0) {
          throw new CliError('Name each address whose unpushed work is to be discarded.', EXIT_CODES.misused);
        }
        const pruneOptions = {
          days: days ?? (addressArgs.length > 0 ? 0 : LIMITS.pruneDays),
          discard,
          dry_run: dryRun,
        };
        const workspaces: PruneResult[] = [];
        await withHumanClient(command, async (client) => {
          const { addresses } = await client.call('workspace.list');
          // Sort unknown addresses first, so that a typo is refused before anything is removed.
          const requested = [...new Set(addressArgs)].sort(
            (a, b) => Number(addresses.includes(a)) - Number(addresses.includes(b)),
          );
          for (const address of addressArgs.length > 0 ? requested : addresses) {
            workspaces.push(await client.call('workspace.prune', { address, ...pruneOptions }));
          }
        });
        const libraries = addressArgs.length === 0 && !dryRun ? await pruneLibraries(command) : [];
        const { log, store } = await withHumanClient(command, async (client) => ({
          log: logDays === undefined ? undefined : await client.call('log.prune', { days: logDays, dry_run: dryRun }),
          store: dryRun ? undefined : await client.call('store.compact'),
        }));
        printResult(command, { workspaces, libraries, log, store }, (result) => {
          printPruned(result);
          for (const { project, freed_bytes } of libraries)
            printLine(`Dropped the old snapshots of ${project}: ${formatSize(freed_bytes)}.`);
          if (log)
            printLine(
              `${dryRun ? 'Would remove' : 'Removed'} the texts of ${formatCount(log.rows, 'log row')}: ${formatSize(log.bytes)}.`,
            );
          if (store?.freed_bytes) printLine(`The store shrank by ${formatSize(store.freed_bytes)}.`);
        });
      });
  },
};
