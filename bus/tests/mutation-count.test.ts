import assert from 'node:assert/strict';
import { test } from 'node:test';
import { findChecks } from './mutation/checks.ts';
import { ROOT } from './mutation/copy.ts';

/** The number of authorization checks that the mutation test finds, by top-level part and shape. */
const MIN_COUNTS = {
  bus: { throw: 96, call: 52, answer: 30, pin: 15, recheck: 10 },
  library: { throw: 1 },
};

const ADVICE =
  'After a rename or a move, update the patterns in bus/tests/mutation/checks.ts. ' +
  'Lower MIN_COUNTS in this file only for a check that was deleted on purpose, and raise it after adding checks.';

test('the mutation test finds at least the recorded number of checks of each shape in each part', () => {
  const checks = findChecks(ROOT);
  for (const [part, minCounts] of Object.entries(MIN_COUNTS)) {
    for (const [shape, minCount] of Object.entries(minCounts)) {
      const count = checks.filter((check) => check.file.startsWith(`${part}/`) && check.shape === shape).length;
      assert.ok(count >= minCount, `Found ${count} "${shape}" checks in ${part}, expected ${minCount}. ${ADVICE}`);
    }
  }
});
