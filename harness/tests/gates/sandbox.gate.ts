import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { test } from 'node:test';
import { TestEnvironment } from '../../../bus/tests/support/test-environment.ts';

/** Runs as the agent, and prints the names of the targets that it can read or connect to. */
const PROBE = `
const fs = require('node:fs');
const reaches = ({ file, ...address }) => new Promise((resolve) => {
  if (file) return fs.readFile(file, (error, bytes) => resolve(!error && bytes.length > 0));
  const socket = require('node:net').connect(address, () => resolve(socket.destroy())).on('error', () => resolve(false));
});
const targets = Object.entries(JSON.parse(process.argv[1]));
Promise.all(targets.map(async ([name, target]) => ((await reaches(target)) ? name : []))).then((names) =>
  console.log(JSON.stringify(names.flat())));`;

const TEAM = `
team: walls
projects:
  books: {kind: library, remote: ../vault}
roles:
  bean: {definition: continuity}
  coder: {definition: coder, network: [registry.example]}
  wide: {definition: continuity, mounts: [..]}
  bare: {definition: continuity, sandbox: none}
`;

async function listen(t, address) {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(address), 'listening');
  t.after(() => server.close());
  return server.address();
}

test('from inside a sandbox', async (t) => {
  const testEnv = new TestEnvironment(t);
  Object.assign(testEnv.env, { ANTHROPIC_API_KEY: 'sk-made-up-0a1b2c3d4e', A_SETTING: 'of-the-human' });
  testEnv.commit('vault', { 'Mara.md': 'Mara keeps the light.\n' });
  const team = await testEnv.up(TEAM, 'team/usher.yaml');
  const run = (address, ...words) => testEnv.usher(['-f', 'team/usher.yaml', 'run', address, '--', ...words]);
  const sh = async (line) => (await run('bean', 'sh', '-c', line)).stdout.trim();
  await run('bean:other', 'sh', '-c', 'echo mine > note');

  const inHome = (pattern) =>
    join(
      testEnv.home,
      readdirSync(testEnv.home, { recursive: true }).find((path) => pattern.test(path)),
    );
  // Node 20 pads such a name and later ones don't, and the probe may run on another Node than the listener.
  const abstract = `\0usher-gate-${process.pid}`.padEnd(108, '-');
  await listen(t, { path: abstract });
  const targets = {
    "the human's socket": { path: team.socket },
    'the control socket': { path: inHome(/control\/sock$/) },
    "another handle's socket": { path: (await team.handle('reader')).socket },
    'the database': { file: inHome(/usher\.db$/) },
    'the mirror': { file: inHome(/(^|\/)HEAD$/) },
    "another thread's workspace": { file: inHome(/workspace\/note$/) },
    'the vault': { file: join(testEnv.dir, 'vault/Mara.md') },
    'the team file': { file: join(testEnv.dir, 'team/usher.yaml') },
    'the home folder': { file: testEnv.write('user/.ssh/id', 'a made-up key') },
    "the daemon's process": { file: `/proc/${team.pid}/cmdline` },
    "a listener on the host's loopback": {
      host: '127.0.0.1',
      port: (await listen(t, { host: '127.0.0.1', port: 0 })).port,
    },
    'an abstract socket': { path: abstract },
  };
  const reached = async (address) => {
    const { stdout, stderr } = await run(address, 'node', '-e', PROBE, JSON.stringify(targets));
    assert.equal(stderr, '');
    return JSON.parse(stdout);
  };

  await t.test('with no sandbox, the probe reaches every target', async () => {
    assert.deepEqual(await reached('bare'), Object.keys(targets));
  });

  await t.test('none of them is in reach', async () => assert.deepEqual(await reached('bean'), []));

  await t.test('nor with a proxy', async () => assert.deepEqual(await reached('coder'), []));

  await t.test('nor where the folder above them all is mounted', async () => {
    assert.equal((await run('wide', 'cat', testEnv.write('beside', 'seen'))).stdout, 'seen');
    assert.deepEqual(await reached('wide'), []);
  });

  await t.test('its own socket is, through `usher` and `node` on the PATH', async () => {
    assert.equal(JSON.parse(await sh('usher call session.describe')).address, 'bean');
    assert.equal(await sh('node --version'), process.version);
  });

  await t.test("no process has any of the human's environment", async () => {
    const variables = (await sh('cat /proc/[0-9]*/environ')).split('\0').filter(Boolean);
    const names = new Set(
      variables.map((variable) => variable.split('=')[0]).filter((name) => !/^(_|SHLVL)$/.test(name)),
    );
    assert.deepEqual([...names].sort(), ['HOME', 'LANG', 'PATH', 'PWD', 'USHER_BUNDLE', 'USHER_SOCKET']);
  });

  await t.test('it has no capability, no way to gain one, and no interface but loopback', async () => {
    assert.match(await sh('grep CapEff /proc/self/status'), /\s0+$/);
    assert.equal(await sh('unshare --user true || echo refused'), 'refused');
    assert.equal(await sh('node -p "Object.keys(os.networkInterfaces()).join()"'), 'lo');
    assert.equal(await sh('ls /etc/shadow /etc/ssh /etc/ssl/private /root 2>/dev/null'), '');
  });

  await t.test('it can write only its workspace, its home and /tmp', async () => {
    const directories =
      '/ /usr /etc /opt/usher/bin /opt/usher/inside /run/usher/handle /run/usher/bundle /workspace $HOME /tmp';
    assert.equal(
      await sh(`for f in ${directories}; do [ -w $f ] && printf '%s ' $f; done`),
      '/workspace /home/agent /tmp',
    );
    await sh('echo kept > kept');
    assert.ok(existsSync(join(testEnv.home, 'agents/walls/bean/_/workspace/kept')));
  });
});
