import { readFileSync } from 'node:fs';
import { InvalidArgumentError } from 'commander';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { CliError, EXIT_CODES } from './cli-error.ts';
import { applyStyle, printNotice } from './output.ts';
import { clearProgressLine } from './progress.ts';

/** Reads `file`, or stdin for `-`, and decodes it according to its byte order mark (default: UTF-8). */
export async function readText(file: string): Promise<string> {
  const { legacyHookDecode } = await import('@exodus/bytes/encoding-lite.js');
  try {
    const bytes =
      file === '-' ? await (await import('node:stream/consumers')).buffer(process.stdin) : readFileSync(file);
    return legacyHookDecode(bytes);
  } catch (error) {
    throw new CliError(`Cannot read ${file}: ${getErrorMessage(error)}`);
  }
}

/** Joins `args` with spaces. If `args` is empty or `-`, reads stdin instead. */
export async function readArgsOrStdin(args: readonly string[]): Promise<string> {
  if (args.length > 0 && args.join() !== '-') return args.join(' ');
  if (process.stdin.isTTY) printNotice(applyStyle('dim', 'Type the text, then Ctrl-D on a line of its own.'));
  return (await readText('-')).replace(/\r?\n$/, '');
}

/** Parses an option value as a non-negative integer. */
export function parseWholeNumber(value: string): number {
  if (!/^\d+$/.test(value)) throw new InvalidArgumentError('Give a whole number.');
  return Number(value);
}

/** Prompts with `question` and returns the answer, or undefined if stdin is not a TTY. */
export async function promptUser(question: string): Promise<string | undefined> {
  if (!process.stdin.isTTY) return undefined;
  const { createInterface } = await import('node:readline/promises');
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  clearProgressLine(false);
  const answer = await new Promise<string>((resolve, reject) => {
    terminal.on('SIGINT', () => reject(new CliError('Interrupted.', EXIT_CODES.interrupted)));
    terminal.on('close', () => resolve(''));
    terminal.question(question).then(resolve, () => resolve(''));
  }).finally(() => terminal.close());
  clearProgressLine(true);
  return answer.trim();
}

/** Throws unless the user answers yes. If stdin is not a TTY, confirmation is implied. */
export async function requireConfirmation(question: string): Promise<void> {
  const answer = await promptUser(`${question} [y/N] `);
  if (answer !== undefined && !/^y(es)?$/i.test(answer)) throw new CliError('Left as it was.');
}
