import { execFile } from 'node:child_process';
import { closeSync, existsSync, openSync, readFileSync, readSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { promisify } from 'node:util';
import { appendFix, Refusal } from '#bus/protocol/errors.ts';
import { type HarnessDriver, type Json, parseJson, toStringValue } from '../drivers/driver.ts';
import type { ProcessEnvironment } from '../sandbox/process-environment.ts';
import { findProgram, findRealPath, isBelow, isSystem, listRuntimeMounts } from '../sandbox/system.ts';

type Program = NonNullable<HarnessDriver['program']>;

/** A harness as the user installed it. */
export interface Installation {
  entry: string;
  /** The folder of its package, unless it is one file. */
  root?: string;
  /** The Node that runs it, if it is a script. */
  node?: string;
}

const MOUNT_PATH = '/opt/harness';

function readFileHead(path: string): string {
  const buffer = Buffer.alloc(4096);
  const fd = openSync(path, 'r');
  try {
    return buffer.toString('latin1', 0, readSync(fd, buffer));
  } finally {
    closeSync(fd);
  }
}

function readPackageManifest(directory: string): Json {
  const path = join(directory, 'package.json');
  return existsSync(path) ? parseJson(readFileSync(path, 'utf8')) : undefined;
}

function listParentDirectories(path: string): string[] {
  return dirname(path) === path ? [] : [dirname(path), ...listParentDirectories(dirname(path))];
}

/** @throws a refusal with the command that installs it */
export async function findInstallation(program: Program, path = '', isSandboxed = true): Promise<Installation> {
  const install = `\`npm install -g ${program.package}\``;
  const found = findProgram(program.name, path);
  if (!found) {
    const details = { reason: 'harness-missing', program: program.name } as const;
    const error = new Refusal('unavailable', `\`${program.name}\` is not on the PATH.`, details);
    throw appendFix(error, `Install it with ${install}, then run \`usher up\` again.`);
  }
  // pnpm writes a shell script where npm makes a link.
  const shimmed = /"\$basedir\/([^"]*node_modules\/[^"]+)"/.exec(readFileHead(found))?.[1];
  const entry = (shimmed && findRealPath(resolve(dirname(found), shimmed))) || (findRealPath(found) as string);
  const isRoot = (directory: string) =>
    toStringValue(readPackageManifest(directory)?.name) === program.package ||
    existsSync(join(directory, `${program.name}-package.json`));
  const root = listParentDirectories(entry).slice(0, 4).find(isRoot);
  const interpreter = /^#!.*/.exec(readFileHead(entry))?.[0];
  if (interpreter && /\bnode\b/.test(interpreter)) {
    const requested = toStringValue(root && readPackageManifest(root)?.engines?.node);
    return { entry, root, node: await findNode(program, requested, [dirname(found), path]) };
  }
  if (isSandboxed && /\/shims\/|volta-shim$|\/(mise|snap)$/.test(entry)) {
    const next = `Put the folder of the real program first on the PATH, or install it with ${install}`;
    const details = { reason: 'harness-is-shim', program: program.name } as const;
    const error = new Refusal('unavailable', `${found} is a shim, which can't work in a sandbox.`, details);
    throw appendFix(error, `${next}, then run \`usher up\`.`);
  }
  return { entry, root };
}

/** The Node beside the harness, else the PATH's, else usher's own: the first that is new enough. */
async function findNode(program: Program, requested: string, paths: string[]): Promise<string> {
  const least = /^>= *(\d[\d.]*)$/.exec(requested)?.[1] ?? '0';
  const found = paths.flatMap((path) => findRealPath(findProgram('node', path) ?? '') ?? []);
  for (const node of new Set([...found, process.execPath])) {
    const isOwn = node === process.execPath;
    if (!isOwn && (basename(node) !== 'node' || readFileHead(node).startsWith('#!'))) continue;
    const asked = isOwn
      ? undefined
      : await promisify(execFile)(node, ['--version'], { env: {} }).catch(() => undefined);
    const version = (isOwn ? process.version : (asked?.stdout ?? '')).slice(1);
    if (version && version.localeCompare(least, 'en', { numeric: true }) >= 0) return node;
  }
  const next = 'Put one first on the PATH, then run `usher up` again.';
  const details = { reason: 'node-too-old', program: program.name, min_version: least } as const;
  throw appendFix(new Refusal('unavailable', `${program.name} needs Node ${least} or later.`, details), next);
}

/** Mounts a harness and nothing that was installed beside it. @returns the words that start it */
export function mountInstallation(
  stage: ProcessEnvironment,
  program: Program,
  { entry, root, node }: Installation,
): string[] {
  if (!stage.isSandboxed) return node ? [node, entry] : [entry];
  const words: string[] = [];
  if (node && isSystem(node)) words.push(node);
  else if (node) {
    for (const { source, target } of listRuntimeMounts(node, `${MOUNT_PATH}/node`)) stage.mount(source, target);
    words.push(`${MOUNT_PATH}/node/bin/node`);
  }
  if (!root) return [...words, stage.mount(entry, `${MOUNT_PATH}/bin/${program.name}`)];
  // A global install keeps these inside the package. Any other has them beside it.
  const manifest = readPackageManifest(root);
  for (const name of Object.keys({ ...manifest?.dependencies, ...manifest?.optionalDependencies })) {
    const places = [root, ...listParentDirectories(root)].map((directory) => join(directory, 'node_modules', name));
    const source = places.find((place) => existsSync(place));
    if (source && !isBelow(source, root)) stage.mount(source, `${MOUNT_PATH}/node_modules/${name}`);
  }
  return [...words, join(stage.mount(root, `${MOUNT_PATH}/node_modules/${program.package}`), relative(root, entry))];
}
