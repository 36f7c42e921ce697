import type { Result } from '#bus/protocol/client.ts';
import { abbreviateCommit } from '#bus/protocol/format.ts';
import { applyStyle, type Part, printLine, printTable, writeParts } from '../terminal/output.ts';

export type ChangeView = Result<'project.diff'>;

export function printCommits({ commits, commit_count: count }: ChangeView): void {
  printTable(
    ['COMMIT', 'AUTHOR LINE', 'SUBJECT'],
    commits.map((entry) => [applyStyle('yellow', abbreviateCommit(entry.commit)), entry.author, entry.subject]),
  );
  if (count > commits.length) printLine(`… and ${count - commits.length} more`);
}

export function printFiles({ files }: ChangeView): void {
  const rows = files.map(({ path, added, removed, binary }) => [binary ? 'binary' : `+${added} -${removed}`, path]);
  if (rows.length > 0) printTable(['LINES', 'FILE'], rows);
}

export function printGates(gates: readonly { gate: string; code: number; seconds: number }[]): void {
  const rows = gates.map(({ gate, code, seconds }) => [
    code === 0 ? applyStyle('green', 'passed') : applyStyle('red', `failed (exit code ${code})`),
    `${seconds.toFixed(1)} s`,
    gate,
  ]);
  if (rows.length > 0) printTable(['RESULT', 'TIME', 'GATE'], rows);
}

export function printWarnings(change: ChangeView): void {
  for (const warning of change.warnings) printLine(applyStyle('yellow', warning));
  printProtectedPaths(change);
}

export function printProtectedPaths({ protected: paths }: ChangeView): void {
  if (paths.length === 0) return;
  printLine(
    applyStyle('yellow', 'It changes protected paths, which can decide how the gates run or what agents are told:'),
  );
  printTable(
    ['PROTECTED'],
    paths.map((path) => [path]),
  );
}

function styleDiffLine(line: string): Part {
  if (line.startsWith('diff --git ')) return applyStyle('bold', line);
  if (line.startsWith('@@')) return applyStyle('cyan', line);
  return line.startsWith('+') ? applyStyle('green', line) : line.startsWith('-') ? applyStyle('red', line) : line;
}

export function printDiff(diff: string): void {
  if (diff !== '')
    writeParts(
      process.stdout,
      diff
        .trimEnd()
        .split('\n')
        .flatMap((line) => [styleDiffLine(line), '\n']),
    );
}

/** Prints the warnings last, so that they remain visible after a long diff. */
export function printChange(change: ChangeView, withDiff: boolean): void {
  printCommits(change);
  printFiles(change);
  if (withDiff) printDiff(change.diff);
  printGates(change.gates);
  printWarnings(change);
}
