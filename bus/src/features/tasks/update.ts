import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { runBeforeMessageHooks } from '../mail/index.ts';
import { logTaskEvent } from '../trail/index.ts';
import { getUnclaimedState, listDependents, listUnfinishedDependencies, setDependencies } from './dependencies.ts';
import { notifyTaskChange, notifyTaskGroups, sendAssignment } from './notices.ts';
import { checkChange, type TaskChange, taskChangeArgs } from './rules.ts';
import { formatTaskId, getTaskCreator, requireTask, type TaskRow } from './task-row.ts';

/** Returns the state and assignee of `task` after the change, given its current dependencies. */
function getNextState(
  ctx: Context,
  task: TaskRow,
  { action, assignee }: TaskChange,
): Pick<TaskRow, 'state' | 'assignee'> {
  switch (action) {
    case 'claim':
      return { state: 'claimed', assignee: ctx.caller.address };
    case 'release':
      return { state: getUnclaimedState(ctx, task.n), assignee: null };
    case 'block':
      return { state: 'blocked', assignee: task.assignee };
    case 'finish':
      return { state: 'done', assignee: task.assignee };
    case 'cancel':
      return { state: 'cancelled', assignee: task.assignee };
    default: {
      const nextAssignee = assignee ?? task.assignee;
      const becomesUnclaimed =
        action === 'reopen' || nextAssignee !== task.assignee || task.state === 'open' || task.state === 'waiting';
      return { state: becomesUnclaimed ? getUnclaimedState(ctx, task.n) : task.state, assignee: nextAssignee };
    }
  }
}

function notifyStakeholders(
  ctx: Context,
  previous: TaskRow,
  task: TaskRow,
  { action, note, depends_on }: TaskChange,
): void {
  if (action === 'claim') return;
  if (action && action !== 'reopen') {
    const pastTenseAction = { release: 'released', block: 'blocked', finish: 'finished', cancel: 'cancelled' }[action];
    const messageClass = action === 'finish' ? 'RESULT' : action === 'block' ? 'BLOCK' : 'INFO';
    for (const to of new Set([getTaskCreator(task), previous.assignee]))
      notifyTaskChange(ctx, to, task, messageClass, pastTenseAction, note);
  } else if (action === 'reopen' || task.assignee !== previous.assignee) {
    sendAssignment(ctx, task, note);
    const wasReassigned =
      task.assignee !== previous.assignee && previous.state !== 'done' && previous.state !== 'cancelled';
    if (wasReassigned) notifyTaskChange(ctx, previous.assignee, task, 'INFO', `reassigned, to ${task.assignee},`);
  } else if (previous.state === 'waiting' && task.state === 'open') {
    notifyTaskChange(ctx, task.assignee, task, 'ASSIGNMENT', 'cleared the way for', note);
  } else if (note !== undefined || depends_on !== undefined) {
    notifyTaskChange(
      ctx,
      task.assignee,
      task,
      'INFO',
      depends_on ? 'changed the dependencies of' : 'added a note to',
      note,
    );
  }
}

/** Updates and notifies the task's dependents after a state change. */
function updateDependents(ctx: Context, previous: TaskRow, { n, team, state }: TaskRow): void {
  const transitionTasks = (tasks: TaskRow[], from: string, to: 'open' | 'waiting') => {
    for (const task of tasks.filter((candidate) => candidate.state === from)) {
      ctx.store.run('UPDATE tasks SET state = ? WHERE team = ? AND n = ?', to, team, task.n);
      ctx.log({ type: `task.${to}`, ref: formatTaskId(task.n), facts: { state: to, because: formatTaskId(n) } });
    }
  };
  if (state === 'done') {
    const unblockedTasks = listDependents(ctx, n).filter(
      (task) => listUnfinishedDependencies(ctx, task.n).length === 0,
    );
    transitionTasks(unblockedTasks, 'waiting', 'open');
    const formatText = (ids: string) =>
      `${formatTaskId(n)} is done, so nothing holds back these tasks of yours now: ${ids}.`;
    notifyTaskGroups(ctx, unblockedTasks, (task) => task.assignee, 'ASSIGNMENT', formatText);
  } else if (state === 'cancelled') {
    const advice = 'They wait until you change their dependencies, or cancel them too.';
    const formatText = (ids: string) =>
      `${formatTaskId(n)} was cancelled, and these tasks depend on it: ${ids}. ${advice}`;
    notifyTaskGroups(ctx, listDependents(ctx, n), getTaskCreator, 'BLOCK', formatText);
  } else if (previous.state === 'done') transitionTasks(listDependents(ctx, n), 'open', 'waiting');
}

export const updateTaskCall = defineCall({
  name: 'task.update',
  handles: ['launch', 'human'],
  verb: 'work_tasks',
  tool: 'task_update',
  description: 'Claim a task before you start; then finish or block it, with a note.',
  args: taskChangeArgs,
  guard: (ctx, args) => checkChange(ctx, requireTask(ctx, args.task), args),
  *run(ctx, args) {
    yield* runBeforeMessageHooks(ctx);
    const previous = requireTask(ctx, args.task);
    const id = formatTaskId(previous.n);
    const depends_on = args.depends_on && setDependencies(ctx, previous.n, args.depends_on);
    const { state, assignee } = getNextState(ctx, previous, args);
    const result = { task: id, state, assignee };
    const hasChanged = state !== previous.state || assignee !== previous.assignee;
    if (!hasChanged && args.note === undefined && !depends_on) return result;

    const type = `task.${args.action ?? (args.assignee ? 'assign' : depends_on ? 'depend' : 'note')}` as const;
    const facts = { state, assignee: assignee ?? undefined, depends_on };
    const seq = logTaskEvent(ctx, { type, ref: id, facts, body: args.note });
    // A transition clears the note, except that a claim keeps the note of a task that was not blocked (such as why it
    // was reopened).
    const isNoteOutdated = hasChanged && (args.action !== 'claim' || previous.state === 'blocked');
    const task = {
      ...previous,
      state,
      assignee,
      note_seq: args.note ? seq : isNoteOutdated ? null : previous.note_seq,
    };
    ctx.store.run(
      'UPDATE tasks SET state = ?, assignee = ?, note_seq = ? WHERE team = ? AND n = ?',
      state,
      assignee,
      task.note_seq,
      task.team,
      task.n,
    );
    notifyStakeholders(ctx, previous, task, args);
    if (state !== previous.state) updateDependents(ctx, previous, task);
    return result;
  },
});
