import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { callTable } from '#bus/features/call-table.ts';
import { DEFINITION_NAMES } from '#bus/team/definitions.ts';
import { VERB_NAMES } from '#bus/team/verbs.ts';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { USHER } from '../../bus/tests/support/test-environment.ts';

// A model pays for its tool list with every request.
const [CREATIVE, WIDEST] = [5000, 20_000];

test('tool lists stay small, as an MCP client gets them', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.commit('vault', { 'Harbor/Mara.md': 'Mara', 'Dunes/Oru.md': 'Oru' });
  testEnv.commit('app', { 'NEEDS.md': '- R1: It works.' });
  const universes = { harbor: { folders: ['Harbor'] }, dunes: { folders: ['Dunes'] } };
  const roles = Object.fromEntries(DEFINITION_NAMES.map((definition) => [definition, { definition, sandbox: 'none' }]));
  const { handle } = await testEnv.up(
    JSON.stringify({
      team: 't',
      projects: {
        books: { kind: 'library', remote: 'vault', universes },
        app: { kind: 'repo', remote: 'app', requirements: 'NEEDS.md' },
      },
      roles: { ...roles, all: { can: VERB_NAMES, launches: ['coder', 'reviewer'], sandbox: 'none' } },
      arbiters: { technical: 'all' },
    }),
  );

  async function toolsOf(role, limit) {
    const client = new Client({ name: 'test', version: '1' });
    const args = [USHER, 'mcp', '--socket', (await handle('launch', role)).socket];
    await client.connect(new StdioClientTransport({ command: process.execPath, args }));
    const { tools } = await client.listTools().finally(() => client.close());
    const bytes = Buffer.byteLength(JSON.stringify(tools));
    t.diagnostic(`${role}: ${tools.length} tools, ${bytes} bytes`);
    assert.ok(bytes <= limit, `The tools of ${role} take ${bytes} bytes, and may take ${limit}.`);
    return tools.map(({ name }) => name);
  }

  assert.equal((await toolsOf('continuity', CREATIVE)).length, 6);
  assert.equal((await toolsOf('research', CREATIVE)).length, 8);
  assert.deepEqual(
    await toolsOf('all', WIDEST),
    callTable.calls.flatMap(({ tool }) => tool ?? []),
  );
});
