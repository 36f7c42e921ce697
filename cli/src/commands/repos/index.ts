import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { type Client, Refusal } from '#bus/protocol/client.ts';
import { abbreviateCommit } from '#bus/protocol/format.ts';
import { withHumanClient } from '../../session/session.ts';
import { CliError, EXIT_CODES } from '../../terminal/cli-error.ts';
import {
  applyStyle,
  isJsonRequested,
  printLine,
  printNotice,
  printQuoted,
  printResult,
} from '../../terminal/output.ts';
import { printChange, printDiff, printGates } from '../../views/change.ts';
import type { CommandFamily } from '../command-family.ts';
import { printRepoStatus, registerProject } from './project.ts';
import { registerPull } from './pull.ts';

async function showDiff(client: Client, command: Command, of: string | undefined): Promise<void> {
  const { project, stat } = command.opts();
  const workspaceDiff = await (of === undefined
    ? undefined
    : client.call('workspace.diff', { address: of, project })
  )?.catch((error) => {
    // `of` is not an agent's address, so treat it as a pushed revision below.
    if (!(error instanceof Refusal && error.code === 'not-found')) throw error;
  });
  if (workspaceDiff)
    return printResult(command, workspaceDiff, () =>
      workspaceDiff.diff ? printDiff(workspaceDiff.diff) : printLine(`${of} has changed nothing.`),
    );
  printResult(command, await client.call('project.diff', { project, of }), (change) => {
    if (change.commit_count > 0) printChange(change, !stat);
    else if (of !== undefined) printLine(`${change.branch} has ${abbreviateCommit(change.commit)} already.`);
    else printLine('No landed work is waiting. Name a decision, a job, a commit, a pushed branch or an agent.');
  });
}

async function runGates(client: Client, command: Command, project: string | undefined): Promise<void> {
  if (!isJsonRequested(command) && process.stderr.isTTY)
    printNotice(applyStyle('dim', 'Running the gates; `usher log --follow` follows them.'));
  const result = await client.call('gate.run', { project, commit: command.opts().commit });
  printResult(command, result, ({ commit, gates, passed }) => {
    for (const { gate, code, output } of gates) {
      if (output.trim() === '' || (code === 0 && !command.opts().verbose)) continue;
      printLine(applyStyle('bold', gate));
      printQuoted(output.trimEnd());
    }
    printGates(gates);
    printLine(`${abbreviateCommit(commit)} ${passed ? 'passes every gate' : 'fails'}.`);
  });
  if (!result.passed) process.exitCode = EXIT_CODES.failed;
}

export const reposCommands: CommandFamily = {
  register(program) {
    registerPull(program);
    program
      .command('diff')
      .description("show a landing, a pushed commit or an agent's clone; by default, what waits for `usher pull`")
      .meta({
        group: 'Notes and code',
        order: 30,
        examples: ['usher diff # what waits for `usher pull`', "usher diff coder --stat # in coder's clone"],
        progressLabel: 'Comparing',
      })
      .argument('[what]', "a decision, a job, a commit, a pushed branch or an agent's address")
      .option('-p, --project <name>', 'the project, if the team has several')
      .option('--stat', 'omit the diff itself')
      .action((of: string | undefined, _, command: Command) =>
        withHumanClient(command, (client) => showDiff(client, command, of)),
      );
    program
      .command('gate')
      .description("run a project's gates in a fresh sandbox, as a landing would")
      .meta({
        group: 'Notes and code',
        order: 40,
        examples: ['usher gate', 'usher gate app --verbose'],
        progressLabel: 'Running the gates',
      })
      .argument('[project]')
      .option('--commit <commit>', "a commit or a pushed branch, instead of the target's tip")
      .option('-v, --verbose', 'show the output of gates that pass too')
      .action((project: string | undefined, _, command: Command) =>
        withHumanClient(command, (client) => runGates(client, command, project)),
      );
    registerProject(program);
  },

  async ready(human, team) {
    for (const [project, entry] of team.projects) {
      if (entry.kind !== 'repo') continue;
      const advice = 'Fix that, or usher.yaml, and run `usher up` again.';
      const { error } = await human.call('project.status', { project });
      if (error) throw new CliError(`The remote of "${project}" can't be read. ${error}\n${advice}`);
      const missing = entry.mounts.find((path) => !existsSync(path));
      if (missing) throw new CliError(`"${project}" mounts ${missing}, which isn't there. ${advice}`);
    }
  },

  status({ repos }) {
    for (const repo of repos) printRepoStatus(repo);
  },
};
