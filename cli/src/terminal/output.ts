import { styleText } from 'node:util';
import type { Command } from 'commander';
import { escapeControlCharacters } from '#bus/protocol/control-characters.ts';
import { clearProgressLine } from './progress.ts';

export type Style = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan' | 'alarm';

const getStyleFormat = (style: Style): Parameters<typeof styleText>[0] =>
  style === 'alarm' ? ['red', 'inverse'] : style;

/** A segment of a line. Control characters in its text are escaped; only `style` produces ANSI sequences. */
export type Part = string | { text: string; style: Style };

export const applyStyle = (style: Style, text: string): Part => ({ text, style });

export const getPartText = (part: Part) => (typeof part === 'string' ? part : part.text);

export const hasColor = (stream: NodeJS.WriteStream) => stream.isTTY === true && stream.hasColors();

/** Renders `parts` with control characters escaped, and with ANSI styles if `inColor`. */
export function renderParts(parts: readonly Part[], inColor: boolean): string {
  const rendered = parts.map((part) => {
    const text = escapeControlCharacters(getPartText(part));
    return typeof part !== 'string' && inColor
      ? styleText(getStyleFormat(part.style), text, { validateStream: false })
      : text;
  });
  return rendered.join('');
}

let redirectTarget: ((parts: readonly Part[]) => void) | undefined;

/** Redirects all output to `target`, so that a full-screen UI can display command output. */
export function redirectOutput(target: typeof redirectTarget): void {
  redirectTarget = target;
}

/** All terminal output goes through this function, which escapes it. */
export function writeParts(stream: NodeJS.WriteStream, parts: readonly Part[]): void {
  if (redirectTarget) {
    redirectTarget(parts);
    return;
  }
  const text = renderParts(parts, hasColor(stream));
  if (stream.isTTY) clearProgressLine(text.endsWith('\n'));
  stream.write(text);
}

/** Returns the width of `text` in columns. `string-width` is slow to load, so it is loaded only for non-ASCII text. */
export function getDisplayWidth(text: string): number {
  if (/^[ -~]*$/.test(text)) return text.length;
  stringWidth ??= process.getBuiltinModule('node:module').createRequire(`${import.meta.dirname}/`)(
    'string-width',
  ).default;
  return (stringWidth as typeof getDisplayWidth)(text);
}
let stringWidth: typeof getDisplayWidth | undefined;

export function printLine(...parts: Part[]): void {
  writeParts(process.stdout, [...parts, '\n']);
}

/** Prints a line to stderr, for output other than the command's result. */
export function printNotice(...parts: Part[]): void {
  writeParts(process.stderr, [...parts, '\n']);
}

/** Prints untrusted `text` with a bar before each line, so that it cannot spoof usher's or another sender's output. */
export function printQuoted(text: string): void {
  for (const line of text.split(/\r?\n/)) printLine(applyStyle('dim', '  │ '), line);
}

/** Prints `rows` in aligned columns under `heading`. Newlines and tabs in a cell become spaces. */
export function printTable(heading: readonly string[], rows: readonly (readonly Part[])[]): void {
  const allRows = [heading.map((title) => applyStyle('dim', title)), ...rows];
  const formatCell = (part: Part = '') =>
    escapeControlCharacters(getPartText(part)).replace(/\s+/g, (spaces) => (/[\n\t]/.test(spaces) ? ' ' : spaces));
  const widths = heading.map((_, i) =>
    allRows.reduce((maxWidth, row) => Math.max(maxWidth, getDisplayWidth(formatCell(row[i]))), 0),
  );
  for (const row of allRows) {
    const parts = row.map((part, i) => {
      const gap = i < row.length - 1 ? (widths[i] ?? 0) + 2 - getDisplayWidth(formatCell(part)) : 0;
      const text = formatCell(part) + ' '.repeat(gap);
      return typeof part === 'string' ? text : applyStyle(part.style, text);
    });
    printLine(...parts);
  }
}

export function isJsonRequested(command: Command): boolean {
  return command.optsWithGlobals().json === true;
}

/** Prints `value` as JSON under `--json`, and otherwise with `printText`. */
export function printResult<T>(command: Command, value: T, printText: (value: T) => void): void {
  if (isJsonRequested(command)) printLine(JSON.stringify(value));
  else printText(value);
}

/** Formats an ISO timestamp as local `YYYY-MM-DD HH:MM:SS`. */
export function formatLocalTime(iso: string): string {
  const time = new Date(iso);
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace('T', ' ');
}
