import { type Context, createCaller } from '../../broker/context.ts';
import { failJobs } from '../../broker/jobs.ts';
import { Refusal } from '../../protocol/errors.ts';
import { type DecisionRow, settleDecision, toDecision } from '../decisions/index.ts';
import { getInboxCursors, sendSystemMessage } from '../mail/index.ts';
import type { ActionRequest } from '../rooms/index.ts';

const RESTORE_EXPLANATION = 'usher was restored from a backup, and does not know what became of this since.';

/**
 * Fails the jobs and withdraws the decisions that were pending at backup time, when their team first starts after a
 * restore. Any of them may have been executed, rejected or withdrawn after the backup.
 */
export function endUnfinished(humanContext: Context): void {
  const { store, caller } = humanContext;
  if (!store.get('SELECT 1 FROM restored WHERE team = ?', caller.team)) return;
  store.run('DELETE FROM restored WHERE team = ?', caller.team);
  const ctx = humanContext.impersonateCaller(createCaller(caller.team, 'usher'));
  failJobs(ctx, new Refusal('stale', `${RESTORE_EXPLANATION} Check, and ask again if it is still needed.`));

  const rows = store.all<DecisionRow>(
    `SELECT decisions.* FROM decision_teams AS shown JOIN decisions ON id = decision WHERE team = ?
     AND (state = 'pending' OR state = 'approved' AND kind = 'request' AND decides)`,
    caller.team,
  );
  for (const row of rows) {
    if (row.state === 'pending') settleDecision(ctx, toDecision(row), 'withdrawn', RESTORE_EXPLANATION);
    else withdrawIfUnread(ctx, row);
  }
}

/**
 * Withdraws an approved action request that is unread in the backup, since its addressee may have executed it already.
 */
function withdrawIfUnread(ctx: Context, row: DecisionRow): void {
  const { store } = ctx;
  const { id, digest, subject } = toDecision<ActionRequest>(row);
  const sql = 'SELECT 1 FROM log WHERE ref = ? AND +stream = ? AND seq > ? AND audience = ?';
  if (!store.get(sql, id, subject.room, getInboxCursors(store, subject.to).acked, ` ${subject.to} `)) return;
  store.run(`UPDATE decisions SET state = 'withdrawn', settled_by = ? WHERE id = ?`, ctx.caller.who, id);
  ctx.log({ type: 'decision.withdrawn', ref: id, facts: { decision: id, digest } });
  const text = `The approval of request ${id} no longer holds, so do not act on it. ${RESTORE_EXPLANATION}`;
  for (const who of [subject.to, row.asker]) {
    sendSystemMessage(ctx, who, { text, class: 'DECISION', ref: id, facts: { decision: id, state: 'withdrawn' } });
  }
}
