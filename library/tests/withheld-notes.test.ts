import assert from 'node:assert/strict';
import { cpSync, mkdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { expectRefusal } from '../../bus/tests/support/test-environment.ts';
import { buildLibraryTeamFile, findAllPaths, startLibraryTeam } from './support/library-team.ts';

const listServed = async (look) => (await findAllPaths(look, { query: '' })).sort();
const parseAccept = ({ message }) => ({ accept: /--accept (\w+)/.exec(message)[1] });
const movePath = (testEnv, from, to) => renameSync(join(testEnv.dir, from), join(testEnv.dir, to));
const SOURCES = { folder: {}, remote: { remote: 'vault' } };

describe('an entry of `exclude`', () => {
  const FILES = { 'a.md': 'open', 'Notes/Diary/May/1.md': 'one', 'Notes/Diary/2.md': 'two' };

  test('excludes its notes as a pattern, with backslashes, or with stray spaces', async (t) => {
    const entries = {
      'Star/*': 'Star/Deep/n.md',
      'Globstar/**': 'Globstar/n.md',
      'Book\\Sub': 'Book/Sub/n.md',
      'Spaced ': 'Spaced/n.md',
      '**/*.secret.md': 'Book/End.SECRET.md',
      '*.draft': 'Book/End.draft.md',
      '[Old] Diary (2019)/*': '[Old] Diary (2019)/n.md',
      '{Red,Blue}': 'Blue/n.md',
    };
    const files = Object.fromEntries(Object.values(entries).map((path) => [path, path]));
    const { look, status } = await startLibraryTeam(
      t,
      { ...files, 'Book/a.md': 'open' },
      { exclude: Object.keys(entries) },
    );
    assert.deepEqual(await listServed(look), ['Book/a.md']);
    assert.deepEqual((await status()).unserved, { excluded: 8 });
  });

  test('that names nothing keeps the library from being served, and gives the nearest path', async (t) => {
    const { testEnv, status } = await startLibraryTeam(t, FILES, { exclude: ['Diary'] });
    const absolute = join(testEnv.dir, 'vault/Notes/Diary');
    for (const entry of ['Diary', absolute, `${absolute}/**`, 'Diary/*', 'Notes/Dairy/**', '**/Dairy/**']) {
      await testEnv.apply(buildLibraryTeamFile({ folder: 'vault', exclude: [entry] }), 'usher.yaml');
      const { served, last_error } = await status();
      assert.equal(served, null, entry);
      assert.deepEqual([last_error.reason, last_error.entries[0].nearest], ['exclude-unmatched', 'Notes/Diary'], entry);
    }
    await testEnv.apply(buildLibraryTeamFile({ folder: 'vault', exclude: ['“**/2.md”'] }), 'usher.yaml');
    assert.equal((await status()).served, null);
  });

  test('is checked with a hidden name in a wrong prefix, and with a typo beside a wildcard', async (t) => {
    const { testEnv, status } = await startLibraryTeam(t, FILES);
    const hiddenPrefixes = ['/home/ada/.sync/vault/Notes/Diary', '~/.sync/vault/Notes/Diary/**', '.\\Diary'];
    for (const entry of [...hiddenPrefixes, 'Notes/Dairy*', '*/Dairy/*', 'Dairy*']) {
      await testEnv.apply(buildLibraryTeamFile({ folder: 'vault', exclude: [entry] }), 'usher.yaml');
      const { served, last_error } = await status();
      assert.equal(served, null, entry);
      assert.deepEqual([last_error.reason, last_error.entries[0].nearest], ['exclude-unmatched', 'Notes/Diary'], entry);
    }
    const exclude = ['Notes/.drafts', '**/.trash/**', '.obsidian/plugins', '*/Diary/*.txt', 'Old*'];
    await testEnv.apply(buildLibraryTeamFile({ folder: 'vault', exclude }), 'usher.yaml');
    assert.equal((await status()).last_error, null);
  });

  test('may name a directory without notes, or be a pattern that matches nothing yet', async (t) => {
    const { testEnv, look, status } = await startLibraryTeam(t, { 'a.md': 'open', 'Scans/passport.png': 'image' });
    mkdirSync(join(testEnv.dir, 'vault/Empty'));
    await testEnv.apply(
      buildLibraryTeamFile({ folder: 'vault', exclude: ['Empty', 'Scans', '.trash', '*.secret.md'] }),
      'usher.yaml',
    );
    const { last_error, problems } = await status();
    assert.deepEqual([last_error, problems.map(({ path }) => path)], [null, ['*.secret.md']]);
    assert.deepEqual(await listServed(look), ['a.md']);
  });
});

describe('a withheld directory under another path', () => {
  const createFiles = (name) => ({ 'a.md': 'open', [`${name}/one.md`]: 'first', [`${name}/two.md`]: 'second' });
  const CHANGES = {
    copied: (testEnv, name) =>
      cpSync(join(testEnv.dir, 'vault', name), join(testEnv.dir, 'vault/Old'), { recursive: true }),
    'renamed and replaced': (testEnv, name) => {
      movePath(testEnv, `vault/${name}`, 'vault/Old');
      testEnv.write(`vault/${name}/new.md`, 'third');
    },
    'renamed, edited and replaced': (testEnv, name) => {
      CHANGES['renamed and replaced'](testEnv, name);
      for (const note of ['one', 'two']) testEnv.write(`vault/Old/${note}.md`, `${note}, edited`);
    },
  };
  for (const [change, applyChange] of Object.entries(CHANGES)) {
    test(`an excluded or private directory that is ${change} is held until the human accepts`, async (t) => {
      for (const [name, exclude] of [
        ['Diary', ['Diary']],
        ['Private', []],
      ]) {
        const { testEnv, look, sync } = await startLibraryTeam(t, createFiles(name), { exclude });
        applyChange(testEnv, name);
        const refusal = await expectRefusal(sync());
        assert.match(refusal.message, /looks like a renamed or copied/);
        assert.deepEqual(await listServed(look), ['a.md']);
        await sync(parseAccept(refusal));
        testEnv.write('vault/b.md', 'later');
        await sync();
        assert.equal((await listServed(look)).length, 4);
      }
    });
  }

  test("is held when the library's source changes with it", async (t) => {
    const { testEnv, status } = await startLibraryTeam(t, createFiles('Diary'), { exclude: ['Diary'] });
    CHANGES['renamed and replaced'](testEnv, 'Diary');
    movePath(testEnv, 'vault', 'moved');
    testEnv.commit('moved', { 'b.md': 'open too' });
    for (const source of [{ folder: 'moved' }, { remote: 'moved' }]) {
      await testEnv.apply(buildLibraryTeamFile({ ...source, exclude: ['Diary'] }), 'usher.yaml');
      const { served, last_error } = await status();
      assert.deepEqual([served, last_error?.reason], [null, 'withheld-notes-moved']);
    }
  });

  test('is held when it arrives a sync after the old one has gone, and after a restart', async (t) => {
    const { testEnv, sync } = await startLibraryTeam(t, createFiles('Private'));
    movePath(testEnv, 'vault/Private', 'away');
    await sync();
    await testEnv.stop();
    movePath(testEnv, 'away', 'vault/Journal');
    const { human } = await testEnv.up(buildLibraryTeamFile({ folder: 'vault' }));
    assert.match((await expectRefusal(human.call('library.sync'))).message, /"Journal\/one.md" looks like/);
  });

  test('is not held when it stays withheld, and an unrelated new note has the name of one of its notes', async (t) => {
    const { testEnv, look, sync } = await startLibraryTeam(t, createFiles('Private/Old'));
    movePath(testEnv, 'vault/Private/Old', 'vault/Private/2026');
    testEnv.write('vault/Book 2/one.md', 'unrelated');
    await sync();
    assert.deepEqual(await listServed(look), ['Book 2/one.md', 'a.md']);
  });

  test('a copy of an excluded note is held, but a note that is moved to a served directory is served', async (t) => {
    const { testEnv, look, sync } = await startLibraryTeam(
      t,
      { ...createFiles('Diary'), 'End.md': 'end' },
      { exclude: ['Diary', 'End'] },
    );
    testEnv.write('vault/End 1.md', 'end');
    assert.match((await expectRefusal(sync())).message, /"End 1.md" looks like a renamed or copied "End.md"/);
    rmSync(join(testEnv.dir, 'vault/End 1.md'));
    movePath(testEnv, 'vault/Diary/one.md', 'vault/one.md');
    await sync();
    assert.deepEqual(await listServed(look), ['a.md', 'one.md']);
  });

  for (const [kind, source] of Object.entries(SOURCES)) {
    test(`a note that is marked private while its ${kind} is held stops being served`, async (t) => {
      const { testEnv, look, sync } = await startLibraryTeam(
        t,
        { ...createFiles('Diary'), 'b.md': 'b' },
        { ...source, exclude: ['Diary'] },
      );
      const saveFiles = (files) => {
        if (kind === 'remote') testEnv.commit('vault', files);
        else for (const [path, text] of Object.entries(files)) testEnv.write(`vault/${path}`, text);
      };
      saveFiles({ 'Copy/one.md': 'first', 'b.md': 'b #private' });
      await expectRefusal(sync());
      assert.deepEqual(await listServed(look), ['a.md']);
      saveFiles({ 'b.md': 'b' });
      await sync(parseAccept(await expectRefusal(sync())));
      assert.deepEqual(await listServed(look), ['Copy/one.md', 'a.md', 'b.md']);
    });
  }
});

describe('the defaults', () => {
  const MARKED = '---\nprivate: true\n---\nsecret\n';
  const PRIVATE = {
    'Private/n.md': 'secret',
    'Book/90 private/Cast/n.md': 'secret',
    'Private notes/n.md': 'secret',
    'Private 1/o.md': 'secret',
    'Private (keep out)/p.md': 'secret',
    'property.md': MARKED,
    'crlf-bom.md': `\ufeff${MARKED.replaceAll('\n', '\r\n')}`,
    'utf-16.md': Buffer.from(`\ufeff${MARKED}`, 'utf16le'),
    'utf-16-no-bom.md': Buffer.from(MARKED, 'utf16le').swap16(),
    'yes.md': '---\n"Private" : Yes # keep\n---\nsecret',
    'next-line.md': '---\nprivate:\n  - true\n---\nsecret',
    'broken.md': '---\ncast: [[A]], [[B]]\n\t: "\nprivate:true\nsecret',
    'tag-flow.md': '---\ntags: [draft, "#Private"]\n---\nsecret',
    'tag-block.md': '---\ntags:\n- draft\n- private/family\ntitle: x\n---\nsecret',
    'inline.md': '```\ncode\n```\nsecret #private.',
    'unclosed-fence.md': '```\nsecret #private',
    'long.md': `---\n${'key: value\n'.repeat(30_000)}tags: private\n---\nsecret`,
    'no-fence.md': 'Title\nprivate: true\nsecret',
    'dataview.md': 'secret [private:: true]',
    'Chats/saved.md': '---\ntags:\n  - copilot-conversation\n---\nsecret',
  };
  const OTHERS = {
    '.obsidian/app.json': JSON.stringify({ userIgnoreFilters: ['Archive/', '/\\.wip\\.md$/', '/(/'] }),
    'Archive/n.md': 'secret',
    'Book/n.WIP.md': 'secret',
    'copilot/copilot-conversations/n.md': 'secret',
    'copilot/memory/Recent Conversations.md': 'secret',
    'smart-chats/n.md': 'secret',
    '01 Hive.sync-conflict-20270105-101010-ABCDEFG.md': 'secret',
    "02 Swarm (Ada's conflicted copy 2027-01-05).md": 'secret',
  };
  const SERVED = {
    'Private Ryan/n.md': 'open',
    'Chapter 3 (Conflict).md': 'open',
    'Archived.md': 'open',
    'false.md': '---\nprivate: false\ntags: [private-eye]\ntitle: A private war\n---\nopen',
    'blank.md': '---\nprivate:\ntitle: x\n---\nopen',
    'links.md':
      '# Private\n[[property]] [[#Private]] [a](#private) x.test/#private `#private` #privateer\n```js\n#private\n```\n',
  };

  for (const [kind, source] of Object.entries(SOURCES)) {
    test(`withhold what is private by every sign in a ${kind}, from every lookup`, async (t) => {
      const universes = { main: { folders: ['.'], types: { character: ['Book/90 private/Cast'] } } };
      const { look, status } = await startLibraryTeam(
        t,
        { ...PRIVATE, ...OTHERS, ...SERVED },
        { ...source, universes },
      );
      assert.deepEqual(await listServed(look), Object.keys(SERVED).sort());
      assert.deepEqual((await look('search', { text: 'secret' })).results, []);
      assert.equal(await look('get', { path: 'property.md' }), null);
      assert.deepEqual((await look('get', { path: 'links.md' })).links_out, []);
      const { counts, types } = await look('universe');
      assert.deepEqual([counts.canon, types.character ?? []], [6, []]);
      const { unserved, problems } = await status();
      assert.deepEqual([unserved, problems], [{ private: 20, ignored: 2, chat: 3, conflict: 2 }, []]);
    });
  }

  test('follow an edit of a note or of the settings', async (t) => {
    const { testEnv, look, sync } = await startLibraryTeam(t, {
      'a.md': 'a',
      'b.md': MARKED,
      'c.md': 'c',
      '.obsidian/app.json': '{}',
    });
    testEnv.write('vault/a.md', 'a #private');
    testEnv.write('vault/b.md', 'b');
    await sync();
    assert.deepEqual(await listServed(look), ['b.md', 'c.md']);
    testEnv.write('vault/.obsidian/app.json', '{"userIgnoreFilters": ["c.md"]}');
    await sync();
    assert.deepEqual(await listServed(look), ['b.md']);
    for (const settings of ['{"userIgnoreFilters": ["c.md"', '{"userIgnoreFilters": ["c.md", "/^(.*.*)*x$/"]}']) {
      testEnv.write('vault/.obsidian/app.json', settings);
      testEnv.write(`vault/${'n'.repeat(60)}.md`, 'n');
      assert.match((await expectRefusal(sync())).message, /"Excluded files" .* cannot be applied/);
      assert.deepEqual(await listServed(look), ['b.md']);
    }
  });

  test('use the settings of a vault around the library, behind a symbolic link too', async (t) => {
    const { testEnv, look } = await startLibraryTeam(t, { 'Book/a.md': 'a', 'Book/Cut/b.md': 'b' });
    testEnv.write('settings/app.json', '{"userIgnoreFilters": ["Book/Cut/"]}');
    symlinkSync(join(testEnv.dir, 'settings'), join(testEnv.dir, 'vault/.obsidian'));
    await testEnv.apply(buildLibraryTeamFile({ folder: 'vault/Book' }), 'usher.yaml');
    assert.deepEqual(await listServed(look), ['a.md']);
  });

  test('yield to `include`, except for `exclude` and for what is marked further down', async (t) => {
    const files = {
      'Private/n.md': 'n',
      'Private/Maps/a.md': 'a',
      'Private/Maps/b.md': MARKED,
      'Private/Maps/c.md': 'c',
      'd.md': MARKED,
    };
    const { testEnv, look } = await startLibraryTeam(t, files);
    assert.deepEqual(await listServed(look), []);
    await testEnv.apply(
      buildLibraryTeamFile({ folder: 'vault', include: ['Private/Maps', 'd.md'], exclude: ['**/c.md'] }),
      'usher.yaml',
    );
    assert.deepEqual(await listServed(look), ['Private/Maps/a.md', 'd.md']);
  });
});
