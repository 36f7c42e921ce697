import type { Context } from '../../broker/context.ts';
import { createStorageQuotaError } from '../../broker/storage-quota.ts';
import type { LogRow } from '../../ports/store.ts';
import type { MailFacts } from '../../protocol/message-facts.ts';
import { qualifyAddress, splitAddress } from '../../team/names.ts';
import { deliverInParts, findLogRow, mayWriteTo, sendSystemMessage } from '../mail/index.ts';
import { QUESTION_CLASSES } from './reply-routing.ts';

/** Groups `asks` by the recipient of their answer: the asker, or the human if the role may not write to the asker. */
export function groupAsksByRecipient(ctx: Context, asks: readonly number[]): Map<string, LogRow[]> {
  const recipients = new Map<string, LogRow[]>();
  for (const seq of asks) {
    const row = findLogRow(ctx.store, seq) as LogRow;
    const { address } = splitAddress(row.actor);
    if (row.actor === ctx.caller.who) continue;
    const to = mayWriteTo(ctx, address) ? address : 'human';
    recipients.set(to, [...(recipients.get(to) ?? []), row]);
  }
  return recipients;
}

/** Delivers as much of `text` as the storage quota allows, and notifies `who` if the rest was dropped. */
function deliverFinalResponse(ctx: Context, who: string, text: string, facts: MailFacts): void {
  const droppedText = deliverInParts(ctx, who, { text, class: 'RESULT', facts, exemption: 'final-response' });
  if (droppedText === '') return;
  const { code, message, details } = createStorageQuotaError(ctx);
  const part = droppedText.length < text.length ? 'The end of the answer' : 'The answer';
  const notice = `${part} from ${ctx.caller.address} (${Buffer.byteLength(droppedText)} bytes) was not stored. ${message}`;
  sendSystemMessage(ctx, who, { text: notice, class: 'RESULT', facts: { ...facts, code, ...details } });
}

/** Sends `text`, the caller's final response in the turn that began at `turnSeq`, to the senders of `asks`. */
export function sendFinalResponse(ctx: Context, turnSeq: number, asks: readonly number[], text: string): void {
  const { store, caller } = ctx;
  const hasSentTo = (stream: string | null, body: string | null = null) => {
    const sql = 'SELECT 1 FROM log WHERE stream = ? AND seq > ? AND actor = ? AND coalesce(?, body) IS body LIMIT 1';
    return store.get(sql, stream, turnSeq, caller.who, body) !== undefined;
  };
  for (const [to, rows] of groupAsksByRecipient(ctx, asks)) {
    const who = qualifyAddress(caller.team, to);
    // An agent that asked in a room counts as answered if this turn sent a message to the room or to that agent.
    const unansweredRows = rows.filter(
      ({ stream, kind }) => stream === caller.who || kind === 'human' || !(hasSentTo(stream) || hasSentTo(who)),
    );
    const answers = unansweredRows.map(({ seq }) => seq);
    if (answers.length === 0) continue;
    const facts = { reply_to: answers.at(-1), last_words: true, answers };
    if (text.trim() !== '') {
      if (!hasSentTo(who, text)) deliverFinalResponse(ctx, who, text, facts);
    } else if (
      unansweredRows.some((row) => QUESTION_CLASSES.includes(JSON.parse(row.facts).class)) &&
      !hasSentTo(who)
    ) {
      sendSystemMessage(ctx, who, {
        text: `${caller.address} ended its turn without an answer.`,
        class: 'RESULT',
        facts,
      });
    }
  }
}
