import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';

const DOCS = join(import.meta.dirname, '../../docs');

function hasTest(name, file) {
  const source = existsSync(join(DOCS, file)) ? readFileSync(join(DOCS, file), 'utf8') : '';
  // For a title that is built in a loop, the manual gives the part after the variable.
  return [...source.matchAll(/test\(\s*(['"`])(?:.*\} )?(.*?)\1,/g)].some(([, , title]) => title === name);
}

test('each promise in the manual names a test that exists', () => {
  const manual = readFileSync(join(DOCS, 'security.md'), 'utf8');
  const section = manual.split(/^## /m).find((each) => each.startsWith('What is promised'));
  const rows = section.split('\n').filter((line) => /^\| (?!Promise|-)/.test(line));
  assert.ok(rows.length > 0);
  const problems = rows.flatMap((row) => {
    const links = [...row.matchAll(/\[(.+?)\]\((\.\.\/.+?)\)/g)];
    if (links.length === 0) return `No test is named in: ${row}`;
    return links.flatMap(([link, name, file]) =>
      hasTest(name, file) ? [] : `Fix this link in docs/security.md: ${link}`,
    );
  });
  assert.deepEqual(problems, []);
});
