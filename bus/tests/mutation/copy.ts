import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SEED } from '../support/soak.ts';
import { findChecks, instrumentSource } from './checks.ts';

export const ROOT = join(import.meta.dirname, '../../..');
const PARTS = [
  'bus',
  'cli',
  'harness',
  'library',
  'scripts',
  'docs',
  'package.json',
  'tsconfig.json',
  'tsconfig.client.json',
];

/** A temporary copy of the project in which any one authorization check can be disabled without a rebuild. */
export class MutatedProject {
  dir = mkdtempSync(join(tmpdir(), 'mut-'));
  checks = findChecks(ROOT);

  constructor(t) {
    t.after(() => rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 }));
    for (const part of PARTS) cpSync(join(ROOT, part), join(this.dir, part), { recursive: true });
    for (const part of ['node_modules', 'dist']) symlinkSync(join(ROOT, part), join(this.dir, part));
    mkdirSync(join(this.dir, 't'));
    const probe = 'bus/tests/mutation/probe.ts';
    this.#edit(probe, (source) => source.replace('/the/copy', this.dir));
    for (const file of new Set(this.checks.map((check) => check.file))) {
      const fileChecks = this.checks.filter((check) => check.file === file);
      this.#edit(file, (source) => instrumentSource(source, fileChecks, join(this.dir, probe)));
    }
    this.#write('removed', 'null');
  }

  /**
   * Builds the instrumented source, for daemons that run as child processes. Skips `tsc`, since the probes are untyped.
   */
  build() {
    rmSync(join(this.dir, 'dist'));
    this.#edit('scripts/build.mjs', (source) => source.replace(/^.*\.bin\/tsc.*$/m, ''));
    execFileSync(process.execPath, ['scripts/build.mjs'], { cwd: this.dir });
  }

  /**
   * Disables each of `checks` in turn, or `count` of them for each of `files`.
   *
   * @returns one record for each run of a test with a check disabled, with whether the test failed
   */
  async runTrials(files, checks, count) {
    for (const file of files)
      this.#edit(file, (source) => source.replace('node:test', join(this.dir, 'bus/tests/mutation/collect.ts')));
    this.#write('plan', JSON.stringify({ files, checks: checks.map(({ id }) => id), count }));
    this.#write('report', '');
    const env = { PATH: process.env.PATH, HOME: this.dir, TMPDIR: join(this.dir, 't'), USHER_SEED: count && SEED };
    // Tests are expected to fail in the child process, so its output and exit code are ignored.
    const args = ['--import', 'tsx', 'bus/tests/mutation/trials.ts'];
    await once(
      spawn(process.execPath, ['--test-force-exit', ...args], {
        cwd: this.dir,
        env,
        stdio: ['ignore', 'ignore', 'inherit'],
      }),
      'exit',
    );
    const lines = readFileSync(join(this.dir, 'report'), 'utf8').split('\n');
    return lines.filter(Boolean).map((line) => JSON.parse(line));
  }

  #write(name, text) {
    writeFileSync(join(this.dir, name), text);
  }

  #edit(name, change) {
    this.#write(name, change(readFileSync(join(this.dir, name), 'utf8')));
  }
}
