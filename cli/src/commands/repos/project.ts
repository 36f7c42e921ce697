import { fstatSync } from 'node:fs';
import type { Command } from 'commander';
import type { Client, Result } from '#bus/protocol/client.ts';
import { abbreviateCommit, formatCount } from '#bus/protocol/format.ts';
import { loadAllPages, withHumanClient } from '../../session/session.ts';
import { readText } from '../../terminal/input.ts';
import {
  applyStyle,
  formatLocalTime,
  type Part,
  printLine,
  printNotice,
  printQuoted,
  printResult,
  printTable,
  writeParts,
} from '../../terminal/output.ts';

type RepoStatus = Result<'team.status'>['repos'][number];

export function printRepoStatus({ project, branch, commit, waiting, diverged, landings, error }: RepoStatus): void {
  const parts: Part[] = [`repo ${project}: ${commit ? `${branch} at ${abbreviateCommit(commit)}` : 'never read'}`];
  if (landings > 0) parts.push(`; ${formatCount(landings, 'landing')} under way`);
  if (waiting) parts.push('; ', applyStyle('yellow', 'landed work waits for `usher pull`'));
  if (diverged) parts.push(', and until then the agents lack your newer commits');
  if (error) parts.push('; ', applyStyle('red', `its remote can't be read: ${error}`));
  printLine(...parts);
}

interface Options {
  project?: string;
  commit?: string;
  base?: string;
  from?: string;
  message?: string;
  propose?: boolean;
}

type Action = (client: Client, command: Command, options: Options, path?: string) => Promise<void>;

const showStatus: Action = async (client, command, { project }) =>
  printResult(command, await client.call('project.status', { project }), (status) => {
    printRepoStatus(status);
    printLine(applyStyle('dim', `usher's repository: ${status.repository}`));
    const rows = status.branches.map(({ branch, commit }) => [abbreviateCommit(commit), branch]);
    if (rows.length > 0) printTable(['COMMIT', 'PUSHED BRANCH'], rows);
  });

const listLandings: Action = async (client, command, { project }) =>
  printResult(command, await client.call('project.landings', { project }), ({ landings }) => {
    const rows = landings.map((l) => [
      l.job,
      l.state,
      l.project,
      abbreviateCommit(l.commit),
      l.from,
      l.task ?? '',
      l.decision ?? '',
    ]);
    if (rows.length > 0) printTable(['JOB', 'STATE', 'PROJECT', 'COMMIT', 'FROM', 'TASK', 'DECISION'], rows);
    else printLine('No landings.');
  });

const listFiles: Action = async (client, command, { project, commit }, path) =>
  printResult(command, await client.call('project.files', { project, commit, path }), ({ files }) =>
    printTable(
      ['BYTES', 'FILE'],
      files.map((file) => [String(file.size), file.path]),
    ),
  );

const showFile: Action = async (client, command, { project, commit }, path = '') =>
  printResult(command, await client.call('project.file', { project, commit, path }), (read) => {
    // Write the exact text to a file, so that it can be edited and saved. Escape it for a pipe, which may reach a
    // terminal.
    if (fstatSync(process.stdout.fd).isFile()) process.stdout.write(read.text);
    else writeParts(process.stdout, [read.text.replaceAll('\r\n', '\n')]);
    printNotice(applyStyle('dim', `To save a change to this version, give --base ${abbreviateCommit(read.commit)}`));
  });

const saveFile: Action = async (client, command, { project, base, message, from = '-' }, path = '') =>
  printResult(
    command,
    await client.call('project.file.save', { project, path, base, message, text: await readText(from) }),
    (saved) => {
      if (!saved.changed) printLine('The file is like that already.');
      else
        printLine(
          `Saved as ${abbreviateCommit(saved.commit)}.`,
          saved.waits ? ' `usher pull` brings it into your checkout.' : '',
        );
    },
  );

const showSpec: Action = async (client, command, { project, commit }) => {
  const first = await client.call('spec.read', { project, commit });
  const pages = await loadAllPages(async (offset: number | undefined) => {
    const page = offset ? await client.call('spec.read', { project, commit: first.commit, offset }) : first;
    return [[page.text], page.next];
  });
  printResult(command, { ...first, text: pages.join(''), next: null }, ({ path, text, confirmed, why, history }) => {
    printQuoted(text.trimEnd());
    const rows = history.map((h) => [
      abbreviateCommit(h.commit),
      formatLocalTime(h.at),
      h.confirmed ? 'yes' : 'no',
      h.author,
      h.subject,
    ]);
    printTable(['COMMIT', 'DATE', 'CONFIRMED', 'AUTHOR LINE', 'SUBJECT'], rows);
    printLine(
      confirmed
        ? applyStyle('green', `${path} is confirmed as yours.`)
        : applyStyle('yellow', `${path} isn't confirmed. ${why}`),
    );
  });
};

const listRequirements: Action = async (client, command, { project, propose }) => {
  if (propose) {
    return printResult(command, await client.call('requirement.propose', { project }), ({ decision, state }) =>
      printLine(
        state === 'approved'
          ? 'You have approved this version already.'
          : `Run \`usher approve ${decision}\` to read it and decide.`,
      ),
    );
  }
  const { files } = await client.call('requirement.list', { project });
  const requirements = await loadAllPages(async (after: number | undefined) => {
    const page = await client.call('requirement.list', { project, after });
    return [page.requirements, page.next];
  });
  printResult(command, { requirements, files }, () => {
    if (files.length === 0) printLine('No project names a `requirements` file in usher.yaml.');
    if (requirements.length > 0)
      printTable(
        ['ID', 'PROJECT', 'TEXT'],
        requirements.map((r) => [r.id, r.project, r.text]),
      );
    for (const { project, path, commit, pending } of files) {
      const state = commit ? `approved at ${abbreviateCommit(commit)}` : 'not approved yet; run this with --propose';
      printLine(
        `${project}: ${path} is ${state}.`,
        pending ? ` Decision ${pending} asks about its newer version.` : '',
      );
    }
  });
};

export function registerProject(program: Command): void {
  const parent = program
    .command('project')
    .description("read and change a repo project's files, spec and requirements")
    .meta({ group: 'Notes and code', order: 20 });
  const addProjectCommand = (usage: string, description: string, action: Action) =>
    parent
      .command(usage)
      .description(description)
      .option('-p, --project <name>', 'the project, if the team has several')
      .action(function (this: Command) {
        return withHumanClient(this, (client) => action(client, this, this.opts(), this.args[0]));
      });
  const commitOption = ['--commit <commit>', "a commit or a pushed branch, instead of the target's tip"] as const;

  addProjectCommand('status', 'show the target and the pushed branches', showStatus).meta({
    examples: ['usher project status'],
    progressLabel: 'Fetching',
  });
  addProjectCommand('landings', 'list the latest landings, and how each ended', listLandings).meta({
    examples: ['usher project landings'],
  });
  addProjectCommand('files [folder]', 'list the files', listFiles)
    .meta({ examples: ['usher project files src'] })
    .option(...commitOption);
  addProjectCommand('file <path>', 'print a file', showFile)
    .meta({ examples: ['usher project file README.md'] })
    .option(...commitOption);
  addProjectCommand('save <path>', 'save a file, as a commit of yours on the target', saveFile)
    .meta({ examples: ['usher project save SPEC.md --from draft.md -m "Describe the login"'], progressLabel: 'Saving' })
    .option('--from <file>', 'the file to read the text from (default: standard input)')
    .option('--base <commit>', 'the commit at which you read it; a new file needs none')
    .option('-m, --message <text>', "the commit's message");
  addProjectCommand('spec', 'print the spec, its history, and whether it counts as yours', showSpec)
    .meta({ examples: ['usher project spec'] })
    .option(...commitOption);
  addProjectCommand('requirements', 'list the approved requirements', listRequirements)
    .meta({ examples: ['usher project requirements'] })
    .option('--propose', 'put the file, as it is now, up for your approval');
}
