import { Box, Text, Transform } from 'ink';
import { applyStyle, hasColor, renderParts } from '../../terminal/output.ts';
import { fitLine, type Line } from './text.ts';

export const IN_COLOR = hasColor(process.stdout);
const GAP = 2;

/**
 * One row, truncated to `columns`. It uses usher's styling, not Ink's, so that colour detection matches the commands'.
 */
export function Row({ line, columns }: { line: Line; columns: number }) {
  const text = renderParts(fitLine(line, columns).line, IN_COLOR);
  // Ink caches every text that it measures, without bound. This one already fits, so measure a blank instead.
  return <Transform transform={() => text}> </Transform>;
}

export function Heading({ title, aside = [], columns }: { title: Line; aside?: Line; columns: number }) {
  const renderRule = (length: number) => applyStyle('dim', '─'.repeat(Math.max(0, length)));
  const right = aside.length > 0 ? [' ', ...aside, ' '] : [];
  const remainingWidth = columns - 4 - fitLine([...title, ...right], columns).width;
  return (
    <Row
      line={[renderRule(1), ' ', ...title, ' ', renderRule(remainingWidth), ...right, renderRule(1)]}
      columns={columns}
    />
  );
}

export interface TableRow {
  key: string;
  cells: Line[];
}

/** Each column fits its widest cell, up to a quarter of the screen. The last gets the remaining width. */
export function Table({ rows, selectedKey, columns }: { rows: TableRow[]; selectedKey?: string; columns: number }) {
  const getMaxCellWidth = (i: number) => Math.max(...rows.map(({ cells }) => fitLine(cells[i] ?? [], columns).width));
  const widths = rows[0]?.cells.slice(0, -1).map((_, i) => Math.min(getMaxCellWidth(i), Math.floor(columns / 4))) ?? [];
  const remainingWidth = widths.reduce((remaining, width) => remaining - width - GAP, columns - GAP);
  return rows.map(({ key, cells }) => (
    <Box key={key} height={1} flexShrink={0}>
      <Box width={GAP} flexShrink={0}>
        <Text>{key === selectedKey ? renderParts([applyStyle('cyan', '▶')], IN_COLOR) : ' '}</Text>
      </Box>
      {[...widths, remainingWidth].map((width, i) => (
        <Box key={i} width={Math.max(1, width)} marginRight={GAP} flexShrink={0}>
          <Row line={cells[i] ?? []} columns={Math.max(1, width)} />
        </Box>
      ))}
    </Box>
  ));
}
