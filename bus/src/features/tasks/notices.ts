import type { Context } from '../../broker/context.ts';
import { Refusal } from '../../protocol/errors.ts';
import { formatList } from '../../protocol/suggestions.ts';
import { qualifyAddress } from '../../team/names.ts';
import { hasVerb } from '../../team/team.ts';
import {
  checkRecipient,
  deliverMessage,
  isAgent,
  type MessageClass,
  maySee,
  mayWriteTo,
  type OutgoingMessage,
  requireRole,
  sendSystemMessage,
} from '../mail/index.ts';
import { listUnfinishedDependencies } from './dependencies.ts';
import { findReadableBody, formatTaskId, type TaskRow } from './task-row.ts';

/** Throws unless the caller may write to `assignee`, and `assignee` is the human or has the verb `work_tasks`. */
export function checkAssignee(ctx: Context, assignee: string): void {
  if (assignee !== ctx.caller.address) checkRecipient(ctx, assignee);
  if (assignee === 'human' || (isAgent(ctx, assignee) && hasVerb(requireRole(ctx, assignee), 'work_tasks'))) return;
  const eligibleRoles = [...ctx.team.roles.values()]
    .filter((role) => hasVerb(role, 'work_tasks'))
    .map(({ name }) => name);
  const advice = `Assign it to one who can: ${formatList(['human', ...eligibleRoles])}.`;
  throw new Refusal('not-permitted', `"${assignee}" lacks the verb "work_tasks", so it can't take a task. ${advice}`);
}

function createTaskMessage(
  taskNumber: number,
  messageClass: MessageClass,
  lines: (string | undefined)[],
): OutgoingMessage {
  return {
    text: lines.filter(Boolean).join('\n\n'),
    class: messageClass,
    ref: formatTaskId(taskNumber),
    facts: { task: formatTaskId(taskNumber) },
  };
}

/** Mails the whole task to its assignee. If the caller may not write to them, usher sends its id without the text. */
export function sendAssignment(ctx: Context, task: TaskRow, note?: string): void {
  const { n, assignee, project, requirement } = task;
  if (assignee === null || assignee === ctx.caller.address) return;
  const unfinishedDependencies = listUnfinishedDependencies(ctx, n);
  const maySendDirectly = mayWriteTo(ctx, assignee);
  const heading = [
    `Task ${formatTaskId(n)} is assigned to you${maySendDirectly ? '' : ` by ${ctx.caller.address}`}.`,
    project && `Project: ${project}.`,
    requirement && `Requirement: ${requirement}.`,
    !maySendDirectly && `Read it with ${assignee === 'human' ? `\`usher task show ${n}\`` : 'list_tasks'}.`,
    unfinishedDependencies.length > 0 &&
      `It waits for ${formatList(unfinishedDependencies)}; you will get mail when it can start.`,
    unfinishedDependencies.length === 0 &&
      assignee !== 'human' &&
      'Claim it with task_update, and finish or block it there.',
  ];
  const texts = maySendDirectly ? [findReadableBody(ctx, task.seq), note] : [];
  const message = createTaskMessage(n, 'ASSIGNMENT', [heading.filter(Boolean).join(' '), ...texts]);
  (maySendDirectly ? deliverMessage : sendSystemMessage)(ctx, qualifyAddress(task.team, assignee), message);
}

/**
 * Notifies `to` that the caller applied `action`, such as "finished", to `task`. If the caller may not write to `to`,
 * sends a system message without any of the caller's text.
 */
export function notifyTaskChange(
  ctx: Context,
  to: string | null,
  task: TaskRow,
  messageClass: MessageClass,
  action: string,
  note?: string,
) {
  const { caller, store } = ctx;
  if (to === null || to === caller.address || (to !== 'human' && !isAgent(ctx, to))) return;
  const recipient = qualifyAddress(caller.team, to);
  const summary = `${caller.address} ${action} task ${formatTaskId(task.n)}`;
  const maySendDirectly = mayWriteTo(ctx, to);
  const heading = maySendDirectly && maySee(store, caller, task) ? `${summary}: ${task.title}` : `${summary}.`;
  const message = createTaskMessage(task.n, messageClass, [heading, maySendDirectly ? note : undefined]);
  // As a reply to the task's creation, the message restores the reply routing that the creator had at that time.
  if (recipient === task.actor) message.facts = { ...message.facts, reply_to: task.seq };
  if (maySendDirectly) deliverMessage(ctx, recipient, message);
  else sendSystemMessage(ctx, recipient, message);
}

/** Sends one system message to each address, with the ids of its tasks among `tasks`. */
export function notifyTaskGroups(
  ctx: Context,
  tasks: readonly TaskRow[],
  getAddress: (task: TaskRow) => string | null,
  messageClass: MessageClass,
  formatText: (ids: string) => string,
): void {
  const byAddress = new Map<string, number[]>();
  for (const task of tasks) {
    const to = getAddress(task);
    if (to === null || (to !== 'human' && !isAgent(ctx, to))) continue;
    const numbers = byAddress.get(to) ?? [];
    numbers.push(task.n);
    byAddress.set(to, numbers);
  }
  for (const [to, numbers] of byAddress) {
    const message = createTaskMessage(numbers[0] as number, messageClass, [
      formatText(formatList(numbers.map(formatTaskId))),
    ]);
    sendSystemMessage(ctx, qualifyAddress(ctx.caller.team, to), message);
  }
}
