import type { ActorKind } from '../ports/store.ts';
import type { Refusal } from '../protocol/errors.ts';
import type { Operation } from './call.ts';
import { type Caller, type Context, createCaller } from './context.ts';
import { type Steps, waitFor } from './effects.ts';
import { findTeamState } from './teams.ts';

/** A job's arguments: plain data, kept in its intent row. */
export interface JobArgs<Input> {
  id: string;
  input: Input;
}

/**
 * Work that outlives a request and the daemon. After a restart it runs again from its start, so it looks at what it has
 * recorded before it repeats an effect. Its intent row is deleted in its last step, so that step happens exactly once.
 */
export interface Job<Input = unknown> {
  name: string;
  /** What to run, with the verb and guard that authorize each of its steps, and its arguments. */
  plan(ctx: Context, job: JobArgs<Input>): { work: Operation; args: unknown; approved?: boolean };
  /** Runs in its last step, with its result. */
  onDone?(ctx: Context, job: JobArgs<Input>, result: unknown): void;
  /** Whether a halt that finds it running makes it begin again on resume. By default that halt fails it. */
  isPostponedByHalt?(ctx: Context, job: JobArgs<Input>): boolean;
  /** Runs, unauthorized, if it is refused or fails. It is not tried again. */
  onFailed(ctx: Context, job: JobArgs<Input>, refusal: Refusal): void;
}

interface JobRow {
  id: string;
  team: string;
  name: string;
  kind: ActorKind;
  address: string;
  input: string;
}

const createRunningJobSet = () => new Set<string>();
const RETRY_MS = 5000;

/** Announced when the team may have a job to begin. */
export function getJobsTopic(team: string): string {
  return `jobs ${team}`;
}

/** Writes a job's intent. It begins once that is on disk, authorized at every step as `caller`. @returns its id */
export function startJob<Input>(ctx: Context, job: Job<Input>, input: Input, caller: Caller = ctx.caller): string {
  const id = ctx.broker.createId('j');
  const { team, kind, address } = caller;
  ctx.store.run(
    'INSERT INTO jobs (id, team, name, kind, address, input) VALUES (?, ?, ?, ?, ?, ?)',
    id,
    team,
    job.name,
    kind,
    address,
    JSON.stringify(input),
  );
  ctx.store.announce(getJobsTopic(team));
  return id;
}

/** Begins each of the team's jobs that isn't running: new ones, and those that a restart, a full disk or a halt held up. */
export function* scheduleJobs(ctx: Context): Steps<void> {
  const running = ctx.getTeamLocal(createRunningJobSet);
  for (;;) {
    const rows = listJobs(ctx);
    for (const row of rows) if (!running.has(row.id)) spawnJob(ctx, row, running);
    yield* waitFor([getJobsTopic(ctx.caller.team)], rows.length > 0 ? RETRY_MS : undefined);
  }
}

/** Ends each of the team's jobs as failed. None of them may be running. */
export function failJobs(ctx: Context, refusal: Refusal): void {
  for (const row of listJobs(ctx)) {
    const { job, jobArgs, caller, forget } = parseJobRow(ctx, row);
    if (forget(ctx)) job.onFailed(ctx.impersonateCaller(caller), jobArgs, refusal);
  }
}

function listJobs({ store, caller }: Context): JobRow[] {
  return store.all('SELECT * FROM jobs WHERE team = ? ORDER BY rowid', caller.team);
}

function parseJobRow(ctx: Context, row: JobRow) {
  return {
    job: ctx.broker.table.jobs.get(row.name) as Job,
    jobArgs: { id: row.id, input: JSON.parse(row.input) },
    caller: createCaller(row.team, row.kind, row.address),
    forget: (last: Context) => last.store.run('DELETE FROM jobs WHERE id = ?', row.id) > 0,
  };
}

function spawnJob(ctx: Context, row: JobRow, running: Set<string>): void {
  const { job, jobArgs, caller, forget } = parseJobRow(ctx, row);
  const { work, args, approved } = job.plan(ctx.impersonateCaller(caller), jobArgs);
  let hasStarted = false;
  ctx.spawn({
    caller,
    args,
    approved,
    mayStart: () => !running.has(row.id) && Boolean(running.add(row.id)),
    operation: {
      ...work,
      readOnly: false,
      *run(own, ownArgs, guarded) {
        hasStarted = true;
        if (!own.store.get('SELECT 1 FROM jobs WHERE id = ?', row.id)) return;
        const result = yield* work.run(own, ownArgs, guarded);
        forget(own);
        job.onDone?.(own, jobArgs, result);
      },
    },
    onEnd(last, end) {
      running.delete(row.id);
      if (end.ok) return;
      // These say nothing about the job, so it keeps its intent and runs again. A halt fails only a job that is running.
      const { code } = end.error;
      const waitsForResume = code === 'halted' && (!hasStarted || job.isPostponedByHalt?.(last, jobArgs));
      const isPostponed = code === 'store-failed' || waitsForResume || !findTeamState(last.store, row.team);
      if (!isPostponed && forget(last)) job.onFailed(last, jobArgs, end.error);
    },
  });
}
