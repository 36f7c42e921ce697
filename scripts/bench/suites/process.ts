// What usher's processes cost beside bare Node.
import { execFileSync, spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { USHER } from '../../../bus/tests/support/test-environment.ts';
import { measureInterleaved, measureMedianMs, readResidentMb, type Suite } from '../measurement.ts';

const TEAM = `
team: bench
roles:
  bot: {can: [send, read_team, rooms], sandbox: none, sends_per_minute: 1000000000}
  sink: {can: []}
`;

const wholeProcess: Suite = async (bench) => {
  const testEnv = bench.createEnvironment();
  const team = await testEnv.up(TEAM);

  const bare = spawn(process.execPath, ['-e', 'setInterval(() => {}, 1000)'], { env: testEnv.env });
  await sleep(1000);
  bench.report({
    work: "an idle daemon's memory",
    unit: 'MB',
    usher: readResidentMb(team.pid),
    peer: ['bare Node', readResidentMb(bare.pid as number)],
    target: { atMost: 2.5, goal: 2 },
  });
  bare.kill();

  const node = (...args: string[]) =>
    measureMedianMs(() => execFileSync(process.execPath, args, { cwd: testEnv.dir, env: testEnv.env }));
  for (const command of [['status'], ['send', 'sink', 'hello'], ['call', 'agent.list']]) {
    const figures = await measureInterleaved(20, { usher: () => node(USHER, ...command), peer: () => node('-e', '0') });
    const work = `\`usher ${command[0]}\`, the whole process`;
    bench.report({
      work,
      unit: 'ms',
      usher: figures.usher,
      peer: ['`node -e 0`', figures.peer],
      target: { atMost: 2.5, goal: 2 },
    });
  }
};

export default wholeProcess;
