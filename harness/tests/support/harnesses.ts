import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { existsSync, mkdirSync, renameSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findProgram } from '../../src/sandbox/system.ts';

/** pi needs a newer Node than usher does. */
const PINNED = {
  '@anthropic-ai/claude-code': '2.1.358',
  '@earendil-works/pi-coding-agent': '1.11.0',
  '@openai/codex': '0.177.4',
  node: '22.24.0',
};

export const TESTED_HARNESSES = ['claude-code', 'pi', 'codex'];
export const MADE_UP_KEYS = { ANTHROPIC_API_KEY: 'sk-ant-made-up-0a1b2c3d4e', OPENAI_API_KEY: 'sk-made-up-5f6a7b8c9d' };

/** Installs the three harnesses from npm, unless that was done already. @returns the folder of their programs */
export function installHarnesses() {
  const allowScripts = { '@anthropic-ai/claude-code': true, node: true, protobufjs: false };
  const manifest = JSON.stringify({ private: true, dependencies: PINNED, allowScripts });
  const directory = join(import.meta.dirname, '../../../.cache', `harnesses-${hash('sha256', manifest).slice(0, 8)}`);
  if (!existsSync(directory)) {
    // It gets its name only once it is whole, so two gates can do this at once.
    const fresh = `${directory}.${process.pid}`;
    mkdirSync(fresh, { recursive: true });
    writeFileSync(join(fresh, 'package.json'), manifest);
    try {
      const args = ['install', '--prefix', fresh, '--no-audit', '--no-fund', '--loglevel=error'];
      execFileSync('npm', args, { cwd: fresh, stdio: ['ignore', 2, 2] });
      if (!existsSync(directory)) renameSync(fresh, directory);
    } finally {
      rmSync(fresh, { recursive: true, force: true });
    }
  }
  return join(directory, 'node_modules/.bin');
}

/** A folder with only the named programs of this machine, to be a PATH on which no harness of its owner's is found. */
export function createRestrictedPath(testEnv, names) {
  const directory = join(testEnv.dir, `bin-${names.join('-')}`);
  mkdirSync(directory);
  for (const name of names) symlinkSync(findProgram(name, process.env.PATH), join(directory, name));
  return directory;
}

/** Gives a world made-up keys, and the scripted model as both providers. */
export function useModel(testEnv, model) {
  Object.assign(testEnv.env, MADE_UP_KEYS, { ANTHROPIC_BASE_URL: model.url, OPENAI_BASE_URL: `${model.url}/v1` });
}

/** Gives a world the pinned harnesses, with the scripted model behind them. Call it before `up`. */
export function useHarnesses(testEnv, model) {
  testEnv.env.PATH = `${installHarnesses()}:${testEnv.env.PATH}`;
  useModel(testEnv, model);
}
