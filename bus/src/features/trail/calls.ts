import * as z from 'zod';
import { cursorArg, waitArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { longPoll, type Steps, sleep } from '../../broker/effects.ts';
import { defineFeature } from '../../broker/feature.ts';
import { decodeRefusalBody } from '../../broker/refusal-row.ts';
import type { ActorKind, LogRow, SqlValue } from '../../ports/store.ts';
import { LIMITS } from '../../protocol/limits/core.ts';
import type { LogFacts } from '../../protocol/log-facts.ts';
import { takePage } from '../../protocol/pagination.ts';
import { qualifyAddress, toRelativeAddress } from '../../team/names.ts';
import { maySee } from '../mail/index.ts';
import { findSubject } from './subject.ts';

interface TrailEventBase {
  seq: number;
  at: string;
  from: string;
  kind: ActorKind;
  /** The task, decision or commit that it is about. */
  about?: string;
  /** Present only if the caller may read it. */
  text?: string;
  [fact: string]: unknown;
}

/** An event of `trail.read`, discriminated by `type`. A field that its type doesn't declare is `unknown`. */
export type TrailEvent = { [Type in keyof LogFacts]: TrailEventBase & { type: Type } & LogFacts[Type] }[keyof LogFacts];

const args = z.strictObject({
  after: cursorArg.optional().describe('The last `next`'),
  last: z.int().min(1).optional().describe('Start this many events from the end'),
  type: wordArg.optional().describe('Such as message, refusal or decision'),
  from: wordArg.optional(),
  to: wordArg.optional(),
  about: wordArg.optional().describe('The id of a task, decision, job or commit'),
  wait: waitArg.optional(),
});

function buildFilter({ caller }: Context, { type, from, to, about }: z.output<typeof args>) {
  const terms: [sql: string, ...values: SqlValue[]][] = [[about ? '+team = ?' : 'team = ?', caller.team]];
  if (type) terms.push([`instr(type || '.', ? || '.') = 1`, type]);
  if (from) terms.push(['actor = ?', from.includes('/') ? from : qualifyAddress(caller.team, from)]);
  if (to) terms.push(['stream = ?', qualifyAddress(caller.team, to)]);
  const linkedSql = 'ref IN (SELECT ? UNION SELECT ref FROM trail_links WHERE about = ? AND team = ?)';
  if (about) terms.push([linkedSql, about, about, caller.team]);
  return { where: terms.map(([sql]) => sql).join(' AND '), values: terms.flatMap(([, ...values]) => values) };
}

function toTrailEvent({ store, caller }: Context, row: LogRow): TrailEvent {
  const text = row.body !== null && maySee(store, caller, row) ? row.body : undefined;
  const { seq, type, kind } = row;
  const envelope = {
    seq,
    at: new Date(row.at).toISOString(),
    type,
    from: toRelativeAddress(caller.team, row.actor),
    kind,
  };
  const { has_values: hasValues, ...facts } = JSON.parse(row.facts);
  const body = hasValues && text !== undefined ? decodeRefusalBody(text) : { text };
  return { ...envelope, ...facts, ...envelope, about: row.ref ?? undefined, ...body };
}

const readTrailCall = defineCall({
  name: 'trail.read',
  handles: ['launch', 'human', 'reader'],
  verb: 'read_team',
  tool: 'trail',
  description:
    "The team's history, oldest first: who did what, and when. Texts show only where they are yours to read.",
  args,
  readOnly: true,
  *run(ctx, query) {
    const { store, caller } = ctx;
    const about = query.about && (findSubject(ctx, query.about) ?? query.about);
    const { where, values } = buildFilter(ctx, { ...query, about });
    const querySeq = (sql: string, ...parameters: SqlValue[]) =>
      store.get<{ seq: number | null }>(sql, ...parameters)?.seq ?? 0;
    // Returns the cursor that precedes the last `eventCount` matching events. Only the human may scan the whole log, in
    // batches of `LIMITS.scan` rows that yield to other requests.
    function* findStartCursor(eventCount: number): Steps<number> {
      const batchStartSql = 'SELECT seq FROM log WHERE team = ? AND seq <= ? ORDER BY seq DESC LIMIT 1 OFFSET ?';
      const matchesSql = `SELECT seq FROM log WHERE ${where} AND seq > ? AND seq <= ? ORDER BY seq DESC LIMIT ?`;
      const sql = `SELECT count(*) AS matchCount, min(seq) AS seq FROM (${matchesSql})`;
      const isSingleBatch = query.about || (caller.kind === 'human' && !(query.type ?? query.from));
      let upperSeq = Number.MAX_SAFE_INTEGER;
      let remainingCount = eventCount + 1;
      for (;;) {
        const lowerSeq = isSingleBatch ? 0 : querySeq(batchStartSql, caller.team, upperSeq, LIMITS.scan);
        const { matchCount = 0, seq = 0 } =
          store.get<{ matchCount: number; seq: number }>(sql, ...values, lowerSeq, upperSeq, remainingCount) ?? {};
        if (matchCount === remainingCount) return seq;
        if (lowerSeq === 0 || caller.kind !== 'human') return lowerSeq;
        upperSeq = lowerSeq;
        remainingCount -= matchCount;
        yield* sleep(0);
      }
    }
    let next = query.after ?? (query.last ? yield* findStartCursor(query.last) : 0);

    return yield* longPoll(
      ctx,
      query.wait,
      () => [caller.team],
      () => {
        const scanLimitSql = 'SELECT seq FROM log WHERE team = ? AND seq > ? ORDER BY seq LIMIT 1 OFFSET ?';
        const isScan = (query.type ?? query.from) && !query.about;
        const scanLimitSeq = isScan ? querySeq(scanLimitSql, caller.team, next, LIMITS.scan) : 0;
        const end = scanLimitSeq || querySeq('SELECT max(seq) AS seq FROM log WHERE team = ?', caller.team);
        const sql = `SELECT * FROM log WHERE ${where} AND seq > ? AND seq <= ? ORDER BY seq`;
        function* iterateEvents() {
          for (const row of store.iterate<LogRow>(sql, ...values, next, end)) yield toTrailEvent(ctx, row);
        }
        const page = takePage(iterateEvents());
        next = page.more ? (page.items.at(-1) as TrailEvent).seq : Math.max(next, end);
        const more = page.more || scanLimitSeq > 0;
        return { result: { events: page.items, next, more }, isEmpty: page.items.length === 0 && !more };
      },
    );
  },
});

export const trailFeature = defineFeature({ calls: [readTrailCall] });
