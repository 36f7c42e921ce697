import assert from 'node:assert/strict';
import { basename } from 'node:path';
import { test } from 'node:test';
import { expectErrorCode, TestEnvironment } from './support/test-environment.ts';

const SECRET = 'made-up-value-0123';
const createTeamFile = (fields = {}) =>
  JSON.stringify({ team: 'one', roles: { bot: { can: ['send', 'shell'], sandbox: 'none' } }, ...fields }, null, 1);
const sendText = (team, text) => team.human.call('message.send', { to: 'bot', text });

test("a remote's user name passes the secret filter, and a token in its position does not", async (t) => {
  const testEnv = new TestEnvironment(t);
  const userNames = ['janesmith', 'jane.smith@example.com', 'contoso-engineering-2024', 'x-access-token'];
  const tokens = ['ghp_madeUp', '0a1b2c3d4e'.repeat(4), 'glpat-made-up-made-up-made-up', 'q7Xk-2mPz_9rTw4b'];
  const userInfos = [...userNames, ...tokens].map(encodeURIComponent);
  userInfos.push('ghp_besidePassword:x-oauth-basic', 'johnsmith:made-up-password');
  const projects = userInfos.map((userInfo, index) => [
    `app${index}`,
    { kind: 'repo', remote: `https://${userInfo}@git.invalid/app.git` },
  ]);
  const control = await testEnv.up(createTeamFile()).then(() => testEnv.connect(`${testEnv.home}/run/control/sock`));
  const place = { file: `${testEnv.dir}/usher.yaml`, home: testEnv.env.HOME, login: 'ada' };
  const source = createTeamFile({ projects: Object.fromEntries(projects) });
  const { socket } = await control.call('team.apply', { source, place, env: testEnv.env });
  const team = { human: await testEnv.connect(socket) };
  for (const text of [...userNames, 'johnsmith', 'x-oauth-basic']) await sendText(team, text);
  for (const text of [...tokens, 'ghp_besidePassword', 'made-up-password']) {
    assert.equal(await expectErrorCode(sendText(team, text)), 'secret-detected', text);
  }
});

test('socket paths and launch plans are not filtered', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.env.DIRECTORY_NAME = basename(testEnv.dir);
  const keyFile = testEnv.write('key', 'made-up-file-key');
  const roles = { bot: { can: ['shell'], sandbox: 'none' }, keyed: { can: [], harness: 'pi', key_file: 'key' } };
  const team = await testEnv.up(createTeamFile({ secrets: ['DIRECTORY_NAME'], roles }));
  for (const call of ['harness.list', 'team.status']) {
    assert.equal((await team.human.call(call)).harnesses[0].credential, `the file ${keyFile}`);
  }
  assert.ok((await team.human.call('workspace.prepare', { address: 'bot' })).workspace.startsWith(testEnv.home));
  assert.equal(await expectErrorCode(sendText(team, testEnv.dir)), 'secret-detected');
  const { socket } = await team.human.call('handle.new', { kind: 'reader' });
  assert.ok(socket.startsWith(testEnv.home), socket);
  assert.equal((await team.human.call('handle.list')).handles[0].socket, socket);
  const { code, stdout, stderr } = await testEnv.usher(['run', 'bot', '--', 'echo', 'started']);
  assert.deepEqual([code, stdout], [0, 'started\n'], stderr);
});

test("`up` refuses a file whose project's `env` contains a secret, and names the line and the variable", async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.env.DEPLOY_TOKEN = SECRET;
  testEnv.commit('app', { 'a.txt': 'a' });
  const projects = { app: { kind: 'repo', remote: 'app', env: { URL: `db://${SECRET}/x` } } };
  const team = await testEnv.up(createTeamFile());
  testEnv.write('usher.yaml', createTeamFile({ projects, secrets: ['DEPLOY_TOKEN'] }));
  const { code, stderr } = await testEnv.usher(['up']);
  assert.equal(code, 3);
  assert.match(stderr, /usher\.yaml:\d+: projects\.app\.env\.URL: .*DEPLOY_TOKEN.*agents can read it/);
  assert.ok(!stderr.includes(SECRET));
  await sendText(team, SECRET);
});

test('a refused team file leaves nothing in the secret filter', async (t) => {
  const testEnv = new TestEnvironment(t);
  const team = await testEnv.up(createTeamFile());
  testEnv.env.DEPLOY_TOKEN = SECRET;
  testEnv.write('key', 'made-up-file-key');
  const roles = { bot: { can: [], harness: 'pi', key_file: 'key', persona: 'missing.md' } };
  testEnv.write('usher.yaml', createTeamFile({ secrets: ['DEPLOY_TOKEN'], roles }));
  assert.match((await testEnv.usher(['up'])).stderr, /missing\.md/);
  await sendText(team, `${SECRET} made-up-file-key`);
});

test('a value stays filtered until its variable is removed from `secrets`', async (t) => {
  const testEnv = new TestEnvironment(t);
  testEnv.env.DEPLOY_TOKEN = SECRET;
  const team = await testEnv.up(createTeamFile({ secrets: ['DEPLOY_TOKEN'] }));
  testEnv.env.DEPLOY_TOKEN = 'made-up-rotated';
  await testEnv.apply(createTeamFile({ secrets: ['DEPLOY_TOKEN'] }), 'usher.yaml');
  for (const text of [SECRET, 'made-up-rotated'])
    assert.equal(await expectErrorCode(sendText(team, text)), 'secret-detected');
  await testEnv.apply(createTeamFile(), 'usher.yaml');
  await sendText(team, `${SECRET} made-up-rotated`);
});
