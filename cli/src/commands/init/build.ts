import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { devNull, homedir } from 'node:os';
import { dirname, isAbsolute, join } from 'node:path';

/** A repository's build settings, inferred from its files. */
export interface BuildSettings {
  setup: string[];
  gates: string[];
  network: string[];
  /** Toolchain roots outside the system directories, each with a `bin` directory. */
  toolchains: string[];
}

interface Repository {
  directory: string;
  tracked: readonly string[];
  has(path: string): boolean;
  /** Returns a tracked file's text, or '' if there is no such file. */
  read(path: string): string;
}

type BuildDetector = (repository: Repository) => Partial<BuildSettings> | undefined;

/**
 * Returns the stdout of `program`, or '' if it is missing. It runs in the repository, whose files a version manager
 * reads.
 */
function queryToolchain({ directory }: Repository, program: string, args: string[]): string {
  return spawnSync(program, args, { cwd: directory, encoding: 'utf8', timeout: 10_000 }).stdout?.trim() ?? '';
}

/** Returns the toolchain's root: the path that `program` prints, minus its last `parentLevels` segments. */
function findToolchainHome(repository: Repository, program: string, args: string[], parentLevels = 0): string[] {
  let path = queryToolchain(repository, program, args);
  for (let i = 0; i < parentLevels; i++) path = dirname(path);
  // System directories are already in every sandbox, and a shared prefix would expose much more than a toolchain.
  const isDedicated = !/^\/(usr(\/local)?)?$/.test(path) && ![homedir(), join(homedir(), '.local')].includes(path);
  return isAbsolute(path) && isDedicated && existsSync(join(path, 'bin')) ? [path] : [];
}

/** Returns the distinct hosts of the https URLs in `text`. */
function extractHosts(text: string): string[] {
  const urls = text.match(/https:\/\/[^\s"',|]+/g) ?? [];
  return [...new Set(urls.filter((url) => URL.canParse(url)).map((url) => new URL(url).host))];
}

const PIP_HOSTS = `from pip._internal.models.index import PyPI; print(PyPI.url, 'https://' + PyPI.file_storage_domain)`;

const detectNode: BuildDetector = (repository) => {
  const { has, read } = repository;
  if (!has('package.json')) return undefined;
  const manifest = read('package.json');
  const installers = [
    ['package-lock.json', 'npm ci'],
    ['pnpm-lock.yaml', 'npx --yes pnpm install --frozen-lockfile'],
    ['yarn.lock', `npx --yes corepack yarn install ${has('.yarnrc.yml') ? '--immutable' : '--frozen-lockfile'}`],
  ] as const;
  const needsPackages = /"(dev|optional)?dependencies"\s*:\s*\{\s*"/i.test(manifest);
  const install = installers.find(([lock]) => has(lock))?.[1] ?? (needsPackages ? 'npm install --no-package-lock' : '');
  // A sandbox has the project's settings, and not the user's.
  const getRegistry = () => queryToolchain(repository, 'npm', ['config', 'get', 'registry', `--userconfig=${devNull}`]);
  const resolvedLines = read('yarn.lock').match(/^ +resolved .*/gm) ?? [];
  return {
    ...(install ? { setup: [install], network: extractHosts([getRegistry(), ...resolvedLines].join(' ')) } : {}),
    gates: /"test"\s*:\s*"(?!echo \\"Error)/.test(manifest) ? ['npm test'] : [],
    toolchains: findToolchainHome(repository, 'node', ['-p', 'process.execPath'], 2),
  };
};

const detectPython: BuildDetector = (repository) => {
  const { tracked, has, read } = repository;
  const requirementArgs = ['requirements.txt', 'requirements-dev.txt'].filter(has).map((list) => `-r ${list}`);
  const isPackage = has('setup.py') || /^\[(project|build-system)\]/m.test(read('pyproject.toml'));
  if (!isPackage && requirementArgs.length === 0) return undefined;
  const install = ['.venv/bin/pip install pytest', ...requirementArgs, ...(isPackage ? ['-e .'] : [])].join(' ');
  return {
    setup: ['python3 -m venv .venv && echo "*" > .venv/.gitignore', install],
    // pytest fails where it finds no test, and then nothing could land.
    gates: tracked.some((path) => /(^|\/)(test_[^/]*|[^/]*_test)\.py$/.test(path))
      ? ['.venv/bin/python -m pytest']
      : [],
    network: extractHosts(queryToolchain(repository, 'python3', ['-Ic', PIP_HOSTS])),
    toolchains: findToolchainHome(repository, 'python3', ['-Ic', 'import sys; print(sys.base_prefix)']),
  };
};

// The toolchain itself is mounted, and not ~/.cargo, which holds the token for publishing. Cargo can't be asked
// for its registry's hosts.
const detectRust: BuildDetector = (repository) =>
  repository.has('Cargo.toml')
    ? {
        setup: ['cargo fetch'],
        gates: ['cargo test'],
        toolchains: findToolchainHome(repository, 'rustc', ['--print', 'sysroot']),
      }
    : undefined;

const detectGo: BuildDetector = (repository) =>
  repository.has('go.mod')
    ? {
        setup: ['go mod download'],
        gates: ['go test ./...'],
        network: extractHosts(
          queryToolchain(repository, 'go', ['env', 'GOPROXY', 'GOSUMDB'])
            .replace('\n', ' https://')
            .replace(/ https:\/\/off$/, ''),
        ),
        toolchains: findToolchainHome(repository, 'go', ['env', 'GOROOT']),
      }
    : undefined;

export function detectBuildSettings(directory: string, tracked: readonly string[]): BuildSettings {
  const has = (path: string) => tracked.includes(path);
  const read = (path: string) =>
    has(path) && existsSync(join(directory, path)) ? readFileSync(join(directory, path), 'utf8') : '';
  const detected = [detectNode, detectPython, detectRust, detectGo].flatMap(
    (detect) => detect({ directory, tracked, has, read }) ?? [],
  );
  const collect = (key: keyof BuildSettings) => detected.flatMap((build) => build[key] ?? []);
  const scripts = tracked.some((path) => /^scripts\/test-[^/]*\.sh$/.test(path)) ? ['scripts/test-*.sh'] : [];
  const make = collect('gates').length === 0 && /^test\s*:/m.test(read('Makefile')) ? ['make test'] : [];
  const gates = [...scripts, ...collect('gates'), ...make];
  return { setup: collect('setup'), gates, network: collect('network'), toolchains: collect('toolchains') };
}
