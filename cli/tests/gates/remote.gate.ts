import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { chmodSync, existsSync, mkdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { findProgram } from '#harness/sandbox/system.ts';
import { TestEnvironment, USHER, waitUntil } from '../../../bus/tests/support/test-environment.ts';
import { listCodeBlocks, listConsoleSteps, ShellSession } from '../support/manual-page.ts';
import { putUsherOnPath } from '../support/on-path.ts';

/** The gate has a network of its own, so any port is free. */
const PORT = 2222;
const { SSHD, SSHD_LIBRARIES = '' } = process.env;

/** Starts an sshd for the one user `ada`, who can't see usher's home, and makes `far` its name. @returns her home */
async function startFar(t, testEnv) {
  const at = (name) => join(testEnv.dir, name);
  for (const key of ['host-key', 'key']) execFileSync('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', at(key)]);
  for (const directory of [at('far'), at('user/.ssh'), testEnv.home]) mkdirSync(directory, { mode: 0o700 });
  // From OpenSSH 9.8 on, sshd has helpers, which an unpacked package keeps beside it.
  const helpers = Object.entries({ SshdSessionPath: 'sshd-session', SshdAuthPath: 'sshd-auth' })
    .map(([setting, name]) => [setting, join(SSHD, '../../lib/openssh', name)])
    .filter(([, path]) => existsSync(path));
  const settings = `ListenAddress 127.0.0.1:${PORT}
HostKey ${at('host-key')}
AuthorizedKeysFile ${at('key.pub')}
PasswordAuthentication no
StrictModes no
PidFile none
Subsystem sftp internal-sftp
SetEnv PATH=${dirname(process.execPath)}:/usr/bin:/bin
${helpers.map((pair) => pair.join(' ')).join('\n')}`;
  const machine = [
    ...['--dev-bind', '/', '/', '--unshare-user', '--unshare-pid', '--uid', '1000', '--gid', '1000'],
    ...['--ro-bind', testEnv.write('passwd', `ada:*:1000:1000::${at('far')}:/bin/sh\n`), '/etc/passwd'],
    ...['--tmpfs', testEnv.home, '--die-with-parent', '--setenv', 'LD_LIBRARY_PATH', SSHD_LIBRARIES],
  ];
  const sshd = spawn('bwrap', [...machine, SSHD, '-De', '-f', testEnv.write('sshd_config', settings)], {
    env: testEnv.env,
  });
  t.after(() => sshd.kill('SIGKILL'));
  let log = '';
  sshd.stderr.on('data', (chunk) => (log += chunk));
  await waitUntil(() => log.includes('Server listening') || sshd.exitCode !== null);
  assert.equal(sshd.exitCode, null, log);

  // ssh finds its settings by the password file and not by HOME, so they are named, to keep the user's own out.
  const config = `HostName 127.0.0.1\nPort ${PORT}\nUser ada\nIdentityFile ${at('key')}\nIdentitiesOnly yes
UserKnownHostsFile ${at('known')}\nStrictHostKeyChecking accept-new\nBatchMode yes\nLogLevel ERROR`;
  for (const name of ['ssh', 'scp']) {
    const line = `exec ${findProgram(name, process.env.PATH)} -F ${testEnv.write('ssh_config', config)} "$@"`;
    chmodSync(testEnv.write(`bin/${name}`, `#!/bin/sh\n${line}\n`), 0o755);
  }
  return at('far');
}

test('an agent on another machine works through ssh -R as docs/remote.md says, until its handle is revoked', async (t) => {
  const testEnv = putUsherOnPath(new TestEnvironment(t));
  testEnv.env.USHER = join(USHER, '../..');
  const far = await startFar(t, testEnv);
  const [team] = listCodeBlocks('remote.md', 'yaml');
  await testEnv.apply(team, 'usher.yaml');
  const reader = new ShellSession(testEnv, testEnv.dir);
  const steps = listConsoleSteps('remote.md');
  const hangUp = steps.pop();
  for (const step of steps) await reader.follow(step);
  assert.equal(statSync(join(far, '.usher/scout.sock')).mode & 0o777, 0o600);
  await reader.follow({ command: 'ssh far ls "$socket"  # fails', shown: ['No such file'] });

  const { command, args } = JSON.parse(listCodeBlocks('remote.md', 'json')[0].replaceAll('/home/ada', far)).mcpServers
    .usher;
  const client = new Client({ name: 'far', version: '1' });
  t.after(() => client.close());
  await client.connect(new StdioClientTransport({ command: 'ssh', args: ['far', command, ...args], env: testEnv.env }));
  const use = async (name, args = {}) => JSON.parse((await client.callTool({ name, arguments: args })).content[0].text);
  const tools = (await client.listTools()).tools.map(({ name }) => name);
  assert.deepEqual([tools.includes('inbox'), tools.includes('web_fetch')], [true, false]);
  assert.equal((await use('task_create', { title: 'Mine' })).code, 'verb-required');

  await testEnv.stop();
  await testEnv.apply(team, 'usher.yaml');
  await testEnv.json(['send', 'scout', 'Still there?']);
  assert.equal((await use('inbox')).messages[0].text, 'Still there?');

  const [{ id }] = (await testEnv.json(['handle', 'list'])).handles;
  await testEnv.json(['handle', 'revoke', id]);
  assert.match((await use('send_message', { to: 'human', text: 'Too late.' })).code, /^(revoked|unavailable)$/);
  assert.deepEqual((await testEnv.json(['inbox'])).messages, []);
  await reader.follow(hangUp);
});
