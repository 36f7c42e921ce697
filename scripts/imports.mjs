// Checks the import rules on the graph that the bundler really builds, for the tree in the current directory.
import { existsSync, readdirSync } from 'node:fs';
import { build } from 'esbuild';

const SHARED = /^bus\/src\/(protocol|ports)\//;
/** What each part may import besides itself. */
const ALLOWED_BY_PART = { bus: /^$/, harness: SHARED, library: SHARED, cli: /./ };
/** The layers that each layer of `bus` may import besides itself. */
const ALLOWED_BY_LAYER = {
  protocol: [],
  ports: ['protocol'],
  team: ['protocol', 'ports'],
  store: ['protocol', 'ports', 'team'],
  host: ['protocol', 'ports', 'team'],
  broker: ['protocol', 'ports', 'team'],
  features: ['protocol', 'ports', 'team', 'broker'],
};
/** The files that must not reach a host capability, even indirectly. */
const UNPRIVILEGED = /^(bus\/src\/(?!store\/|host\/)|harness\/src\/inside\/)/;
const HOST_CAPABILITY = /^(node:)?(fs|child_process|sqlite)(\/|$)|^better-sqlite3|^library\//;

const sources = Object.keys(ALLOWED_BY_PART)
  .filter((part) => existsSync(`${part}/src`))
  .flatMap((part) => readdirSync(`${part}/src`, { recursive: true }).map((file) => `${part}/src/${file}`))
  .filter((file) => /\.tsx?$/.test(file));

const { metafile } = await build({
  entryPoints: sources,
  bundle: true,
  splitting: true,
  write: false,
  metafile: true,
  outdir: 'unused',
  platform: 'node',
  format: 'esm',
  logLevel: 'error',
  external: ['better-sqlite3', 'msgpackr-extract', 'canvas', 'react-devtools-core'],
});

const listImports = (file) => metafile.inputs[file]?.imports.map(({ path }) => path) ?? [];
const findFeature = (file) => /^bus\/src\/features\/([^/]+)\//.exec(file)?.[1];

/** Returns the shortest chain of imports from `start` whose last file satisfies `isTarget`. */
function findImportChain(start, isTarget) {
  const chains = new Map([[start, [start]]]);
  for (const [file, chain] of chains) {
    if (isTarget(file)) return chain;
    for (const next of listImports(file)) if (!chains.has(next)) chains.set(next, [...chain, next]);
  }
  return undefined;
}

function isAllowedImport(file, imported) {
  const [[part, , layer], [importedPart, , importedLayer]] = [file.split('/'), imported.split('/')];
  if (part !== importedPart) return ALLOWED_BY_PART[part].test(imported);
  if (part !== 'bus') return true;
  if (layer !== importedLayer) return ALLOWED_BY_LAYER[layer]?.includes(importedLayer) ?? false;
  const feature = findFeature(imported);
  return feature === findFeature(file) || imported === `bus/src/features/${feature}/index.ts`;
}

/** Returns the chain by which an import of another feature leads back to the feature of `file`, if it does. */
function findFeatureCycle(file, imported) {
  const feature = findFeature(file);
  if (!feature || (findFeature(imported) ?? feature) === feature) return undefined;
  const chain = findImportChain(imported, (other) => findFeature(other) === feature);
  return chain && [file, ...chain];
}

const violations = sources.flatMap((file) => {
  const imports = listImports(file).filter((imported) => sources.includes(imported));
  const chains = imports.map((imported) =>
    isAllowedImport(file, imported) ? findFeatureCycle(file, imported) : [file, imported],
  );
  if (UNPRIVILEGED.test(file)) chains.push(findImportChain(file, (other) => HOST_CAPABILITY.test(other)));
  return chains.filter(Boolean);
});

for (const chain of violations) console.error(`Not allowed: ${chain.join(' -> ')}`);
console.log(`${sources.length} files, ${violations.length} forbidden imports`);
process.exitCode = violations.length > 0 || sources.length === 0 ? 1 : 0;
