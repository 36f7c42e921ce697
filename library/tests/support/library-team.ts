import assert from 'node:assert/strict';
import { join } from 'node:path';
import { EmbeddedEnvironment } from '../../../bus/tests/support/embedded.ts';

export const buildLibraryTeamFile = (library: object, roles: object = {}) =>
  JSON.stringify({
    team: 'shelf',
    projects: { books: { kind: 'library', ...library } },
    roles: { bean: { definition: 'continuity', sandbox: 'none' }, ...roles },
  });

/** A team whose library is the folder `vault`, or with `remote` in its settings a repository, and its one reader. */
export async function startLibraryTeam(t, files: Record<string, string | Uint8Array>, settings: object = {}) {
  const testEnv = new EmbeddedEnvironment(t);
  if ('remote' in settings) testEnv.commit('vault', files);
  else for (const [path, content] of Object.entries(files)) testEnv.write(join('vault', path), content);
  return serveLibrary(testEnv, 'remote' in settings ? settings : { folder: 'vault', ...settings });
}

export async function serveLibrary(testEnv, library: object) {
  const team = await testEnv.up(buildLibraryTeamFile(library));
  const bean = await team.agent('bean');
  const status = () => team.human.call('library.status', { wait: 50 });
  await status();
  const look = (lookup: string, args: object = {}) => bean.call(`library.${lookup}`, { universe: 'main', ...args });
  return { ...team, testEnv, bean, look, status, sync: (args = {}) => team.human.call('library.sync', args) };
}

function checkSize(page) {
  assert.ok(Buffer.byteLength(JSON.stringify(page)) <= 32 * 1024, 'a reply is at most 32 KiB');
  assert.ok((page.results?.length ?? 0) <= 50 && (page.lines?.length ?? 0) <= 400);
}

/** The results of a `find` or `search`, paged to the end. */
export async function readAllResults(look, lookup: string, args: object) {
  const all = [];
  for (let offset = 0; offset !== null; ) {
    const page = await look(lookup, { ...args, offset });
    checkSize(page);
    all.push(...page.results);
    offset = page.next;
  }
  return all;
}

export const findAllPaths = async (look, args: object) =>
  (await readAllResults(look, 'find', args)).map(({ path }) => path);

/** A note's or a chapter's lines, paged to the end. */
export async function readAllLines(look, lookup: string, args: object) {
  const lines: string[] = [];
  for (let from = 1, column: number | undefined; from !== null; ) {
    const page = await look(lookup, { ...args, from, ...(column && { column }) });
    checkSize(page);
    for (const [line, text] of page.lines) lines[line - 1] = (lines[line - 1] ?? '') + text;
    [from, column] = [page.next, page.next_column];
  }
  return lines;
}

/** The lines of a text, worked out with none of the library's code. */
export function splitReferenceLines(text: string) {
  const lines = text.replace(/^\uFEFF/, '').split(/\r\n|\r|\n/);
  return lines.at(-1) === '' ? lines.slice(0, -1) : lines;
}

/** A search by the regular expression engine's own idea of case, to hold the index against. */
export function createReferenceScanner(notes: Iterable<[path: string, text: string]>) {
  const composed = [...notes].map(([path, text]) => ({ path, lines: splitReferenceLines(text.normalize()) }));
  return (query: string) => {
    const literal = query.normalize().replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&');
    const alike = [/['‘’‚‛]/g, /["“”„‟]/g, /[ \u00a0\u2007\u202f]/g];
    const pattern = new RegExp(
      alike.reduce((text, set) => text.replace(set, set.source), literal),
      'iu',
    );
    const places: string[] = [];
    for (const { path, lines } of composed) {
      for (let i = 0; i < lines.length; i++) if (pattern.test(lines[i])) places.push(`${path}:${i + 1}`);
    }
    return { pattern, places: places.sort() };
  };
}

/** Fails unless a search, paged to the end, gives just the plain scan's lines, each showing the match. */
export async function checkSearch(look, scan: ReturnType<typeof createReferenceScanner>, text: string) {
  const { pattern, places } = scan(text);
  const hits = await readAllResults(look, 'search', { text });
  assert.deepEqual(hits.map(({ path, line }) => `${path}:${line}`).sort(), places, JSON.stringify(text));
  for (const hit of hits) assert.match(hit.text.normalize(), pattern);
  return hits.length;
}
