import type { Message } from '#bus/features/mail/inbox.ts';
import { applyStyle, formatLocalTime, printLine, printQuoted } from '../terminal/output.ts';

export function printMessage({ seq, at, from, kind, class: label, text, room }: Message): void {
  const sender = kind === 'agent' || kind === from ? from : `${from} (${kind})`;
  printLine(
    applyStyle('dim', `#${seq} ${formatLocalTime(at)}  `),
    applyStyle('bold', sender),
    `  ${label}${room ? `  in ${room}` : ''}`,
  );
  printQuoted(text);
}
