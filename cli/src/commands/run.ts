import type { Command } from 'commander';
import type { Client } from '#bus/protocol/client.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { withHumanClient } from '../session/session.ts';
import { CliError, EXIT_CODES } from '../terminal/cli-error.ts';
import { applyStyle, printNotice } from '../terminal/output.ts';
import type { CommandFamily } from './command-family.ts';

/**
 * The child runs in its own session, so that it cannot inject terminal input. It gets these signals only if forwarded.
 */
const FORWARDED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT', 'SIGWINCH'] as const;

async function runAsAgent(human: Client, address: string, argv: string[]): Promise<number> {
  const what = argv.length > 0 ? 'command' : 'interface';
  const { TERM, COLORTERM } = process.stdout.isTTY ? process.env : ({} as NodeJS.ProcessEnv);
  const terminal = { ...(TERM && { TERM }), ...(COLORTERM && { COLORTERM }) };
  const { id, plan, warnings } = await human.call('run.open', { address, what, terminal });
  for (const warning of warnings) printNotice(applyStyle('yellow', 'usher: '), warning);

  const { SupervisedProcess, createSandboxError } = await import('#harness/sandbox/child-process.ts');
  const child = new SupervisedProcess({ ...plan, args: [...plan.args, ...argv] }, ['inherit', 'inherit', 'inherit']);
  for (const signal of FORWARDED_SIGNALS) process.on(signal, () => child.signal(signal));
  // Ignore SIGTSTP: if this process were suspended, the child would compete with the shell for terminal input.
  process.on('SIGTSTP', () => {});

  const exitStatus = await Promise.race([child.ended, waitForRevocation(human, id)]);
  if (!exitStatus) {
    await child.stop();
    const causes = "its handle was revoked, its role's sandbox was changed, or the team went down";
    throw new CliError(`The run of ${address} was ended: ${causes}.`);
  }
  await human.call('handle.revoke', { id }).catch(() => {});
  if (exitStatus.isUnstarted) throw new CliError(createSandboxError().message);
  return exitStatus.code;
}

async function waitForRevocation(human: Client, id: string): Promise<undefined> {
  const isLive = () => human.call('run.wait', { id, wait: LIMITS.wait }).then(({ live }) => live);
  for (;;) {
    if (!(await isLive().catch(() => false))) return;
  }
}

export const runCommands: CommandFamily = {
  register(program) {
    program
      .command('run')
      .description("run a command as an agent, in its sandbox; with no command, open its harness's own interface")
      .meta({
        group: 'Connect your own programs',
        order: 10,
        examples: ['usher run coder -- ls # in its sandbox', "usher run coder # its harness's own interface"],
      })
      .usage('<address> [-- command...]')
      .argument('<address>', 'ROLE or ROLE:THREAD')
      .argument('[command...]')
      .action(async (address: string, argv: string[], _, command: Command) => {
        if (argv[0] === '') throw new CliError('The command is empty. Name a program after `--`.', EXIT_CODES.misused);
        process.exitCode = await withHumanClient(command, (human) => runAsAgent(human, address, argv));
      });
  },
};
