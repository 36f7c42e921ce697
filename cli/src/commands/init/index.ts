import { Option } from 'commander';
import type { CommandFamily } from '../command-family.ts';

export const initCommands: CommandFamily = {
  register(program) {
    program
      .command('init')
      .description('write a team file for the vault or repository in this folder')
      .meta({
        group: 'Get started',
        order: 20,
        examples: ['usher init', 'usher init --team saltmarsh --harness codex'],
        progressLabel: 'Looking through this folder',
      })
      .option('--team <name>', "the team's name (default: the folder's)")
      .addOption(new Option('--kind <kind>', 'what this folder is (default: worked out)').choices(['library', 'repo']))
      .addOption(
        new Option('--harness <name>', 'what runs the agents (default: one that is installed)').choices([
          'claude-code',
          'codex',
          'pi',
        ]),
      )
      .option('--no-sandbox', 'give `sandbox: none` to the roles that have no shell')
      .action(async (_, command) => (await import('./team.ts')).initTeam(command));
  },
};
