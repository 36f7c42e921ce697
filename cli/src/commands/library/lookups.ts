import type { Command } from 'commander';
import type { Answers, LinePage, Lookup, LookupResult } from '#bus/ports/library.ts';
import { withHumanClient } from '../../session/session.ts';
import { CliError, EXIT_CODES } from '../../terminal/cli-error.ts';
import { parseWholeNumber } from '../../terminal/input.ts';
import { applyStyle, isJsonRequested, printLine, printNotice, printResult, printTable } from '../../terminal/output.ts';
import { escapeNewlines } from '../../views/single-line.ts';

type Args = Record<string, unknown>;
type Page<Name extends Lookup> = NonNullable<LookupResult<Answers[Name]>>;

/** Prints a lookup's first page, or every page with `--all`. `getNextArgs` returns the next page's arguments. */
function printLookup<Name extends Lookup>(
  command: Command,
  lookup: Name,
  lookupArgs: Args,
  printPage: (page: Page<Name>, isFirst: boolean) => void,
  getNextArgs: (page: Page<Name>) => Args | undefined,
): Promise<void> {
  const { as: role, all, linksFrom, ...options } = command.opts();
  if (all && isJsonRequested(command))
    throw new CliError('--json prints one page. Leave out --all.', EXIT_CODES.misused);
  const baseArgs = { ...options, ...lookupArgs, ...(linksFrom !== undefined && { links_from: linksFrom }) };
  return withHumanClient(command, async (client) => {
    let pageArgs: Args | undefined = {};
    for (let isFirst = true; pageArgs; isFirst = false) {
      const args = Object.fromEntries(
        Object.entries({ ...baseArgs, ...pageArgs }).filter(([, value]) => value !== undefined),
      );
      const page = (await client.call('library.preview', { lookup, role, args })) as Page<Name> | null;
      printResult(command, page, () => {
        if (!page) throw new CliError('This universe has no such note. `usher library find` gives paths.');
        if (page.stale && isFirst)
          printNotice(applyStyle('yellow', 'This may be out of date. See `usher library status`.'));
        printPage(page, isFirst);
      });
      pageArgs = page && !isJsonRequested(command) ? getNextArgs(page) : undefined;
      if (pageArgs && !all) {
        const flags = Object.entries(pageArgs).flatMap(([key, value]) => (value ? `--${key} ${value}` : []));
        return printNotice(applyStyle('dim', `There is more: add ${flags.join(' ')}, or --all.`));
      }
    }
  });
}

const getNextOffset = ({ next }: { next: number | null }) => (next === null ? undefined : { offset: next });
const getNextLine = ({ next, next_column }: LinePage) =>
  next === null ? undefined : { from: next, column: next_column };

function printLines({ path, lines, warning }: LinePage, isFirst: boolean): void {
  if (isFirst) printLine(applyStyle('bold', escapeNewlines(path)));
  if (isFirst && warning) printNotice(applyStyle('yellow', warning));
  for (const [line, text] of lines) printLine(applyStyle('dim', `${String(line).padStart(5)} │ `), text);
}

function printList(title: string, items: readonly string[]): void {
  if (items.length > 0) printLine(applyStyle('dim', title));
  for (const item of items) printLine(`  ${escapeNewlines(item)}`);
}

function printFindResults({ results }: Page<'find'>): void {
  const rows = results.map(({ name, type, path }) => [applyStyle('bold', name), type ?? '', path]);
  if (rows.length > 0) printTable(['name', 'type', 'path'], rows);
  else printLine('No note has such a name.');
}

function printSearchResults({ results }: Page<'search'>): void {
  if (results.length === 0) printLine('No line has that text.');
  for (const [i, { path, line, text, excerpt }] of results.entries()) {
    if (path !== results[i - 1]?.path) printLine(applyStyle('bold', escapeNewlines(path)));
    printLine(applyStyle('dim', `${String(line).padStart(5)} │ `), excerpt ? `…${text}…` : text);
  }
}

function printNote(page: Page<'get'>, isFirst: boolean): void {
  printLines(page, isFirst);
  if (page.next !== null) return;
  const listPaths = (links: { path: string }[]) => links.map(({ path }) => path);
  printList('links to', listPaths(page.links_out));
  printList('linked from', listPaths(page.links_in));
  if (page.links_next !== null)
    printNotice(applyStyle('dim', `There are more links: add --links-from ${page.links_next}.`));
}

function printChapter(page: Page<'manuscript'>, isFirst: boolean): void {
  printLines(page, isFirst);
  if (page.next === null && page.next_chapter)
    printNotice(applyStyle('dim', `Next chapter: ${escapeNewlines(page.next_chapter)}`));
}

function printOverview({ books, chapters, types, playground, hybrid, draft, counts }: Page<'universe'>): void {
  const countLabels = Object.entries(counts).flatMap(([kind, count]) => (count ? `${count} ${kind}` : []));
  printLine(`Notes: ${countLabels.join(', ') || 'none'}`);
  for (const [title, items] of Object.entries({ books, chapters, ...types, playground })) printList(title, items ?? []);
  for (const [title, remarks] of Object.entries({ hybrid, draft })) {
    if (remarks) printLine(applyStyle('dim', `${title} `), JSON.stringify(remarks));
  }
}

export function registerLookups(library: Command): void {
  const addLookupCommand = (name: Lookup, description: string) =>
    library
      .command(name)
      .description(description)
      .option('--as <role>', 'see just what this role would')
      .option('-u, --universe <name>', 'the universe (default: the only one)')
      .option('--project <name>', 'the library (default: the only one)')
      .option('--all', 'show every page');
  const BOOK_OPTION = ['--book <folder>', 'only this book'] as const;
  const SCOPE_OPTION = ['--scope <scope>', 'canon (the default) or playground'] as const;
  const OFFSET_OPTION = ['--offset <n>', 'skip this many', parseWholeNumber] as const;
  const FROM_OPTION = ['--from <line>', 'the first line', parseWholeNumber] as const;
  const COLUMN_OPTION = ['--column <n>', 'the column at which to resume a truncated line', parseWholeNumber] as const;

  addLookupCommand('find', 'find notes by a part of their title, alias or file name')
    .meta({ examples: ['usher library find wren --type character', 'usher library find --as bean --all'] })
    .argument('[words...]', 'the name (default: list every note)')
    .option('--type <type>', 'character, place, research, tracker or summary')
    .option(...BOOK_OPTION)
    .option(...SCOPE_OPTION)
    .option(...OFFSET_OPTION)
    .action((queryArgs: string[], _, command) =>
      printLookup(command, 'find', { query: queryArgs.join(' ') }, printFindResults, getNextOffset),
    );

  addLookupCommand('get', 'read a note, with its links and backlinks')
    .meta({ examples: ['usher library get "Characters/Wren.md"'] })
    .argument('<path>', "the note's path in the library")
    .option(...FROM_OPTION)
    .option(...COLUMN_OPTION)
    .option('--links-from <n>', 'skip this many links', parseWholeNumber)
    .action((path: string, _, command) => printLookup(command, 'get', { path }, printNote, getNextLine));

  addLookupCommand('search', 'find the lines that contain a text')
    .meta({ examples: ['usher library search "salt road" --scope playground'] })
    .argument('<words...>', 'the text')
    .option(...BOOK_OPTION)
    .option(...SCOPE_OPTION)
    .option(...OFFSET_OPTION)
    .action((queryArgs: string[], _, command) =>
      printLookup(command, 'search', { text: queryArgs.join(' ') }, printSearchResults, getNextOffset),
    );

  addLookupCommand('manuscript', "read a book's chapter")
    .meta({ examples: ['usher library manuscript "Book One" 3'] })
    .argument('<book>', "the book's directory")
    .argument('[chapter]', "the chapter's name or number (default: the first)")
    .option(...SCOPE_OPTION)
    .option(...FROM_OPTION)
    .option(...COLUMN_OPTION)
    .option('--to <line>', 'the last line', parseWholeNumber)
    .action((book: string, chapter, _, command) =>
      printLookup(command, 'manuscript', { book, chapter }, printChapter, getNextLine),
    );

  addLookupCommand('universe', "list a universe's books and types, or a book's chapters")
    .meta({ examples: ['usher library universe', 'usher library universe main --book "Book One"'] })
    .argument('[name]', 'the universe (default: the only one)')
    .option('--book <folder>', "list this book's chapters")
    .option(...OFFSET_OPTION)
    .action((name, { universe = name }, command) =>
      printLookup(command, 'universe', { universe }, printOverview, getNextOffset),
    );
}
