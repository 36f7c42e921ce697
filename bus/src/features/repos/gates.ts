import * as z from 'zod';
import { wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import { type Context, createCaller } from '../../broker/context.ts';
import { runEffect, type Steps } from '../../broker/effects.ts';
import { mintHandle, revokeHandle } from '../../broker/handles.ts';
import type { CommandResult, Gate, Target } from '../../ports/repos.ts';
import { Refusal } from '../../protocol/errors.ts';
import {
  mayReadRepository,
  PROJECT_CALL,
  type Project,
  projectArg,
  requireCommit,
  runRepoEffect,
  syncTargetBranch,
} from './projects.ts';
import { buildProjectCommand, NO_DEADLINE_MS } from './workspace.ts';

const WITHHELD_OUTPUT =
  '[Only the human can read it, since your role may not fetch freely. Run the gate in your clone.]';

export interface GateResult extends CommandResult {
  gate: string;
}

export interface GateRun {
  project: Project;
  target: Target;
  commit: string;
  job?: string;
  /** The socket of a tester handle. */
  socket?: string;
}

/** Resolves the project's gates, with their scripts as of the target's commit `tip`. */
export function* planGatesAtCommit(ctx: Context, project: Project, tip: string): Steps<Gate[]> {
  return yield* runRepoEffect(ctx, project, ({ gates }, repo) => gates.plan(repo, tip, project.gates));
}

/** Runs `setup` and then every gate, in a fresh checkout of the commit, and records each exit code against it. */
export function* runGates(ctx: Context, { project, target, commit, job, socket }: GateRun): Steps<GateResult[]> {
  const plan = yield* planGatesAtCommit(ctx, project, target.tip);
  if (plan.length === 0) return [];
  const checkout = yield* runRepoEffect(ctx, project, ({ gates }, repo) => gates.open(repo, commit, target));
  const results: GateResult[] = [];
  const setup = project.setup.map((line): Gate => ({ name: `setup: ${line}`, line, scripts: [] }));
  for (const step of [...setup, ...plan]) {
    const isSetup = setup.includes(step);
    const command = { ...step, ...buildProjectCommand(ctx, project, step.line), socket: isSetup ? undefined : socket };
    const commandResult = yield* runRepoEffect(ctx, project, ({ gates }, repo) => gates.run(repo, checkout, command));
    if (isSetup && commandResult.code === 0) continue;
    const result = { ...commandResult, gate: step.name, output: ctx.broker.secrets.redact(commandResult.output) };
    const { gate, code, seconds, timedOut, output } = result;
    const facts = { project: project.name, commit, job, gate, code, seconds, timed_out: timedOut || undefined };
    // A gate can print any object in the repository, and a row's actor can read its body, so log withheld output as
    // usher.
    const isWithheld = code !== 0 && !mayReadRepository(ctx);
    const logContext = isWithheld ? ctx.impersonateCaller(createCaller(ctx.caller.team, 'usher')) : ctx;
    logContext.log({
      type: code === 0 ? 'gate.passed' : 'gate.failed',
      ref: commit,
      facts,
      body: code === 0 ? undefined : output,
    });
    results.push(isWithheld ? { ...result, output: WITHHELD_OUTPUT } : result);
    if (isSetup) break;
  }
  yield* runEffect(({ gates }) => gates.close(checkout));
  return results;
}

export interface RecordedGate {
  gate: string;
  code: number;
  seconds: number;
}

/** Returns the newest result of each gate at `commit`, restricted to the landing `job` if given. */
export function listRecordedGates(
  { store, caller }: Context,
  project: string,
  commit: string,
  job?: string,
): RecordedGate[] {
  const sql = `SELECT facts FROM log WHERE ref = ? AND +team = ? AND type IN ('gate.passed', 'gate.failed') ORDER BY seq`;
  const recordedFacts = store.all<{ facts: string }>(sql, commit, caller.team).map((row) => JSON.parse(row.facts));
  const matchingFacts = recordedFacts.filter(
    (facts) => facts.project === project && (job === undefined || facts.job === job),
  );
  return [...new Map(matchingFacts.map(({ gate, code, seconds }) => [gate, { gate, code, seconds }])).values()];
}

export const runGateCall = defineCall({
  ...PROJECT_CALL,
  name: 'gate.run',
  handles: ['human'],
  description:
    "Runs a project's gates at a commit, by default the target's tip, with a tester handle if one is allowed.",
  args: z.strictObject({ project: projectArg, commit: wordArg.optional() }),
  deadlineMs: NO_DEADLINE_MS,
  *run(ctx, args, project) {
    if (project.gates.length === 0) {
      throw new Refusal('not-configured', `"${project.name}" has no gates. List them under \`gates\` in usher.yaml.`, {
        reason: 'project-key-missing',
        project: project.name,
        key: 'gates',
      });
    }
    const { execution } = ctx;
    ctx.onDisconnect((finalContext) =>
      finalContext.afterCommit(() => execution.cancel(new Refusal('unavailable', 'The client disconnected.'))),
    );
    const target = yield* syncTargetBranch(ctx, project, 'latest');
    const commit = args.commit === undefined ? target.tip : yield* requireCommit(ctx, project, args.commit);
    const requested = { kind: 'tester', address: 'tester', lifetime: 'run' } as const;
    const tester = ctx.team.tester ? yield* mintHandle(ctx, requested) : undefined;
    if (tester) ctx.defer((finalContext) => revokeHandle(finalContext, tester.handle));
    const results = yield* runGates(ctx, { project, target, commit, socket: tester?.socket });
    const gates = results.map(({ timedOut, ...result }) => ({ ...result, timed_out: timedOut }));
    return { project: project.name, commit, passed: gates.every(({ code }) => code === 0), gates };
  },
});
