import * as z from 'zod';
import { textArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import { Refusal } from '../../protocol/errors.ts';
import { RUN_LIMITS } from '../../protocol/limits/runs.ts';
import { formatList } from '../../protocol/suggestions.ts';
import { qualifyAddress } from '../../team/names.ts';
import {
  deliverMessage,
  ensureAgent,
  isAgent,
  listThreads,
  requireRole,
  runBeforeMessageHooks,
} from '../mail/index.ts';

export const createThreadCall = defineCall({
  name: 'thread.create',
  handles: ['launch', 'human'],
  verb: 'launch',
  tool: 'launch',
  description: 'Makes the agent ROLE:THREAD, with its own conversation and workspace. `text` is its first assignment.',
  describe: (_, { launches }) => `Roles: ${formatList(launches)}.`,
  args: z.strictObject({ role: wordArg, thread: wordArg, text: textArg.optional() }),
  guard(ctx, { role: name, thread, text }) {
    const { role, store, caller } = ctx;
    const address = `${name}:${thread}`;
    requireRole(ctx, address);
    if (!role) return address;
    if (!role.launches.includes(name)) {
      throw new Refusal(
        'not-permitted',
        `"${role.name}" may not launch "${name}". Launch: ${formatList(role.launches)}.`,
        {
          reason: 'launch-not-allowed',
          role: name,
        },
      );
    }
    if (text !== undefined && !role.can.has('send')) {
      const message = `The role "${role.name}" needs the verb "send" to give an assignment. Leave \`text\` out.`;
      throw new Refusal('verb-required', message, { reason: 'role-lacks-verb', verb: 'send' });
    }
    if (!isAgent(ctx, address) && listThreads(store, caller.team).size >= RUN_LIMITS.threads) {
      throw new Refusal('quota-exceeded', `The team has ${RUN_LIMITS.threads} threads. Write to one that exists.`);
    }
    return address;
  },
  *run(ctx, { text }, address) {
    if (text !== undefined) yield* runBeforeMessageHooks(ctx);
    const created = ensureAgent(ctx, address);
    if (text === undefined) return { address, created, seq: undefined };
    const seq = deliverMessage(ctx, qualifyAddress(ctx.caller.team, address), { text, class: 'ASSIGNMENT' });
    return { address, created, seq };
  },
});
