import { resolve } from 'node:path';
import type { Command } from 'commander';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { withDaemonRecovery } from '../../daemon/unresponsive.ts';
import { requireHumanHome, withHumanClient } from '../../session/session.ts';
import { findTeamFile, resolveTeamFile } from '../../session/team-file.ts';
import { describeRunningTeams, loadTeamRecords, type TeamSelector } from '../../session/team-lookup.ts';
import { CliError } from '../../terminal/cli-error.ts';
import { applyStyle, printLine, printNotice, printResult } from '../../terminal/output.ts';
import type { CommandFamily } from '../command-family.ts';

const TEAM_ARGUMENT = "a team's name, which works from any directory (default: the team file's team)";

/** Selects `team`, or else the team of the command's file. Where there is no file, the error names the running teams. */
async function getTeamSelector(team: string | undefined, command: Command): Promise<TeamSelector> {
  if (team !== undefined) return { team };
  try {
    return { file: findTeamFile(command) };
  } catch (error) {
    throw new CliError(
      [getErrorMessage(error), ...describeRunningTeams(await loadTeamRecords(requireHumanHome()))].join('\n'),
    );
  }
}

/** Creates the team lifecycle commands. `families` contribute hooks to `up` and `status`. */
export function createTeamCommands(families: readonly CommandFamily[]): CommandFamily {
  return {
    register(program) {
      program
        .command('up')
        .description('start the team, or apply a changed team file to it')
        .meta({
          group: 'Get started',
          order: 40,
          examples: ['usher up', 'usher up -f ~/Vault/usher.yaml', 'usher up --moved # after its directory was moved'],
          progressLabel: 'Starting the team',
          suggestFor: ['start', 'apply', 'reload', 'restart'],
        })
        .option('--foreground', 'run the daemon in this process, for a service manager')
        .option('--moved', 'the team of this name has moved to this file: take over what it has stored')
        .option('--also <files...>', 'start these team files too, with the same environment')
        .action(async ({ foreground, moved, also = [] }, command: Command) => {
          const { startTeam } = await import('./up.ts');
          const file = findTeamFile(command);
          const startedFiles = [file, ...also.map((path: string) => resolve(path))];
          const result = await startTeam(file, families, { foreground, moved, startedFiles });
          for (const path of also) {
            try {
              const { team } = await startTeam(resolveTeamFile(path, '--also'), families, { startedFiles });
              printNotice(`${team} is up`);
            } catch (error) {
              // One team's invalid file must not terminate the service that runs the others.
              if (!foreground) throw error;
              printNotice(getErrorMessage(error));
            }
          }
          printResult(command, result, ({ team, pid }) =>
            printLine(`${team} is up`, applyStyle('dim', ` (daemon ${pid})`)),
          );
        });

      program
        .command('down')
        .description('stop the team, and the daemon with the last one; nothing stored is lost')
        .meta({
          group: 'Stay in control',
          order: 90,
          examples: ['usher down', 'usher down saltmarsh # by name, from any directory'],
          progressLabel: 'Stopping the team',
        })
        .argument('[team]', TEAM_ARGUMENT)
        .action(async (name: string | undefined, _, command: Command) => {
          const { stopTeam } = await import('./up.ts');
          const selector = await getTeamSelector(name, command);
          const result = await withDaemonRecovery(requireHumanHome(), () => stopTeam(selector));
          printResult(command, result, ({ team, was_up }) =>
            printLine(was_up ? `${team} is down` : "The team wasn't up."),
          );
        });

      program
        .command('status')
        .description('show the state of the team')
        .meta({ group: 'Stay in control', order: 10, examples: ['usher status'] })
        .action(async (_, command: Command) => {
          printResult(command, await withHumanClient(command, (client) => client.call('team.status')), (status) => {
            const state = status.halted
              ? applyStyle('red', 'halted; `usher resume` goes on')
              : applyStyle('green', 'up');
            printLine(applyStyle('bold', status.team), ' is ', state);
            printLine(`roles: ${status.roles.join(', ') || 'none'}`);
            for (const family of families) family.status?.(status);
          });
        });

      program
        .command('halt')
        .description('stop all agent work at once')
        .meta({
          group: 'Stay in control',
          order: 70,
          examples: ['usher halt', 'usher halt saltmarsh # by name, from any directory'],
          suggestFor: ['pause'],
        })
        .argument('[team]', TEAM_ARGUMENT)
        .action(async (name: string | undefined, _, command: Command) => {
          const selector = await getTeamSelector(name, command);
          const result = await withDaemonRecovery(
            requireHumanHome(),
            () => withHumanClient(command, (client) => client.call('team.halt'), selector),
            async () => {
              await (await import('./up.ts')).stopTeam(selector, true);
              return { halted: true };
            },
          );
          printResult(command, result, () => printLine('Halted. No agent can do anything until `usher resume`.'));
        });

      program
        .command('resume')
        .description('let agents work again')
        .meta({ group: 'Stay in control', order: 80, examples: ['usher resume'] })
        .argument('[team]', TEAM_ARGUMENT)
        .action(async (name: string | undefined, _, command: Command) => {
          const selector = await getTeamSelector(name, command);
          const result = await withHumanClient(command, (client) => client.call('team.resume'), selector);
          printResult(command, result, () => printLine('Resumed.'));
        });
    },
  };
}
