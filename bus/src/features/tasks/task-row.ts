import type { Context } from '../../broker/context.ts';
import type { LogRow } from '../../ports/store.ts';
import { Refusal } from '../../protocol/errors.ts';
import type { TaskState } from '../../protocol/states.ts';
import { quoteValue } from '../../protocol/suggestions.ts';
import { toRelativeAddress } from '../../team/names.ts';
import { findLogRow, maySee } from '../mail/index.ts';

/** `waiting` means unclaimed, with a dependency that is not done. */
export const UNFINISHED = ['waiting', 'open', 'claimed', 'blocked'] as const;
export const STATES = [...UNFINISHED, 'done', 'cancelled'] as const;

/** A task, joined with the actor and audience of the log row that created it. */
export interface TaskRow extends Pick<LogRow, 'seq' | 'team' | 'actor' | 'stream' | 'audience'> {
  n: number;
  title: string;
  state: TaskState;
  assignee: string | null;
  project: string | null;
  requirement: string | null;
  note_seq: number | null;
}

export const TASK_COLUMNS = 'tasks.*, actor, stream, audience';

export const formatTaskId = (n: number) => `t-${n}`;

/** Returns 0, which no task has, if `id` is malformed. */
export const parseTaskId = (id: string) => Number(/^t-(\d{1,15})$/i.exec(id)?.[1] ?? 0);

export const isFinished = ({ state }: TaskRow) => state === 'done' || state === 'cancelled';

export const getTaskCreator = (task: TaskRow) => toRelativeAddress(task.team, task.actor);

/** Returns the task `id` of the caller's team, or throws `not-found`. */
export function requireTask({ store, caller }: Context, id: string): TaskRow {
  const sql = `SELECT ${TASK_COLUMNS} FROM tasks JOIN log USING (seq) WHERE tasks.team = ? AND n = ?`;
  const task = store.get<TaskRow>(sql, caller.team, parseTaskId(id));
  if (task) return task;
  throw new Refusal('not-found', `There is no task ${quoteValue(id)}. List the tasks to find its id, such as t-1.`);
}

/** A task's title and text as one body for the log. */
export function formatTaskBody(title: string, text?: string): string {
  return text ? `${title}\n\n${text}` : title;
}

/** The body of one of a task's log rows, if the caller may read it. */
export function findReadableBody({ store, caller }: Context, seq: number | null): string | undefined {
  const row = seq === null ? undefined : findLogRow(store, seq);
  return row && maySee(store, caller, row) ? (row.body ?? undefined) : undefined;
}
