import type { Context } from '../../broker/context.ts';
import type { Cache, Store } from '../../ports/store.ts';
import { getInboxCursors, type Message, readInbox } from '../mail/index.ts';
import type { AgentRuntime } from './run-registry.ts';

/** Most inboxes hold one or two messages, and a small page avoids loading unneeded bodies. */
const PAGE_SIZE = 16;

const stopCache: Cache<number> = {
  maxEntries: 100_000,
  load: (store, who) => store.get<{ seq: number }>('SELECT seq FROM stops WHERE who = ?', who)?.seq ?? 0,
};

/** Prevents mail up to `seq` from waking the agent. That mail is delivered with the next message that does. */
export function markStopped(store: Store, who: string, seq: number): void {
  store.run('INSERT OR REPLACE INTO stops (who, seq) VALUES (?, ?)', who, seq);
  store.invalidateCache(stopCache, who);
}

export function getStoppedSeq(store: Store, who: string): number {
  return store.getCached(stopCache, who);
}

/** Iterates the messages after the cursor `after` that no turn has handled. */
export function* readUnhandledMail(store: Store, who: string, after = 0): Iterable<Message> {
  let from = Math.max(after, getInboxCursors(store, who).acked);
  for (;;) {
    const { items, more } = readInbox(store, who, from, PAGE_SIZE);
    yield* items;
    if (!more) return;
    from = (items.at(-1) as Message).seq;
  }
}

/** Whether the agent has mail that requires a turn. */
export function hasWakingMail(ctx: Context, agent: AgentRuntime): boolean {
  const after = Math.max(agent.scannedSeq, getStoppedSeq(ctx.store, agent.who));
  let scannedSeq = after;
  for (const message of readUnhandledMail(ctx.store, agent.who, after)) {
    if (message.class !== 'REACTION') return true;
    scannedSeq = message.seq;
  }
  if (scannedSeq > after) ctx.afterCommit(() => Object.assign(agent, { scannedSeq }));
  return false;
}
