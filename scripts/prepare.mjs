// What npm runs after an install in a checkout, before a pack, and in its own clone of a Git URL: the build.
import { execFileSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const { npm_execpath, npm_command, npm_config_global_prefix: prefix, _PACOTE_NO_PREPARE_: gitUrls } = process.env;

function runLocalNpm(...args) {
  const here = ['--global=false', '--location=project', '--no-audit', '--no-fund'];
  const env = { ...process.env, npm_config_allow_scripts: undefined };
  execFileSync(process.execPath, [npm_execpath, ...args, ...here], { env, stdio: ['ignore', 2, 2] });
}

// A global install gives a checkout or a clone none of its own packages.
if (!existsSync('node_modules/esbuild')) runLocalNpm('ci', '--include=dev', '--ignore-scripts');

// The build needs no addon. But a checkout is installed as a link, so usher then runs on this folder's packages.
const isNpmsClone = process.cwd().includes('/_cacache/');
const runsFromHere = !isNpmsClone && npm_command !== 'pack';
if (runsFromHere && !existsSync('node_modules/better-sqlite3/build/Release/better_sqlite3.node')) {
  runLocalNpm('rebuild', 'better-sqlite3', '--ignore-scripts=false');
}

await import('./build.mjs');

// For `npm install -g GIT-URL`, npm 10 and 11 by mistake put a link to their temporary clone where they are about to
// unpack usher, and then delete the clone. This gives them their folder back. Nothing else is in it yet, since npm
// unpacks a package before its dependencies if it bundles one: that is what `bundleDependencies` is for.
const target = join(prefix ?? '', 'lib/node_modules/usher');
if (gitUrls && existsSync(target) && lstatSync(target).isSymbolicLink() && realpathSync(target) === process.cwd()) {
  unlinkSync(target);
  mkdirSync(target);
}
