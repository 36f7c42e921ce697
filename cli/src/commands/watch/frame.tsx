import { Box, renderToString } from 'ink';
import { applyStyle } from '../../terminal/output.ts';
import { formatKeyHints, renderFooterRows } from './footer.ts';
import { Overview } from './overview.tsx';
import { Heading, IN_COLOR, Row } from './parts.tsx';
import { listTeamProblems } from './rows.ts';
import type { Screen } from './screen.ts';
import type { Line } from './text.ts';

const MIN_SIZE = { columns: 30, rows: 10 };

export const isLargeEnough = (columns: number, rows: number) => columns >= MIN_SIZE.columns && rows >= MIN_SIZE.rows;

function formatTitle({ monitor, page }: Screen): Line {
  const { status, isConnected, isReadOnly, decisions } = monitor;
  const state = status.halted ? applyStyle('alarm', ' HALTED ') : applyStyle('green', 'is up');
  const separator = applyStyle('dim', ' · ');
  return [
    applyStyle('bold', status.team),
    ' ',
    isConnected ? state : applyStyle('alarm', ' NOT CONNECTED '),
    ...(isConnected ? listTeamProblems(monitor) : [separator, 'waiting for `usher up`']),
    ...(isReadOnly ? [separator, applyStyle('cyan', 'read-only')] : []),
    ...(page && !page.decision && decisions.length > 0
      ? [separator, applyStyle('yellow', `${decisions.length} to decide`)]
      : []),
  ];
}

/** The whole screen, as rows of text. */
export function renderFrame(screen: Screen, columns: number, rows: number): string {
  if (!isLargeEnough(columns, rows)) return 'Too small.\nq quits.';
  const { page, selection } = screen;
  const footer = renderFooterRows(screen, columns, IN_COLOR).slice(0, rows - 4);
  const height = rows - 2 - footer.length;
  // The pager's rows are already wrapped and must not be truncated, so they bypass Ink's layout.
  const text = page?.pager.render(columns, height - 1, IN_COLOR) ?? [];
  const position = page?.pager.position ? [applyStyle('dim', page.pager.position)] : [];
  const top = (
    <Box flexDirection="column">
      <Row line={formatTitle(screen)} columns={columns} />
      {page && <Heading title={[applyStyle('bold', page.title)]} aside={position} columns={columns} />}
      {!page && <Overview selection={selection} columns={columns} height={height} />}
    </Box>
  );
  const body = [...renderToString(top, { columns }).split('\n'), ...text, ...Array(height).fill('')];
  return [
    ...body.slice(0, height + 1),
    ...footer,
    renderToString(<Row line={formatKeyHints(screen)} columns={columns} />, { columns }),
  ].join('\n');
}

/** Renders only the overview, for non-TTY output. */
export function renderSnapshot(screen: Screen, columns: number, height: number): string {
  const snapshot = (
    <Box flexDirection="column">
      <Row line={formatTitle(screen)} columns={columns} />
      <Overview selection={screen.selection} columns={columns} height={height} />
    </Box>
  );
  return renderToString(snapshot, { columns });
}
