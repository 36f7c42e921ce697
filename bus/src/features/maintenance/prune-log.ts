import * as z from 'zod';
import { noArgs } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { sleep } from '../../broker/effects.ts';
import type { LogRow } from '../../ports/store.ts';
import { Refusal } from '../../protocol/errors.ts';
import { DAY_MS, MiB } from '../../protocol/limits/core.ts';
import {
  computeRowHash,
  encodePrunedSeqs,
  extendPruneDigest,
  PRUNE_REF,
  PRUNED_BODY,
} from '../../protocol/log-hash.ts';
import { ADDRESSED } from '../mail/index.ts';

/** One step reads at most this many rows and about this many bytes, so that other requests are not held up. */
const BATCH_ROWS = 1000;
const BATCH_BYTES = 2 * MiB;

/**
 * Whether nothing depends on a row's body any more. That leaves out tasks, which can be reopened, branch names, the
 * records of earlier prunes, unread mail, current cards, and the texts of pending decisions and unanswered questions.
 */
const IS_PRUNABLE = `body <> ? AND at < ? AND type NOT LIKE 'task.%' AND type NOT IN ('repo.push', 'repo.delete', 'log.prune')
  AND (type <> 'message' OR seq <= coalesce((SELECT acked FROM inboxes WHERE who = stream), 0))
  AND (audience IS NULL OR type = 'message' OR NOT EXISTS (SELECT 1 FROM follows LEFT JOIN inboxes USING (who)
    WHERE follows.stream = log.stream AND log.seq > max(since, coalesce(acked, 0)) AND log.seq <= coalesce(until, log.seq)
    AND ${ADDRESSED}))
  AND NOT EXISTS (SELECT 1 FROM surface AS card WHERE card.seq = log.seq
    AND rev = (SELECT max(rev) FROM surface WHERE room = card.room AND key = card.key))
  AND NOT EXISTS (SELECT 1 FROM decisions WHERE id = ref AND state = 'pending')
  AND NOT EXISTS (SELECT 1 FROM room_questions WHERE id = ref AND answer IS NULL)`;

/** @returns the prunable rows of the next batch after `afterSeq`, and its last `seq` unless the log ends there */
function selectBatch({ store, caller }: Context, afterSeq: number, cutoff: number) {
  const endSql = 'SELECT seq FROM log WHERE team = ? AND seq > ? ORDER BY seq LIMIT 1 OFFSET ?';
  const endSeq = store.get<{ seq: number }>(endSql, caller.team, afterSeq, BATCH_ROWS - 1)?.seq;
  const sql = `SELECT * FROM log WHERE team = ? AND seq > ? AND seq <= ? AND ${IS_PRUNABLE} ORDER BY seq`;
  const values = [caller.team, afterSeq, endSeq ?? Number.MAX_SAFE_INTEGER, PRUNED_BODY, cutoff];
  const rows: LogRow[] = [];
  let bytes = 0;
  for (const row of store.iterate<LogRow>(sql, ...values)) {
    rows.push(row);
    bytes += Buffer.byteLength(row.body as string);
    if (bytes >= BATCH_BYTES) return { rows, bytes, endSeq: row.seq };
  }
  return { rows, bytes, endSeq };
}

function pruneBodies(ctx: Context, rows: readonly LogRow[]): void {
  const { store } = ctx;
  let digest = '';
  for (const row of rows) {
    const sql = 'SELECT hash FROM log WHERE seq < ? ORDER BY seq DESC LIMIT 1';
    const previous = store.get<{ hash: string }>(sql, row.seq)?.hash ?? '';
    // Verify the hash first, or the prune digest would authenticate an earlier modification.
    if (computeRowHash(previous, row.seq, row) !== row.hash) {
      throw new Refusal(
        'conflict',
        `Row #${row.seq} does not match its hash, so pruning stopped. Run \`usher log verify\`.`,
      );
    }
    digest = extendPruneDigest(digest, previous, { ...row, body: PRUNED_BODY });
  }
  const seqs = rows.map(({ seq }) => seq);
  // An UPDATE would leave the database pages sparse. Deleting merges the pages, and inserting refills them.
  for (const seq of seqs) store.run('DELETE FROM log WHERE seq = ?', seq);
  for (const { seq, at, team, type, actor, kind, stream, audience, ref, meter, facts, hash } of rows) {
    store.run(
      `INSERT INTO log (seq, at, team, type, actor, kind, stream, audience, ref, meter, facts, body, hash)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      seq,
      at,
      team,
      type,
      actor,
      kind,
      stream,
      audience,
      ref,
      meter,
      facts,
      PRUNED_BODY,
      hash,
    );
  }
  const facts = { first_seq: seqs[0] as number, rows: seqs.length, digest };
  ctx.log({ type: 'log.prune', ref: PRUNE_REF, facts, body: encodePrunedSeqs(seqs) });
}

export const pruneLogCall = defineCall({
  name: 'log.prune',
  handles: ['human'],
  description:
    "Replaces the texts of the team's log rows that are older than `days`, except those still in use. The rows stay, and the chain still verifies.",
  args: z.strictObject({ days: z.number().min(1).max(36_500), dry_run: z.boolean().default(false) }),
  usesDiskReserve: true,
  *run(ctx, { days, dry_run }) {
    const cutoff = ctx.now - days * DAY_MS;
    const total = { rows: 0, bytes: 0 };
    let afterSeq = 0;
    for (;;) {
      const { rows, bytes, endSeq } = selectBatch(ctx, afterSeq, cutoff);
      if (rows.length > 0 && !dry_run) pruneBodies(ctx, rows);
      total.rows += rows.length;
      total.bytes += bytes;
      if (endSeq === undefined) break;
      afterSeq = endSeq;
      yield* sleep(0);
    }
    // Pages of room events are cached with their texts.
    if (total.rows > 0 && !dry_run) ctx.store.invalidateAllCaches();
    return total;
  },
});

export const compactStoreCall = defineCall({
  name: 'store.compact',
  handles: ['human'],
  description: "Returns the store's unused pages to the file system, a few at a time.",
  args: noArgs,
  usesDiskReserve: true,
  *run(ctx) {
    let freedBytes = 0;
    for (;;) {
      const bytes = ctx.store.releaseFreePages(BATCH_BYTES);
      if (bytes === 0) return { freed_bytes: freedBytes };
      freedBytes += bytes;
      yield* sleep(0);
    }
  },
});
