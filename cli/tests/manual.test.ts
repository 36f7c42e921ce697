import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import MarkdownIt from 'markdown-it';
import { TestEnvironment } from '../../bus/tests/support/test-environment.ts';
import { listCodeBlocks } from './support/manual-page.ts';

const ROOT = join(import.meta.dirname, '../..');
const MANUAL = readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`);

const tokensOf = (page) => new MarkdownIt({ html: true }).parse(readFileSync(join(ROOT, page), 'utf8'), {});

function linksOf(page) {
  const inline = tokensOf(page).flatMap(({ children }) => children ?? []);
  return inline.filter(({ type }) => type === 'link_open').map((link) => decodeURI(link.attrGet('href')));
}

/** Its headings, as GitHub names them in a link. */
function anchorsOf(page) {
  const headings = tokensOf(page).filter((_, i, all) => all[i - 1]?.type === 'heading_open');
  return headings.map(({ content }) =>
    content
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test('every link in the manual leads to a file, and to a heading that it has', () => {
  const dead = ['README.md', 'CHANGELOG.md', ...MANUAL].flatMap((page) =>
    linksOf(page).flatMap((link) => {
      const [path, anchor] = link.split('#');
      const target = path ? join(dirname(page), path) : page;
      const isAlive = existsSync(join(ROOT, target)) && (!anchor || anchorsOf(target).includes(anchor));
      return isAlive || link.startsWith('https://') ? [] : `${page}: ${link}`;
    }),
  );
  assert.deepEqual(dead, []);
});

test('the README lists every page', () => {
  const links = linksOf('README.md');
  assert.deepEqual(
    MANUAL.filter((page) => !links.includes(page)),
    [],
  );
});

test("the README's transcript is what the demo prints", async (t) => {
  const [command, ...shown] = listCodeBlocks('../README.md', 'console')[0].trimEnd().split('\n');
  const { stdout, stderr } = await new TestEnvironment(t).usher(['demo']);
  assert.ok(stdout.includes(`\n${command}\n`), stdout);
  assert.ok(stderr.replace(/ +$/gm, '').includes(shown.join('\n')), stderr);
});
