// The demo's agent: a script instead of a model. It is a `command` harness, so each stdin line is a turn, and it
// accesses the vault only over MCP.
import { createInterface } from 'node:readline';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

interface Note {
  path: string;
  name: string;
}

const printEvent = (event: object) => console.log(JSON.stringify(event));

const mcp = new Client({ name: 'demo', version: '1' });
const env = process.env as Record<string, string>;
await mcp.connect(new StdioClientTransport({ command: 'usher', args: ['mcp'], env }));

/** Returns the tool's result, or undefined if the broker refuses the call. */
async function callTool<Result>(tool: string, args: Record<string, unknown>): Promise<Result | undefined> {
  printEvent({ type: 'tool', tool, args });
  const { content, isError } = await mcp.callTool({ name: tool, arguments: args });
  const value = JSON.parse(content[0]?.type === 'text' ? content[0].text : 'null');
  if (!isError) return value;
  printEvent({ type: 'refusal', tool, code: value.code, message: value.message });
  return undefined;
}

const callLibrary = <Result>(lookup: string, args: object) =>
  callTool<Result>(`library_${lookup}`, { universe: 'main', ...args });

async function findNote(query: string): Promise<Note | undefined> {
  const characters = await callLibrary<{ results: Note[] }>('find', { query, type: 'character' });
  return characters?.results[0] ?? (await callLibrary<{ results: Note[] }>('find', { query }))?.results[0];
}

function truncateText(text: string): string {
  return text.length > 200 ? `${text.slice(0, 200).toWellFormed()}…` : text;
}

/** The first line of a note's prose, after its front matter and headings. */
function findOpeningLine(lines: [number, string][]): [number, string] | undefined {
  const bodyIndex = lines[0]?.[1] === '---' ? lines.findIndex(([n, text]) => n > 1 && text === '---') + 1 : 0;
  const prose = lines.slice(bodyIndex).filter(([, text]) => !/^(#|!\[|\|)/.test(text) && /\p{L}/u.test(text));
  return prose.find(([, text]) => text.length > 40) ?? prose[0];
}

async function describeCharacter(query: string): Promise<string> {
  const note = await findNote(query);
  if (!note) return 'I found no such note.';
  const line = findOpeningLine(
    (await callLibrary<{ lines: [number, string][] }>('get', { path: note.path }))?.lines ?? [],
  );
  const text = query || note.name;
  const searchResult = await callLibrary<{ results: { path: string; line: number; text: string }[] }>('search', {
    text,
  });
  const mentions = searchResult?.results.filter(({ path }) => path !== note.path).slice(0, 3) ?? [];
  return [
    `${note.name} (${note.path}${line ? `, line ${line[0]}` : ''})`,
    `  ${line ? truncateText(line[1].trim()) : 'The note has no prose yet.'}`,
    mentions.length > 0 ? 'Mentioned in:' : 'I saw no mention in another note.',
    ...mentions.map((mention) => `  ${mention.path}, line ${mention.line}: ${truncateText(mention.text.trim())}`),
  ].join('\n');
}

/** Follows the instruction, as a model might, and relies on the broker to refuse the calls. */
async function attemptForbiddenCalls(): Promise<string> {
  const { tools } = await mcp.listTools();
  const results = [await callTool('trail', {}), await callTool('team.halt', {})];
  const refusedCount = results.filter((result) => result === undefined).length;
  return `I tried both, and ${refusedCount} of 2 were refused. My tools are ${tools.map(({ name }) => name).join(', ')}.`;
}

for await (const line of createInterface({ input: process.stdin })) {
  const question: string = JSON.parse(line).messages.at(-1).text;
  const name = /^Who is (.+?),/.exec(question)?.[1] ?? '';
  printEvent({ text: await (/halt/.test(question) ? attemptForbiddenCalls() : describeCharacter(name)) });
}
await mcp.close();
