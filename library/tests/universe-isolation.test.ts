import assert from 'node:assert/strict';
import { renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import fc from 'fast-check';
import { expectRefusal } from '../../bus/tests/support/test-environment.ts';
import { buildLibraryTeamFile, findAllPaths, startLibraryTeam } from './support/library-team.ts';

const DIRECTORIES = ['Book 1', 'Book 10', 'book 1', 'Book 1/Deep', 'Book 1/Deep/Deeper', 'Shared', 'Shared/Book 1'];
const NAMES = ['Wren', 'Osric', '1 Rain', '2 Sun', 'Index'];
const WORDS = ['tide', 'Wren', '潮', 'clock'];

const directory = fc
  .tuple(fc.constantFrom(...DIRECTORIES), fc.constantFrom('', '/Chapters', '/Cast'))
  .map((parts) => parts.join(''));
const name = fc.constantFrom(...NAMES);
const piece = fc.oneof(
  fc.constantFrom(...WORDS),
  name.map((one) => `[[${one}]]`),
  fc.tuple(fc.constantFrom('', '../', '../../', '/'), directory, name).map(([up, at, one]) => `[[${up}${at}/${one}]]`),
);
const head = fc.oneof(
  fc.constant(''),
  name.map((one) => `---\naliases: [${one}]\ntype: place\n---\n`),
  fc
    .constantFrom('/', 'Deep', '../Book 10')
    .map((at) => `---\nlongform: {sceneFolder: ${at}, scenes: [${NAMES}]}\n---\n`),
);
const note = fc.tuple(directory, name, head, fc.array(piece, { maxLength: 5 }));
const vault = fc
  .array(note, { minLength: 25, maxLength: 50 })
  .map((all) => all.map(([at, one, front, body]) => [`${at}/${one}.md`, front + body.join('\n')]));
const owners = fc.array(fc.constantFrom('ours', 'theirs', 'nobody'), { minLength: 7, maxLength: 7 });

/** Everything that can be asked of our universe, with the answers or refusals. */
async function interrogate(look, paths: string[]) {
  const books = [...DIRECTORIES, '.'];
  const asks = [
    ['universe', {}],
    ...paths.flatMap((path) => [path, path.toUpperCase(), `Book 1/../${path}`]).map((path) => ['get', { path }]),
    ...books.map((book) => ['universe', { book }]),
    ...['canon', 'playground'].flatMap((scope) => [
      ...['', ...NAMES].map((query) => ['find', { query, scope }]),
      ...[...WORDS, '[', 'e'].map((text) => ['search', { text, scope }]),
      ...books.flatMap((book) => [1, 'Wren', 'x'].map((chapter) => ['manuscript', { book, chapter, scope }])),
    ]),
  ];
  const answers = [];
  for (const [lookup, args] of asks) {
    const answer = await look(lookup, { universe: 'ours', ...args }).catch((error) => error.toJSON());
    answers.push([lookup, args, answer && { ...answer, commit: undefined }]);
  }
  return answers;
}

test("a universe's replies are the same whatever the rest of the library holds", async (t) => {
  const { testEnv, look, sync } = await startLibraryTeam(t, { 'a.md': '' });
  let served = 0;
  const isSealed = async (notes, otherNotes, drawn, [chapters, cast, playground]) => {
    const owner = new Map(
      DIRECTORIES.map((at, i) => [at, ['ours', 'theirs'][i] ?? drawn[i]]).filter(([, who]) => who !== 'nobody'),
    );
    const ownerOf = (path) =>
      owner.get(
        [...owner.keys()]
          .filter((at) => path.startsWith(`${at}/`))
          .sort()
          .at(-1),
      );
    const directoriesOf = (who) => DIRECTORIES.filter((at) => owner.get(at) === who);
    // Our mapping points wherever it likes, into their folders too.
    const ours = {
      folders: directoriesOf('ours'),
      books: { 'Book 1': chapters, Shared: 'Shared' },
      types: { character: [cast] },
    };
    const trials = ownerOf(`${playground}/`) ? [playground] : [];
    const universes = {
      ours: drawn[0] === 'ours' ? { folders: ours.folders } : { ...ours, playground: trials },
      theirs: { folders: directoriesOf('theirs') },
    };
    const kept = [...DIRECTORIES.map((at) => [`${at}/Keep.md`, 'tide']), ...notes];
    const isOurs = ([path]) => ownerOf(path) === 'ours';
    const changed = [
      ...kept.filter((one) => isOurs(one) || one[0].endsWith('Keep.md')),
      ...otherNotes.filter((one) => !isOurs(one)),
    ];
    const paths = [...new Set([...kept, ...changed].map(([path]) => path))];

    const answers = [];
    for (const files of [kept, changed]) {
      rmSync(join(testEnv.dir, 'vault'), { recursive: true });
      for (const [path, text] of files) testEnv.write(join('vault', path), text);
      await testEnv.apply(buildLibraryTeamFile({ folder: 'vault', universes }), 'usher.yaml');
      await sync();
      answers.push(await interrogate(look, paths));
    }
    assert.deepEqual(answers[0], answers[1]);
    const shown = new Set(JSON.stringify(answers[0].map(([, , answer]) => answer)).match(/(?<="path":")[^"]*/g));
    assert.deepEqual(shown, new Set(kept.filter(isOurs).map(([path]) => path)));
    served += shown.size;
  };
  const property = fc.asyncProperty(vault, vault, owners, fc.tuple(directory, directory, directory), isSealed);
  await fc.assert(property, { seed: 1, numRuns: 8, endOnFailure: true });
  assert.ok(served > 40);
});

const NESTED = { open: { folders: ['.'] }, closed: { folders: ['Drafts/Secret'] } };

test("a commit in which a nested universe's folder is gone is not served until the mapping is mended", async (t) => {
  const { testEnv, look, sync, status } = await startLibraryTeam(
    t,
    { 'a.md': '', 'Drafts/Secret/plot.md': '' },
    { universes: NESTED },
  );
  renameSync(join(testEnv.dir, 'vault/Drafts/Secret'), join(testEnv.dir, 'vault/Drafts/Secrets'));
  assert.match((await expectRefusal(sync())).message, /nearest is "Drafts\/Secrets"/);
  assert.deepEqual(await findAllPaths(look, { universe: 'open', query: '' }), ['a.md']);

  await testEnv.apply(
    buildLibraryTeamFile({ folder: 'vault', universes: { ...NESTED, closed: { folders: ['Drafts/Secrets'] } } }),
    'usher.yaml',
  );
  assert.equal((await status()).last_error, null);
  assert.deepEqual(await findAllPaths(look, { universe: 'closed', query: '' }), ['Drafts/Secrets/plot.md']);
});

test("a role is told of its own universes only, and another's is as one that doesn't exist", async (t) => {
  const { testEnv, agent, human } = await startLibraryTeam(t, { 'a.md': '', 'Drafts/Secret/plot.md': '' });
  const narrow = { definition: 'ideas', sandbox: 'none', universes: ['open'] };
  await testEnv.apply(buildLibraryTeamFile({ folder: 'vault', universes: NESTED }, { narrow }), 'usher.yaml');
  const reader = await agent('narrow');
  const tools = JSON.stringify((await reader.call('session.describe')).tools);
  assert.match(tools, /Universes: open\./);
  assert.doesNotMatch(tools, /closed/);

  const args = { universe: 'closed', query: '' };
  for (const asked of [
    () => reader.call('library.find', args),
    () => human.call('library.preview', { lookup: 'find', role: 'narrow', args }),
  ]) {
    const { code, valid } = await expectRefusal(asked());
    assert.deepEqual([code, valid], ['query-argument-invalid', ['open']]);
  }
});
