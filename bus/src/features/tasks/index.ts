import { defineFeature } from '../../broker/feature.ts';
import { writeRecordCall } from '../trail/index.ts';
import { createTaskCall } from './create.ts';
import { listTasksCall } from './list.ts';
import { UNFINISHED } from './task-row.ts';
import { updateTaskCall } from './update.ts';

declare module '../../broker/feature.ts' {
  interface StatusSections {
    /** How many tasks are in each state that isn't final. */
    tasks: Record<string, number>;
  }
}

export const tasksFeature = defineFeature({
  calls: [createTaskCall, updateTaskCall, listTasksCall, writeRecordCall],
  *getStatus({ store, caller }) {
    const sql = 'SELECT count(*) AS n FROM tasks INDEXED BY tasks_state WHERE team = ? AND state = ?';
    const counts = UNFINISHED.map((state) => [state, store.get<{ n: number }>(sql, caller.team, state)?.n ?? 0]);
    return { tasks: Object.fromEntries(counts) };
  },
});

export { formatTaskId, requireTask } from './task-row.ts';
