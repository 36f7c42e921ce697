import * as z from 'zod';
import { cursorArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { Refusal } from '../../protocol/errors.ts';
import { takePage } from '../../protocol/pagination.ts';
import type { TaskState } from '../../protocol/states.ts';
import { formatUnknownValue } from '../../protocol/suggestions.ts';
import { isAgent, listAgentAddresses, maySee } from '../mail/index.ts';
import {
  findReadableBody,
  formatTaskId,
  getTaskCreator,
  parseTaskId,
  requireTask,
  STATES,
  TASK_COLUMNS,
  type TaskRow,
  UNFINISHED,
} from './task-row.ts';

export interface TaskView {
  id: string;
  /** Present only if the caller may read it. */
  title?: string;
  state: TaskState;
  creator: string;
  assignee?: string;
  project?: string;
  requirement?: string;
  depends_on?: string[];
  /** `text` and `note` are present only if the task was requested by `id`. */
  text?: string;
  note?: string;
}

const args = z.strictObject({
  id: wordArg.optional(),
  state: z.enum([...STATES, 'unfinished']).optional(),
  assignee: wordArg.optional(),
  requirement: wordArg.optional(),
  after: cursorArg.optional(),
});

function toTaskView({ store, caller }: Context, task: TaskRow): TaskView {
  const sql = 'SELECT needs FROM task_needs WHERE team = ? AND task = ? ORDER BY needs';
  const dependencies = store.all<{ needs: number }>(sql, task.team, task.n);
  return {
    id: formatTaskId(task.n),
    title: caller.kind === 'reader' || maySee(store, caller, task) ? task.title : undefined,
    state: task.state,
    creator: getTaskCreator(task),
    assignee: task.assignee ?? undefined,
    project: task.project ?? undefined,
    requirement: task.requirement ?? undefined,
    depends_on: dependencies.length > 0 ? dependencies.map((row) => formatTaskId(row.needs)) : undefined,
  };
}

/**
 * Iterates the matching tasks in order. SQLite merges one index range per state, so no combination of filters scans a
 * non-matching row.
 */
function selectTasks({ store, caller }: Context, query: z.output<typeof args>): Iterable<TaskRow> {
  const { state, after = 0 } = query;
  const states = state === undefined ? STATES : state === 'unfinished' ? UNFINISHED : [state];
  const filters = (['assignee', 'requirement'] as const).filter((column) => query[column] !== undefined);
  const range = `SELECT ${TASK_COLUMNS} FROM tasks INDEXED BY ${['tasks_state', ...filters].join('_')}
    CROSS JOIN log USING (seq) WHERE tasks.team = ? AND state = ? ${filters.map((column) => `AND ${column} = ? `).join('')}AND n > ?`;
  const values = states.flatMap((taskState) => [
    caller.team,
    taskState,
    ...filters.map((column) => query[column] as string),
    after,
  ]);
  return store.iterate<TaskRow>(`${states.map(() => range).join(' UNION ALL ')} ORDER BY n`, ...values);
}

export const listTasksCall = defineCall({
  name: 'task.list',
  handles: ['launch', 'human', 'reader'],
  verb: 'read_team',
  tool: 'list_tasks',
  description: "The team's tasks, oldest first; with `id`, one with its text.",
  args,
  readOnly: true,
  *run(ctx, query) {
    if (query.id !== undefined) {
      const task = requireTask(ctx, query.id);
      const text = findReadableBody(ctx, task.seq)?.slice(task.title.length + 2) || undefined;
      return {
        tasks: [{ ...toTaskView(ctx, task), text, note: findReadableBody(ctx, task.note_seq) } as TaskView],
        next: null,
      };
    }
    function* iterateViews() {
      for (const task of selectTasks(ctx, query)) yield toTaskView(ctx, task);
    }
    const { items, more } = takePage(iterateViews());
    // A deleted address may still have tasks, so an unknown `assignee` is an error only if the result is empty.
    const { assignee = 'human', after } = query;
    if (items.length === 0 && !after && assignee !== 'human' && !isAgent(ctx, assignee)) {
      throw new Refusal('not-found', formatUnknownValue('assignee', assignee, ['human', ...listAgentAddresses(ctx)]));
    }
    return { tasks: items, next: more ? parseTaskId((items.at(-1) as TaskView).id) : null };
  },
});
