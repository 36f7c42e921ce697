import type { Decision } from '#bus/protocol/client.ts';
import { applyStyle, printLine } from '../terminal/output.ts';

const STYLES = { '+': 'green', '-': 'red' } as const;

/** Prints the diff that approval would apply to the proposal's base revision. */
export async function showProposal({ subject, details }: Extract<Decision, { kind: 'proposal' }>): Promise<void> {
  if (!subject || !details) return;
  const { base, text } = subject;
  const { before, stale } = details;
  const { structuredPatch } = await import('diff');
  const normalizeLines = (content: string) => content && `${content.replace(/\r\n/g, '\n').replace(/\n$/, '')}\n`;
  const { hunks } = structuredPatch('', '', normalizeLines(before), normalizeLines(text), '', '', { context: 3 });
  printLine(applyStyle('dim', before ? `changes to revision ${base}:` : 'a new item:'));
  for (const hunk of hunks) {
    printLine(applyStyle('cyan', `  @@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`));
    for (const line of hunk.lines) printLine('  ', applyStyle(STYLES[line[0] as keyof typeof STYLES] ?? 'dim', line));
  }
  if (hunks.length === 0) printLine('  none');
  if (stale)
    printLine(applyStyle('yellow', 'The item has changed since this was proposed, so it can only be rejected.'));
}

export function showVote({ id, state, details }: Extract<Decision, { kind: 'vote' }>): void {
  const counts = Object.entries(details ?? {}).map(([choice, count]) => `${count} ${choice}`);
  if (counts.length > 0) printLine(applyStyle('dim', 'ballots: '), counts.join(', '));
  if (state === 'pending') printLine(`Its voters decide it. If you are one, run \`usher room cast ${id} CHOICE\`.`);
}
