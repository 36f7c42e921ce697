import * as z from 'zod';
import { wordArg } from '../../broker/args.ts';
import type { Context } from '../../broker/context.ts';
import { Refusal } from '../../protocol/errors.ts';
import { formatList } from '../../protocol/suggestions.ts';
import { getRoleName } from '../../team/names.ts';
import { dependsOnArg, noteArg } from './args.ts';
import { listUnfinishedDependencies } from './dependencies.ts';
import { checkAssignee } from './notices.ts';
import { formatTaskId, getTaskCreator, isFinished, type TaskRow } from './task-row.ts';

export const taskChangeArgs = z
  .strictObject({
    task: wordArg,
    action: z.enum(['claim', 'release', 'block', 'finish', 'cancel', 'reopen']).optional(),
    note: noteArg.optional(),
    assignee: wordArg.optional(),
    depends_on: dependsOnArg.optional(),
  })
  .refine((args) => args.action ?? args.note ?? args.assignee ?? args.depends_on, {
    error: 'Give `action`, `note`, `assignee` or `depends_on`.',
  })
  .refine(({ action, note }) => action !== 'block' || note, { error: 'Say what blocks it in `note`.' })
  .refine(({ action = 'reopen', assignee, depends_on }) => action === 'reopen' || !(assignee ?? depends_on), {
    error: '`assignee` and `depends_on` go with no action, or with "reopen". Make two calls.',
  });

export type TaskChange = z.output<typeof taskChangeArgs>;

/** Whether the caller may assign, cancel or reopen `task`, or set its dependencies. */
function mayPlan({ caller, role }: Context, task: TaskRow): boolean {
  return (
    caller.kind === 'human' ||
    role?.can.has('create_tasks') === true ||
    getRoleName(getTaskCreator(task)) === role?.name
  );
}

/** Whether `task` is assigned to the caller. An unclaimed task of a role is assigned to all of its threads. */
function isAssignee({ caller }: Context, { assignee, state }: TaskRow): boolean {
  const isUnclaimed = state === 'open' || state === 'waiting';
  return assignee === caller.address || (isUnclaimed && assignee === getRoleName(caller.address));
}

/** Refuses a change that the caller may not make, or that the task's state doesn't allow. */
export function checkChange(ctx: Context, task: TaskRow, { action, assignee, depends_on }: TaskChange): void {
  const id = formatTaskId(task.n);
  const createConflictError = (message: string) =>
    new Refusal('conflict', `Task ${id} ${message}`, { state: task.state, assignee: task.assignee });
  const isPlanning = action === 'cancel' || action === 'reopen' || assignee !== undefined || depends_on !== undefined;

  if (isPlanning && !mayPlan(ctx, task)) {
    const planners = 'Only the human, its creator or a role with "create_tasks"';
    const advice = `Ask ${getTaskCreator(task)}, or block it with a note.`;
    throw new Refusal(
      'not-permitted',
      `${planners} may assign, cancel or reopen ${id} or set its dependencies. ${advice}`,
    );
  }
  if (action !== 'claim' && !isAssignee(ctx, task) && !mayPlan(ctx, task)) {
    const advice = task.assignee === null ? 'Claim it first.' : `It is ${task.assignee}'s; write to them.`;
    throw new Refusal('not-permitted', `Task ${id} is not yours to change. ${advice}`);
  }
  if (assignee !== undefined) checkAssignee(ctx, assignee);

  if (isFinished(task) && action !== 'reopen' && (action || isPlanning)) {
    throw createConflictError(`is ${task.state} already. Whoever plans it can reopen it.`);
  }
  if (action === 'reopen') {
    if (!isFinished(task) && task.state !== 'blocked')
      throw createConflictError(`is ${task.state}, so it needs no reopening.`);
    if (assignee === undefined && task.assignee !== null) checkAssignee(ctx, task.assignee);
  }
  if (action === 'claim' && task.assignee !== null && !isAssignee(ctx, task)) {
    throw createConflictError(
      `is ${task.state === 'claimed' ? 'claimed by' : 'assigned to'} ${task.assignee}. Take another.`,
    );
  }
  const unfinishedDependencies =
    action === 'claim' || action === 'finish' ? listUnfinishedDependencies(ctx, task.n) : [];
  if (unfinishedDependencies.length > 0)
    throw createConflictError(`waits for ${formatList(unfinishedDependencies)}. Try again when all of those are done.`);
}
