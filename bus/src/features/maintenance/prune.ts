import * as z from 'zod';
import { noArgs, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { runEffect, type Steps } from '../../broker/effects.ts';
import { claimAddress, findClaim, mintHandle, revokeHandle } from '../../broker/handles.ts';
import { Refusal } from '../../protocol/errors.ts';
import { DAY_MS } from '../../protocol/limits/core.ts';
import { REPO_LIMITS } from '../../protocol/limits/repos.ts';
import { formatUnknownValue } from '../../protocol/suggestions.ts';
import { qualifyAddress } from '../../team/names.ts';
import { countInbox, deleteThread, listThreads } from '../mail/index.ts';
import { getRunRegistry } from '../runs/index.ts';

export interface PruneResult {
  address: string;
  /** A dry run returns `removable` instead of `removed`. */
  outcome: 'removed' | 'removable' | 'in-use' | 'recent' | 'unpushed';
  /** Descriptions of the changes that exist only in this workspace. */
  unpushed: string[];
  bytes: number;
}

const listAddressesWithFiles = ({ caller }: Context) =>
  runEffect(({ workspaces }) => workspaces.listAddresses(caller.team));

function isInUse(ctx: Context, address: string): boolean {
  const isHeld = findClaim(ctx.store, qualifyAddress(ctx.caller.team, address)) !== undefined;
  return isHeld || getRunRegistry(ctx).agents.get(address)?.run !== undefined;
}

/** Whether an address has unread mail, a seat, a task, a decision or a job, any of which needs it to exist. */
function hasObligations({ store, caller }: Context, address: string): boolean {
  const { team } = caller;
  const who = qualifyAddress(team, address);
  const sql = `SELECT 1 FROM seats WHERE who = ? AND until IS NULL
    UNION ALL SELECT 1 FROM decisions WHERE asker = ? AND state = 'pending'
    UNION ALL SELECT 1 FROM jobs WHERE team = ? AND address = ?
    UNION ALL SELECT 1 FROM tasks WHERE team = ? AND state IN ('waiting', 'open', 'claimed', 'blocked') AND assignee = ?`;
  return countInbox(store, who, 1) > 0 || store.get(sql, who, who, team, address, team, address) !== undefined;
}

/** The addresses that have files, and the threads that have none and can be deleted. */
function* listPrunableAddresses(ctx: Context): Steps<string[]> {
  const withFiles = new Set(yield* listAddressesWithFiles(ctx));
  const threads = [...listThreads(ctx.store, ctx.caller.team)];
  const unused = threads.filter((address) => !withFiles.has(address) && !hasObligations(ctx, address));
  return [...withFiles, ...unused];
}

/** Whether the thread was created, or the address had mail or a run, after `since`. */
function wasActiveSince({ store, caller: { team } }: Context, address: string, since: number): boolean {
  const sql = `SELECT 1 FROM threads WHERE team = ? AND address = ? AND created > ?
    UNION ALL SELECT 1 FROM (SELECT at FROM run_events WHERE team = ? AND address = ? ORDER BY id DESC LIMIT 1) WHERE at > ?
    UNION ALL SELECT 1 FROM (SELECT at FROM log WHERE stream = ? ORDER BY seq DESC LIMIT 1) WHERE at > ?`;
  return store.get(sql, team, address, since, team, address, since, qualifyAddress(team, address), since) !== undefined;
}

function deleteRecords(ctx: Context, { address, bytes, unpushed }: PruneResult): void {
  ctx.log({ type: 'workspace.prune', facts: { address, bytes, discarded: unpushed.length > 0 } });
  // Retain the newest event, or SQLite would reuse its id, which is a cursor.
  const sql = 'DELETE FROM run_events WHERE team = ? AND address = ? AND id < (SELECT max(id) FROM run_events)';
  ctx.store.run(sql, ctx.caller.team, address);
  if (!hasObligations(ctx, address)) deleteThread(ctx, address);
}

function pruneEmptyThread(ctx: Context, address: string, since: number, isDryRun: boolean): PruneResult {
  const result: PruneResult = { address, outcome: 'removable', unpushed: [], bytes: 0 };
  if (wasActiveSince(ctx, address, since)) return { ...result, outcome: 'recent' };
  if (isDryRun) return result;
  deleteRecords(ctx, result);
  return { ...result, outcome: 'removed' };
}

function* evaluateWorkspace(ctx: Context, address: string, since: number, discard: boolean): Steps<PruneResult> {
  const { team } = ctx.caller;
  const inspection = yield* runEffect(({ workspaces }, { signal }) => workspaces.inspect(team, address, since, signal));
  const isRecent = inspection.isRecent || wasActiveSince(ctx, address, since);
  const outcome = isRecent ? 'recent' : inspection.unpushed.length > 0 && !discard ? 'unpushed' : 'removable';
  return { address, outcome, unpushed: inspection.unpushed, bytes: inspection.bytes };
}

export const listWorkspacesCall = defineCall({
  name: 'workspace.list',
  handles: ['human'],
  description:
    'The addresses whose runs have left files on the host, including those whose role is gone, and unused threads.',
  args: noArgs,
  readOnly: true,
  *run(ctx) {
    return { addresses: yield* listPrunableAddresses(ctx) };
  },
});

export const pruneWorkspaceCall = defineCall({
  name: 'workspace.prune',
  usesDiskReserve: true,
  handles: ['human'],
  description:
    "Removes an address's workspace, home, conversations and transcript, and a thread itself, if it has been idle for `days`. Work that was not pushed keeps it, unless `discard` is set.",
  args: z.strictObject({
    address: wordArg,
    days: z.number().min(0).max(36_500),
    discard: z.boolean().default(false),
    dry_run: z.boolean().default(false),
  }),
  deadlineMs: 3 * REPO_LIMITS.transferMs,
  *run(ctx, { address, days, discard, dry_run }): Steps<PruneResult> {
    const { team } = ctx.caller;
    const withFiles = new Set(yield* listAddressesWithFiles(ctx));
    const threadSql = 'SELECT 1 FROM threads WHERE team = ? AND address = ?';
    const isUnusedThread = ctx.store.get(threadSql, team, address) !== undefined && !hasObligations(ctx, address);
    if (!withFiles.has(address) && !isUnusedThread) {
      throw new Refusal('not-found', formatUnknownValue('workspace', address, yield* listPrunableAddresses(ctx)));
    }
    const since = Math.max(0, ctx.now - days * DAY_MS);
    const inUse: PruneResult = { address, outcome: 'in-use', unpushed: [], bytes: 0 };
    if (isInUse(ctx, address)) return inUse;
    if (!withFiles.has(address)) return pruneEmptyThread(ctx, address, since, dry_run);
    const initialResult = yield* evaluateWorkspace(ctx, address, since, discard);
    if (initialResult.outcome !== 'removable' || dry_run) return initialResult;

    // No run can start while this handle holds the address, so the workspace cannot change between inspection and
    // removal.
    const { handle } = yield* mintHandle(ctx, { kind: 'launch', address, lifetime: 'run' });
    ctx.defer((finalContext) => revokeHandle(finalContext, handle));
    if (isInUse(ctx, address)) return inUse;
    claimAddress(ctx, handle);
    const result = yield* evaluateWorkspace(ctx, address, since, discard);
    if (result.outcome !== 'removable') return result;
    deleteRecords(ctx, result);
    yield* runEffect(({ workspaces }) => workspaces.remove(team, address));
    return { ...result, outcome: 'removed' };
  },
});
