// The seed corpus of valid inputs, and the dictionaries of syntax tokens that the fuzzer inserts into them.
import { stringify } from 'yaml';
import { encodeValue } from '../../src/protocol/frame.ts';

export const REQUESTS = [
  encodeValue([
    1,
    'message.send',
    { to: 'human', text: 'Chapter 3 is checked, and it is longer than 32 bytes.', reply_to: 70_000 },
  ]),
  Buffer.concat([
    encodeValue([2, 'inbox', {}]),
    encodeValue([2 ** 40, 'x', { list: [1.5, -200, null, true, { a: [[]] }] }]),
  ]),
  encodeValue([3, 'room.open', JSON.parse('{"roles": {"__proto__": {"can": []}}}')]),
].map((bytes) => Buffer.from(bytes));

export const TYPE_BYTES = [
  [0x91],
  [0x81, 0xa1, 0x61],
  [0xd4, 0x72, 0x40],
  [0xdd, 255, 255, 255, 255],
  ...Array.from({ length: 32 }, (_, i) => [0xc0 + i]),
];

export const TEAM = {
  team: 'saltmarsh',
  human: 'ada',
  tester: true,
  secrets: ['DEPLOY_KEY'],
  search: { provider: 'searxng', url: 'http://localhost:8888' },
  projects: {
    books: {
      kind: 'library',
      remote: '../vault.git',
      exclude: ['Templates'],
      universes: {
        harbor: {
          folders: ['Book One'],
          books: { 'Book One': 'Book One/Chapters' },
          types: { character: ['Book One/People'] },
        },
      },
    },
    app: {
      kind: 'repo',
      remote: '~/src/app',
      branch: 'main',
      setup: 'npm ci',
      network: ['example.com'],
      gates: ['npm test'],
    },
  },
  roles: {
    bean: {
      definition: 'research',
      harness: 'claude-code',
      model: 'sonnet',
      universes: ['harbor'],
      web_hosts: ['*.example.org'],
    },
    coder: { definition: 'coder', harness: 'codex', ask: { land: 'technical' } },
    bot: { can: ['send', 'rooms'], sandbox: 'none', sends_to: ['human'], sends_per_minute: 600 },
  },
  arbiters: { technical: 'coder' },
  rooms: {
    desk: {
      roles: { chair: { can: ['send', 'invite'], invites: 'any' } },
      creator_role: 'chair',
      members: { bot: 'chair' },
    },
  },
};

export const TEAM_FILES = [stringify(TEAM), 'team: t\nroles:\n  a: &a {can: [send]}\n  b: {<<: *a, sandbox: none}\n'];

export const YAML_WORDS = [
  '---\n',
  '...\n',
  '- ',
  ': ',
  '? ',
  '&a ',
  '*a',
  '<<: ',
  '!!set ',
  '!!binary ',
  '|\n',
  '>-\n',
  '#',
  '  ',
  '~',
  'title: ',
  'aliases: ',
];

export const FRONT_MATTER = [
  '---\ntitle: The Harbor\naliases: [Port, "The Quay"]\ntype: location\n---\n# Harbor\n',
  '\ufeff---\r\nAlias: a, b\r\ntitle: "Unclosed\r\nType: Character\r\n...\r\nText.',
  '---\nlongform:\n  sceneFolder: /\n  scenes:\n    - One\n    - - Two\nx: &a [a]\ntitle: *a\n---\n',
];

export const MARKDOWN_WORDS = [
  '[[',
  ']]',
  '](',
  '(',
  ')',
  '<',
  '>',
  '|',
  '\\|',
  '#',
  '`',
  '```\n',
  '~~~\n',
  '    ',
  '> ',
  '- ',
  '<!--',
  '-->',
  '**',
];

export const LINKS = [
  'See [[Mara]], ![[Places/Quay#Tide|the quay]] and [a map](../Maps/Old%20Town.md "Title").\n',
  '| [[Mara\\|her]] | `[[code]]` |\n\n> ```\n> [[fenced]]\n> ```\n\n- a\n    - [b](<Two Words.md>)\n',
];

export const CHAPTERS = ['Chapter IV. Rain', '03.5 Tide', 'Part Twenty-One/Prologue', '第二十三章 雨', 'глава 007'];

export const REQUIREMENTS = [
  '# R1 It starts\n\n- **REQ-012**: It stops.\n<!-- R2 -->\n```\nR3\n```\n| FR-2.3 | In a table |\nid: NFR_7b\ntext: Next line\n',
];

const refusal = JSON.stringify({ code: 'halted', message: 'Stop.' });
const blocks = [{ type: 'text', text: refusal }];

export const HARNESS_LINES = [
  { type: 'text', text: 'Words.' },
  { type: 'tool', tool: 'inbox', args: { wait: 1 } },
  { type: 'refusal', tool: 'inbox', code: 'halted', message: 'Stop.' },
  { type: 'usage', model: 'm', input: 1, output: 2, cached: 3 },
  {
    type: 'assistant',
    message: { content: [...blocks, { type: 'tool_use', id: 't', name: 'mcp__usher__inbox', input: {} }] },
  },
  { type: 'user', message: { content: [{ type: 'tool_result', tool_use_id: 't', is_error: true, content: blocks }] } },
  { type: 'result', is_error: true, errors: ['Failed.'], subtype: 'error' },
  { type: 'message_end', message: { role: 'assistant', content: blocks, stopReason: 'stop' } },
  { type: 'tool_execution_end', toolName: 'inbox', isError: true, result: { content: blocks } },
  { type: 'agent_settled' },
  { id: 1, result: { data: [{ id: 't' }] } },
  { method: 'item/started', params: { item: { type: 'fileChange', changes: [{ path: 'a' }] } } },
  {
    method: 'item/completed',
    params: { item: { type: 'mcpToolCall', status: 'failed', result: { content: blocks } } },
  },
  { method: 'turn/completed', params: { turn: { status: 'failed', error: { message: 'Failed.' } } } },
];

export const MODEL_BODIES = [
  {
    model: 'm',
    tools: [{ type: 'namespace', tools: [{ type: 'function' }] }],
    messages: [{ content: [{ type: 'image', image_url: { url: 'data:,' } }] }],
  },
  { type: 'message_start', message: { usage: { input_tokens: 5, cache_read_input_tokens: 2, output_tokens: 1 } } },
  {
    type: 'response.completed',
    usage: { prompt_tokens: 9, prompt_tokens_details: { cached_tokens: 4 }, completion_tokens: 3 },
  },
];
