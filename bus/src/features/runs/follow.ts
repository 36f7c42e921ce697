import * as z from 'zod';
import { cursorArg, waitArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { longPoll } from '../../broker/effects.ts';
import { Refusal } from '../../protocol/errors.ts';
import { takePage } from '../../protocol/pagination.ts';
import { formatUnknownValue } from '../../protocol/suggestions.ts';
import { qualifyAddress, splitAddress } from '../../team/names.ts';
import { getInboxCursors, isAgent, listAgentAddresses, type Message, readInbox } from '../mail/index.ts';
import { readUnhandledMail } from './pending-mail.ts';
import { listPendingWork, type PendingWork } from './pending-work.ts';
import { findTurnRoute, getReplyRoute } from './reply-routing.ts';
import { type AgentRuntime, getRunRegistry } from './run-registry.ts';
import { getAgentState } from './state.ts';
import { getIdBeforeLast, getLastTranscriptId, getTranscriptTopic, readTranscript } from './transcript.ts';

export function checkAgent(ctx: Context, address: string | undefined): void {
  if (address === undefined || isAgent(ctx, address)) return;
  throw new Refusal('not-found', formatUnknownValue('address', address, listAgentAddresses(ctx)));
}

export const getRunLogCall = defineCall({
  name: 'run.log',
  handles: ['human'],
  description: "What an address's runs were given, said and did, oldest first. With `last: 0`, only where that ends.",
  args: z.strictObject({
    address: wordArg,
    after: cursorArg.optional(),
    last: cursorArg.optional(),
    wait: waitArg.optional(),
  }),
  readOnly: true,
  guard: (ctx, { address }) => checkAgent(ctx, address),
  *run(ctx, { address, after, last, wait }) {
    const end = last === 0 ? getLastTranscriptId(ctx) : undefined;
    const from = after ?? end ?? (last ? getIdBeforeLast(ctx, address, last) : 0);
    return yield* longPoll(
      ctx,
      wait,
      () => [getTranscriptTopic(ctx.caller.team)],
      () => {
        const { items: events, more } = takePage(readTranscript(ctx, [address], from));
        return { result: { events, next: events.at(-1)?.id ?? from, more }, isEmpty: events.length === 0 };
      },
    );
  },
});

/** The agents that have had a turn because of the human's message `seq`. */
function listInvolvedAgents({ store, caller }: Context, seq: number): string[] {
  // Without NOT INDEXED, SQLite would scan all turns by the index on `who` to avoid a sort.
  const sql = `SELECT DISTINCT who FROM turns NOT INDEXED
               WHERE seq > ? AND team = ? AND EXISTS (SELECT 1 FROM json_each(roots) WHERE value = ?)`;
  return store.all<{ who: string }>(sql, seq, caller.team, seq).map(({ who }) => splitAddress(who).address);
}

/** Lists the agents that have not yet handled the human's message `seq`, or mail that it caused. */
function listBusyAgents(ctx: Context, address: string, seq: number, wasBusy: boolean): string[] {
  const { store, caller } = ctx;
  const hasCausedMail = (who: string) => {
    for (const message of readUnhandledMail(store, who, seq))
      if (getReplyRoute(store, who, message).roots.includes(seq)) return true;
    return false;
  };
  const launched = [...getRunRegistry(ctx).agents.values()].filter(({ hasScheduler }) => hasScheduler);
  const selectBusyAddresses = (agents: AgentRuntime[]) =>
    agents.filter(({ who }) => hasCausedMail(who)).map((agent) => agent.address);
  const isUnread = getInboxCursors(store, qualifyAddress(caller.team, address)).acked < seq;
  const busy = new Set([
    ...(isUnread ? [address] : []),
    ...selectBusyAddresses(launched.filter(({ run, isDue }) => run ?? isDue)),
  ]);
  // An idle agent's scheduler may not have seen its mail yet, so check every inbox before reporting completion.
  return busy.size === 0 && wasBusy ? selectBusyAddresses(launched) : [...busy];
}

/** Whether `message` to the human results from their message `seq` to `address`. */
function isAnswer({ store, caller }: Context, message: Message, address: string, seq?: number): boolean {
  if (!seq) return false;
  if (message.kind !== 'agent') return message.reply_to === seq;
  const turn = findTurnRoute(store, qualifyAddress(caller.team, message.from), message.seq);
  return turn ? turn.roots.includes(seq) : message.from === address && (message.reply_to ?? seq) === seq;
}

export const followRunCall = defineCall({
  name: 'run.follow',
  handles: ['human'],
  description:
    "What comes of the human's message `seq`: the events of the agents that it set to work, the human's new mail, and who is still `busy` with it. Pass the last `next` as `after`.",
  args: z.strictObject({
    address: wordArg,
    seq: cursorArg.optional(),
    after: z.strictObject({ event: cursorArg, mail: cursorArg, busy: z.string().optional() }),
    wait: waitArg.optional(),
  }),
  readOnly: true,
  guard: (ctx, { address }) => checkAgent(ctx, address),
  *run(ctx, { address, seq, after, wait }) {
    const { store, caller } = ctx;
    return yield* longPoll(
      ctx,
      wait,
      () => [caller.team, getTranscriptTopic(caller.team)],
      () => {
        const withMail = seq ? listBusyAgents(ctx, address, seq, after.busy !== '') : [];
        const busy: PendingWork[] = withMail.map((entry) => ({ address: entry, ...getAgentState(ctx, entry) }));
        if (seq) busy.push(...listPendingWork(ctx, seq));
        const addresses = [
          address,
          ...(seq ? listInvolvedAgents(ctx, seq) : []),
          ...busy.map((entry) => entry.address),
        ];
        const events = takePage(readTranscript(ctx, addresses, after.event));
        const mail = readInbox(store, caller.who, after.mail);
        const next = {
          event: events.items.at(-1)?.id ?? after.event,
          mail: mail.items.at(-1)?.seq ?? after.mail,
          busy: busy.map((entry) => `${entry.address}=${entry.state}`).join(),
        };
        const messages = mail.items.map((message) => ({ message, is_answer: isAnswer(ctx, message, address, seq) }));
        const result = { events: events.items, messages, busy, next, more: events.more || mail.more };
        return { result, isEmpty: events.items.length + messages.length === 0 && next.busy === after.busy };
      },
    );
  },
});
