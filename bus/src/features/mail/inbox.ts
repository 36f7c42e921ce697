import { type Context, createCaller } from '../../broker/context.ts';
import { isStorageQuotaSpent } from '../../broker/storage-quota.ts';
import type { ActorKind, Cache, LogRow, Store } from '../../ports/store.ts';
import { LIMITS } from '../../protocol/limits/core.ts';
import type { MailFacts, MessageClass } from '../../protocol/message-facts.ts';
import { type Page, takePage } from '../../protocol/pagination.ts';
import { splitAddress, toRelativeAddress } from '../../team/names.ts';
import { checkSendRight } from './send-right.ts';
import { type Follow, findLogRow, getFollowedStreams } from './streams.ts';

export { CLASSES, type MessageClass } from '../../protocol/message-facts.ts';

interface MessageBase {
  seq: number;
  from: string;
  kind: ActorKind;
  class: MessageClass;
  text: string;
  at: string;
  [fact: string]: unknown;
}

/** A message of an inbox, discriminated by which of `room`, `job`, `decision`, `task` and `agent` are defined. */
export type Message = MessageBase & MailFacts;

/** `acked` is the last acknowledged `seq` of an inbox, and `given` the last one returned to a reader. */
export interface Cursors {
  acked: number;
  given: number;
}

const cursorCache: Cache<Cursors> = {
  maxEntries: 100_000,
  load: (store, who) => store.get('SELECT acked, given FROM inboxes WHERE who = ?', who) ?? { acked: 0, given: 0 },
};

/** SQL condition: the row belongs to the inbox of `who`. */
export const ADDRESSED = `(audience = '*' AND actor <> who OR instr(audience, ' ' || who || ' '))`;

export function getInboxCursors(store: Store, who: string): Cursors {
  return store.getCached(cursorCache, who);
}

/** Advances the cursors of the inbox of `who`. Cursors are monotonic. */
export function advanceInboxCursors(store: Store, who: string, target: Partial<Cursors>): void {
  const current = getInboxCursors(store, who);
  const acked = Math.max(current.acked, target.acked ?? 0);
  const given = Math.max(current.given, target.given ?? 0, acked);
  if (acked === current.acked && given === current.given) return;
  store.run('INSERT OR REPLACE INTO inboxes (who, acked, given) VALUES (?, ?, ?)', who, acked, given);
  store.invalidateCache(cursorCache, who);
}

/** Returns the topics that signal new messages for `who`. A change to this list is announced on the topic `who`. */
export function getInboxTopics(store: Store, who: string): string[] {
  const followed = [...getFollowedStreams(store, who).values()].filter(({ until }) => until === null);
  return [who, ...followed.map(({ stream }) => stream)];
}

/** Returns the page of messages after the cursor `after`: direct mail and followed streams, merged by `seq`. */
export function readInbox(store: Store, who: string, after: number, count: number = LIMITS.page): Page<Message> {
  const seqs = listSeqsAfter(store, who, after, count + 1);
  const { team } = splitAddress(who);
  function* iterateMessages() {
    for (const { seq } of seqs.sort((a, b) => a.seq - b.seq)) yield toMessage(team, findLogRow(store, seq) as LogRow);
  }
  return takePage(iterateMessages(), count);
}

/** Counts unacknowledged messages, up to `limit`, without loading their bodies. */
export function countInbox(store: Store, who: string, limit: number): number {
  return Math.min(limit, listSeqsAfter(store, who, getInboxCursors(store, who).acked, limit).length);
}

/** Returns the `seq` of the first `count` messages after `after` in each of the inbox's streams. */
function listSeqsAfter(store: Store, who: string, after: number, count: number): { seq: number }[] {
  const directStream: Follow = { stream: who, since: 0, until: null };
  const streams = [directStream, ...getFollowedStreams(store, who).values()].filter(
    ({ until }) => until === null || until > after,
  );
  return streams.flatMap((followed) => listAddressedSeqs(store, who, followed, after, count));
}

/** Per inbox and stream, a `seq` range known to have no message for the inbox, so that a busy room is scanned once. */
const emptyRangeCache: Cache<{ from: number; to: number }> = { maxEntries: 100_000, load: () => ({ from: 0, to: 0 }) };

function listAddressedSeqs(store: Store, who: string, { stream, since, until }: Follow, after: number, count: number) {
  const key = `${who} ${stream}`;
  const from = Math.max(after, since);
  const emptyRange = store.getCached(emptyRangeCache, key);
  const rows = store.all<{ seq: number }>(
    `SELECT seq FROM log, (SELECT ? AS who) WHERE stream = ? AND seq > ? AND seq <= ? AND ${ADDRESSED}
     ORDER BY seq LIMIT ?`,
    who,
    stream,
    from >= emptyRange.from ? Math.max(from, emptyRange.to) : from,
    until ?? Number.MAX_SAFE_INTEGER,
    count,
  );
  if (stream !== who && until === null) {
    const getLastRow = () =>
      store.get<{ seq: number | null }>('SELECT max(seq) AS seq FROM log WHERE stream = ?', stream);
    // Recreate the entry, so that it is evicted if this step rolls back.
    store.invalidateCache(emptyRangeCache, key);
    Object.assign(store.getCached(emptyRangeCache, key), {
      from,
      to: rows[0] ? rows[0].seq - 1 : (getLastRow()?.seq ?? 0),
    });
  }
  return rows;
}

/** Whether this inbox has returned `seq` as a cursor. */
export function isIssuedCursor(store: Store, who: string, seq: number): boolean {
  const { acked, given } = getInboxCursors(store, who);
  if (seq === 0 || seq === acked || seq === given) return true;
  return seq < given && readInbox(store, who, seq - 1, 1).items[0]?.seq === seq;
}

function toMessage(team: string, { seq, actor, kind, facts, body, at }: LogRow): Message {
  const envelope = {
    seq,
    from: toRelativeAddress(team, actor),
    kind,
    text: body ?? '',
    at: new Date(at).toISOString(),
  };
  return { class: 'INFO', ...JSON.parse(facts), ...envelope };
}

export interface OutgoingMessage {
  text: string;
  class?: MessageClass;
  facts?: MailFacts;
  ref?: string;
  /**
   * Skips the send permission check: a seat's `answer` right allows the message, or the sender chose a permitted
   * recipient.
   */
  exemption?: 'room-answer' | 'final-response';
}

/**
 * Appends `message` to the inbox of `who` (`TEAM/ADDRESS`), with the caller as sender. Every message goes through this
 * function, so it checks the send permission.
 *
 * @returns the message's `seq`
 */
export function deliverMessage(ctx: Context, who: string, message: OutgoingMessage): number {
  const { text, class: messageClass = 'INFO', facts, ref, exemption } = message;
  const { team, address } = splitAddress(who);
  const meter = exemption ? undefined : checkSendRight(ctx, address);
  const messageFacts = { to: address, class: messageClass, ...facts };
  return ctx.log({ type: 'message', team, stream: who, audience: [who], ref, meter, facts: messageFacts, body: text });
}

/** Mail from usher itself, such as the outcome of a decision or a job. */
export function sendSystemMessage(ctx: Context, who: string, message: OutgoingMessage): void {
  deliverInParts(ctx.impersonateCaller(createCaller(splitAddress(who).team, 'usher')), who, message);
}

/**
 * Redacts `message.text` and delivers it in chunks. For text that was not validated as a call argument, and so may
 * exceed the size limit or contain a credential.
 *
 * @returns the suffix that exceeded the caller's storage quota, usually empty
 */
export function deliverInParts(ctx: Context, who: string, message: OutgoingMessage): string {
  const encoder = new TextEncoder();
  const chunkBuffer = new Uint8Array(LIMITS.text);
  let remainingText = ctx.broker.secrets.redact(message.text);
  while (remainingText.length > 0 && !isStorageQuotaSpent(ctx)) {
    const { read } = encoder.encodeInto(remainingText, chunkBuffer);
    deliverMessage(ctx, who, { ...message, text: remainingText.slice(0, read) });
    remainingText = remainingText.slice(read);
  }
  return remainingText;
}
