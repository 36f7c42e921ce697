import type { Args } from '#bus/protocol/client.ts';
import { type Bench, measureInterleaved, measureMedianMs, type Suite } from '../measurement.ts';

const TEAM = `
team: bench
roles:
  pm: {definition: pm, sandbox: none, sends_per_minute: 1000000000}
  coder: {definition: coder}
  reviewer: {definition: reviewer}
`;

/** A daemon of its own with this many tasks. A fixed number, spread evenly, are the reviewer's and are blocked. */
async function teamWith(bench: Bench, count: number) {
  const pm = await (await bench.createEnvironment().up(TEAM)).agent('pm');
  const add = async (n: number) => {
    const isRare = n % (count / 250) === 0;
    const title = `Mend part ${n % 1000} of the harbour wall`;
    const depends_on = n > 500 && n % 5 === 1 ? [`t-${n - 500}`] : undefined;
    const { task } = await pm.call('task.create', { title, assignee: isRare ? 'reviewer' : 'coder', depends_on });
    if (isRare) await pm.call('task.update', { task, action: 'block', note: 'No stone.' });
  };
  for (let made = 0; made < count; made += 500) {
    await Promise.all(Array.from({ length: 500 }, (_, i) => add(made + i + 1)));
  }
  return { pm, count };
}

const PAGES: Record<string, (count: number) => Args<'task.list'>> = {
  'the first page of tasks': () => ({}),
  'a late page of unfinished tasks': (count) => ({ state: 'unfinished', after: count - 300 }),
  "a page of one assignee's few tasks": () => ({ assignee: 'reviewer' }),
  'a filter that matches no task': () => ({ assignee: 'coder', state: 'blocked' }),
};

const tasks: Suite = async (bench) => {
  const small = await teamWith(bench, 1000);
  const large = await teamWith(bench, 100_000);
  for (const [work, query] of Object.entries(PAGES)) {
    const time =
      ({ pm, count }: typeof small) =>
      () =>
        measureMedianMs(() => pm.call('task.list', query(count)), 40);
    const figures = await measureInterleaved(9, { large: time(large), small: time(small) });
    bench.report({
      work: `${work}, among 100,000`,
      unit: 'ms',
      usher: figures.large,
      peer: ['among 1,000', figures.small],
      target: { atMost: 1.5 },
    });
  }
};

export default tasks;
