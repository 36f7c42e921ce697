// Runs the suites in suites/, or those that are named, and prints a Markdown table for each.
import { readdirSync, readFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { basename, join } from 'node:path';
import { formatUnknownValue } from '#bus/protocol/suggestions.ts';
import { Bench, type Figure, type Row, type Suite } from './measurement.ts';
import { readPeerVersion } from './peers.ts';

const directory = join(import.meta.dirname, 'suites');
const all = readdirSync(directory).map((file) => basename(file, '.ts'));
const named = process.argv.slice(2);
for (const name of named) if (!all.includes(name)) throw new Error(formatUnknownValue('suite', name, all));

// It adds tens of milliseconds to each start of Node, which would flatter every ratio to that.
delete process.env.NODE_EXTRA_CA_CERTS;

const getMedian = (figure: Figure | number) => (typeof figure === 'number' ? figure : figure.median);
const round = (value: number) => value.toLocaleString('en', { maximumSignificantDigits: 3 });

function formatCell(figure: Figure | number, unit: string): string {
  if (typeof figure === 'number') return Number.isNaN(figure) ? 'not measured' : `${round(figure)} ${unit}`;
  const p99 = figure.p99Ms === undefined ? '' : `, p99 ${round(figure.p99Ms)} ms`;
  return `${round(figure.median)} ${unit} ±${Math.round(figure.spread * 50)}%${p99}`;
}

function formatRow({ work, unit, usher, peer: [peer, figure], target }: Row): string {
  const share = getMedian(usher) / getMedian(figure);
  const faster = unit.endsWith('/s') ? share : 1 / share;
  const isCost = target && 'atMost' in target;
  const ratio = isCost ? `${round(1 / faster)}× its cost` : `${round(faster)}× as fast`;
  const judged = (times: number) => `${times}×${(isCost ? 1 / faster <= times : faster >= times) ? '' : ' (missed)'}`;
  const requested = target && (isCost ? `at most ${judged(target.atMost)}` : judged(target.faster));
  const aims = [requested, target?.goal && `goal ${judged(target.goal)}`].filter(Boolean).join('; ');
  const verdict = Number.isNaN(share) ? ['', ''] : [ratio, aims];
  return `| ${[work, formatCell(usher, unit), `${peer}: ${formatCell(figure, unit)}`, ...verdict].join(' | ')} |`;
}

const hardware = `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
const programs = ['redis-server', 'nats-server', 'rg', 'git'].map(
  (name) => `${name} ${readPeerVersion(name) ?? 'is missing'}`,
);
const { dependencies, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const packages = ['ioredis', '@nats-io/jetstream', '@modelcontextprotocol/server'].map(
  (name) => `${name} ${dependencies[name] ?? devDependencies[name]}`,
);
console.log([hardware, `Node ${process.versions.node}`, ...programs, ...packages].join('; '));

for (const name of named.length > 0 ? named : all) {
  console.log(`\n### ${name}\n\n| Work | usher | Against | Ratio | Target |\n|---|---|---|---|---|`);
  const bench = new Bench((row) => console.log(formatRow(row)));
  // Its daemons run in the background, and would outlive it.
  const interrupt = () => bench.close().finally(() => process.exit(130));
  process.removeAllListeners('SIGINT').removeAllListeners('SIGTERM').on('SIGINT', interrupt).on('SIGTERM', interrupt);
  try {
    const suite: Suite = (await import(join(directory, `${name}.ts`))).default;
    await suite(bench);
  } catch (error) {
    console.error(`The suite ${name} failed:`, error);
    process.exitCode = 1;
  } finally {
    await bench.close();
  }
}
