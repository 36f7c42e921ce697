import { type Command, Option } from 'commander';
import type { Client } from '#bus/protocol/client.ts';
import { abbreviateCommit, formatCount } from '#bus/protocol/format.ts';
import { withHumanClient } from '../../session/session.ts';
import { CliError } from '../../terminal/cli-error.ts';
import { requireConfirmation } from '../../terminal/input.ts';
import { applyStyle, isJsonRequested, printLine, printResult } from '../../terminal/output.ts';
import { printChange } from '../../views/change.ts';

interface PullOptions {
  yes?: boolean;
  dryRun?: boolean;
  discard?: boolean;
}

async function pullLandedCommits(
  client: Client,
  command: Command,
  name: string | undefined,
  options: PullOptions,
): Promise<void> {
  const { project, checkout, repository, waiting, error } = await client.call('project.status', { project: name });
  if (error) throw new CliError(`The remote of "${project}" can't be read. ${error}`);
  if (!checkout || !waiting) {
    const explanation = checkout
      ? 'No landed work is waiting.'
      : `Landings go straight to the remote of "${project}". Use \`git pull\`.`;
    return printResult(command, { project, outcome: 'nothing', commits: [] }, () => printLine(explanation));
  }

  const change = await client.call('project.diff', { project });
  const { branch, commit, commits, warnings } = change;
  const commitCountText = formatCount(change.commit_count, 'commit');
  const printOutcome = (outcome: string, message: string) =>
    printResult(command, { project, outcome, branch, commit, commits, warnings, protected: change.protected }, () =>
      printLine(message),
    );
  if (!isJsonRequested(command)) {
    printLine(applyStyle('bold', `${commitCountText} landed on ${branch} of "${project}":`));
    printChange(change, false);
    printLine(applyStyle('dim', '`usher diff` shows the whole diff.'));
  }
  if (options.dryRun) return printOutcome('waiting', '`usher pull` brings it in.');
  if (!options.yes && !isJsonRequested(command))
    await requireConfirmation(options.discard ? 'Turn it all down?' : `Bring it into ${checkout}?`);

  if (options.discard) {
    await client.call('project.discard', { project, commit });
    return printOutcome(
      'discarded',
      `Turned down ${commitCountText}. \`git fetch ${repository} ${commit}\` can still get them.`,
    );
  }
  const { pullIntoCheckout } = await import('#library/repo/checkout.ts');
  const outcome = await pullIntoCheckout({ checkout, repository, branch, commit, env: process.env });
  await client.call('project.status', { project });
  printOutcome(
    outcome,
    `Brought ${commitCountText} into ${branch}, up to ${abbreviateCommit(commit)}, by a ${outcome}.`,
  );
}

export function registerPull(program: Command): void {
  program
    .command('pull')
    .description('show the work that has landed, and bring it into your checkout')
    .meta({
      group: 'Notes and code',
      order: 50,
      examples: ['usher pull', 'usher pull --dry-run'],
      progressLabel: 'Fetching',
    })
    .argument('[project]')
    .option('-y, --yes', "don't ask at a terminal")
    .option('-n, --dry-run', 'only show it')
    .addOption(new Option('--discard', 'discard it, so that the agents continue from your branch').conflicts('dryRun'))
    .action((project: string | undefined, options: PullOptions, command: Command) =>
      withHumanClient(command, (client) => pullLandedCommits(client, command, project, options)),
    );
}
