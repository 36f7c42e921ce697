import { readFileSync } from 'node:fs';
import { MiB } from '#bus/protocol/limits/core.ts';
import { TestEnvironment } from '../../../bus/tests/support/test-environment.ts';
import { COSTLY_NOTES, makeProse } from '../../../library/tests/support/costly-notes.ts';
import { capDaemonMemory } from '../../../library/tests/support/memory-cap.ts';
import { getPercentile, type Suite } from '../measurement.ts';

const SIZES_MIB = [4, 32];
const PROSE_ROUNDS = 3;
const MS_PER_CLOCK_TICK = 10;
const TEAM = 'team: bench\nprojects: {books: {kind: library, remote: vault}}\n';

/** The CPU time of all the threads of a process, without that of its children. */
function readCpuMs(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'latin1').split(') ')[1]?.split(' ') ?? [];
  return (Number(fields[11]) + Number(fields[12])) * MS_PER_CLOCK_TICK;
}

function readPeakResidentMb(pid: number): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'latin1'))?.[1]) / 1024;
}

/** Has a new daemon under the memory cap sync a commit that adds `note`. */
async function measureIndexing(note: Buffer) {
  const testEnv = new TestEnvironment();
  try {
    testEnv.commit('vault', { 'ok.md': '' });
    const { pid, human } = await testEnv.up(TEAM);
    capDaemonMemory(pid);
    testEnv.commit('vault', { 'note.md': note });
    const startMs = readCpuMs(pid);
    const { problems, last_error } = await human.call('library.sync', {});
    if (last_error) throw new Error(last_error.message);
    return { ms: readCpuMs(pid) - startMs, MB: readPeakResidentMb(pid), isProblem: problems.length > 0 };
  } finally {
    await testEnv.close();
  }
}

const suite: Suite = async (bench) => {
  for (const sizeMiB of SIZES_MIB) {
    const proseRounds = [];
    for (let round = 0; round < PROSE_ROUNDS; round++)
      proseRounds.push(await measureIndexing(makeProse(sizeMiB * MiB)));
    for (const [shape, makeNote] of Object.entries(COSTLY_NOTES)) {
      const cost = await measureIndexing(makeNote(sizeMiB * MiB));
      const work = `${sizeMiB} MiB of ${shape}${cost.isProblem ? ' (a listed problem)' : ''}`;
      for (const unit of ['ms', 'MB'] as const) {
        const prose = getPercentile(
          proseRounds.map((round) => round[unit]),
          0.5,
        );
        bench.report({ work, unit, usher: cost[unit], peer: ['prose', prose], target: { atMost: 3 } });
      }
    }
  }
};

export default suite;
