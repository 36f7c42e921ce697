import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { callTable } from '#bus/features/call-table.ts';
import { DEFINITION_NAMES } from '#bus/team/definitions.ts';
import { TestEnvironment } from '../../bus/tests/support/test-environment.ts';
import { CONTRACTS } from '../src/bundle/prompt.ts';
import { createRestrictedPath, MADE_UP_KEYS, TESTED_HARNESSES } from './support/harnesses.ts';

const TEAM = `
team: saltmarsh
human: ada
projects:
  books:
    kind: library
    remote: vault
    universes: {harbor: {folders: [Harbor]}, dunes: {folders: [Dunes]}}
  app: {kind: repo, remote: app}
roles:
  bean: {definition: continuity, universes: [harbor], sends_to: [human], persona: voice.md, skills: [tides, style.md]}
  coder: {definition: coder, ask: {land: technical}, network: [registry.example], skills: [tides]}
  reviewer: {definition: reviewer}
${TESTED_HARNESSES.map((harness) => `  ${harness}: {definition: ideas, harness: ${harness}, sandbox: none}`).join('\n')}
arbiters: {technical: reviewer}
`;

test('what a role is given', async (t) => {
  const testEnv = new TestEnvironment(t);
  Object.assign(testEnv.env, MADE_UP_KEYS, { PATH: createRestrictedPath(testEnv, ['git', 'bwrap']) });
  testEnv.commit('vault', { 'Harbor/Mara.md': 'Mara', 'Dunes/Oru.md': 'Oru' });
  testEnv.commit('app', { 'README.md': 'An app.' });
  testEnv.write('voice.md', Buffer.from('\ufeffYou are dry as salt.\r\nAnd brief.\r\n', 'utf16le'));
  testEnv.write('tides/SKILL.md', 'Work out a tide with table.txt.');
  testEnv.write('tides/table.txt', 'six');
  testEnv.write('style.md', 'Use the serial comma.');
  const { human } = await testEnv.up(TEAM);
  const bundleOf = async (role) => (await testEnv.json(['bundle', role])).files;

  await t.test('the prompt has its contract, persona, skills, team-mates, and only its own universes', async () => {
    const prompt = (await testEnv.usher(['bundle', 'bean', 'prompt.md'])).stdout;
    const parts = [
      CONTRACTS.continuity.trim(),
      'dry as salt.\nAnd brief.',
      'Work out a tide',
      'serial comma',
      '`coder`',
      '`harbor`',
    ];
    for (const part of parts) assert.ok(prompt.includes(part), part);
    assert.doesNotMatch(prompt, /dunes|Your workspace/);
    assert.match((await bundleOf('reviewer'))['prompt.md'], /arbiter for `technical`/);
  });

  await t.test('a run gets the bundle that is shown, with the tools that the broker lists', async () => {
    const files = await bundleOf('bean');
    const inside = async (line) => (await testEnv.usher(['run', 'bean', '--', 'sh', '-c', line])).stdout;
    assert.equal(await inside('cat $USHER_BUNDLE/manifest.json'), files['manifest.json']);
    assert.deepEqual(JSON.parse(await inside('usher call session.describe')).tools, JSON.parse(files['tools.json']));
  });

  await t.test("a role with a shell can read its skill's other files", async () => {
    assert.equal(
      (await testEnv.usher(['run', 'coder', '--', 'sh', '-c', 'cat $USHER_SKILLS/tides/table.txt'])).stdout,
      'six',
    );
  });

  await t.test("the manifest has each file's digest, and no file has a host path or a key", async () => {
    for (const role of ['bean', 'coder', ...TESTED_HARNESSES]) {
      const { 'manifest.json': manifest, ...files } = await bundleOf(role);
      const digests = Object.entries(files).map(([name, text]) => [
        name,
        `sha256:${createHash('sha256').update(text).digest('hex')}`,
      ]);
      assert.deepEqual(JSON.parse(manifest).files, Object.fromEntries(digests));
      for (const banned of [testEnv.dir, process.cwd(), 'made-up', 'withheld'])
        assert.ok(!JSON.stringify(files).includes(banned));
    }
  });

  await t.test('`usher can` says what it may and may not do', async () => {
    const [may, mayNot] = (await testEnv.usher(['can', 'bean'])).stdout.split('It may not:');
    assert.match(may, /send mail: only to human[\s\S]*read the library: harbor in books\n/);
    assert.match(mayNot, /read the web[\s\S]*has no network/);
    assert.match(
      (await testEnv.usher(['can', 'coder'])).stdout,
      /land .*the technical arbiter approves[\s\S]*only registry\.example/,
    );
    assert.match((await testEnv.usher(['can', 'pi'])).stdout, /It has no sandbox/);
  });

  await t.test('a persona that is missing or too long refuses the team file', async () => {
    testEnv.write('long.md', 'x'.repeat(300_000));
    await assert.rejects(testEnv.up(TEAM.replace('voice.md', 'vioce.md')), /vioce\.md.*no such file/);
    await assert.rejects(testEnv.up(TEAM.replace('voice.md', 'long.md')), /long\.md.*more than/);
    assert.match((await human.call('role.bundle', { role: 'bean' })).files['prompt.md'], /dry as salt/);
  });
});

test('every definition has a contract, which names only tools that exist', () => {
  assert.deepEqual(Object.keys(CONTRACTS).sort(), [...DEFINITION_NAMES].sort());
  const named = Object.values(CONTRACTS).flatMap((contract) => contract.match(/(?<=`)[a-z]+_[a-z_]+(?=`)/g) ?? []);
  assert.ok(named.length > 0);
  assert.deepEqual(
    named.filter((tool) => !callTable.find(tool)),
    [],
  );
});
