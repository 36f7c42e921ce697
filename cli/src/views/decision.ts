import type { Client, Result } from '#bus/protocol/client.ts';
import { applyStyle, formatLocalTime, printLine, printQuoted } from '../terminal/output.ts';
import { showLanding } from './landing.ts';
import { showProposal, showVote } from './proposal.ts';

export type DecisionView = Result<'decision.list'>['decisions'][number];

/** Prints the complete subject, because the digest covers all of it. */
export async function printDecision(client: Client, decision: DecisionView): Promise<void> {
  const { id, kind, state, from, subject, digest, expires } = decision;
  printLine(applyStyle('bold', from), ` asks for decision ${id} (${kind}), which is `, applyStyle('bold', state));
  for (const [key, value] of Object.entries(subject ?? {})) {
    const text = typeof value === 'string' ? value : JSON.stringify(value, null, 2);
    if (key !== 'text' && !text.includes('\n')) printLine(applyStyle('dim', `${key}: `), text);
    else {
      printLine(applyStyle('dim', `${key}:`));
      printQuoted(text);
    }
  }
  if (kind === 'proposal') await showProposal(decision);
  else if (kind === 'vote') showVote(decision);
  else if (kind === 'land') await showLanding(client, decision);
  printLine(applyStyle('dim', `digest: ${digest}`));
  if (state === 'pending') printLine(applyStyle('dim', `expires: ${formatLocalTime(expires)}`));
}

export async function fetchDecision(client: Client, id: string): Promise<DecisionView> {
  return (await client.call('decision.list', { id })).decisions[0] as DecisionView;
}
