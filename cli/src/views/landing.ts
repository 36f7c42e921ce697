import { escapeLineBreaks } from '#bus/features/repos/excerpts.ts';
import { type Client, type Decision, Refusal } from '#bus/protocol/client.ts';
import { abbreviateCommit } from '#bus/protocol/format.ts';
import { applyStyle, printLine } from '../terminal/output.ts';
import { printCommits, printDiff, printFiles, printProtectedPaths, printWarnings } from './change.ts';

/** Whether `listing` lacks a line for one of the items whose lines start with `prefixes`, in that order. */
function isTruncated(listing: string, prefixes: readonly string[]): boolean {
  const lines = listing.split('\n');
  return prefixes.some((prefix, index) => !lines[index]?.startsWith(prefix));
}

/** The subject contains the gate results and, for a small change, the full diff. Prints whatever was truncated. */
export async function showLanding(
  client: Client,
  { id, state, subject }: Extract<Decision, { kind: 'land' }>,
): Promise<void> {
  if (!subject) return;
  const { commits, files, diff, branch } = subject;
  const change = await client.call('project.diff', { of: id }).catch((error) => {
    // A settled decision may outlive its project.
    if (state === 'pending' || !(error instanceof Refusal)) throw error;
  });
  if (!change) return;
  const commitPrefixes = change.commits.map(({ commit }) => `${abbreviateCommit(commit)} `);
  const filePrefixes = change.files.map(({ path }) => `${escapeLineBreaks(path)} `);
  if (change.commits.length < change.commit_count || isTruncated(commits, commitPrefixes)) printCommits(change);
  if (isTruncated(files, filePrefixes)) printFiles(change);
  if (diff === undefined) {
    printDiff(change.diff);
    // The subject's warning has scrolled out of view.
    printWarnings(change);
  } else printProtectedPaths(change);
  if (state === 'pending' && !change.fast_forward) {
    printLine(
      applyStyle('yellow', `${branch} has moved on, so this can't land. If you approve, its author is told to rebase.`),
    );
  }
}
