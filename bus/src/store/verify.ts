import type { Database } from 'better-sqlite3';
import type { LogRow } from '../ports/store.ts';
import { computeRowHash, decodePrunedSeqs, extendPruneDigest, PRUNE_REF, PRUNED_BODY } from '../protocol/log-hash.ts';
import type { ChainHead } from './hash-chain.ts';

export interface Verdict {
  rows: number;
  /** How many of the rows have a pruned body. */
  pruned: number;
  /** The hash of the last row. Kept elsewhere, it shows later that the log up to here wasn't rewritten whole. */
  tip: ChainHead;
  problems: { seq: number; message: string }[];
}

/** One `log.prune` row, with the digest of those of its rows that have been read so far. */
interface PruneBatch {
  seq: number;
  firstSeq: number;
  expectedDigest: string;
  digest: string;
}

function describeBreak(last: ChainHead, { seq, type }: LogRow): string {
  if (seq === last.seq + 1) return `Row #${seq}, or the one before it, was edited.`;
  // A restore leaves a gap of its own.
  if (type === 'store.restore') return `Row #${seq} was edited, or rows just before it were edited or removed.`;
  return `Rows after #${last.seq} and before #${seq} were removed.`;
}

/** Tells which batch pruned a row. Rows must be asked for in order, so that only the current batches are in memory. */
class PruneIndex {
  readonly batches: PruneBatch[];
  readonly #batchBySeq = new Map<number, PruneBatch>();
  #loadedCount = 0;

  constructor(private readonly db: Database) {
    const sql = `SELECT seq, facts ->> 'first_seq' AS firstSeq, facts ->> 'digest' AS expectedDigest, '' AS digest
                 FROM log WHERE ref = ? AND type = 'log.prune' AND json_valid(facts) ORDER BY firstSeq`;
    this.batches = db.prepare<[string], PruneBatch>(sql).all(PRUNE_REF);
  }

  takeBatch(seq: number): PruneBatch | undefined {
    while ((this.batches[this.#loadedCount]?.firstSeq ?? Number.POSITIVE_INFINITY) <= seq) {
      const batch = this.batches[this.#loadedCount++] as PruneBatch;
      const body = this.db.prepare<[number], string>('SELECT body FROM log WHERE seq = ?').pluck().get(batch.seq);
      for (const prunedSeq of decodePrunedSeqs(batch.firstSeq, body ?? '')) this.#batchBySeq.set(prunedSeq, batch);
    }
    const batch = this.#batchBySeq.get(seq);
    this.#batchBySeq.delete(seq);
    return batch;
  }
}

/** Follows the chain through the whole log, as it is at one moment. */
export function verifyChain(db: Database): Verdict {
  return db.transaction(() => {
    let last: ChainHead = { seq: 0, hash: '' };
    const tip = db.prepare<[], ChainHead>('SELECT seq, hash FROM log_tip').get() ?? last;
    const verdict: Verdict = { rows: 0, pruned: 0, tip, problems: [] };
    const prunes = new PruneIndex(db);
    for (const row of db.prepare<[], LogRow>('SELECT * FROM log ORDER BY seq').iterate()) {
      const batch = prunes.takeBatch(row.seq);
      if (batch) {
        batch.digest = extendPruneDigest(batch.digest, last.hash, row);
        verdict.pruned++;
        if (row.body !== PRUNED_BODY) {
          verdict.problems.push({ seq: row.seq, message: `Row #${row.seq} is recorded as pruned, but has a text.` });
        }
      } else if (computeRowHash(last.hash, row.seq, row) !== row.hash) {
        verdict.problems.push({ seq: row.seq, message: describeBreak(last, row) });
      }
      verdict.rows++;
      last = row;
    }
    for (const { seq, digest, expectedDigest } of prunes.batches) {
      const message = `A row that #${seq} pruned, or the one before such a row, was edited or removed.`;
      if (digest !== expectedDigest) verdict.problems.push({ seq, message });
    }
    if (last.hash !== tip.hash || last.seq > tip.seq) {
      const message = `The log should end at row #${tip.seq}. Its last rows, or the note of its end, were changed.`;
      verdict.problems.push({ seq: tip.seq, message });
    }
    return verdict;
  })();
}
