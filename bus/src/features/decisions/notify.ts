import { dirname } from 'node:path';
import { noArgs } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import { type Context, createCaller } from '../../broker/context.ts';
import { runEffect, type Steps, sleep, waitFor } from '../../broker/effects.ts';
import { defineFeature } from '../../broker/feature.ts';
import { escapeControlCharacters } from '../../protocol/control-characters.ts';
import { getErrorMessage, Refusal } from '../../protocol/errors.ts';
import { NOTIFY_LIMITS } from '../../protocol/limits/notify.ts';
import { qualifyAddress, toRelativeAddress } from '../../team/names.ts';
import { sendSystemMessage as mail } from '../mail/index.ts';
import { type DecisionRow, getDecisionKind, getDecisionsTopic, toDecision } from './decision-record.ts';

declare module '../../broker/feature.ts' {
  interface StatusSections {
    /** The error from the last run of the `notify` command, if it failed. Returned to the human only. */
    notify_failure?: string;
  }
}

const createNotifyHealth = (): { failure?: string } => ({});
const getNotifyMeter = ({ caller }: Context) => `notify ${caller.team}`;

/** Runs the team's `notify` command with `event` on stdin, and logs the outcome. Returns the error text on failure. */
function* runNotifyCommand(ctx: Context, event: object, ref?: string): Steps<string | undefined> {
  const { team, broker } = ctx;
  const notification = {
    words: team.notify?.words ?? [],
    cwd: dirname(team.place.file),
    env: broker.environments.get(team.name) ?? {},
    input: `${JSON.stringify(broker.secrets.withhold({ ...event, team: team.name }))}\n`,
  };
  const rawFailure = yield* runEffect(
    ({ notifier }, { signal }) => notifier.run(notification, signal),
    (outcomeContext, outcome) => {
      const explanation = outcome.ok ? outcome.value : getErrorMessage(outcome.error);
      const body = explanation && broker.secrets.redact(explanation);
      outcomeContext
        .impersonateCaller(createCaller(team.name, 'usher'))
        .log({ type: explanation ? 'notify.failed' : 'notify.sent', ref, meter: getNotifyMeter(outcomeContext), body });
    },
  );
  const failure = rawFailure && broker.secrets.redact(rawFailure);
  ctx.getTeamLocal(createNotifyHealth).failure = failure;
  return failure;
}

/** Lists the pending decisions for this team's human, oldest first. `notified` is 1 if `notify.sent` is logged. */
function listWaitingDecisions({ store, caller, now }: Context) {
  return store.all<{ id: string; notified: number }>(
    `SELECT id, EXISTS (SELECT 1 FROM log WHERE ref = decisions.id AND type = 'notify.sent' AND +team = ?) AS notified
     FROM decisions INDEXED BY decisions_pending
     WHERE state = 'pending' AND expires > ? AND arbiter IS NULL AND asker <> ?
     AND EXISTS (SELECT 1 FROM decision_teams WHERE team = ? AND seq = decisions.seq AND decides) ORDER BY seq`,
    caller.team,
    now,
    qualifyAddress(caller.team, 'human'),
    caller.team,
  );
}

function toNotifyEvent(ctx: Context, id: string, waitingCount: number) {
  const decision = toDecision(ctx.store.get('SELECT * FROM decisions WHERE id = ?', id) as DecisionRow);
  const from = toRelativeAddress(ctx.caller.team, decision.asker.who);
  // The command is likely to print the summary to a terminal.
  const summary = escapeControlCharacters(
    getDecisionKind(ctx, decision).summarize(decision.subject).replace(/\s+/g, ' '),
  );
  const expires = new Date(decision.expires).toISOString();
  const text = `${from} asks for decision ${id}: ${summary}`;
  return { event: 'decision', decision: id, kind: decision.kind, from, summary, text, expires, waiting: waitingCount };
}

/** Notifies the human of each pending decision, sequentially. Skips a decision that is settled while queued. */
function* notifyWaitingDecisions(ctx: Context): Steps<void> {
  const { team } = ctx.caller;
  const failuresById = new Map<string, { count: number; retryAt: number }>();
  ctx.getTeamLocal(createNotifyHealth).failure = undefined;
  while (ctx.team.notify) {
    const rateLimitDelayMs = ctx.store.getRetryDelay(getNotifyMeter(ctx), NOTIFY_LIMITS.perMinute, ctx.now);
    if (rateLimitDelayMs > 0) yield* sleep(rateLimitDelayMs);
    const waitingDecisions = listWaitingDecisions(ctx);
    const unnotifiedIds = new Set(waitingDecisions.filter(({ notified }) => !notified).map(({ id }) => id));
    for (const id of failuresById.keys()) if (!unnotifiedIds.has(id)) failuresById.delete(id);
    const getRetryDelayMs = (id: string) => (failuresById.get(id)?.retryAt ?? 0) - ctx.now;
    const id = [...unnotifiedIds].find((candidateId) => getRetryDelayMs(candidateId) <= 0);
    if (id === undefined) {
      yield* waitFor([getDecisionsTopic(team)], Math.min(...[...unnotifiedIds].map(getRetryDelayMs)));
      continue;
    }
    const wasFailing = ctx.getTeamLocal(createNotifyHealth).failure !== undefined;
    const failure = yield* runNotifyCommand(ctx, toNotifyEvent(ctx, id, waitingDecisions.length), id);
    if (!failure) continue;
    const count = (failuresById.get(id)?.count ?? 0) + 1;
    const backoffMs = count < NOTIFY_LIMITS.attempts ? NOTIFY_LIMITS.retryMs : Number.POSITIVE_INFINITY;
    failuresById.set(id, { count, retryAt: ctx.now + backoffMs });
    const text = `Your \`notify\` command failed, so you may miss decisions. \`usher notify\` tries it.\n${failure}`;
    if (!wasFailing) mail(ctx, qualifyAddress(team, 'human'), { text, class: 'BLOCK' });
  }
}

const testNotifyCommandCall = defineCall({
  name: 'notify.test',
  handles: ['human'],
  description: "Runs the team file's `notify` command with a test event. `failure` says why it failed.",
  args: noArgs,
  guard({ team }) {
    if (team.notify) return;
    const advice = 'Add one, such as `notify: notify-send usher "$(jq -r .text)"`, and run `usher up`.';
    throw new Refusal('not-configured', `The team file has no \`notify\` command. ${advice}`);
  },
  *run(ctx) {
    ctx.checkRate(getNotifyMeter(ctx), NOTIFY_LIMITS.perMinute, 'notifications');
    const text = 'This is how usher will tell you of a waiting decision.';
    return { failure: (yield* runNotifyCommand(ctx, { event: 'test', text })) ?? null };
  },
});

export const notifyFeature = defineFeature({
  calls: [testNotifyCommandCall],
  runInBackground: notifyWaitingDecisions,
  *getStatus(ctx) {
    return { notify_failure: ctx.caller.kind === 'human' ? ctx.getTeamLocal(createNotifyHealth).failure : undefined };
  },
});
