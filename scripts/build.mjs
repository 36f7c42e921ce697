// Builds dist/: the CLI, the daemon, the code that runs in a sandbox, the client with its types, and the JSON Schema.
import { execFileSync } from 'node:child_process';
import { appendFileSync, chmodSync, cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, parse, relative } from 'node:path';
import { build } from 'esbuild';
import { tsImport } from 'tsx/esm/api';
import { addCodeCache } from './code-cache.mjs';

const { dependencies, version } = JSON.parse(readFileSync('package.json', 'utf8'));
const packages = Object.keys(dependencies);

/** msgpackr drops a U+FEFF from the start of a long string, and has no option against it. So every bundle has this copy. */
const keepByteOrderMark = {
  name: 'keep-byte-order-mark',
  setup(bundler) {
    bundler.onLoad({ filter: /msgpackr\/unpack\.js$/ }, ({ path }) => {
      const source = readFileSync(path, 'utf8');
      const contents = source.replace('new TextDecoder()', "new TextDecoder('utf-8', { ignoreBOM: true })");
      if (contents === source)
        throw new Error('msgpackr makes its decoder in a new way. See if it keeps a U+FEFF now.');
      return { contents };
    });
  },
};

const common = {
  bundle: true,
  platform: 'node',
  target: 'node20.19',
  format: 'esm',
  logLevel: 'warning',
  plugins: [keepByteOrderMark],
  define: { USHER_VERSION: JSON.stringify(version) },
};

const sources = ['bus', 'library', 'harness', 'cli'].flatMap((part) =>
  readdirSync(`${part}/src`, { recursive: true }).map((file) => `${part}/src/${file}`),
);
/** Entry points by the ending of their names, such as `page.worker.ts`, which is built as `page.worker.js`. */
const listEntryPoints = (ending) =>
  Object.fromEntries(sources.filter((file) => ending.test(file)).map((file) => [parse(file).name, file]));

const bundles = [
  // One CommonJS file, with what every command needs built in, starts fastest.
  {
    entryPoints: { usher: 'cli/src/main.ts' },
    outdir: 'dist',
    outExtension: { '.js': '.cjs' },
    format: 'cjs',
    external: packages.filter((name) => name !== 'commander' && name !== 'fastest-levenshtein'),
    banner: { js: '#!/usr/bin/env node' },
    define: { ...common.define, 'import.meta.dirname': '__dirname' },
  },
  {
    entryPoints: { daemon: 'cli/src/daemon/main.ts', ...listEntryPoints(/\.worker\.ts$/) },
    outdir: 'dist',
    splitting: true,
    external: packages,
  },
  // The parts of the CLI that need heavy packages, each loaded by its own command alone.
  { entryPoints: listEntryPoints(/\.lazy\.tsx?$/), outdir: 'dist', external: packages },
  { entryPoints: { client: 'bus/src/protocol/client.ts' }, outdir: 'dist', external: packages },
  // A sandbox mounts this folder and nothing else of usher, so it depends on no package.
  {
    entryPoints: { usher: 'harness/src/inside/main.ts', forward: 'harness/src/network/forward.ts' },
    outdir: 'dist/inside',
    outExtension: { '.js': '.mjs' },
    splitting: true,
  },
  // The MCP client has CommonJS dependencies, which need a `require`.
  {
    entryPoints: { agent: 'cli/demo/agent.ts' },
    outdir: 'dist/demo',
    outExtension: { '.js': '.mjs' },
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  },
];

rmSync('dist', { recursive: true, force: true });
await Promise.all(bundles.map((bundle) => build({ ...common, ...bundle })));
addCodeCache('dist/usher.cjs');
chmodSync('dist/usher.cjs', 0o755);
cpSync('cli/demo/vault', 'dist/demo/vault', { recursive: true });
const { buildTeamJsonSchema } = await tsImport('./team-schema.ts', import.meta.url);
writeFileSync('dist/usher.schema.json', `${JSON.stringify(buildTeamJsonSchema(), null, 2)}\n`);
execFileSync('node_modules/.bin/tsc', ['-p', 'tsconfig.client.json'], { stdio: 'inherit' });
importAugmentations('dist/types', JSON.parse(readFileSync('package.json', 'utf8')).exports['./client'].types);

/**
 * Makes `entryFile` import each declaration file under `directory` that augments a module. tsc omits the imports that no
 * exported type names, so a consumer would otherwise see only some entries of an interface such as `DecisionTypes`.
 */
function importAugmentations(directory, entryFile) {
  for (const name of readdirSync(directory, { recursive: true }).sort()) {
    const file = join(directory, name);
    if (!name.endsWith('.d.ts') || !/^declare module /m.test(readFileSync(file, 'utf8'))) continue;
    appendFileSync(entryFile, `import './${relative(dirname(entryFile), file).replace(/\.d\.ts$/, '.js')}';\n`);
  }
}
