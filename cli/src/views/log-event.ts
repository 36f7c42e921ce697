import type { TrailEvent } from '#bus/features/trail/calls.ts';
import { applyStyle, formatLocalTime, printLine, printQuoted } from '../terminal/output.ts';

export function printEvent({ seq, at, type, from, kind: _, text, ...fields }: TrailEvent): void {
  const details = Object.entries(fields).map(([key, value]) => {
    return `${key}=${typeof value === 'string' && !/\s/.test(value) ? value : JSON.stringify(value)}`;
  });
  const styledType = applyStyle(type.startsWith('refusal') ? 'red' : 'cyan', type);
  printLine(
    applyStyle('dim', `#${seq} ${formatLocalTime(at)}  `),
    applyStyle('bold', from),
    '  ',
    styledType,
    `  ${details.join(' ')}`.trimEnd(),
  );
  if (text) printQuoted(text);
}
