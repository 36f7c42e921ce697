import { CommanderError } from 'commander';
import { getErrorMessage, type Refusal } from '#bus/protocol/errors.ts';
import { buildProgram } from './program.ts';
import { type CliError, EXIT_CODES } from './terminal/cli-error.ts';
import { explainUsageError, findCurrentCommand } from './terminal/help/help.ts';
import { applyStyle, isJsonRequested, printNotice } from './terminal/output.ts';
import { endProgress } from './terminal/progress.ts';

const program = buildProgram(process.argv[2]);

/** Identifies errors by `name`, not `instanceof`: a lazy bundle has its own copies of the error classes. */
function classifyError(error: unknown): { exitCode: number; message: string; refusal?: Refusal } {
  const message = getErrorMessage(error);
  if (error instanceof CommanderError) {
    return { exitCode: EXIT_CODES.misused, message: explainUsageError(findCurrentCommand(program), error) };
  }
  const name = error instanceof Error && error.name;
  if (name === 'Refusal') return { exitCode: EXIT_CODES.refused, message, refusal: error as Refusal };
  return { exitCode: name === 'Failure' ? (error as CliError).exitCode : EXIT_CODES.failed, message };
}

/** Prints `error` to stderr and returns the exit code. */
function reportError(error: unknown): number {
  const isHelp = error instanceof CommanderError && (error.exitCode === 0 || error.code === 'commander.help');
  if (isHelp) return error.exitCode === 0 ? 0 : EXIT_CODES.misused;
  const { exitCode, message, refusal } = classifyError(error);
  const code = exitCode === EXIT_CODES.misused ? 'misused' : 'failed';
  if (isJsonRequested(program)) printNotice(JSON.stringify(refusal ?? { code, message }));
  else printNotice(applyStyle('red', 'usher: '), message, refusal ? applyStyle('dim', ` (${refusal.code})`) : '');
  return exitCode;
}

// EPIPE is not an error: a reader such as `head` may close the pipe early.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? 0 : reportError(error)),
);

program
  .parseAsync()
  .catch((error) => {
    process.exitCode = reportError(error);
  })
  .finally(endProgress);
