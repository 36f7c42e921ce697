import * as z from 'zod';
import { textArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { createUnknownSubjectError, findSubject } from './subject.ts';
import { logTaskEvent } from './task-events.ts';

/** Throws for an unknown `about`: a record stored under a mistyped id could never be found. */
function requireSubject(ctx: Context, about: string): string {
  const subject = findSubject(ctx, about);
  if (subject) return subject;
  throw createUnknownSubjectError(about);
}

export const writeRecordCall = defineCall({
  name: 'record.write',
  handles: ['launch', 'human'],
  verb: 'record',
  tool: 'write_record',
  description: "Adds evidence or a finding to the team's trail. It wakes nobody.",
  args: z.strictObject({
    text: textArg,
    kind: z.enum(['evidence', 'finding']).optional(),
    about: wordArg.optional().describe('A task, decision or commit'),
  }),
  guard: (ctx, { about }) => about && requireSubject(ctx, about),
  *run(ctx, { text, kind = 'evidence' }, ref) {
    return { seq: logTaskEvent(ctx, { type: 'record', ref, facts: { record_kind: kind }, body: text }) };
  },
});
