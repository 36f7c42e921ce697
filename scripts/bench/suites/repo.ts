import { execFileSync } from 'node:child_process';
import { join, relative } from 'node:path';
import type { TestEnvironment } from '../../../bus/tests/support/test-environment.ts';
import { type Bench, createSeededRandom, measureInterleaved, measureMedianMs, type Suite } from '../measurement.ts';

interface Size {
  name: string;
  files: number;
  commits: number;
}

// Pushes and fetches run in throwaway sandboxes, whether or not the role has one of its own.
const TEAM = `
team: bench
projects:
  app: {kind: repo, remote: origin.git}
roles:
  coder: {definition: coder, sandbox: none}
  reviewer: {definition: reviewer, sandbox: none}
`;
const SIZES: Size[] = [
  { name: '20 files and 20 commits', files: 20, commits: 20 },
  { name: '20,000 files and 10,000 commits', files: 20_000, commits: 10_000 },
];
/** Enough pushes for usher's repository to join its packs along the way. */
const ROUNDS = 31;

const pathOf = (file: number) => `src/${file % 20}/${Math.floor(file / 20) % 25}/file-${file}.txt`;

/** A bare `origin.git`, whose first commit has every file, and each later one changes one. */
function makeRemote(testEnv: TestEnvironment, { files, commits }: Size): void {
  const random = createSeededRandom(6);
  const data = (text: string) => `data ${text.length}\n${text}\n`;
  const line = () => `${random().toString(36)} ${random().toString(36)}\n`;
  const change = (file: number) => `M 644 inline ${pathOf(file)}\n${data(Array.from({ length: 40 }, line).join(''))}`;
  const stream = Array.from({ length: commits }, (_, n) => {
    const changed = n === 0 ? Array.from({ length: files }, (_, file) => file) : [Math.floor(random() * files)];
    const committer = `committer Ada <ada@example.com> ${1_600_000_000 + 600 * n} +0000\n`;
    return `commit refs/heads/main\n${committer}${data(`Change ${n}`)}${changed.map(change).join('')}`;
  });
  testEnv.git('.', 'init', '-q', '--bare', '-b', 'main', 'origin.git');
  const options = { cwd: join(testEnv.dir, 'origin.git'), env: testEnv.env, input: stream.join('') };
  execFileSync('git', ['fast-import', '--quiet'], options);
}

async function measure(bench: Bench, size: Size): Promise<void> {
  const testEnv = bench.createEnvironment();
  makeRemote(testEnv, size);
  testEnv.git('.', 'clone', '-q', '--bare', 'origin.git', 'plain.git');
  testEnv.git('.', 'clone', '-q', 'plain.git', 'plain');
  const team = await testEnv.up(TEAM);
  const [coder, reviewer] = [await team.agent('coder'), await team.agent('reviewer')];
  const cloneOf = async (agent: typeof coder) => relative(testEnv.dir, (await agent.call('working.fetch', {})).path);
  const [written, read] = [await cloneOf(coder), await cloneOf(reviewer)];
  const edit = (directory: string, round: number) => {
    testEnv.write(join(directory, pathOf(round % size.files)), `Round ${round}\n`);
    testEnv.git(directory, 'commit', '-q', '-m', `Round ${round}`, pathOf(round % size.files));
  };
  const figures = await measureInterleaved(ROUNDS, {
    git(round) {
      edit('plain', round);
      return measureMedianMs(() => testEnv.git('plain', 'push', '-q', 'origin', 'main'));
    },
    push(round) {
      edit(written, round);
      return measureMedianMs(() => coder.call('working.push', { branch: 'main' }));
    },
    fetch: () => measureMedianMs(() => reviewer.call('working.fetch', {})),
  });
  if (testEnv.git(read, 'rev-parse', 'origin/usher/coder/_/main') !== testEnv.git(written, 'rev-parse', 'main')) {
    throw new Error("The reviewer doesn't have what the coder pushed.");
  }
  for (const what of ['push', 'fetch'] as const) {
    bench.report({
      work: `${what} one commit, in a repository of ${size.name}`,
      unit: 'ms',
      usher: figures[what],
      peer: ['git push to a local bare repository', figures.git],
      target: { atMost: 5 },
    });
  }
}

const repo: Suite = async (bench) => {
  for (const size of SIZES) await measure(bench, size);
};

export default repo;
