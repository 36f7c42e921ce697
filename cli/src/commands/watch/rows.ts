import type { TrailEvent } from '#bus/features/trail/calls.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';
import { applyStyle, formatLocalTime, type Part, type Style } from '../../terminal/output.ts';
import type { DecisionView } from '../../views/decision.ts';
import { describeEvent } from '../../views/run-events.ts';
import type { AgentSummary, TeamMonitor } from './team-monitor.ts';
import type { Line } from './text.ts';

const STATE_STYLES: Partial<Record<AgentSummary['state'], [mark: string, style: Style]>> = {
  working: ['●', 'green'],
  starting: ['●', 'green'],
  held: ['●', 'cyan'],
  idle: ['○', 'green'],
  queued: ['○', 'yellow'],
  retrying: ['!', 'yellow'],
  paused: ['!', 'yellow'],
  'over-budget': ['!', 'yellow'],
  failing: ['!', 'red'],
  halted: ['■', 'red'],
};

const compactFormat = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** Prefixes untrusted `text` with a bar, so that it cannot spoof usher's output. */
const quoteLine = (text: string | undefined): Line => (text ? [applyStyle('dim', ' │ '), text] : []);

export const AGENT_HEADING = ['AGENT', 'STATE', 'TOKENS', 'MAIL', ''].map((title) => [applyStyle('dim', title)]);

export function toAgentCells({ address, state, tokens, tokens_per_day, mail, why, doing }: AgentSummary): Line[] {
  const [mark, style] = STATE_STYLES[state] ?? ['·', 'dim'];
  const budget = tokens_per_day ? `/${compactFormat.format(tokens_per_day)}` : '';
  const [line, text] = doing ? describeEvent(doing, 200) : [why && style !== 'dim' ? [applyStyle('dim', why)] : []];
  return [
    [applyStyle('bold', address)],
    [applyStyle(style, `${mark} ${state}`)],
    [tokens > 0 || budget ? compactFormat.format(tokens) : applyStyle('dim', '-'), applyStyle('dim', budget)],
    [mail > 0 ? `${mail}${mail < LIMITS.page ? '' : '+'}` : applyStyle('dim', '-')],
    [...line, ...quoteLine(text)],
  ];
}

export function toDecisionCells({ id, from, kind, arbiter, summary }: DecisionView): Line[] {
  const arbiterLabel = arbiter ? [applyStyle('dim', ` for ${arbiter}`)] : [];
  return [[applyStyle('yellow', id)], [applyStyle('bold', from)], [kind, ...arbiterLabel, ...quoteLine(summary)]];
}

/** Id fields that the feed omits. The event's detail page shows them. */
const HIDDEN_FIELDS = new Set(['digest', 'handle', 'decision', 'decision_kind', 'job', 'base']);
/** Fields that are shown without their key. */
const UNLABELED_FIELDS = new Set(['about', 'project', 'commit', 'branch', 'address', 'handle_kind', 'state']);

function describeTrailEvent({ seq, at, from, kind, type, text, ...fields }: TrailEvent): Line {
  if (type === 'refusal') {
    return [
      applyStyle('alarm', ' REFUSED '),
      applyStyle(
        'red',
        ` ${fields.call ?? 'an unknown call'}: ${fields.verb ? `no verb "${fields.verb}"` : fields.code}`,
      ),
    ];
  }
  if (type === 'refusal.summary') {
    const counts = Object.entries(fields.counts as object).map(([code, count]) => `${count} ${code}`);
    return [applyStyle('alarm', ' REFUSED '), applyStyle('red', ` more: ${counts.join(', ')}`)];
  }
  if (type === 'message') {
    const label = fields.class === 'INFO' ? '' : ` ${fields.class}`;
    const to = fields.to === 'human' ? applyStyle('yellow', '→ human') : `→ ${fields.to}`;
    return [to, applyStyle(fields.class === 'BLOCK' ? 'red' : 'dim', label), ...quoteLine(text)];
  }
  const details = Object.entries(fields).flatMap(([key, value]) => {
    if (HIDDEN_FIELDS.has(key) || value == null || typeof value === 'object' || value === fields.job) return [];
    return ` ${UNLABELED_FIELDS.has(key) ? '' : `${key}=`}${String(value).replace(/^([0-9a-f]{12})[0-9a-f]{28,}$/, '$1')}`;
  });
  const style = /fail|halt/.test(type) || fields.failed ? 'red' : 'cyan';
  return [applyStyle(style, type), applyStyle('dim', [...new Set(details)].join('')), ...quoteLine(text)];
}

export function toEventCells(event: TrailEvent): Line[] {
  const [day = '', time = ''] = formatLocalTime(event.at).split(' ');
  const isToday = formatLocalTime(new Date().toISOString()).startsWith(day);

  const sender = applyStyle(event.kind === 'usher' ? 'dim' : 'bold', event.from);
  return [
    [applyStyle('dim', isToday ? time : `${day.slice(5)} ${time.slice(0, 5)}`)],
    [sender],
    describeTrailEvent(event),
  ];
}

/** Returns the team-level warnings. */
export function listTeamProblems({ isPaused, status: { libraries, repos, notify_failure } }: TeamMonitor): Part[] {
  const problems = [
    isPaused && 'paused: too many turns without you',
    notify_failure && 'notify is failing',
    ...libraries.map(({ project, error }) => error && `${project}: ${error}`),
    ...repos.map(({ project, error, waiting }) =>
      error ? `${project}: can't be read` : waiting && `${project}: usher pull`,
    ),
  ];
  return problems.flatMap((text) => (text ? [applyStyle('dim', ' · '), applyStyle('yellow', text)] : []));
}
