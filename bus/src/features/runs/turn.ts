import type { Context } from '../../broker/context.ts';
import type { Handle } from '../../broker/handles.ts';
import { RUN_LIMITS } from '../../protocol/limits/runs.ts';
import { getJsonSize } from '../../protocol/pagination.ts';
import { advanceInboxCursors, createTurnCursors, getInboxCursors, type Message } from '../mail/index.ts';
import { groupAsksByRecipient, sendFinalResponse } from './final-response.ts';
import { getStoppedSeq, readUnhandledMail } from './pending-mail.ts';
import { findTurnRoute, getReplyRoute, mergeReplyRoutes, type ReplyRoute } from './reply-routing.ts';
import type { AgentRuntime } from './run-registry.ts';
import { appendTranscript } from './transcript.ts';
import { formatTurnInput } from './turn-input.ts';

/**
 * Selects the mail for one turn. Stops before a message whose answer has other recipients, so that each gets its own.
 */
function selectTurnMail(ctx: Context): { messages: Message[]; route: ReplyRoute; recipients: string[] } {
  const { store, caller } = ctx;
  const messages: Message[] = [];
  const routes: ReplyRoute[] = [];
  let recipients: string[] = [];
  let bytes = 0;
  for (const message of readUnhandledMail(store, caller.who)) {
    const messageRoute = getReplyRoute(store, caller.who, message);
    const messageRecipients = [...groupAsksByRecipient(ctx, messageRoute.asks).keys()].sort();
    bytes += getJsonSize(message);
    const hasOtherRecipients =
      recipients.length > 0 && messageRecipients.length > 0 && messageRecipients.join() !== recipients.join();
    if (hasOtherRecipients || (messages.length > 0 && bytes > RUN_LIMITS.turnBytes)) break;
    if (messageRecipients.length > 0) recipients = messageRecipients;
    messages.push(message);
    routes.push(messageRoute);
  }
  return { messages, route: mergeReplyRoutes(routes), recipients };
}

/** Records the start of a turn of the calling agent. Its mail is marked as delivered, but not yet acknowledged. */
export function beginTurn(ctx: Context, agent: AgentRuntime, handle: Handle) {
  const { store, caller, broker } = ctx;
  const { messages: mail, route, recipients } = selectTurnMail(ctx);
  const lastSeq = (mail.at(-1) as Message).seq;
  const shownUpTo = getInboxCursors(store, caller.who).given;
  advanceInboxCursors(store, caller.who, { given: lastSeq });
  ctx.getTeamLocal(createTurnCursors).set(handle.id, lastSeq);

  const seq = ctx.log({ type: 'turn.start', facts: { messages: mail.length } });
  const isAttended = agent.failures !== undefined || mail.some(({ from }) => from === 'human' || from === 'tester');
  store.run(
    'INSERT INTO turns (seq, until, team, who, unattended, asks, roots) VALUES (?, NULL, ?, ?, ?, ?, ?)',
    seq,
    caller.team,
    caller.who,
    Number(!isAttended),
    JSON.stringify(route.asks),
    JSON.stringify(route.roots),
  );
  const messages = broker.secrets.withhold(mail) as Message[];
  for (const { seq, from, text } of messages) appendTranscript(ctx, agent, { type: 'mail', seq, from, text });
  const mark = broker.createId('mail', 16);
  const keptUpTo = agent.failures?.keptUpTo ?? 0;
  return {
    seq,
    messages,
    text: formatTurnInput({
      mark,
      messages,
      shownUpTo,
      keptUpTo,
      stoppedAt: getStoppedSeq(store, caller.who),
      recipients,
    }),
  };
}

/**
 * In one transaction, acknowledges the turn's mail and any that it acknowledged meanwhile, and sends `finalResponse`.
 */
export function endTurn(ctx: Context, handle: Handle, seq: number, finalResponse: string): void {
  const { store, caller } = ctx;
  const acked = ctx.getTeamLocal(createTurnCursors).get(handle.id) as number;
  const routes = [findTurnRoute(store, caller.who, seq) as ReplyRoute];
  for (const message of readUnhandledMail(store, caller.who)) {
    if (message.seq > acked) break;
    routes.push(getReplyRoute(store, caller.who, message));
  }
  const { asks, roots } = mergeReplyRoutes(routes);
  store.run('UPDATE turns SET asks = ?, roots = ? WHERE seq = ?', JSON.stringify(asks), JSON.stringify(roots), seq);
  advanceInboxCursors(store, caller.who, { acked });
  sendFinalResponse(ctx, seq, asks, finalResponse);
  closeTurn(ctx, seq, ctx.log({ type: 'turn.end' }));
}

/** Ends the turn `seq` at the log position `until`. Later rows by the address are not part of the turn. */
export function closeTurn({ store }: Context, seq: number, until: number): void {
  store.run('UPDATE turns SET until = ? WHERE seq = ?', until, seq);
}
