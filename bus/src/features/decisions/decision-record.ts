import { hash } from 'node:crypto';
import { type Context, createCaller } from '../../broker/context.ts';
import type { Decision, DecisionKind, DecisionState } from '../../broker/decision-kind.ts';
import { chargeStorage } from '../../broker/storage-quota.ts';
import type { ActorKind, Store } from '../../ports/store.ts';
import { Refusal } from '../../protocol/errors.ts';
import { encodeValue } from '../../protocol/frame.ts';
import { LIMITS } from '../../protocol/limits/core.ts';
import { DECISION_LIMITS } from '../../protocol/limits/decisions.ts';
import { getRoleName, qualifyAddress, splitAddress, toRelativeAddress } from '../../team/names.ts';
import { type MessageClass, sendSystemMessage } from '../mail/index.ts';

export interface DecisionRow {
  id: string;
  seq: number;
  kind: string;
  asker: string;
  asker_kind: ActorKind;
  subject: string;
  digest: string;
  arbiter: string | null;
  expires: number;
  state: DecisionState;
  settled_by: string | null;
}

export interface DecisionRequest<Subject> {
  /** What is to be decided. Must be JSON-serializable. */
  subject: Subject;
  /** `human`, or an arbiter of the caller's team. */
  decider?: string;
  /**
   * The teams whose humans may decide. Defaults to the caller's team. If empty, only the decision kind's logic settles
   * it.
   */
  humans?: readonly string[];
  /** Additional teams that can list the decision. */
  watchers?: readonly string[];
  /**
   * The rate counter to charge, which the caller has already checked. Defaults to one with the role's mail rate limit.
   */
  meter?: string;
}

export function toDecision<Subject>(row: DecisionRow): Decision<Subject> {
  const { team, address } = splitAddress(row.asker);
  const { id, seq, kind, digest, arbiter, expires, state } = row;
  const asker = createCaller(team, row.asker_kind, address);
  return {
    id,
    seq,
    kind,
    asker,
    subject: JSON.parse(row.subject),
    digest,
    arbiter,
    expires,
    state,
    settledBy: row.settled_by,
  };
}

export function findDecision<Subject>(store: Store, id: string): Decision<Subject> | undefined {
  const row = store.get<DecisionRow>('SELECT * FROM decisions WHERE id = ?', id);
  return row && toDecision(row);
}

export function getDecisionKind(ctx: Context, decision: Decision): DecisionKind {
  return ctx.broker.table.decisions.get(decision.kind) as DecisionKind;
}

/** Maps each team that can list `decision` to whether its human may decide it. */
export function getDecisionTeams(store: Store, decision: Decision): Map<string, boolean> {
  const sql = 'SELECT team, decides FROM decision_teams WHERE decision = ?';
  return new Map(
    store.all<{ team: string; decides: number }>(sql, decision.id).map((row) => [row.team, row.decides === 1]),
  );
}

/** Announced when the team's decisions change. */
export function getDecisionsTopic(team: string): string {
  return `decisions ${team}`;
}

/** Stores a decision requested by the caller, and notifies its deciders. */
export function raiseDecision<Subject>(
  ctx: Context,
  kind: DecisionKind<Subject>,
  request: DecisionRequest<Subject>,
): Decision<Subject> {
  const { store, caller } = ctx;
  const {
    subject,
    decider = 'human',
    humans = [caller.team],
    watchers = [],
    meter = checkDecisionRateLimit(ctx),
  } = request;
  checkQuotas(ctx, subject);
  const id = ctx.broker.createId('d');
  const json = JSON.stringify(subject);
  const digest = hash('sha256', JSON.stringify([id, kind.name, caller.who, json]));
  // No self-approval: if the arbiter is the asker's role, the human decides instead.
  const arbiterRole = decider === 'human' ? undefined : ctx.team.arbiters.get(decider);
  const arbiter = arbiterRole !== undefined && arbiterRole !== getRoleName(caller.address) ? decider : null;
  const facts = { decision: id, decision_kind: kind.name };
  const seq = ctx.log({ type: 'decision.raise', ref: id, meter, facts, body: kind.summarize(subject) });
  chargeStorage(ctx, json);
  const expires = ctx.now + DECISION_LIMITS.lifeMs;
  store.run(
    `INSERT INTO decisions (id, seq, kind, asker, asker_kind, subject, digest, arbiter, expires, state, settled_by)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 'pending', NULL)`,
    id,
    seq,
    kind.name,
    caller.who,
    caller.kind,
    json,
    digest,
    arbiter,
    expires,
  );
  for (const team of new Set([caller.team, ...humans, ...watchers])) {
    store.run(
      'INSERT INTO decision_teams (team, seq, decision, decides) VALUES (?, ?, ?, ?)',
      team,
      seq,
      id,
      Number(humans.includes(team)),
    );
    store.announce(getDecisionsTopic(team));
  }

  const decision = findDecision(store, id) as Decision<Subject>;
  if (arbiter) {
    // An arbiter may lack the verb that lists decisions, so the message includes the digest and the subject.
    const instructions = `Use resolve_decision with the digest ${digest}. Its subject, in the asker's words, as JSON: ${json}`;
    notifyDecider(ctx, decision, qualifyAddress(caller.team, arbiterRole as string), instructions);
  } else for (const team of new Set(humans)) notifyDecider(ctx, decision, qualifyAddress(team, 'human'));
  return decision;
}

function notifyDecider(ctx: Context, { id, kind, asker }: Decision, recipient: string, instructions?: string): void {
  if (recipient === asker.who) return;
  const requestText = `${toRelativeAddress(splitAddress(recipient).team, asker.who)} asks for decision ${id} (${kind}).`;
  const text = `${requestText} ${instructions ?? `Run \`usher approve ${id}\` to read it and decide.`}`;
  sendSystemMessage(ctx, recipient, { text, class: 'DECISION', ref: id, facts: { decision: id, state: 'pending' } });
}

/** Adds the human of `team` as a decider of a pending decision, unless that human is the asker. */
export function addDecider(ctx: Context, decision: Decision, team: string): void {
  const human = qualifyAddress(team, 'human');
  if (human === decision.asker.who || getDecisionTeams(ctx.store, decision).get(team)) return;
  ctx.store.run(
    'INSERT OR REPLACE INTO decision_teams (team, seq, decision, decides) VALUES (?, ?, ?, 1)',
    team,
    decision.seq,
    decision.id,
  );
  ctx.store.announce(getDecisionsTopic(team));
  notifyDecider(ctx, decision, human);
}

function checkDecisionRateLimit(ctx: Context): string | undefined {
  if (!ctx.role) return undefined;
  const meter = `decisions ${getRoleName(ctx.caller.who)}`;
  const limit = Math.max(ctx.role.sends_per_minute, LIMITS.sendsPerMinute);
  ctx.checkRate(meter, limit, 'requests for a decision', { reason: 'role-rate-limit', limit });
  return meter;
}

function checkQuotas({ store, caller }: Context, subject: unknown): void {
  if (encodeValue(subject).length > DECISION_LIMITS.subject) {
    throw new Refusal(
      'quota-exceeded',
      `The subject of a decision may be at most ${DECISION_LIMITS.subject} bytes. Shorten it.`,
    );
  }
  const sql = `SELECT count(*) AS n FROM decisions WHERE asker = ? AND state = 'pending'`;
  if ((store.get<{ n: number }>(sql, caller.who)?.n ?? 0) >= DECISION_LIMITS.pending) {
    throw new Refusal(
      'quota-exceeded',
      `You have ${DECISION_LIMITS.pending} pending decisions. Wait for some, or withdraw them.`,
    );
  }
}

/** Settles a pending decision as the caller: runs `onSettled` once and mails the outcome to the asker. */
export function settleDecision(
  ctx: Context,
  decision: Decision,
  state: Exclude<DecisionState, 'pending'>,
  note?: string,
  messageClass: MessageClass = 'DECISION',
): void {
  const { id, asker } = decision;
  const { who } = ctx.caller;
  const sql = `UPDATE decisions SET state = ?, settled_by = ? WHERE id = ? AND state = 'pending'`;
  if (ctx.store.run(sql, state, who, id) === 0) return;
  for (const team of getDecisionTeams(ctx.store, decision).keys()) {
    ctx.log({ type: `decision.${state}`, team, ref: id, facts: { decision: id, digest: decision.digest } });
    ctx.store.announce(getDecisionsTopic(team));
  }
  const kind = getDecisionKind(ctx, decision);
  if (asker.who !== who && asker.kind !== 'usher') {
    const attribution = ctx.caller.kind === 'usher' ? '' : ` by ${toRelativeAddress(asker.team, who)}`;
    const outcome = state === 'expired' ? 'has expired' : `was ${state}${attribution}`;
    const explanation = note ? `\n${attribution ? 'Their note: ' : ''}${note}` : '';
    const text = `Decision ${id} ${outcome}: ${kind.summarize(decision.subject)}${explanation}`;
    sendSystemMessage(ctx, asker.who, { text, class: messageClass, ref: id, facts: { decision: id, state } });
  }
  kind.onSettled?.(ctx, { ...decision, state, settledBy: who });
}

/** Returns the first line of `text`, truncated to 200 characters. */
export function getFirstLine(text: string): string {
  const [line = ''] = text.trim().slice(0, 200).split('\n');
  return line.length < text.trim().length ? `${line.toWellFormed()}…` : line;
}
