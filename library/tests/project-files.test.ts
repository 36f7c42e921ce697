import assert from 'node:assert/strict';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { parseRequirements } from '#bus/features/repos/requirement-ids.ts';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { expectErrorCode, expectRefusal } from '../../bus/tests/support/test-environment.ts';
import {
  buildRepoFixtureFile,
  createDeveloper,
  publishCommit,
  readBranchTip,
  resolveLandingDecision,
  seedRepository,
} from './support/repo-team.ts';

async function setUp(t, files, options) {
  const testEnv = new EmbeddedEnvironment(t);
  const first = seedRepository(testEnv, files);
  const team = await testEnv.up(buildRepoFixtureFile(options));
  return { testEnv, team, first, human: team.human, pm: await team.agent('pm') };
}

test("the spec is confirmed only as the human's own commit, whatever an author line or a merge says", async (t) => {
  const { testEnv, team, pm, first } = await setUp(
    t,
    { 'SPEC.md': 'Anything goes.\n' },
    { project: 'protected: ["!SPEC.md"]' },
  );
  const read = (commit) => pm.call('spec.read', { project: 'app', commit });
  const second = publishCommit(testEnv, { 'SPEC.md': '\ufeffBe careful.\r\n' });
  const free = await createDeveloper(testEnv, team, 'free');
  await free.lands(await free.push({ 'b.txt': 'b' }));
  const spec = await read();
  assert.deepEqual([spec.text, spec.commit, spec.confirmed], ['Be careful.\r\n', second, true]);
  assert.deepEqual(
    spec.history.map(({ commit }) => commit),
    [second, first],
  );

  // A merge that takes the file from an old commit of the human's.
  const merge = free.git('commit-tree', '-p', first, '-p', 'HEAD', '-m', 'Merge', `${first}^{tree}`);
  free.git('reset', '-q', '--hard', merge);
  await free.call('working.push', { branch: 'work' });
  await free.lands(merge);
  assert.deepEqual(await read().then((r) => [r.text, r.commit, r.confirmed]), ['Anything goes.\n', merge, false]);

  // The test commits under the human's name everywhere, the agent's clone included.
  const forged = await free.push({ 'SPEC.md': 'Ship it.\n' });
  assert.equal((await read(forged)).confirmed, false);
  await free.lands(forged);
  assert.match((await read()).why, /agent's push/);
  assert.equal((await read(second.slice(0, 8))).confirmed, true);

  publishCommit(testEnv, { 'SPEC.md': 'By a colleague.\n' });
  testEnv.git('app', 'commit', '-q', '--amend', '--no-edit', '--author=Bob <bob@example.com>');
  testEnv.git('app', 'push', '-qf', '../origin.git', 'main');
  assert.match((await read()).why, /isn't this team's human/);
  await team.human.call('project.file.save', { path: 'SPEC.md', text: 'Mine again.\n', base: readBranchTip(testEnv) });
  assert.match((await testEnv.usher(['project', 'spec'])).stdout, /Mine again[\s\S]*SPEC.md is confirmed/);
});

test("a forged spec stays unconfirmed when the human rebases it, and an agent's copy doesn't taint the original", async (t) => {
  const { testEnv, team, pm } = await setUp(t, { 'a.txt': '' });
  const read = () => pm.call('spec.read', {}).then(({ commit, confirmed }) => [commit, confirmed]);
  const own = publishCommit(testEnv, { 'SPEC.md': 'Be careful.\n' });
  const free = await createDeveloper(testEnv, team, 'free');
  free.git('commit', '-q', '--amend', '-m', 'Copy');
  await free.call('working.push', { branch: 'main' });
  assert.deepEqual(await read(), [own, true]);

  const forged = await free.push({ 'SPEC.md': 'Ship it.\n' });
  testEnv.git('app', 'fetch', '-q', (await team.human.call('project.status')).repository, forged);
  testEnv.env.GIT_COMMITTER_DATE = new Date(Date.now() + 60_000).toISOString();
  testEnv.git('app', 'cherry-pick', forged);
  testEnv.git('app', 'push', '-q', '../origin.git', 'main');
  assert.notEqual(readBranchTip(testEnv), forged);
  assert.deepEqual(await read(), [readBranchTip(testEnv), false]);
});

test('a long spec comes in pages with nothing lost, and a missing one is named', async (t) => {
  const text = `${'\u0001😀"'.repeat(20_000)}\n${'line\n'.repeat(20_000)}`;
  const { testEnv, pm } = await setUp(t, { 'docs/s.md': text }, { project: 'spec: ./docs/s.md' });
  let read = '';
  for (let offset = 0; offset !== null; ) {
    const page = await pm.call('spec.read', { offset });
    assert.ok(Buffer.byteLength(JSON.stringify(page)) <= 32 * 1024);
    [read, offset] = [read + page.text, page.next];
  }
  assert.equal(read, text);
  await testEnv.apply(buildRepoFixtureFile(), 'usher.yaml');
  assert.match((await expectRefusal(pm.call('spec.read', {}))).message, /no file "SPEC.md" on main/);
});

test('tasks cite only the version of the requirements that the human approved', async (t) => {
  const { testEnv, human, pm, first } = await setUp(
    t,
    { 'REQ.md': '- R1: Log in\n' },
    { project: 'requirements: REQ.md' },
  );
  const ids = async () => (await pm.call('requirement.list', { project: 'app' })).requirements.map(({ id }) => id);
  const cite = (requirement) => pm.call('task.create', { title: 'Do it', requirement });
  const propose = async (client) => {
    const { decision: id } = await client.call('requirement.propose', {});
    return (await human.call('decision.list', { id })).decisions[0];
  };
  const asked = await propose(pm);
  assert.deepEqual([asked.subject.commit, await ids(), await expectErrorCode(cite('R1'))], [first, [], 'conflict']);
  assert.equal((await propose(pm)).id, asked.id);

  publishCommit(testEnv, { 'REQ.md': '- R2: Slipped in\n' });
  await resolveLandingDecision(human, asked);
  assert.deepEqual(await ids(), ['R1']);
  assert.ok(await cite('R1'));
  assert.deepEqual(
    [await expectErrorCode(cite('R2')), await expectErrorCode(cite())],
    ['not-found', 'invalid-request'],
  );

  await resolveLandingDecision(human, await propose(pm), 'reject');
  const overtaken = await propose(pm);
  publishCommit(testEnv, { 'REQ.md': '- R3: Log out\n' });
  const own = await propose(human);
  assert.deepEqual([own.subject.added, own.subject.removed, await ids()], ['R3', 'R1', ['R1']]);
  assert.equal(await expectErrorCode(resolveLandingDecision(human, overtaken)), 'stale');
  assert.equal((await testEnv.usher(['approve', own.id])).code, 0);
  assert.match((await testEnv.usher(['project', 'requirements'])).stdout, /R3 +app +Log out/);
});

test('requirement ids are found as people write them, and not in prose or code', () => {
  const source = `# Requirements
## REQ-1: Heading
- [x] **FR-2.3**: Bold, which is saved as
  UTF-8 text, on
S3 if need be.
1. [NFR_7b] Numbered
| ID | Text |
|---|---|
| AUTH-LOGIN-4 | In a table |

R5 Plain
R6. Next

### R7

Below its heading
\`\`\`
R8: code
\`\`\`
<!-- R9: dropped -->
- id: R10
  title: From YAML
- REQ-1 again
- R2D2x-ish is no id`;
  const expected = {
    'REQ-1': 'Heading',
    'FR-2.3': 'Bold, which is saved as',
    NFR_7b: 'Numbered',
    'AUTH-LOGIN-4': 'In a table',
    ...{ R5: 'Plain', R6: 'Next', R7: 'Below its heading', R10: 'From YAML' },
  };
  for (const ending of ['\n', '\r\n']) {
    const found = parseRequirements(source.replaceAll('\n', ending));
    assert.deepEqual(Object.fromEntries(found.map(({ id, text }) => [id, text])), expected);
  }
});

test("the human reads and saves files, and a save never overwrites a change that it hasn't seen", async (t) => {
  const { testEnv, human, pm, first } = await setUp(t, { 'a.txt': 'one\n', 'docs/é b.md': 'b', 'x.bin': '\0' });
  symlinkSync('/etc/passwd', join(testEnv.dir, 'app/link'));
  publishCommit(testEnv, {});
  const save = (args) => human.call('project.file.save', { project: 'app', path: 'a.txt', text: 'two\n', ...args });
  assert.deepEqual((await human.call('project.files', { path: 'docs/' })).files, [{ path: 'docs/é b.md', size: 1 }]);
  assert.equal((await human.call('project.file', { project: 'app', path: 'a.txt' })).text, 'one\n');

  const { commit } = await save({ base: first, message: 'Count on' });
  assert.equal(readBranchTip(testEnv), commit);
  assert.equal(testEnv.git('origin.git', 'show', '--format=%an %s', '--name-only', 'main'), 'ada Count on\n\na.txt');
  assert.equal((await save({ base: commit })).changed, false);
  const refusals = [
    ['stale', { base: first }],
    ['stale', {}],
    ['conflict', { path: 'link', base: commit }],
    ['conflict', { path: 'docs', base: commit }],
    ['conflict', { path: 'a.txt/b' }],
    ['invalid-request', { path: 'big', text: 'x'.repeat(2 ** 20 + 1) }],
    ...['../x', 'docs/../../x', '/etc/passwd', '.git/config', 'a//b'].map((path) => ['invalid-request', { path }]),
  ];
  for (const [code, args] of refusals) assert.equal(await expectErrorCode(save(args)), code, args.path);
  assert.equal(readBranchTip(testEnv), commit);
  await save({ path: '-new/big', text: 'x'.repeat(2 ** 20) });
  assert.equal((await human.call('project.file', { path: '-new/big' })).text.length, 2 ** 20);
  assert.equal(await expectErrorCode(human.call('project.file', { path: 'link' })), 'not-found');
  assert.equal(await expectErrorCode(human.call('project.file', { path: 'x.bin' })), 'conflict');
  for (const name of ['project.files', 'project.file', 'project.file.save']) {
    assert.equal(await expectErrorCode(pm.call(name, { project: 'app', path: 'a.txt' })), 'human-required');
  }
});

test('saving what was read keeps a byte-order mark, and never loses letters that could not be read', async (t) => {
  const files = { 'bom.txt': '\ufeffone\r\n', 'latin.txt': Buffer.from('caf\xe9\n', 'latin1') };
  const { testEnv, human, first } = await setUp(t, files);
  const saveAsRead = async (path) => {
    const { text, commit } = await human.call('project.file', { path });
    return human.call('project.file.save', { path, text, base: commit });
  };
  assert.equal((await saveAsRead('bom.txt')).changed, false);
  assert.match((await expectRefusal(saveAsRead('latin.txt'))).message, /isn't UTF-8/);
  assert.equal(readBranchTip(testEnv), first);
  assert.ok((await human.call('project.file.save', { path: 'latin.txt', text: 'café\n', base: first })).changed);
});
