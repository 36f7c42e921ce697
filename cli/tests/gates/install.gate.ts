import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { findProgram } from '#harness/sandbox/system.ts';
import { TestEnvironment } from '../../../bus/tests/support/test-environment.ts';
import { listCodeBlocks } from '../support/manual-page.ts';

const ROOT = join(import.meta.dirname, '../../..');
const NOBODY = 65534;
const isRoot = process.getuid() === 0;
const testEnv = new TestEnvironment();
const at = (...names) => join(testEnv.dir, ...names);
const inCheckout = (program, ...args) => execFileSync(program, args, { cwd: ROOT, encoding: 'utf8' }).trim();

/** This Node and npm, copied since they may lie where only root can go. */
function copyTools() {
  cpSync(process.execPath, at('node/bin/node'));
  const npm = join(realpathSync(findProgram('npm', process.env.PATH)), '../..');
  cpSync(npm, at('node/lib/node_modules/npm'), { recursive: true, dereference: true });
  for (const name of ['npm', 'npx']) symlinkSync(`../lib/node_modules/npm/bin/${name}-cli.js`, at('node/bin', name));
}

/** How this machine's npm reaches its registry and Node's headers. No credential is passed on. */
function npmSettings() {
  const setting = (key) => inCheckout('npm', 'config', 'get', key).replace(/^(null|undefined)$/, '');
  const settings = Object.fromEntries(
    ['registry', 'proxy', 'https-proxy', 'noproxy'].map((key) => [key, setting(key)]),
  );
  const certificates = setting('cafile') || process.env.NODE_EXTRA_CA_CERTS;
  if (certificates) cpSync(certificates, at('ca.pem'), { dereference: true });
  const headers = join(
    process.env.npm_config_nodedir || setting('nodedir') || join(process.execPath, '../..'),
    'include/node',
  );
  if (existsSync(headers)) cpSync(headers, at('node/include/node'), { recursive: true, dereference: true });
  Object.assign(settings, { cafile: certificates && at('ca.pem'), nodedir: existsSync(headers) && at('node') });
  return Object.entries(settings).flatMap(([key, value]) => (value ? `${key}=${value}\n` : []));
}

/** Runs a line of shell as an ordinary user, in that user's empty home. */
function asUser(prefix, line) {
  const env = {
    ...testEnv.env,
    PATH: [at(prefix, 'bin'), at('node/bin'), '/usr/local/bin', '/usr/bin', '/bin'].join(':'),
    npm_config_prefix: at(prefix),
    // Compiling is the way that can go wrong, and needs no host but the registry. Unoptimized, it is much quicker.
    npm_config_build_from_source: 'better-sqlite3',
    CFLAGS: '-O0',
    CXXFLAGS: '-O0',
  };
  const user = isRoot ? { uid: NOBODY, gid: NOBODY } : {};
  const { status, stdout, stderr } = spawnSync('sh', ['-ec', line], { cwd: env.HOME, env, encoding: 'utf8', ...user });
  assert.equal(status, 0, `${line}\n${stdout}${stderr}`);
  return stdout;
}

/** The line of docs/install.md that installs from this kind of source. */
function installLine(kind, source) {
  const lines = listCodeBlocks('install.md', 'sh').join('').split('\n');
  return lines.find((line) => line.startsWith('npm install -g') && kind.test(line)).replace(/\S+$/, source);
}

function assertDemoRuns(prefix) {
  assert.notEqual(asUser(prefix, 'id -u'), '0\n');
  assert.match(asUser(prefix, 'usher demo'), /never learned to swim[\s\S]*verb-required/);
}

before(() => {
  chmodSync(testEnv.dir, 0o755);
  copyTools();
  for (const prefix of ['from-tarball', 'from-git', 'from-checkout']) mkdirSync(at(prefix, 'lib'), { recursive: true });
  testEnv.write('user/.npmrc', [...npmSettings(), 'audit=false\nfund=false\nupdate-notifier=false\n'].join(''));
  inCheckout('node', 'scripts/copy-checkout.mjs', at('source'));
  testEnv.commit('source', {});
  // The pack builds, so it is made from a copy, and the checkout's own build stays as it is.
  cpSync(at('source'), at('packed'), { recursive: true });
  cpSync(join(ROOT, 'node_modules'), at('packed/node_modules'), { recursive: true, verbatimSymlinks: true });
  execFileSync('npm', ['pack', '--silent', '--pack-destination', testEnv.env.HOME], { cwd: at('packed') });
  rmSync(at('packed'), { recursive: true });
  if (isRoot) execFileSync('chown', ['-R', `${NOBODY}:${NOBODY}`, testEnv.dir]);
});
after(() => testEnv.close());

test("from npm pack's tarball, `usher demo` runs, and the page allows every install script that there is", () => {
  const tarball = readdirSync(testEnv.env.HOME).find((name) => name.endsWith('.tgz'));
  const said = asUser('from-tarball', `${installLine(/\.tgz$/, `./${tarball}`)} 2>&1`);
  // npm names usher's own `prepare` too, which a tarball has no need of.
  assert.doesNotMatch(said, /warn install-scripts {2,}(?!usher@)\S/);
  assertDemoRuns('from-tarball');
  assert.equal(JSON.parse(asUser('from-tarball', 'usher schema')).title, 'usher.yaml');
});

test('a program can use the installed usher/client, and its types catch a wrong call', () => {
  mkdirSync(at('user/app/node_modules'), { recursive: true });
  symlinkSync(at('from-tarball/lib/node_modules/usher'), at('user/app/node_modules/usher'));
  const [example] = listCodeBlocks('install.md', 'ts');
  testEnv.write('user/app/example.mjs', example);
  testEnv.write('user/usher.yaml', 'team: t\nroles: {bot: {can: [send], sandbox: none}}');
  const socket = `$(usher handle new launch --role bot | awk '{print $2; exit}')`;
  const line = `trap 'usher down' EXIT; usher up; USHER_SOCKET=${socket} node app/example.mjs; usher inbox`;
  assert.match(asUser('from-tarball', line), /verb-required[\s\S]*The build is green/);

  const wrong = `// @ts-expect-error
await usher.call('message.sned', {});
// @ts-expect-error
await usher.call('message.send', { to: 'human' });
// @ts-expect-error
export const text: string = (await usher.call('message.send', { to: 'human', text: '' })).seq;`;
  testEnv.write('user/app/example.mts', `${example}\n${wrong}`);
  const flags = ['--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2023', '--types', 'node'];
  const args = [...flags, '--typeRoots', join(ROOT, 'node_modules/@types'), 'example.mts'];
  const tsc = spawnSync(join(ROOT, 'node_modules/.bin/tsc'), args, { cwd: at('user/app'), encoding: 'utf8' });
  assert.deepEqual([tsc.stdout, tsc.status], ['', 0]);
});

test('from a Git URL, `usher demo` runs', () => {
  asUser('from-git', installLine(/ git\+/, `git+file://${at('source')}`));
  assertDemoRuns('from-git');
});

test('from a checkout that was never set up, `usher demo` runs', () => {
  asUser('from-checkout', `cd ${at('source')}; ${installLine(/ \.$/, '.')}`);
  assertDemoRuns('from-checkout');
});
