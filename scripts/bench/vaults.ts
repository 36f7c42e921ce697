import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { TestEnvironment } from '../../bus/tests/support/test-environment.ts';
import { createSeededRandom } from './measurement.ts';

/** A vault in a Git repository, checked out. */
export interface BenchVault {
  name: string;
  /** Its name in the world's folder. */
  folder: string;
  path: string;
  /** The text of each note that is served. */
  notes: Map<string, string>;
  megabytes: number;
}

export const createSampler = (seed: number) => {
  const random = createSeededRandom(seed);
  return <T>(items: ArrayLike<T>) => items[Math.floor(random() * items.length)] as T;
};

function toVault(testEnv: TestEnvironment, name: string, directory: string, notes: Map<string, string>): BenchVault {
  const bytes = [...notes.values()].reduce((sum, text) => sum + Buffer.byteLength(text), 0);
  return { name, folder: directory, path: join(testEnv.dir, directory), notes, megabytes: bytes / 2 ** 20 };
}

export function cloneVaultBundle(testEnv: TestEnvironment, name: string): BenchVault | undefined {
  const bundle = resolve(process.env.USHER_BENCH_VAULTS ?? '', `${name}.bundle`);
  if (!existsSync(bundle)) return undefined;
  testEnv.git('.', 'clone', '-q', '-b', 'main', bundle, name);
  const paths = testEnv.git(name, 'ls-files', '-z', '*.md').split('\0');
  const served = paths.filter((path) => path && !/(^|\/)\./.test(path));
  const notes = new Map(served.map((path) => [path, readFileSync(join(testEnv.dir, name, path), 'utf8')]));
  return toVault(testEnv, `${name}.bundle`, name, notes);
}

/** Commits the notes in one pack, as a clone has them. Only ripgrep needs them checked out. */
export function createVaultFromNotes(
  testEnv: TestEnvironment,
  name: string,
  notes: Map<string, string>,
  checksOut = true,
): BenchVault {
  const vault = toVault(testEnv, name, name.replace(/\W+/g, '-'), notes);
  testEnv.git('.', 'init', '-q', '-b', 'main', vault.folder);
  const files = [...notes].map(([path, text]) => `M 100644 inline ${path}\ndata ${Buffer.byteLength(text)}\n${text}\n`);
  const input = `commit refs/heads/main\ncommitter Ada <> 0 +0000\ndata 0\n${files.join('')}`;
  execFileSync('git', ['fast-import', '--quiet', '--depth=0'], { cwd: vault.path, env: testEnv.env, input });
  if (checksOut) testEnv.git(vault.folder, 'reset', '-q', '--hard');
  return vault;
}

/** Made-up words, of which a few are very common and most are rare, as in prose. */
function createWordGenerator(seed: number, letters: (draw: ReturnType<typeof createSampler>, rank: number) => string) {
  const [draw, random] = [createSampler(seed), createSeededRandom(seed + 1)];
  const words = Array.from({ length: 60_000 }, (_, rank) => letters(draw, rank));
  return (count: number) => Array.from({ length: count }, () => words[Math.floor(words.length ** random()) - 1]);
}

const createLatinGenerator = (seed: number) =>
  createWordGenerator(seed, (draw, rank) =>
    Array.from({ length: 1 + Math.log10(rank + 1) * 0.7 }, () => draw('tnshrdlcmwfgpb') + draw('eeaaoiu')).join(''),
  );

/** Small notes with front matter and links, a hundred to a folder. */
export function generateLinkedNotes(count: number): Map<string, string> {
  const [words, draw] = [createLatinGenerator(1), createSampler(3)];
  const names = Array.from({ length: count }, (_, i) => `${words(2).join(' ')} ${i}`);
  return new Map(
    names.map((name, i) => {
      const type = draw(['character', 'location', 'research', 'idea']);
      const head = `---\ntype: ${type}\naliases: [${words(1)}, ${words(2).join(' ')}]\ntags:\n  - ${words(1)}\n---\n`;
      const body = Array.from({ length: 5 }, () => `${words(30).join(' ')}, ‘${words(1)}’ [[${draw(names)}]].\n`);
      return [`Area ${Math.floor(i / 100)}/${name}.md`, `${head}# ${name}\n\n${body.join('\n')}`];
    }),
  );
}

/** Long chapters in which a paragraph is one line. */
export function generateProse(chapters: number): Map<string, string> {
  const words = createLatinGenerator(5);
  const chapter = () => Array.from({ length: 60 }, () => `“${words(90).join(' ')}.”\n`).join('\n');
  const pathOf = (i: number) => `Book ${Math.floor(i / 30)}/Chapters/${(i % 30) + 1} ${words(2).join(' ')}.md`;
  return new Map(Array.from({ length: chapters }, (_, i) => [pathOf(i), chapter()]));
}

export function generateHanNotes(count: number): Map<string, string> {
  const words = createWordGenerator(7, (_, rank) => String.fromCodePoint(0x4e00 + (rank % 4000)));
  const note = () => Array.from({ length: 20 }, () => `${words(35).join('')}。\n`).join('');
  return new Map(Array.from({ length: count }, (_, i) => [`卷${i % 20}/${words(3).join('')}${i}.md`, note()]));
}

/** Queries of each class, drawn at random from a vault's text. */
export function sampleQueries({ notes }: BenchVault, count: number) {
  const draw = createSampler(11);
  const text = [...notes.values()].join('\n').toLowerCase();
  const counts = new Map<string, number>();
  for (const [word] of text.matchAll(/[a-z]{3,}/g)) counts.set(word, (counts.get(word) ?? 0) + 1);
  const ranked = [...counts].sort((a, b) => b[1] - a[1]);
  const common = ranked.slice(0, 200).map(([word]) => word);
  const rare = ranked.filter(([word, times]) => times <= 3 && word.length >= 6).map(([word]) => word);
  const some = (make: () => string, fits = (_: string) => true) => {
    const drawn: string[] = [];
    while (drawn.length < count) drawn.push(...[make()].filter(fits));
    return drawn;
  };
  const han = (length: number) => text.match(new RegExp(`\\p{Script=Han}{${length}}`, 'gu')) ?? [];
  const from = (items: string[]) => some(() => draw(items));
  const phrase = () => [draw(common), draw(common), draw(common)].join(' ');
  return {
    'a common word': () => from(common),
    'a rare word': () => from(rare),
    'an absent phrase of common words': () => some(phrase, (query) => !text.includes(query)),
    'one CJK character': () => from(han(1)),
    'two CJK characters': () => from(han(2)),
  };
}
