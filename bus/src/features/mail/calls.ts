import * as z from 'zod';
import { cursorArg, textArg, waitArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { longPoll, type Steps } from '../../broker/effects.ts';
import { defineFeature } from '../../broker/feature.ts';
import type { LogRow } from '../../ports/store.ts';
import { Refusal } from '../../protocol/errors.ts';
import { matchesStoredBody } from '../../protocol/log-hash.ts';
import { formatList, quoteValue } from '../../protocol/suggestions.ts';
import { qualifyAddress } from '../../team/names.ts';
import {
  advanceInboxCursors,
  CLASSES,
  deliverMessage,
  getInboxCursors,
  getInboxTopics,
  isIssuedCursor,
  readInbox,
} from './inbox.ts';
import { checkRecipient } from './send-right.ts';
import { findLogRow, maySee } from './streams.ts';

/** Must run before any text from the caller is delivered to agents. A no-op unless the caller is the human. */
export function* runBeforeMessageHooks(ctx: Context): Steps<void> {
  if (ctx.caller.kind !== 'human') return;
  for (const feature of ctx.broker.table.features)
    if (feature.beforeHumanMessage) yield* feature.beforeHumanMessage(ctx);
}

const sendArgs = z.strictObject({
  to: wordArg.describe('An address, or "human"'),
  text: textArg,
  class: z.enum(CLASSES).optional(),
  reply_to: cursorArg.optional().describe('The seq of the message that this answers'),
  key: wordArg.optional().describe('Sending again with the same key makes no second copy'),
});

/** Returns the `seq` of the message that the caller already sent with the idempotency key `key`, if any. */
function findIdempotentSend(
  ctx: Context,
  stream: string,
  key: string,
  args: z.output<typeof sendArgs>,
): number | undefined {
  const row = ctx.store.get<LogRow>(
    'SELECT log.* FROM mail_keys JOIN log USING (seq) WHERE sender = ? AND mail_keys.stream = ? AND key = ?',
    ctx.caller.who,
    stream,
    key,
  );
  if (!row) return undefined;
  const facts = JSON.parse(row.facts);
  const isSame = matchesStoredBody(row.body, args.text) && facts.class === (args.class ?? 'INFO');
  if (isSame && facts.reply_to === args.reply_to) return row.seq;
  throw new Refusal('key-reused', `The key ${quoteValue(key)} was used for a different message. Choose a new key.`);
}

const sendMessageCall = defineCall({
  name: 'message.send',
  handles: ['launch', 'human', 'tester'],
  verb: 'send',
  tool: 'send_message',
  description: 'Sends mail to a team-mate or to the human.',
  describe: (_, { sends_to }) => (sends_to ? `You may write to: ${formatList(sends_to)}.` : ''),
  args: sendArgs,
  guard(ctx, { to, reply_to }) {
    checkRecipient(ctx, to);
    if (reply_to === undefined) return;
    const original = findLogRow(ctx.store, reply_to);
    if (original && maySee(ctx.store, ctx.caller, original)) return;
    throw new Refusal('not-found', `You have no message ${reply_to} to reply to. Check \`reply_to\`, or leave it out.`);
  },
  *run(ctx, args) {
    yield* runBeforeMessageHooks(ctx);
    const { to, key, reply_to } = args;
    const stream = qualifyAddress(ctx.caller.team, to);
    const existingSeq = key === undefined ? undefined : findIdempotentSend(ctx, stream, key, args);
    if (existingSeq !== undefined) return { seq: existingSeq };
    const seq = deliverMessage(ctx, stream, { text: args.text, class: args.class, facts: { reply_to } });
    if (key !== undefined)
      ctx.store.run(
        'INSERT INTO mail_keys (sender, stream, key, seq) VALUES (?, ?, ?, ?)',
        ctx.caller.who,
        stream,
        key,
        seq,
      );
    return { seq };
  },
});

/**
 * Maps the handle id of each launched run to its inbox cursor in the current turn. The cursor is acknowledged only when
 * the turn ends, so that a crash loses no mail (at-least-once delivery).
 */
export const createTurnCursors = () => new Map<string, number>();

const readInboxCall = defineCall({
  name: 'inbox.read',
  handles: ['launch', 'human', 'tester', 'guest'],
  verb: 'read_team',
  tool: 'inbox',
  description:
    'Reads your mail, and what rooms, decisions and jobs have for you. Pass the last `next` as `after` to acknowledge up to there and read on.',
  args: z.strictObject({
    after: cursorArg.optional(),
    wait: waitArg.optional(),
    peek: z.boolean().optional().describe("Don't acknowledge"),
  }),
  readOnly: true,
  *run(ctx, { after, wait: seconds, peek }) {
    const { store, handle } = ctx;
    const { who } = ctx.caller;
    if (after !== undefined && !isIssuedCursor(store, who, after)) {
      throw new Refusal(
        'invalid-request',
        `This inbox never returned ${after} as \`next\`. Read without \`after\` to start again.`,
      );
    }
    const acked = peek ? 0 : (after ?? 0);
    const turnCursors = ctx.getTeamLocal(createTurnCursors);
    const turnCursor = handle && turnCursors.get(handle.id);
    if (handle && turnCursor !== undefined) turnCursors.set(handle.id, Math.max(turnCursor, acked));
    else advanceInboxCursors(store, who, { acked });
    const from = after ?? Math.max(turnCursor ?? 0, getInboxCursors(store, who).acked);

    return yield* longPoll(
      ctx,
      seconds,
      () => getInboxTopics(store, who),
      () => {
        const { items: messages, more } = readInbox(store, who, from);
        const next = messages.at(-1)?.seq ?? from;
        advanceInboxCursors(store, who, { given: next });
        return { result: { messages, next, more }, isEmpty: messages.length === 0 };
      },
      { writes: true },
    );
  },
});

export const mailFeature = defineFeature({ calls: [sendMessageCall, readInboxCall] });
