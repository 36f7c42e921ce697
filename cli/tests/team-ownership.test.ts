import assert from 'node:assert/strict';
import { existsSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { expectRefusal, TestEnvironment } from '../../bus/tests/support/test-environment.ts';

const TEAM = 'team: app\nroles:\n  bot: {can: [send, read_team], sandbox: none}\n';

function createWorld(t) {
  const testEnv = new TestEnvironment();
  t.after(async () => {
    await testEnv.usher(['down', 'app']);
    await testEnv.close();
  });
  const runIn = (directory, ...args) => testEnv.usher(args, { cwd: join(testEnv.dir, directory) });
  const applyRaw = async (file, source, options) => {
    const control = await testEnv.connect(join(testEnv.home, 'run/control/sock'));
    const place = { file: join(testEnv.dir, file), home: testEnv.env.HOME, login: 'ada' };
    return control.call('team.apply', { source, place, env: testEnv.env, ...options });
  };
  const listInbox = async (directory) =>
    (await testEnv.json(['inbox'], { cwd: join(testEnv.dir, directory) })).messages.map(({ text }) => text);
  return { testEnv, runIn, applyRaw, listInbox };
}

test('a stored team is refused to another file with its name, until the human says that it moved', async (t) => {
  const { testEnv, runIn, listInbox } = createWorld(t);
  const one = await testEnv.up(TEAM, 'one/usher.yaml');
  await one.human.call('message.send', { to: 'human', text: 'private to one' });
  await runIn('one', 'down');
  testEnv.write('two/usher.yaml', TEAM);

  const refused = await runIn('two', 'up');
  assert.equal(refused.code, 3);
  assert.match(refused.stderr, /one\/usher\.yaml.*change `team`.*usher up --moved/);
  const service = await runIn('two', 'up', '--foreground');
  assert.equal(service.code, 3);
  assert.match(service.stderr, /usher up --moved/);
  assert.match((await runIn('two', 'doctor')).stdout, /"app" belongs to .*one\/usher\.yaml/);

  assert.equal((await runIn('two', 'up', '--moved')).code, 0);
  assert.deepEqual(await listInbox('two'), ['private to one']);
  assert.equal((await runIn('one', 'up')).code, 3);
});

test('the daemon refuses a second file to a control-socket client, also when both apply at once', async (t) => {
  const { testEnv, applyRaw } = createWorld(t);
  await testEnv.up('team: other');
  for (const directory of ['one', 'two']) testEnv.write(`${directory}/usher.yaml`, TEAM);
  const control = await testEnv.connect(join(testEnv.home, 'run/control/sock'));
  const outcomes = await Promise.allSettled(
    ['one', 'two'].map((directory) => {
      const place = { file: join(testEnv.dir, directory, 'usher.yaml'), home: testEnv.env.HOME, login: 'ada' };
      return control.call('team.apply', { source: TEAM, place, env: testEnv.env });
    }),
  );
  assert.deepEqual(outcomes.map(({ status }) => status).sort(), ['fulfilled', 'rejected']);
  const winner = outcomes.find(({ value }) => value).value;
  assert.equal((await (await testEnv.connect(winner.socket)).call('team.status')).team, 'app');

  const { code, reason, team } = await expectRefusal(applyRaw('three/usher.yaml', TEAM));
  assert.deepEqual({ code, reason, team }, { code: 'conflict', reason: 'team-owned-by-other-file', team: 'app' });
});

test('no command from a file that once started a team reaches it after another file has', async (t) => {
  const { testEnv, runIn } = createWorld(t);
  const two = await testEnv.up(TEAM, 'two/usher.yaml');
  // Version 0.1.0 noted the team's name for every file that had started it.
  testEnv.write(join('home/files', `${testEnv.write('one/usher.yaml', TEAM)}.team`), 'app');

  for (const args of [['halt'], ['send', 'bot', 'hello'], ['status'], ['down']]) {
    const { code, stderr } = await runIn('one', ...args);
    assert.equal(code, 1, args[0]);
    assert.match(stderr, /"app" is still up, from .*two\/usher\.yaml/);
  }
  assert.equal((await two.human.call('team.status')).halted, false);
});

test('halt and down fail in the moved directory of a running team, and reach it by name', async (t) => {
  const { testEnv, runIn } = createWorld(t);
  const { human } = await testEnv.up(TEAM, 'old/usher.yaml');
  renameSync(join(testEnv.dir, 'old'), join(testEnv.dir, 'new'));
  const assertFailsWithCure = async () => {
    for (const command of ['down', 'halt']) {
      const { code, stderr } = await runIn('new', command);
      assert.equal(code, 1);
      assert.match(stderr, /`usher halt app` and `usher down app`/);
    }
  };
  await assertFailsWithCure();
  testEnv.write('new/usher.yaml', 'team: [');
  await assertFailsWithCure();
  rmSync(join(testEnv.dir, 'new/usher.yaml'));
  await assertFailsWithCure();

  await testEnv.json(['halt', 'app']);
  assert.equal((await human.call('team.status')).halted, true);
  await testEnv.json(['resume', 'app']);
  assert.equal((await human.call('team.status')).halted, false);
  assert.match((await testEnv.usher(['down', 'ap'])).stderr, /Did you mean "app"/);
  assert.deepEqual(await testEnv.json(['down', 'app']), { team: 'app', was_up: true });
});

test('a team file that is reached through a symbolic link is the same file', async (t) => {
  const { testEnv, runIn, applyRaw } = createWorld(t);
  await testEnv.up(TEAM, 'old/usher.yaml');
  renameSync(join(testEnv.dir, 'old'), join(testEnv.dir, 'new'));
  symlinkSync('new', join(testEnv.dir, 'old'));
  assert.equal((await runIn('new', 'status')).code, 0);
  assert.equal((await runIn('new', 'up')).code, 0);
  assert.equal((await applyRaw('old/usher.yaml', TEAM)).team, 'app');
});

test('a backup that is restored on another machine gives its team to the file that says it moved', async (t) => {
  const source = new TestEnvironment(t);
  await (await source.up(TEAM)).human.call('message.send', { to: 'human', text: 'kept' });
  const { path } = await source.json(['backup']);
  const { testEnv, runIn, listInbox } = createWorld(t);
  await testEnv.json(['restore', path]);
  testEnv.write('usher.yaml', TEAM);
  assert.match((await runIn('.', 'up')).stderr, /usher up --moved/);
  await testEnv.json(['up', '--moved']);
  assert.deepEqual(await listInbox('.'), ['kept']);
});

test("init chooses a name that no other file's team has", async (t) => {
  const { testEnv, runIn } = createWorld(t);
  await testEnv.up(TEAM, 'one/app/usher.yaml');
  await runIn('one/app', 'down');
  for (const directory of ['one', 'two']) testEnv.write(`${directory}/app/note.md`, 'A note.');
  const refused = await runIn('two/app', 'init', '--team', 'app');
  assert.match(refused.stderr, /"app" belongs to the team of .*one\/app/);
  assert.equal(existsSync(join(testEnv.dir, 'two/app/usher.yaml')), false);
  assert.equal(JSON.parse((await runIn('two/app', '--json', 'init')).stdout).team, 'app-2');

  rmSync(join(testEnv.dir, 'one/app/usher.yaml'));
  assert.equal(JSON.parse((await runIn('one/app', '--json', 'init')).stdout).team, 'app');
});

test('up says once that a renamed role or team keeps its mail under the old name', async (t) => {
  const { testEnv, runIn } = createWorld(t);
  const { human } = await testEnv.up(TEAM);
  await human.call('thread.create', { role: 'bot', thread: 'side', text: 'for the thread' });
  await human.call('message.send', { to: 'bot', text: 'for the role' });
  const applyAndGetStderr = async (source) => {
    testEnv.write('usher.yaml', source);
    return (await runIn('.', 'up')).stderr;
  };
  assert.match(await applyAndGetStderr(TEAM.replace('bot', 'robot')), /role "bot".* 2 unread messages/);
  assert.equal(await applyAndGetStderr(TEAM.replace('bot', 'robot')), '');
  assert.equal(await applyAndGetStderr(TEAM), '');

  assert.match(await applyAndGetStderr(TEAM.replace('app', 'shop')), /team "app".* 2 unread messages/);
  await human.closed;
  assert.equal(await applyAndGetStderr(TEAM.replace('app', 'shop')), '');
  await runIn('.', 'down');
  assert.match(await applyAndGetStderr(TEAM), /team "shop"/);
});

test('halt reaches a running team whose control socket is gone', async (t) => {
  const { testEnv } = createWorld(t);
  const { human } = await testEnv.up(TEAM);
  const socket = join(testEnv.home, 'run/control/sock');
  renameSync(socket, `${socket}.moved`);
  const { code } = await testEnv.usher(['halt']);
  renameSync(`${socket}.moved`, socket);
  assert.deepEqual([code, (await human.call('team.status')).halted], [0, true]);
});
