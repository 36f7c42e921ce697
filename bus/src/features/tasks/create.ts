import * as z from 'zod';
import { wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import { Refusal } from '../../protocol/errors.ts';
import { formatUnknownValue } from '../../protocol/suggestions.ts';
import { runBeforeMessageHooks } from '../mail/index.ts';
import { logTaskEvent } from '../trail/index.ts';
import { dependsOnArg, taskTextArg, titleArg } from './args.ts';
import { getUnclaimedState, setDependencies } from './dependencies.ts';
import { checkAssignee, sendAssignment } from './notices.ts';
import { formatTaskBody, formatTaskId, requireTask } from './task-row.ts';

export const createTaskCall = defineCall({
  name: 'task.create',
  handles: ['launch', 'human'],
  verb: 'create_tasks',
  tool: 'task_create',
  description: 'Creates a task and mails its assignee. You get mail when it is finished or blocked.',
  args: z.strictObject({
    title: titleArg,
    text: taskTextArg.optional(),
    assignee: wordArg.optional(),
    depends_on: dependsOnArg.optional(),
    project: wordArg.optional(),
    requirement: wordArg.optional(),
  }),
  guard(ctx, { assignee, depends_on, project, requirement }) {
    const { projects } = ctx.team;
    if (project !== undefined && !projects.has(project)) {
      throw new Refusal('not-found', formatUnknownValue('project', project, [...projects.keys()]));
    }
    for (const feature of ctx.broker.table.features) feature.checkCitation?.(ctx, { project, requirement });
    if (assignee !== undefined) checkAssignee(ctx, assignee);
    for (const id of depends_on ?? []) requireTask(ctx, id);
  },
  *run(ctx, { title, text, assignee, depends_on: ids, project, requirement }) {
    yield* runBeforeMessageHooks(ctx);
    const { store, caller } = ctx;
    const taskNumber =
      (store.get<{ n: number | null }>('SELECT max(n) AS n FROM tasks WHERE team = ?', caller.team)?.n ?? 0) + 1;
    const id = formatTaskId(taskNumber);
    const depends_on = ids?.length ? setDependencies(ctx, taskNumber, ids) : undefined;
    const state = depends_on ? getUnclaimedState(ctx, taskNumber) : 'open';
    const facts = { state, assignee, depends_on, project, requirement };
    const seq = logTaskEvent(ctx, { type: 'task.create', ref: id, facts, body: formatTaskBody(title, text) });
    store.run(
      `INSERT INTO tasks (team, n, seq, title, state, assignee, project, requirement, note_seq)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)`,
      caller.team,
      taskNumber,
      seq,
      title.toWellFormed(),
      state,
      assignee ?? null,
      project ?? null,
      requirement ?? null,
    );
    if (assignee !== undefined) sendAssignment(ctx, requireTask(ctx, id));
    return { task: id, state };
  },
});
