import * as z from 'zod';
import { cursorArg, textArg, wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import type {
  Decision,
  DecisionDetails,
  DecisionKind,
  DecisionState,
  DecisionTypes,
} from '../../broker/decision-kind.ts';
import { defineFeature } from '../../broker/feature.ts';
import { Refusal } from '../../protocol/errors.ts';
import { takePage } from '../../protocol/pagination.ts';
import { formatUnknownValue, quoteValue } from '../../protocol/suggestions.ts';
import { getRoleName, toRelativeAddress } from '../../team/names.ts';
import { hasVerb, type Role, type Team } from '../../team/team.ts';
import { isHalted } from '../control/index.ts';
import { isMailRestricted, mayWriteTo } from '../mail/index.ts';
import { approvedCallJob, callDecision } from './approved-call.ts';
import {
  type DecisionRow,
  findDecision,
  getDecisionKind,
  getDecisionTeams,
  getFirstLine,
  raiseDecision,
  settleDecision,
  toDecision,
} from './decision-record.ts';
import { expireDecisions, settleExpiredDecisions } from './expiry.ts';

declare module '../../broker/feature.ts' {
  interface StatusSections {
    pending_decisions: number;
  }
}

function isArbiter(team: Team, role: Role): boolean {
  return [...team.arbiters.values()].includes(role.name);
}

/** Whether the caller is a designated decider of `decision`. */
function mayDecide(ctx: Context, decision: Decision): boolean {
  const { caller, role } = ctx;
  if (caller.kind === 'human') return getDecisionTeams(ctx.store, decision).get(caller.team) === true;
  const hasTeamArbiter = decision.arbiter !== null && decision.asker.team === caller.team;
  return hasTeamArbiter && role !== undefined && ctx.team.arbiters.get(decision.arbiter as string) === role.name;
}

function mayRead(ctx: Context, decision: Decision): boolean {
  const { caller } = ctx;
  if (caller.kind === 'reader') return false;
  if (caller.kind === 'human' || caller.who === decision.asker.who) return true;
  return mayDecide(ctx, decision) || getDecisionKind(ctx, decision).isVisible?.(ctx, decision) === true;
}

/** Returns the decision `id`. Throws `not-found` unless it is visible to the caller's team. */
export function requireDecision<Subject>(ctx: Context, id: string): Decision<Subject> {
  const decision = findDecision<Subject>(ctx.store, id);
  if (decision && getDecisionTeams(ctx.store, decision).has(ctx.caller.team)) return decision;
  throw new Refusal('not-found', `There is no decision ${quoteValue(id)}. List the decisions to find its id.`);
}

/** Throws `stale` unless `decision` is pending. Also checks `expires`, because the expiry task may run late. */
export function checkPending(ctx: Context, decision: Decision): void {
  const isOverdue = decision.state === 'pending' && decision.expires <= ctx.now;
  if (isOverdue) ctx.defer(settleExpiredDecisions);
  const state = isOverdue ? 'expired' : decision.state;
  if (state !== 'pending')
    throw new Refusal('stale', `Decision ${decision.id} is ${state}, and that is final.`, { state });
}

/** A decision in `decision.list`. `subject`, `summary`, `details` and `digest` are absent unless the caller may read it. */
export type DecisionView = {
  [Kind in keyof DecisionTypes]: {
    id: string;
    kind: Kind;
    state: DecisionState;
    from: string;
    subject: DecisionTypes[Kind]['subject'] | undefined;
    summary: string | undefined;
    /** Present only if the decision was requested by `id`. */
    details: DecisionDetails<Kind> | undefined;
    digest: string | undefined;
    arbiter: string | undefined;
    yours: boolean;
    by: string | undefined;
    expires: string;
  };
}[keyof DecisionTypes];

function toDecisionView(ctx: Context, decision: Decision, includeDetails = false): DecisionView {
  const { id, kind, digest, asker, arbiter, settledBy, subject } = decision;
  const { team } = ctx.caller;
  const isReadable = mayRead(ctx, decision);
  return {
    id,
    kind,
    state: decision.state,
    from: toRelativeAddress(team, asker.who),
    subject: isReadable ? subject : undefined,
    summary: isReadable ? getDecisionKind(ctx, decision).summarize(subject) : undefined,
    details: isReadable && includeDetails ? getDecisionKind(ctx, decision).getDetails?.(ctx, decision) : undefined,
    // The digest would let a caller brute-force a short subject.
    digest: isReadable ? digest : undefined,
    arbiter: arbiter ?? undefined,
    yours: mayDecide(ctx, decision) && decision.asker.who !== ctx.caller.who,
    by: settledBy === null ? undefined : toRelativeAddress(team, settledBy),
    expires: new Date(decision.expires).toISOString(),
  } as DecisionView;
}

const listDecisionsCall = defineCall({
  name: 'decision.list',
  handles: ['launch', 'human', 'reader'],
  verb: 'read_team',
  tool: 'list_decisions',
  description: "The team's decisions, oldest first. `yours` marks those that you may decide.",
  args: z.strictObject({
    id: wordArg.optional(),
    state: z.enum(['pending', 'approved', 'rejected', 'withdrawn', 'expired']).optional(),
    after: cursorArg.optional(),
  }),
  readOnly: true,
  *run(ctx, { id, state, after = 0 }) {
    settleExpiredDecisions(ctx);
    if (id) return { decisions: [toDecisionView(ctx, requireDecision(ctx, id), true)], next: null };
    const seqs: number[] = [];
    function* iterateViews() {
      // Use the index of pending decisions, so that the query does not scan settled ones.
      const tables =
        state === 'pending'
          ? `decisions INDEXED BY decisions_pending CROSS JOIN decision_teams AS shown USING (seq) WHERE state = 'pending'`
          : 'decision_teams AS shown CROSS JOIN decisions WHERE id = decision';
      const rows = ctx.store.iterate<DecisionRow>(
        `SELECT decisions.* FROM ${tables} AND team = ? AND shown.seq > ?
         AND coalesce(state = ?, 1) ORDER BY shown.seq`,
        ctx.caller.team,
        after,
        state ?? null,
      );
      for (const row of rows) {
        seqs.push(row.seq);
        yield toDecisionView(ctx, toDecision(row));
      }
    }
    const { items, more } = takePage(iterateViews());
    return { decisions: items, next: more ? (seqs[items.length - 1] as number) : null };
  },
});

const resolveDecisionCall = defineCall({
  name: 'decision.resolve',
  handles: ['launch', 'human'],
  needs: 'holder',
  tool: 'resolve_decision',
  description: 'Approves or rejects a decision that is yours to make. `digest` binds your choice to what you read.',
  isOffered: isArbiter,
  args: z.strictObject({
    decision: wordArg,
    digest: wordArg,
    choice: z.enum(['approve', 'reject']),
    note: textArg.optional(),
  }),
  guard(ctx, { decision: id, digest, choice }) {
    const { caller, role } = ctx;
    const createNotDeciderError = () =>
      new Refusal(
        'human-required',
        'Only the human, or the arbiter that a decision names, may decide it. Wait for them.',
      );
    if (role && !isArbiter(ctx.team, role)) throw createNotDeciderError();
    const decision = requireDecision(ctx, id);
    if (getRoleName(decision.asker.who) === getRoleName(caller.who)) {
      throw new Refusal('not-permitted', 'Nobody decides their own request. Wait for the decision, or withdraw it.');
    }
    if (!mayDecide(ctx, decision)) {
      throw role
        ? createNotDeciderError()
        : new Refusal('not-permitted', `Decision ${id} is for others to make. Wait for them.`);
    }
    checkPending(ctx, decision);
    if (digest !== decision.digest)
      throw new Refusal('stale', `That is not the digest of decision ${id}. Read it again.`);
    getDecisionKind(ctx, decision).admit?.(ctx, decision, choice);
    return decision;
  },
  *run(ctx, { choice, note }, decision) {
    const state = choice === 'approve' ? 'approved' : 'rejected';
    // The note is delivered in a system message, so an arbiter's note is logged under the arbiter's identity and
    // requires its permission to send.
    if (ctx.role && note !== undefined) ctx.log({ type: 'decision.note', ref: decision.id, body: note });
    const isNoteWithheld = Boolean(ctx.role && note !== undefined && !mayWriteTo(ctx, decision.asker.address));
    settleDecision(ctx, decision, state, isNoteWithheld ? undefined : note);
    return {
      decision: decision.id,
      state,
      note_withheld: isNoteWithheld || undefined,
      halted: isHalted(ctx) || undefined,
    };
  },
});

declare module '../../broker/decision-kind.ts' {
  interface DecisionTypes {
    question: { subject: { text: string } };
  }
}

const questionDecision: DecisionKind<{ text: string }> = {
  name: 'question',
  summarize: (subject) => getFirstLine(subject.text),
};

const raiseDecisionCall = defineCall({
  name: 'decision.raise',
  handles: ['launch'],
  verb: 'raise_decisions',
  tool: 'raise_decision',
  description: 'Asks the human, or an arbiter, to approve or reject something. The outcome comes as mail.',
  describe: ({ arbiters }) => (arbiters.size > 0 ? `Arbiters: ${[...arbiters.keys()].join(', ')}.` : ''),
  args: z.strictObject({ text: textArg, arbiter: wordArg.optional() }),
  guard({ team }, { arbiter = 'human' }) {
    const validArbiters = ['human', ...team.arbiters.keys()];
    if (!validArbiters.includes(arbiter))
      throw new Refusal('not-found', formatUnknownValue('arbiter', arbiter, validArbiters));
  },
  *run(ctx, { text, arbiter }) {
    // The arbiter receives `text` as mail, which must not bypass a restriction on the asker's mail.
    const arbiterRole = arbiter === undefined ? undefined : ctx.team.arbiters.get(arbiter);
    const decider = arbiterRole === undefined || isMailRestricted(ctx, arbiterRole) ? 'human' : arbiter;
    const { id, state } = raiseDecision(ctx, questionDecision, { subject: { text }, decider });
    return { decision: id, state };
  },
});

const withdrawDecisionCall = defineCall({
  name: 'decision.withdraw',
  handles: ['launch', 'human'],
  needs: 'holder',
  tool: 'withdraw_decision',
  description: 'Withdraws a pending decision that you asked for.',
  isOffered: (_, role) => hasVerb(role, 'raise_decisions') || hasVerb(role, 'rooms'),
  args: z.strictObject({ decision: wordArg }),
  guard(ctx, { decision: id }) {
    const decision = requireDecision(ctx, id);
    if (decision.asker.who !== ctx.caller.who)
      throw new Refusal('not-permitted', 'Only whoever asked may withdraw it.');
    checkPending(ctx, decision);
    getDecisionKind(ctx, decision).admitWithdrawal?.(ctx, decision);
    return decision;
  },
  *run(ctx, _, decision) {
    settleDecision(ctx, decision, 'withdrawn');
    return { decision: decision.id, state: 'withdrawn' };
  },
});

export const decisionsFeature = defineFeature({
  calls: [listDecisionsCall, resolveDecisionCall, raiseDecisionCall, withdrawDecisionCall],
  jobs: [approvedCallJob],
  decisions: [questionDecision, callDecision],
  runInBackground: expireDecisions,
  *getStatus({ store, caller }) {
    const sql = `SELECT count(*) AS n FROM decisions WHERE state = 'pending'
                 AND EXISTS (SELECT 1 FROM decision_teams WHERE team = ? AND seq = decisions.seq AND decides)`;
    return { pending_decisions: store.get<{ n: number }>(sql, caller.team)?.n ?? 0 };
  },
});
