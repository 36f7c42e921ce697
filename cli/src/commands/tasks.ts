import { type Command, Option } from 'commander';
import type { TaskView } from '#bus/features/tasks/list.ts';
import type { Args } from '#bus/protocol/client.ts';
import { loadAllPages, withHumanClient } from '../session/session.ts';
import { readText } from '../terminal/input.ts';
import { applyStyle, printLine, printQuoted, printResult, printTable } from '../terminal/output.ts';
import type { CommandFamily } from './command-family.ts';
import { expandTaskId, registerTrail } from './trail.ts';

const ACTIONS = [
  ['claim', 'take a task yourself', ['usher task claim t-1']],
  ['release', 'take a task from its assignee, so that anyone can claim it', ['usher task release t-1']],
  ['block', 'mark a task as blocked, with the reason', ['usher task block t-1 "The spec is silent on this"']],
  ['finish', 'mark a task as done', ['usher task finish t-1']],
  ['cancel', 'cancel a task', ['usher task cancel t-1 "No longer needed"']],
  ['reopen', 'open a blocked, done or cancelled task again', ['usher task reopen t-1']],
] as const;

const parseIdList = (ids: readonly string[]) => ids.flatMap((id) => id.split(',')).map((id) => expandTaskId(id.trim()));

/** Joins `textArgs` with spaces, or reads stdin for `-`. Returns undefined if the text is empty. */
async function readOptionalText(textArgs: readonly string[]): Promise<string | undefined> {
  return (textArgs.join() === '-' ? await readText('-') : textArgs.join(' ')).trimEnd() || undefined;
}

function printTask({ id, title = '', text, note, ...fields }: TaskView): void {
  printLine(applyStyle('bold', id), `  ${title}`);
  for (const [key, value] of Object.entries(fields)) {
    printLine(applyStyle('dim', `${key.replace('_', ' ')}: `), [value].flat().join(', '));
  }
  if (text) printQuoted(text);
  if (note) {
    printLine(applyStyle('dim', 'note:'));
    printQuoted(note);
  }
}

async function updateTask(command: Command, id: string, change: Omit<Args<'task.update'>, 'task'>): Promise<void> {
  const result = await withHumanClient(command, (client) =>
    client.call('task.update', { ...change, task: expandTaskId(id) }),
  );
  printResult(command, result, ({ task, state, assignee }) =>
    printLine(`${task} is ${state}${assignee ? ` (${assignee})` : ''}.`),
  );
}

function registerReadCommands(task: Command): void {
  task
    .command('list')
    .description('list the tasks that are not finished')
    .meta({ examples: ['usher task list', 'usher task list --all --assignee coder'] })
    .addOption(new Option('--all', 'list the finished ones too').conflicts('state'))
    .option('--state <state>', 'only waiting, open, claimed, blocked, done or cancelled ones')
    .option('--assignee <address>', "only this address's")
    .option('--requirement <id>', 'only those that cite this requirement')
    .action(async ({ all, state = all ? undefined : 'unfinished', assignee, requirement }, command: Command) => {
      const tasks = await withHumanClient(command, (client) =>
        loadAllPages(async (after: number | undefined) => {
          const page = await client.call('task.list', { state, assignee, requirement, after });
          return [page.tasks, page.next];
        }),
      );
      printResult(command, { tasks }, () => {
        const rows = tasks.map((t) => [t.id, t.state, t.assignee ?? '', t.title ?? '']);
        if (rows.length > 0) printTable(['ID', 'STATE', 'ASSIGNEE', 'TITLE'], rows);
        else printLine(state ? `No ${state} tasks.` : 'No tasks.');
      });
    });

  task
    .command('show')
    .description('show a task in full; `usher trail ID` has its history')
    .meta({ examples: ['usher task show t-1'] })
    .argument('<id>')
    .action(async (id: string, _, command: Command) => {
      const { tasks } = await withHumanClient(command, (client) => client.call('task.list', { id: expandTaskId(id) }));
      printResult(command, tasks[0] as TaskView, printTask);
    });
}

function registerWriteCommands(task: Command): void {
  task
    .command('create')
    .alias('add')
    .description('create a task')
    .meta({ examples: ['usher task create "Fix the login test" --assignee coder'] })
    .argument('<title...>')
    .option('--text <text>', 'what is to be done, in full; - reads standard input')
    .option('--assignee <address>', 'assign it, which wakes the assignee')
    .option(
      '--depends-on <ids>',
      'tasks that must be done first, comma-separated',
      (ids, previousIds: string[] = []) => [...previousIds, ...parseIdList([ids])],
    )
    .option('--project <name>', 'the project that it belongs to')
    .option('--requirement <id>', 'the approved requirement that it serves')
    .action(async (textArgs: string[], { text = '', dependsOn, ...rest }, command: Command) => {
      const args = { ...rest, title: textArgs.join(' '), text: await readOptionalText([text]), depends_on: dependsOn };
      const result = await withHumanClient(command, (client) => client.call('task.create', args));
      printResult(command, result, ({ task, state }) => printLine(`Created ${task}, which is ${state}.`));
    });

  const addTaskCommand = (name: string, description: string) =>
    task.command(name).description(description).argument('<id>');
  addTaskCommand('assign', 'give a task to an agent, which wakes it')
    .meta({ examples: ['usher task assign t-1 coder'] })
    .argument('<address>')
    .argument('[note...]')
    .action(async (id: string, assignee: string, textArgs: string[], _, command: Command) =>
      updateTask(command, id, { assignee, note: await readOptionalText(textArgs) }),
    );
  addTaskCommand('depend', 'replace the tasks that must be done first; with none, clear them')
    .meta({ examples: ['usher task depend t-3 t-1 t-2'] })
    .argument('[ids...]')
    .action((id: string, ids: string[], _, command: Command) =>
      updateTask(command, id, { depends_on: parseIdList(ids) }),
    );
  addTaskCommand('note', 'add a note, which its assignee gets as mail')
    .meta({ examples: ['usher task note t-1 "It fails only on Mondays"'] })
    .argument('<note...>')
    .action(async (id: string, textArgs: string[], _, command: Command) =>
      updateTask(command, id, { note: await readOptionalText(textArgs) }),
    );
  for (const [action, description, examples] of ACTIONS) {
    addTaskCommand(action, description)
      .meta({ examples })
      .argument(action === 'block' ? '<note...>' : '[note...]')
      .action(async (id: string, textArgs: string[], _, command: Command) =>
        updateTask(command, id, { action, note: await readOptionalText(textArgs) }),
      );
  }
}

export const tasksCommands: CommandFamily = {
  register(program) {
    const task = program
      .command('task')
      .description("list, create and change the team's tasks")
      .meta({ group: 'Work with agents', order: 80 });
    registerReadCommands(task);
    registerWriteCommands(task);
    registerTrail(program);
  },

  status({ tasks }) {
    const counts = Object.entries(tasks).flatMap(([state, count]) => (count > 0 ? `${count} ${state}` : []));
    if (counts.length > 0) printLine(`tasks: ${counts.join(', ')}; see \`usher task list\``);
  },
};
