// How the log's rows are hashed, and how a row whose body was pruned stays verifiable.
import { hash } from 'node:crypto';
import type { LogRow } from '../ports/store.ts';

/** What readers get in place of a pruned body. */
export const PRUNED_BODY = '[This text was pruned.]';

/** Whether `text` may be the text that was stored as `body`. A pruned body matches any. */
export function matchesStoredBody(body: string | null, text: string): boolean {
  return body === PRUNED_BODY || body === text.toWellFormed();
}

/** The `ref` of every `log.prune` row, by which they are found without a scan. */
export const PRUNE_REF = 'log-prune';

/**
 * Each row's hash covers its columns and the hash before it, so that no row can be changed or removed unseen. Only the
 * body may hold a line end, so with the lengths of the columns that can be null, no two rows give the same text.
 */
export function computeRowHash(previous: string, seq: number, row: Omit<LogRow, 'seq' | 'hash'>): string {
  const { at, team, type, actor, kind, stream, audience, ref, meter, facts, body } = row;
  const lengths = `${stream?.length ?? ''},${audience?.length ?? ''},${ref?.length ?? ''},${meter?.length ?? ''},${body?.length ?? ''}`;
  const stamp = `${seq}\n${at}\n${team}\n${type}\n${actor}\n${kind}`;
  const content = `${stream}\n${audience}\n${ref}\n${meter}\n${facts}\n${body}`;
  return hash('sha256', `${previous}\n${stamp}\n${content}\n${lengths}`, 'base64url');
}

/**
 * A pruned row's hash can't be recomputed. So the `log.prune` row holds a digest of all that remains of its rows: their
 * columns, their hashes, and the hashes before them. It starts as the empty string, and is extended with each in order.
 */
export function extendPruneDigest(digest: string, previous: string, row: LogRow): string {
  return hash('sha256', `${digest}\n${computeRowHash(previous, row.seq, row)}\n${row.hash}`, 'base64url');
}

/** The body of a `log.prune` row: the offset of each pruned row from its `first_seq`. */
export function encodePrunedSeqs(seqs: readonly number[]): string {
  return seqs.map((seq) => seq - (seqs[0] as number)).join(' ');
}

export function decodePrunedSeqs(firstSeq: number, body: string): number[] {
  return body.split(' ').map((offset) => firstSeq + Number(offset));
}
