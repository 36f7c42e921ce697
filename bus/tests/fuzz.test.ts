import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { createRandom, mutateValue } from './fuzz/inputs.ts';
import { SEED, SOAK } from './support/soak.ts';
import { TestEnvironment } from './support/test-environment.ts';
import { AuthorizationFixture } from './trust/authorization-fixture.ts';
import { buildExampleArgs, EXAMPLES } from './trust/examples.ts';
import { getRights } from './trust/rights.ts';

const HEAP_MB = 256;
const MAX_MB = 1024;
/** CPU time, so that machine load has no effect. No input exceeds 64 KiB, and a typical one takes microseconds. */
const MAX_INPUT_CPU_MS = 5000;
const WATCHDOG_INTERVAL_MS = 120_000;

test('no input crashes a parser, hangs it or runs away with memory', async (t) => {
  const progressPath = new TestEnvironment(t).write('progress', '');
  const readProgress = () => readFileSync(progressPath, 'utf8').trim();
  const args = [
    `--max-old-space-size=${HEAP_MB}`,
    '--import',
    'tsx',
    join(import.meta.dirname, 'fuzz/run.ts'),
    progressPath,
  ];
  const running = promisify(execFile)(process.execPath, args);
  let lastProgress = '';
  const watchdog = setInterval(() => {
    if (readProgress() === lastProgress) running.child.kill('SIGKILL');
    lastProgress = readProgress();
  }, WATCHDOG_INTERVAL_MS);
  const { stdout } = await running
    .catch((error) => assert.fail(`The fuzzer crashed or hung at ${readProgress()}. ${error.stderr.slice(-2000)}`))
    .finally(() => clearInterval(watchdog));

  for (const line of stdout.trim().split('\n')) {
    const { name, inputs, accepted, slowestMs, slowest, peakMb, failures } = JSON.parse(line);
    t.diagnostic(`${name}: ${inputs} inputs, ${accepted} accepted, slowest ${slowestMs} ms, peak ${peakMb} MB`);
    await t.test(name, () => {
      assert.deepEqual(failures, []);
      assert.ok(accepted > inputs / 100, 'too few inputs get past its first check');
      assert.ok(slowestMs < MAX_INPUT_CPU_MS, `${slowestMs} ms for ${slowest}`);
      assert.ok(peakMb < MAX_MB, `${peakMb} MB`);
    });
  }
});

test('no arguments make a call fail inside the daemon', async (t) => {
  const fixture = await AuthorizationFixture.open(t);
  const failures = [];
  let inputs = 0;
  for (const [callIndex, name] of Object.keys(EXAMPLES).entries()) {
    const caller = await fixture.createCaller(getRights(name).kinds[0], `ann:${fixture.createUniqueName()}`);
    const { wait: _, ...example } = await buildExampleArgs(fixture, name, caller);
    const count = Object.keys(example).length === 0 ? 0 : SOAK ? 40 : 2;
    for (let i = 0; i < count; i++, inputs++) {
      const args = { ...mutateValue(createRandom(SEED, callIndex, i), example) };
      // The test's own web server takes only well-formed escapes.
      if (typeof args.url === 'string') args.url = args.url.replaceAll('%', '%25');
      const { code, name: kind } = await caller.call(name, args).then(
        () => ({}),
        (error) => error,
      );
      if (code === 'internal' || kind === 'Disconnected')
        failures.push(`${name} ${JSON.stringify(args).slice(0, 300)}`);
    }
    await fixture.cleanUp();
    // Reset the rate limits for the next call.
    fixture.testEnv.clock.skip(61_000);
  }
  t.diagnostic(`calls' arguments: ${inputs} inputs`);
  assert.deepEqual([...failures, ...fixture.testEnv.faults], []);
});
