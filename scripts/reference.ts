// Writes the reference tables of the manual from the code. With --check, fails if they are out of date.

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import type { Call } from '#bus/broker/call.ts';
import { callTable } from '#bus/features/call-table.ts';
import { ERRORS } from '#bus/protocol/errors.ts';
import { REASONS } from '#bus/protocol/reasons.ts';
import { DEFINITIONS, type Definition } from '#bus/team/definitions.ts';
import { PLACEHOLDER_CONTEXT } from '#bus/team/keys.ts';
import { createKeySections } from '#bus/team/schema.ts';
import { VERBS } from '#bus/team/verbs.ts';
import { COMMAND_GROUPS } from '#cli/commands/command-metadata.ts';
import { buildProgram } from '#cli/program.ts';
import { getCommandPath, listCommands } from '#cli/terminal/help/help.ts';

const formatCodeSpans = (words: readonly string[]) => words.map((word) => `\`${word}\``).join(', ');

function formatTable(heading: string[], rows: string[][]): string {
  const lines = [heading, heading.map(() => '---'), ...rows];
  return lines.map((cells) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`).join('\n');
}

function toCallRow(call: Call): string[] {
  const { properties = {}, required = [] } = callTable.getParameters(call) as {
    properties?: object;
    required?: string[];
  };
  const args = Object.keys(properties).map((key) => (required.includes(key) ? key : `${key}?`));
  const name = formatCodeSpans([call.name]) + (call.tool ? ` (${formatCodeSpans([call.tool])})` : '');
  return [
    name,
    call.handles.join(', '),
    formatCodeSpans(call.verb ? [call.verb] : []),
    formatCodeSpans(args),
    call.description,
  ];
}

async function formatLimits(): Promise<string> {
  const directory = 'bus/src/protocol/limits';
  const sections: string[] = [];
  for (const file of readdirSync(directory)) {
    const exported: Record<string, Record<string, unknown>> = await import(`../${directory}/${file}`);
    const values = Object.assign({}, ...Object.values(exported));
    const entries = [...readFileSync(`${directory}/${file}`, 'utf8').matchAll(/^ {2}\/\*\* (.+) \*\/\n {2}(\w+):/gm)];
    if (entries.length !== Object.keys(values).length)
      throw new Error(`Each limit in ${file} needs a one-line comment.`);
    const rows = entries.map(([, meaning = '', key = '']) => [values[key].toLocaleString('en'), meaning]);
    sections.push(
      `## ${basename(file, '.ts').replace(/^./, (first) => first.toUpperCase())}\n\n${formatTable(['Limit', 'Of'], rows)}`,
    );
  }
  return sections.join('\n\n');
}

function formatCommands(): string {
  const program = buildProgram();
  const sections = COMMAND_GROUPS.map((heading) => {
    const members = program.commands
      .filter(({ metadata }) => metadata.group === heading)
      .flatMap(listCommands)
      .filter((command) => command.commands.length === 0 || command.options.length > 0);
    const rows = members.map((command) => {
      const usage = command.usage().replace(/\[options\] ?|\[command\]/g, '');
      const flags = command.options.map(({ long = '' }) => long);
      return [
        formatCodeSpans([`usher ${getCommandPath(command)} ${usage}`.trim()]),
        formatCodeSpans(flags),
        command.description(),
      ];
    });
    return `### ${heading}\n\n${formatTable(['Command', 'Options', 'Does'], rows)}`;
  });
  return sections.join('\n\n');
}

const keyTables = Object.entries(createKeySections(PLACEHOLDER_CONTEXT)).map(([part, keys]) => {
  const last = Number.MAX_SAFE_INTEGER;
  const rows = Object.entries(keys)
    .sort(([, a], [, b]) => (a.order ?? last) - (b.order ?? last))
    .map(([key, { description }]) => [formatCodeSpans([key]), description]);
  return [`${part}_keys`, formatTable(['Key', 'Meaning'], rows)];
});

const listVerbTools = (verb: string) =>
  callTable.calls.flatMap((call) => (call.verb === verb && call.tool ? [call.tool] : []));
const definitions = Object.entries<Definition>(DEFINITIONS);
const TABLES: Record<string, string> = {
  calls: formatTable(['Call (tool)', 'Handles', 'Verb', 'Arguments', 'Does'], callTable.calls.map(toCallRow)),
  errors: formatTable(
    ['Code', 'Meaning'],
    Object.entries(ERRORS).map(([name, meaning]) => [formatCodeSpans([name]), meaning]),
  ),
  reasons: formatTable(
    ['Reason', 'Values', 'Meaning'],
    Object.entries(REASONS).map(([name, { values, meaning }]) => [
      formatCodeSpans([name]),
      formatCodeSpans(Object.keys(values)),
      meaning,
    ]),
  ),
  verbs: formatTable(
    ['Verb', 'The role may', 'Tools'],
    Object.entries(VERBS).map(([verb, may]) => [formatCodeSpans([verb]), may, formatCodeSpans(listVerbTools(verb))]),
  ),
  definitions: formatTable(
    ['Definition', 'Verbs', 'Asks the human for'],
    definitions.map(([name, { can, ask = [] }]) => [
      formatCodeSpans([name]),
      formatCodeSpans(can),
      formatCodeSpans(ask),
    ]),
  ),
  limits: await formatLimits(),
  commands: formatCommands(),
  ...Object.fromEntries(keyTables),
};

for (const file of readdirSync('docs').filter((name) => name.endsWith('.md'))) {
  const before = readFileSync(`docs/${file}`, 'utf8');
  const after = before.replace(
    /(<!-- generated: (\w+) -->\n).*?(<!-- end -->)/gs,
    (_, start, name, end) => `${start}${TABLES[name]}\n${end}`,
  );
  if (after === before) continue;
  if (process.argv.includes('--check')) throw new Error(`docs/${file} is out of date. Run \`npm run docs\`.`);
  writeFileSync(`docs/${file}`, after);
}
