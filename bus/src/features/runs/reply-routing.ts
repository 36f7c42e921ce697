// Routes each turn's final response. A turn records the messages that it must answer, its `asks`. When a message that
// the turn sent is answered, the turn that reads the answer inherits those asks. A result thus propagates back along
// the path of the request, across runs and restarts.

import type { LogRow, Store } from '../../ports/store.ts';
import { RUN_LIMITS } from '../../protocol/limits/runs.ts';
import { splitAddress } from '../../team/names.ts';
import type { Message, MessageClass } from '../mail/index.ts';
import { findLogRow } from '../mail/index.ts';

export interface ReplyRoute {
  /** The `seq` of each message that the final response answers. */
  asks: number[];
  /** The `seq` of each message from the human that caused the turn, transitively. */
  roots: number[];
}

const EMPTY_ROUTE: ReplyRoute = { asks: [], roots: [] };

/** The message classes that count as a new request even in a reply. */
export const QUESTION_CLASSES: readonly MessageClass[] = ['REQUEST', 'ASSIGNMENT', 'REVIEW-REQUEST', 'BLOCK'];

export function mergeReplyRoutes(routes: readonly ReplyRoute[]): ReplyRoute {
  const takeLatest = (seqs: number[]) => [...new Set(seqs)].sort((a, b) => a - b).slice(-RUN_LIMITS.traced);
  return {
    asks: takeLatest(routes.flatMap(({ asks }) => asks)),
    roots: takeLatest(routes.flatMap(({ roots }) => roots)),
  };
}

/** Returns the route of the turn in which `who` wrote the row `seq`, or undefined if it was outside any turn. */
export function findTurnRoute(store: Store, who: string, seq: number): ReplyRoute | undefined {
  const sql = 'SELECT asks, roots, until FROM turns WHERE who = ? AND seq <= ? ORDER BY seq DESC LIMIT 1';
  const row = store.get<{ asks: string; roots: string; until: number | null }>(sql, who, seq);
  return row && seq <= (row.until ?? seq) ? { asks: JSON.parse(row.asks), roots: JSON.parse(row.roots) } : undefined;
}

/** Returns the route that reading `message` adds to a turn of `who`. */
export function getReplyRoute(store: Store, who: string, message: Message): ReplyRoute {
  const { seq, kind } = message;
  if (message.class === 'REACTION') return EMPTY_ROUTE;
  const row = findLogRow(store, seq) as LogRow;
  const inheritedRoute = inheritRoute(store, who, listAnsweredSeqs(store, who, message, row));
  const roots = findTurnRoute(store, row.actor, seq)?.roots ?? [];
  // A final response is mail, which cannot be sent to another team or to a guest.
  const isTeamMate = kind !== 'usher' && kind !== 'guest' && splitAddress(row.actor).team === splitAddress(who).team;
  if (isTeamMate && kind !== 'agent') return { asks: [seq], roots: kind === 'human' ? [seq] : [] };
  if (message.last_words || !isTeamMate) return mergeReplyRoutes([inheritedRoute ?? EMPTY_ROUTE, { asks: [], roots }]);
  if (QUESTION_CLASSES.includes(message.class) || !inheritedRoute) return { asks: [seq], roots };
  return mergeReplyRoutes([inheritedRoute, { asks: isAmbiguousAnswer(store, who, message, row) ? [seq] : [], roots }]);
}

/**
 * Inherits only asks older than the answered message. Each final response in a chain therefore answers an earlier
 * message than the previous one, which rules out cycles.
 */
function inheritRoute(store: Store, who: string, answers: readonly number[]): ReplyRoute | undefined {
  if (answers.length === 0) return undefined;
  return mergeReplyRoutes(
    answers.map((seq) => {
      const { asks, roots } = findTurnRoute(store, who, seq) ?? EMPTY_ROUTE;
      return { asks: asks.filter((ask) => ask < seq), roots };
    }),
  );
}

/** Returns the `seq` of each row by `who` that `message` answers. */
function listAnsweredSeqs(store: Store, who: string, message: Message, row: LogRow): number[] {
  const isWrittenByRecipient = (seq: number) => findLogRow(store, seq)?.actor === who;
  if (message.last_words) return (message.answers as number[]).filter(isWrittenByRecipient);
  if (message.reply_to !== undefined && isWrittenByRecipient(message.reply_to)) return [message.reply_to];
  // A notification about a decision, job or task that `who` started. A job can start something after its turn has
  // ended. Task ids are unique only per team, and a request made in another team's room is in that team's log.
  const sql = 'SELECT seq FROM log WHERE ref = ? AND (+team = ? OR actor = ?) ORDER BY seq LIMIT 1';
  const startSeq = store.get<{ seq: number }>(sql, row.ref, splitAddress(who).team, who)?.seq;
  if (startSeq !== undefined && startSeq < row.seq && isWrittenByRecipient(startSeq))
    return findLastSeqInTurn(store, who, startSeq);
  if (message.kind === 'usher') return message.job ? findLastSeqInTurn(store, who, row.seq) : [];
  const turn = findTurnRoute(store, row.actor, row.seq);
  if (turn) return turn.asks.filter(isWrittenByRecipient);
  // An agent that usher did not launch has no turns, so assume that it answers the last question that it received.
  const questionSeq = findLastQuestion(store, who, message, row);
  return questionSeq === undefined ? [] : [questionSeq];
}

/** Returns the greatest log position up to `seq` that is inside a turn of `who`, as an array of at most one element. */
function findLastSeqInTurn(store: Store, who: string, seq: number): number[] {
  const sql = 'SELECT until FROM turns WHERE who = ? AND seq <= ? ORDER BY seq DESC LIMIT 1';
  return store.all<{ until: number | null }>(sql, who, seq).map(({ until }) => Math.min(until ?? seq, seq));
}

function findLastQuestion(store: Store, who: string, message: Message, row: LogRow): number | undefined {
  const isInRoom = message.room !== undefined && row.stream !== who;
  return findLastMessage(store, who, isInRoom ? (row.stream as string) : row.actor, row.seq);
}

/** Whether `message`, inferred to be an answer, could also be a new question that needs an answer. */
function isAmbiguousAnswer(store: Store, who: string, message: Message, row: LogRow): boolean {
  if (message.reply_to !== undefined || findTurnRoute(store, row.actor, row.seq)) return false;
  const questionSeq = findLastQuestion(store, who, message, row) ?? 0;
  return (findLastMessage(store, row.actor, row.stream as string, row.seq) ?? 0) > questionSeq;
}

/** Finds the last message by `actor` among the recent rows of `stream` before `seq`, excluding final responses. */
function findLastMessage(store: Store, actor: string, stream: string, seq: number): number | undefined {
  const recentSql = 'SELECT seq, actor, facts, body FROM log WHERE stream = ? AND seq < ? ORDER BY seq DESC LIMIT ?';
  const sql = `SELECT seq FROM (${recentSql})
               WHERE actor = ? AND body IS NOT NULL AND facts ->> 'last_words' IS NULL ORDER BY seq DESC LIMIT 1`;
  return store.get<{ seq: number }>(sql, stream, seq, RUN_LIMITS.traced, actor)?.seq;
}
