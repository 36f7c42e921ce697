import type { TranscriptEvent } from '#bus/features/runs/transcript.ts';
import type { TrailEvent } from '#bus/features/trail/calls.ts';
import type { Client } from '#bus/protocol/client.ts';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { applyStyle, printLine } from '../../terminal/output.ts';
import { type DecisionView, fetchDecision, printDecision } from '../../views/decision.ts';
import { printEvent } from '../../views/log-event.ts';
import { createTranscriptPrinter } from '../../views/run-events.ts';
import { Pager } from './pager.ts';
import type { AgentSummary } from './team-monitor.ts';
import { captureOutput } from './text.ts';

/** The number of transcript events on an agent's page. */
const MAX_TRANSCRIPT_EVENTS = 100;

/** A full-screen detail view, which shows the output of the equivalent command. */
export interface DetailPage {
  title: string;
  pager: Pager;
  /** The decision from which the page's lines were rendered. */
  decision?: DecisionView;
  /** The recipient of a message sent from this page, and the seq that it replies to. */
  to?: string;
  replyTo?: number;
  update?(client: Client): Promise<void>;
}

async function capturePage(title: string, printAll: () => unknown): Promise<DetailPage> {
  const pager = new Pager();
  pager.lines = await captureOutput(printAll);
  return { title, pager };
}

export async function loadDecisionPage(client: Client, id: string): Promise<DetailPage> {
  const decision = await fetchDecision(client, id);
  const { from, kind, subject } = decision;
  const printRedacted = () =>
    printLine(`${from} asks for decision ${id} (${kind}). A reader handle is not shown what it is.`);
  const page = await capturePage(
    `Decision ${id}`,
    subject === undefined ? printRedacted : () => printDecision(client, decision),
  );
  return { ...page, decision, to: from };
}

/** @param teamFile if given, a refusal is shown with its remedies */
export async function loadEventPage(event: TrailEvent, teamFile: string | undefined): Promise<DetailPage> {
  const page = await capturePage(`Row #${event.seq}`, async () => {
    if (event.type !== 'refusal' || !teamFile) return printEvent(event);
    const { explainRefusal, printExplanation } = await import('../why/explain.ts');
    await explainRefusal(teamFile, event).then(printExplanation, (error) => {
      printEvent(event);
      printLine('\n', applyStyle('yellow', getErrorMessage(error)));
    });
  });
  return { ...page, ...getReplyTarget(event) };
}

export function getReplyTarget({ type, seq, from, kind, to }: TrailEvent): Pick<DetailPage, 'to' | 'replyTo'> {
  if (kind !== 'agent') return typeof to === 'string' ? { to } : {};
  return { to: from, replyTo: type === 'message' ? seq : undefined };
}

export async function loadAgentPage(client: Client, { address, why }: AgentSummary): Promise<DetailPage> {
  const pager = new Pager(true);
  let events: TranscriptEvent[] = [];
  let after: number | undefined;
  let isBusy = false;
  const update = async (current: Client) => {
    if (isBusy) return;
    isBusy = true;
    const page = await current.call('run.log', { address, after, last: MAX_TRANSCRIPT_EVENTS }).finally(() => {
      isBusy = false;
    });
    if (after !== undefined && page.events.length === 0) return;
    after = page.next;
    events = [...events, ...page.events].slice(-MAX_TRANSCRIPT_EVENTS);
    pager.lines = await captureOutput(() =>
      events.length > 0
        ? events.forEach(createTranscriptPrinter())
        : printLine(`usher has not run it yet. ${why ?? ''}`),
    );
    if (page.more) await update(current);
  };
  await update(client);
  return { title: address, pager, to: address, update };
}

const KEY_BINDINGS: [keys: string, description: string, isWriteAction?: true][] = [
  ['↑ ↓, k j', 'move, or scroll'],
  ['Tab', 'go to the next list'],
  ['Enter', "open a decision, a row of the feed, or an agent's transcript"],
  ['Space, b', 'a page down, a page up'],
  ['g, G', 'the first row, the last row'],
  ['Esc', 'go back'],
  ['f', 'show all of the feed, its refusals, or its mail'],
  ['d', 'open the decision that has waited longest'],
  ['a, r', 'approve or reject the open decision; approving needs all of it to have been shown', true],
  ['s', 'send a message to the chosen agent, or answer the chosen mail', true],
  ['h', 'halt the team, or resume it', true],
  ['q, Ctrl-C', 'quit; the team goes on'],
];

export function loadHelpPage(isReadOnly: boolean): Promise<DetailPage> {
  return capturePage('Keys', () => {
    for (const [keys, description, isWriteAction] of KEY_BINDINGS)
      if (!(isWriteAction && isReadOnly)) printLine(applyStyle('bold', keys.padEnd(12)), description);
  });
}
