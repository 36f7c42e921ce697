import * as z from 'zod';
import { wordArg } from '../../broker/args.ts';
import { TASK_LIMITS } from '../../protocol/limits/tasks.ts';
import { getJsonSize } from '../../protocol/pagination.ts';

/** Limits the JSON-encoded size to `maxBytes`, since a task's text and note must fit in one reply together. */
function createTextArg(maxBytes: number) {
  const error = `The value may be at most ${maxBytes} bytes. Shorten it, and put the rest in a record about the task.`;
  return z
    .string()
    .min(1)
    .refine((value) => getJsonSize(value) - 2 <= maxBytes, { error });
}

export const taskTextArg = createTextArg(TASK_LIMITS.text);
export const noteArg = createTextArg(TASK_LIMITS.note);

export const titleArg = z
  .string()
  .trim()
  .min(1)
  .max(TASK_LIMITS.title)
  .refine((value) => !/[\r\n]/.test(value), { error: 'A title is one line. Put the rest in `text`.' });

export const dependsOnArg = z.array(wordArg).max(TASK_LIMITS.dependencies);
