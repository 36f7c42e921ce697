import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

// As `usher watch` loads it. React's other build keeps a record of every frame.
process.env.NODE_ENV = 'production';
const { renderToString } = await import('ink');
const { createElement } = await import('react');
const { Row } = await import('../src/commands/watch/parts.tsx');

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

test('a row that has left the screen is not kept', async () => {
  const [columns, rows] = [500, 3000];
  const heapAfter = async (textOf) => {
    for (let i = 0; i < rows; i++) {
      const text = textOf(i).padEnd(columns, 'x');
      assert.equal(renderToString(createElement(Row, { line: [text], columns }), { columns }), text);
      await turn();
    }
    collectGarbage();
    return process.memoryUsage().heapUsed;
  };
  const before = await heapAfter(() => 'the same');
  const growth = (await heapAfter(String)) - before;
  assert.ok(growth < (rows * columns) / 2, `the heap grew by ${growth} bytes`);
});
