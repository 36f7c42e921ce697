import { applyStyle } from '../../terminal/output.ts';
import { Heading, Row, Table } from './parts.tsx';
import { AGENT_HEADING, toAgentCells, toDecisionCells, toEventCells } from './rows.ts';
import type { SelectedItem, Selection } from './selection.ts';
import { FEEDS } from './team-monitor.ts';

function toCells(item: SelectedItem) {
  if (item.list === 'agents') return toAgentCells(item.agent);
  return item.list === 'decisions' ? toDecisionCells(item.decision) : toEventCells(item.event);
}

/** The agents, the waiting decisions, and below them as much of the feed as fits. */
export function Overview({ selection, columns, height }: { selection: Selection; columns: number; height: number }) {
  const { items, item: selected } = selection;
  const getVisibleRows = (name: SelectedItem['list'], limit: number) => {
    const listItems = items.filter((item) => item.list === name);
    const rowCount = Math.min(listItems.length, Math.max(1, Math.floor(limit)));
    const selectedIndex = listItems.findIndex(({ key }) => key === selected?.key);
    const preferredStart =
      selectedIndex >= 0 ? selectedIndex - Math.floor(rowCount / 2) : name === 'feed' ? listItems.length : 0;
    const start = Math.max(0, Math.min(preferredStart, listItems.length - rowCount));
    const rows = listItems.slice(start, start + rowCount).map((item) => ({ key: item.key, cells: toCells(item) }));
    return { rows, count: listItems.length, below: listItems.length - start - rowCount };
  };
  const agents = getVisibleRows('agents', height / 3);
  const decisions = getVisibleRows('decisions', height / 5);
  const usedRows = 1 + agents.rows.length + (decisions.count > 0 ? 1 + decisions.rows.length : 0);
  const feed = getVisibleRows('feed', height - usedRows - 1);
  const formatOverflow = (count: number, label: string) => (count > 0 ? [applyStyle('dim', `${count} ${label}`)] : []);
  const heading = [...AGENT_HEADING.slice(0, -1), formatOverflow(agents.count - agents.rows.length, 'more agents')];
  const tabs = Object.keys(FEEDS).map((name) =>
    name === selection.feed ? applyStyle('bold', ` [${name}]`) : applyStyle('dim', ` ${name}`),
  );
  const table = { selectedKey: selected?.key, columns };
  return (
    <>
      <Table rows={[{ key: 'heading', cells: heading }, ...agents.rows]} {...table} />
      {decisions.count > 0 && (
        <Heading
          title={[applyStyle('yellow', `Waiting for a decision (${decisions.count})`)]}
          aside={formatOverflow(decisions.below, 'more')}
          columns={columns}
        />
      )}
      <Table rows={decisions.rows} {...table} />
      <Heading title={['Feed:', ...tabs]} aside={formatOverflow(feed.below, 'newer')} columns={columns} />
      <Table rows={feed.rows} {...table} />
      {feed.count === 0 && <Row line={[applyStyle('dim', 'Nothing yet.')]} columns={columns} />}
    </>
  );
}
