// Runs in the copy. For each test file, it records which checks each test hits, since only those tests can detect that
// a check is disabled. It then disables each check that is still undetected, and reruns the fastest of those tests.
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { test } from 'node:test';
import { sampleItems } from '../trust/sampling.ts';
import { collected } from './collect.ts';
import { disableCheck } from './probe.ts';

const TRIALS_PER_FILE = 3;
const MAX_TRIALS_PER_CHECK = 9;
/** A test that times out counts as failed. */
const TIMEOUT_MS = 90_000;

const { files, checks, count } = JSON.parse(readFileSync('plan', 'utf8'));
const reportEvent = (event) => appendFileSync('report', `${JSON.stringify(event)}\n`);

async function runTrial(t, { name, body }, disabledId) {
  disableCheck(disabledId);
  let hasPassed = false;
  await t.test(name, { timeout: TIMEOUT_MS }, async (subtest) => {
    await body(subtest);
    hasPassed = true;
  });
  return hasPassed;
}

async function collectTests(t, file) {
  await import(resolve(file));
  const tests = [];
  for (const testCase of collected.splice(0)) {
    writeFileSync('hits', '');
    const startedAt = performance.now();
    if (!(await runTrial(t, testCase, null))) continue;
    const hits = new Set(readFileSync('hits', 'utf8').trim().split('\n'));
    tests.push({ ...testCase, ms: performance.now() - startedAt, hits });
  }
  return tests.sort((a, b) => a.ms - b.ms);
}

test('the trials', async (t) => {
  const trialCounts = new Map(checks.map((id) => [id, 0]));
  for (const file of files) {
    if (trialCounts.size === 0) return;
    const tests = await collectTests(t, file);
    const listTestsHitting = (id) => tests.filter(({ hits }) => hits.has(String(id)));
    const coveredIds = [...trialCounts.keys()].filter((id) => listTestsHitting(id).length > 0);
    for (const id of count ? sampleItems(coveredIds, count) : coveredIds) {
      for (const testCase of listTestsHitting(id).slice(
        0,
        Math.min(TRIALS_PER_FILE, MAX_TRIALS_PER_CHECK - trialCounts.get(id)),
      )) {
        trialCounts.set(id, trialCounts.get(id) + 1);
        const isDetected = !(await runTrial(t, testCase, id));
        reportEvent({ id, isDetected, file, name: testCase.name });
        if (isDetected) {
          trialCounts.delete(id);
          break;
        }
      }
    }
  }
});
