import assert from 'node:assert/strict';
import { test } from 'node:test';
import { renderMarkdown } from '#cli/gateway/room/page/html.ts';
import { parseJson } from '#harness/drivers/driver.ts';
import { EmbeddedEnvironment } from './support/embedded.ts';
import { expectRefusal } from './support/test-environment.ts';

test('a manifest with 65,000 wrong elements is refused before it is validated', async (t) => {
  const team = await new EmbeddedEnvironment(t).up('team: shop');
  const roles = { host: { can: [], surface: Array(65_000).fill('') } };
  const { code, reason, limit } = await expectRefusal(team.human.call('room.open', { name: 'hall', roles }));
  assert.deepEqual([code, reason, limit], ['invalid-request', 'too-many-elements', 4096]);
});

test("a sandbox's JSON is not parsed if it has over 500,000 values, however long its strings are", () => {
  assert.ok(parseJson(`{"a":[${'{},'.repeat(300_000)}1]}`) === undefined);
  assert.ok(parseJson(`{"a":"\\\\","b":${'['.repeat(600_000)}${']'.repeat(600_000)}}`) === undefined);
  const text = '"[{,\\'.repeat(600_000);
  assert.ok(parseJson(JSON.stringify({ text, list: Array(400_000).fill(1) })).text === text);
});

test('a card whose table would be filled in with thousands of cells is shown as plain text', () => {
  const makeTable = (rowCount) => `${'|a'.repeat(100)}\n${'|-'.repeat(100)}\n${'a\n'.repeat(rowCount)}`;
  assert.equal(renderMarkdown(makeTable(10)).markup.slice(0, 7), '<table>');
  assert.equal(renderMarkdown(makeTable(100)).markup.slice(0, 5), '<pre>');
});
