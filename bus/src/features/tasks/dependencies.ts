import type { Context } from '../../broker/context.ts';
import { Refusal } from '../../protocol/errors.ts';
import { formatTaskId, requireTask, TASK_COLUMNS, type TaskRow } from './task-row.ts';

const DEPENDENCY_JOIN =
  'task_needs AS edge CROSS JOIN tasks AS needed ON needed.team = edge.team AND needed.n = edge.needs';

/** Returns the ids of the task's dependencies that are not done. */
export function listUnfinishedDependencies({ store, caller }: Context, taskNumber: number): string[] {
  const sql = `SELECT needs FROM ${DEPENDENCY_JOIN} WHERE edge.team = ? AND task = ? AND state <> 'done' ORDER BY needs`;
  return store.all<{ needs: number }>(sql, caller.team, taskNumber).map(({ needs }) => formatTaskId(needs));
}

/** Returns the state that the task has when it is unclaimed. */
export function getUnclaimedState(ctx: Context, taskNumber: number): 'waiting' | 'open' {
  return listUnfinishedDependencies(ctx, taskNumber).length > 0 ? 'waiting' : 'open';
}

/** Returns the unfinished tasks that depend directly on the task. */
export function listDependents({ store, caller }: Context, taskNumber: number): TaskRow[] {
  return store.all<TaskRow>(
    `SELECT ${TASK_COLUMNS} FROM task_needs AS edge INDEXED BY task_needed
     CROSS JOIN tasks ON tasks.team = edge.team AND n = task CROSS JOIN log USING (seq)
     WHERE edge.team = ? AND needs = ? AND state NOT IN ('done', 'cancelled') ORDER BY task`,
    caller.team,
    taskNumber,
  );
}

/** Replaces the task's dependencies with `ids`, and returns them deduplicated. */
export function setDependencies(ctx: Context, taskNumber: number, ids: readonly string[]): string[] {
  const { store, caller } = ctx;
  const dependencies = new Set(ids.map((id) => requireTask(ctx, id).n));
  checkNoCycle(ctx, taskNumber, dependencies);
  store.run('DELETE FROM task_needs WHERE team = ? AND task = ?', caller.team, taskNumber);
  for (const dependency of dependencies)
    store.run('INSERT INTO task_needs (team, task, needs) VALUES (?, ?, ?)', caller.team, taskNumber, dependency);
  return [...dependencies].map(formatTaskId);
}

/** Breadth-first search of the task's transitive dependents. There is a cycle if one of them is in `dependencies`. */
function checkNoCycle({ store, caller }: Context, taskNumber: number, dependencies: ReadonlySet<number>): void {
  if (dependencies.size === 0) return;
  const sql = 'SELECT task FROM task_needs INDEXED BY task_needed WHERE team = ? AND needs = ?';
  const reachedFrom = new Map<number, number | undefined>([[taskNumber, undefined]]);
  for (const reached of reachedFrom.keys()) {
    if (dependencies.has(reached)) throw createCycleError(taskNumber, reached, reachedFrom);
    for (const { task } of store.all<{ task: number }>(sql, caller.team, reached)) {
      if (!reachedFrom.has(task)) reachedFrom.set(task, reached);
    }
  }
}

function createCycleError(
  taskNumber: number,
  dependency: number,
  reachedFrom: ReadonlyMap<number, number | undefined>,
): Refusal {
  const path = [formatTaskId(taskNumber)];
  for (let current: number | undefined = dependency; current !== undefined; current = reachedFrom.get(current))
    path.push(formatTaskId(current));
  const abbreviatedPath = path.length > 12 ? [...path.slice(0, 6), '…', ...path.slice(-5)] : path;
  const advice = `Leave ${formatTaskId(dependency)} out, or break the chain first.`;
  return new Refusal('conflict', `That would be a dependency cycle: ${abbreviatedPath.join(' needs ')}. ${advice}`);
}
