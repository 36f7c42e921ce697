import type { CommandFamily } from '../command-family.ts';

export const demoCommands: CommandFamily = {
  register(program) {
    program
      .command('demo')
      .description('watch a scripted agent read a vault from its sandbox, and be refused; needs no account or key')
      .meta({ group: 'Get started', order: 10, examples: ['usher demo', 'usher demo ~/Vault # with your own notes'] })
      .argument('[folder]', 'a vault of your own, which is only read (default: a small sample)')
      .action(async (directory: string | undefined) => (await import('./run-demo.ts')).runDemo(directory));
  },
};
