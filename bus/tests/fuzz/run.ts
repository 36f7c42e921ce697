// Runs the fuzz targets in a separate process, so that the test can detect a hang and limit the heap. Arguments: the
// file that records the current input's index, then a target name, or none for all targets.
import { openSync, writeSync } from 'node:fs';
import { SEED, SOAK } from '../support/soak.ts';
import { createRandom } from './inputs.ts';
import { TARGETS } from './targets.ts';

const QUICK_FRACTION = 1 / 100;
const [progressPath, targetName] = process.argv.slice(2);
const progressFd = openSync(progressPath, 'w');

const getCpuMs = () => {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
};

for (const [name, { count, make, check }] of Object.entries(TARGETS)) {
  if (targetName && name !== targetName) continue;
  const report = {
    name,
    inputs: SOAK ? count : count * QUICK_FRACTION,
    accepted: 0,
    slowestMs: 0,
    slowest: '',
    failures: [],
  };
  for (let i = 0; i < report.inputs && report.failures.length < 5; i++) {
    writeSync(progressFd, `${name}, input ${i} of seed ${SEED}`.padEnd(80), 0);
    const random = createRandom(SEED, i);
    const bytes = make(random);
    const describeInput = () =>
      `input ${i}, ${bytes.length} bytes: ${JSON.stringify(bytes.toString('latin1', 0, 900))}`;
    const startCpuMs = getCpuMs();
    try {
      if (await check(bytes, random)) report.accepted++;
    } catch (error) {
      report.failures.push(`${describeInput()}\n${error.stack.slice(0, 600)}`);
    }
    const ms = Math.round(getCpuMs() - startCpuMs);
    if (ms > report.slowestMs) Object.assign(report, { slowestMs: ms, slowest: describeInput() });
  }
  console.log(JSON.stringify({ ...report, peakMb: process.resourceUsage().maxRSS >> 10 }));
}
