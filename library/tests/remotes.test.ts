import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { Home } from '#cli/session/home.ts';
import { findProcesses } from '../../bus/tests/support/daemon.ts';
import { EmbeddedEnvironment } from '../../bus/tests/support/embedded.ts';
import { TestEnvironment, waitUntil } from '../../bus/tests/support/test-environment.ts';
import { stripUrlCredentials } from '../src/git/environment.ts';
import { buildLibraryTeamFile, serveLibrary } from './support/library-team.ts';

const PASSWORD = 'made-up-password-1234';

/** Serves the repository `vault` over HTTP, to whoever has the password. While `isSilent`, it answers nobody. */
async function privateRemote(t, testEnv) {
  testEnv.commit('vault', { 'a.md': `one\nthe key is ${PASSWORD}\n` });
  testEnv.git('vault', 'update-server-info');
  const remote = {
    isSilent: false,
    unanswered: 0,
    url: (user = '') => `http://${user}127.0.0.1:${server.address().port}/`,
  };
  const server = createServer(({ url, headers }, response) => {
    const file = join(testEnv.dir, 'vault/.git', url.split('?')[0]);
    if (remote.isSilent) remote.unanswered++;
    else if (headers.authorization !== `Basic ${btoa(`ada:${PASSWORD}`)}`) {
      response.writeHead(401, { 'www-authenticate': 'Basic' }).end();
    } else if (existsSync(file)) response.end(readFileSync(file));
    else response.writeHead(404).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return remote;
}

function script(testEnv, name, body) {
  const path = testEnv.write(name, `#!/bin/sh\n${body}\n`);
  chmodSync(path, 0o755);
  return path;
}

test("a private remote never prompts, and opens with the user's credential helper", async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const remote = await privateRemote(t, testEnv);
  const asker = script(testEnv, 'ask', `touch ${testEnv.dir}/asked`);
  Object.assign(testEnv.env, { GIT_ASKPASS: asker, SSH_ASKPASS: asker });
  testEnv.git('.', 'config', '--global', 'core.askPass', asker);
  const { status, sync } = await serveLibrary(testEnv, { remote: remote.url() });
  assert.equal((await status()).last_error.code, 'library-fetch-failed');
  assert.equal(existsSync(join(testEnv.dir, 'asked')), false);

  const helper = script(testEnv, 'helper', `echo username=ada; echo password=${PASSWORD}`);
  testEnv.git('.', 'config', '--global', 'credential.helper', helper);
  assert.deepEqual((await sync()).universes, { main: 1 });
});

test("ssh gets the user's agent, and no way to ask", async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.commit('vault', { 'a.md': 'one' });
  const check = '[ "$SSH_AUTH_SOCK $SSH_ASKPASS_REQUIRE" = "her-agent never" ] && [ ! -t 0 ] || exit 1';
  const ssh = script(testEnv, 'ssh', `${check}\nexec git upload-pack ${testEnv.dir}/vault`);
  Object.assign(testEnv.env, { GIT_SSH_COMMAND: ssh, SSH_AUTH_SOCK: 'her-agent' });
  const { status } = await serveLibrary(testEnv, { remote: 'git@example.invalid:vault.git' });
  assert.deepEqual((await status()).universes, { main: 1 });
});

test('a password in the URL shows in no reply, status or log, even where a note holds it', async (t) => {
  const testEnv = new TestEnvironment(t);
  const remote = await privateRemote(t, testEnv);
  const { look } = await serveLibrary(testEnv, { remote: remote.url(`ada:${PASSWORD}@`) });
  const said = [await look('get', { path: 'a.md' }), await look('search', { text: 'the key' })];
  assert.deepEqual([said[0].lines.length, said[1].results.length], [2, 1]);
  assert.deepEqual((await look('search', { text: 'is made-up-p' })).results, []);

  testEnv.write('usher.yaml', buildLibraryTeamFile({ remote: `${remote.url(`ada:${PASSWORD}@`)}missing` }));
  const failed = await testEnv.usher(['up']);
  assert.match(failed.stderr, /Cannot read http:\/\/127/);
  for (const command of ['library status', 'library sync', 'status', 'log'])
    said.push(await testEnv.usher(command.split(' ')));
  assert.ok(!JSON.stringify([failed, said, readFileSync(new Home(testEnv.home).daemonLog, 'utf8')]).includes(PASSWORD));
});

test('a password is taken out of a URL even if its slash was not escaped, and a path is left whole', () => {
  const shown = {
    "access 'https://ada:k3y/with+slash=@host/a.git/': no": "access 'https://host/a.git/': no",
    'https://ada:p@ss@host/@team/a.git': 'https://host/@team/a.git',
    'https://host:8443/@team/a.git': 'https://host:8443/@team/a.git',
    'https://[::1]:8443/@team/a.git': 'https://[::1]:8443/@team/a.git',
  };
  assert.deepEqual(Object.keys(shown).map(stripUrlCredentials), Object.values(shown));
});

test('a Git is ended even if its parent is killed before it has learnt its id', async (t) => {
  const testEnv = new TestEnvironment(t);
  const ssh = script(testEnv, 'ssh', `touch ${testEnv.dir}/begun\nexec sleep 60`);
  const parent = `import children from 'node:child_process';
    import { existsSync } from 'node:fs';
    import { syncBuiltinESMExports } from 'node:module';
    const { spawn } = children;
    children.spawn = (program, ...rest) => {
      const child = spawn(program, ...rest);
      if (program !== 'git') return child;
      while (!existsSync('${testEnv.dir}/begun')) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
      process.kill(process.pid, 'SIGKILL');
    };
    syncBuiltinESMExports();
    const { readGitOutput } = await import('${new URL('../src/git/run.ts', import.meta.url)}');
    await readGitOutput(['ls-remote', 'example.invalid:vault'], { env: { GIT_SSH_COMMAND: '${ssh}' } });`;
  const child = spawn(process.execPath, ['--import', 'tsx', testEnv.write('parent.mjs', parent)], { stdio: 'inherit' });
  assert.deepEqual(await once(child, 'exit'), [null, 'SIGKILL']);
  await waitUntil(() => findProcesses(ssh).length === 0, 20_000);
});

test('a remote that hangs holds lookups for five seconds, and is asked once', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  const remote = await privateRemote(t, testEnv);
  const { look, human } = await serveLibrary(testEnv, { remote: remote.url(`ada:${PASSWORD}@`) });
  remote.isSilent = true;
  testEnv.clock.skip(61_000);
  const answers = Promise.all([look('universe'), look('universe')]);
  await waitUntil(() => remote.unanswered > 0);
  testEnv.clock.skip(5000);
  assert.deepEqual(
    (await answers).map(({ stale }) => stale),
    [true, true],
  );
  assert.equal((await look('universe')).stale, true);
  assert.equal((await human.call('library.status')).syncing.step, 'fetching');
  assert.equal(remote.unanswered, 1);
});

test("neither a hook nor a remote helper runs, whatever the user's Git settings say", async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  testEnv.commit('vault', { 'a.md': 'one' });
  const hook = script(testEnv, 'hooks/reference-transaction', `touch ${testEnv.dir}/ran`);
  testEnv.git('.', 'config', '--global', 'core.hooksPath', join(testEnv.dir, 'hooks'));
  testEnv.git('.', 'config', '--global', 'protocol.ext.allow', 'always');
  testEnv.git('.', 'config', '--global', `url.ext::${hook}.insteadOf`, 'alias:');
  const { status } = await serveLibrary(testEnv, { remote: 'vault' });
  assert.equal((await status()).last_error, null);
  await testEnv.apply(buildLibraryTeamFile({ remote: 'alias:' }), 'usher.yaml');
  assert.match((await status()).last_error.message, /'ext' not allowed/);
  assert.equal(existsSync(join(testEnv.dir, 'ran')), false);
});
