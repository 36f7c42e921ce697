import { execFileSync } from 'node:child_process';
import { basename, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Home } from '#cli/session/home.ts';
import type { TestEnvironment } from '../../../bus/tests/support/test-environment.ts';
import {
  type Bench,
  getPercentile,
  measureInterleaved,
  measureMedianMs,
  type Row,
  readResidentMb,
  type Suite,
  toFigure,
} from '../measurement.ts';
import {
  type BenchVault,
  cloneVaultBundle,
  createSampler,
  createVaultFromNotes,
  generateHanNotes,
  generateLinkedNotes,
  generateProse,
  sampleQueries,
} from '../vaults.ts';

const ROUNDS = 3;
const QUERIES = 12;
/** usher's rounds are short, so each takes more queries. None is asked twice in a round, and no answer is cached. */
const OWN_QUERIES = 200;
const ABSENT = 'zzyzxqj';
const universe = 'main';

const teamFile = (vault?: BenchVault) => `
team: bench
roles: {bot: {can: [read_library], sandbox: none}}
projects: {${vault ? `books: {kind: library, remote: ${JSON.stringify(vault.path)}}` : ''}}
`;

/** Timed by the shell, so that the cost of starting a process from Node isn't charged to the peer. */
function shellMs(vault: BenchVault, command: string, queries: string[]): number {
  const script = `for q; do s=$EPOCHREALTIME; ${command} >/dev/null; echo $s $EPOCHREALTIME; done`;
  const options = { cwd: vault.path, encoding: 'utf8', env: { PATH: process.env.PATH, LANG: 'C.UTF-8' } } as const;
  const lines = execFileSync('bash', ['--norc', '-c', script, 'bash', ...queries], options).trim();
  const times = lines.split('\n').map((line) => line.split(' ').map(Number));
  return getPercentile(
    times.map(([start = 0, end = 0]) => (end - start) * 1000),
    0.5,
  );
}

/** Gives a new daemon a library whose mirror is fetched, and times its first answer and other calls meanwhile. */
async function coldStart(testEnv: TestEnvironment, vault: BenchVault) {
  // Without the role, its handle from the last round is revoked.
  await testEnv.apply('team: bench', 'usher.yaml');
  await testEnv.stop();
  const team = await testEnv.up(teamFile());
  const bot = await team.agent('bot');
  const control = await testEnv.connect(new Home(testEnv.home).getSocketPath('control'));
  const place = { file: join(testEnv.dir, 'usher.yaml'), home: testEnv.env.HOME, login: 'ada' };
  const others: number[] = [];
  let isBuilt = false;
  const meanwhile = async () => {
    for (; !isBuilt; await sleep(2)) others.push(await measureMedianMs(() => team.human.call('handle.list', {})));
  };
  await team.human.call('handle.list', {});
  const start = performance.now();
  await control.call('team.apply', { source: teamFile(vault), place, env: testEnv.env as Record<string, string> });
  const asking = meanwhile();
  const early = (error: { code: string }) => (error.code === 'library-commit' ? undefined : Promise.reject(error));
  while (!isBuilt) isBuilt = Boolean(await bot.call('library.search', { universe, text: ABSENT }).catch(early));
  const ms = performance.now() - start;
  await asking;
  await bot.call('library.find', { universe, query: '' });
  return { ...team, bot, ms, slowest: Math.max(...others), megabytes: readResidentMb(team.pid) };
}

type Started = Awaited<ReturnType<typeof coldStart>>;

async function builds(testEnv: TestEnvironment, vault: BenchVault, rounds = ROUNDS) {
  await testEnv.apply(teamFile(vault), 'usher.yaml');
  const all: Started[] = [];
  const greps: number[] = [];
  for (let round = 0; round < rounds; round++) {
    all.push(await coldStart(testEnv, vault));
    greps.push(shellMs(vault, 'git grep -iF "$q" HEAD', [ABSENT]));
  }
  const of = (key: 'ms' | 'slowest' | 'megabytes') => toFigure(all.map((one) => one[key]));
  return {
    team: all.at(-1) as Started,
    ms: of('ms'),
    slowest: of('slowest'),
    mb: of('megabytes'),
    grep: toFigure(greps),
  };
}

async function searches(bench: Bench, vault: BenchVault, { bot }: Started, isHan: boolean): Promise<void> {
  const classes = Object.entries(sampleQueries(vault, OWN_QUERIES)).filter(([name]) => name.includes('CJK') === isHan);
  const each = (items: string[], ask: (item: string) => unknown) => () =>
    measureMedianMs((i) => ask(items[i] as string), items.length);
  for (const [name, draw] of classes) {
    const queries = draw();
    const usher = each(queries, (text) => bot.call('library.search', { universe, text }));
    const some = (round: number) => queries.slice(round * QUERIES, (round + 1) * QUERIES);
    const rg = (round: number) => shellMs(vault, 'rg -iFn -- "$q" . | head -50', some(round));
    const figures = await measureInterleaved(ROUNDS, { usher, rg });
    const target = { faster: name === 'a rare word' ? 50 : 10 };
    const work = `${vault.name}: search for ${name}`;
    bench.report({ work, unit: 'ms', usher: figures.usher, peer: ['`rg -iF`', figures.rg], target });
    if (name !== 'a common word') continue;

    const [pick, all] = [createSampler(13), [...vault.notes.keys()]];
    const paths = queries.map(() => pick(all));
    const words = paths.map((path) => pick(basename(path, '.md').match(/\p{L}+/gu) ?? ['1']));
    const { search, ...others } = await measureInterleaved(ROUNDS * 3, {
      search: usher,
      find: each(words, (query) => bot.call('library.find', { universe, query })),
      get: each(paths, (path) => bot.call('library.get', { universe, path })),
    });
    for (const [lookup, figure] of Object.entries(others)) {
      const peer: [string, typeof search] = ['the common-word search', search];
      bench.report({ work: `${vault.name}: \`${lookup}\``, unit: 'ms', usher: figure, peer, target: { atMost: 1 } });
    }
  }
}

/** From a commit in the source to an answer that shows it, the fetch included. */
async function changes(testEnv: TestEnvironment, vault: BenchVault, { human, bot }: Started) {
  const [pick, notes] = [createSampler(17), [...vault.notes]];
  const change = async (round: number) => {
    const [[path, before], text] = [pick(notes), `a new line, number ${round}`];
    testEnv.write(join(vault.folder, path), `${before}\n${text}\n`);
    testEnv.git(vault.folder, '-c', 'gc.auto=0', '-c', 'maintenance.auto=false', 'commit', '-qm', 'Edit', '--', path);
    return measureMedianMs(async () => {
      await human.call('library.sync', {});
      const { results } = await bot.call('library.search', { universe, text });
      if (results.length !== 1) throw new Error('The change was not served.');
    });
  };
  return (await measureInterleaved(5, { change })).change;
}

async function whole(bench: Bench, testEnv: TestEnvironment, vault: BenchVault) {
  const built = await builds(testEnv, vault);
  const report = (work: string, unit: string, usher: Row['usher'], peer: Row['peer'], atMost: number) =>
    bench.report({ work: `${vault.name}: ${work}`, unit, usher, peer, target: { atMost } });
  report('from a fetched mirror to the first answer', 'ms', built.ms, ['`git grep -iF`', built.grep], 25);
  report('the slowest other call while it indexes', 'ms', built.slowest, ['the bound', 20], 1);
  await searches(bench, vault, built.team, false);
  report('a one-note change', 'ms', await changes(testEnv, vault, built.team), ['the first build', built.ms], 0.2);
  const memory = Math.max(built.mb.median, readResidentMb(built.team.pid));
  report("the daemon's memory", 'MB', memory, ['100 MB and 4× the text', 100 + 4 * vault.megabytes], 1);
  return built;
}

const library: Suite = async (bench) => {
  const testEnv = bench.createEnvironment();
  const real = (name: string, generate: () => BenchVault) => {
    const vault = cloneVaultBundle(testEnv, name);
    if (!vault)
      console.error(`USHER_BENCH_VAULTS names no folder with ${name}.bundle, so a generated vault stands in.`);
    return vault ?? generate();
  };
  await whole(
    bench,
    testEnv,
    real('novels', () => createVaultFromNotes(testEnv, 'generated prose', generateProse(1400))),
  );
  const small = await whole(
    bench,
    testEnv,
    createVaultFromNotes(testEnv, '10,000 linked notes', generateLinkedNotes(10_000)),
  );

  const han = real('laaerad', () => createVaultFromNotes(testEnv, 'generated Chinese', generateHanNotes(570)));
  await searches(bench, han, (await builds(testEnv, han, 1)).team, true);

  const large = await builds(
    testEnv,
    createVaultFromNotes(testEnv, '100,000 linked notes', generateLinkedNotes(100_000), false),
    1,
  );
  const target = { atMost: 12 };
  bench.report({
    work: '100,000 linked notes: the first answer',
    unit: 'ms',
    usher: large.ms.median,
    peer: ['10,000', small.ms],
    target,
  });
  bench.report({
    work: "100,000 linked notes: the daemon's memory",
    unit: 'MB',
    usher: large.mb.median,
    peer: ['10,000', small.mb],
    target,
  });
};

export default library;
