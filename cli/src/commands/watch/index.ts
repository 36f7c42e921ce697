import type { Command } from 'commander';
import { loadLazy } from '../../lazy.ts';
import type { CommandFamily } from '../command-family.ts';
import type * as Watch from './watch.lazy.ts';

export const watchCommands: CommandFamily = {
  register(program) {
    program
      .command('watch')
      .description('one live screen: agents, refusals and waiting decisions; prints a snapshot if piped')
      .meta({
        group: 'Work with agents',
        order: 20,
        examples: ['usher watch', 'usher watch --socket PATH # read-only, on a reader handle'],
        suggestFor: ['top', 'dashboard'],
      })
      .option('--socket <path>', "a reader handle, to watch read-only (default: the human's handle)")
      .action(async ({ socket }, command: Command) => {
        // React's development build retains a timing of every render. Restore `env`, so that a spawned daemon doesn't
        // inherit NODE_ENV.
        const { env } = process;
        process.env = { ...env, NODE_ENV: 'production' };
        const { runWatch } = await loadLazy<typeof Watch>('watch');
        process.env = env;
        await runWatch(command, socket);
      });
  },
};
