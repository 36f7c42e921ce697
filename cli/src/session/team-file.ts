import { existsSync, realpathSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import type { Command } from 'commander';
import { appendFix, getErrorMessage } from '#bus/protocol/errors.ts';
import type { TeamFileContext } from '#bus/team/file-context.ts';
import type { Team } from '#bus/team/team.ts';
import { CliError } from '../terminal/cli-error.ts';
import { readText } from '../terminal/input.ts';

export const TEAM_FILE = 'usher.yaml';

/** Returns the real path of `path`, which was given after `option`. */
export function resolveTeamFile(path: string, option: string): string {
  if (!existsSync(path))
    throw appendFix(new CliError(`There is no file ${resolve(path)}.`), `Check the path after ${option}.`);
  return realpathSync.native(path);
}

/** Returns the path given with `-f`, or else the nearest `usher.yaml`. */
export function findTeamFile(command: Command): string {
  const fileOption: string | undefined = command.optsWithGlobals().file;
  if (fileOption !== undefined) return resolveTeamFile(fileOption, '-f');
  for (let directory = process.cwd(); ; directory = dirname(directory)) {
    if (existsSync(join(directory, TEAM_FILE))) return realpathSync.native(join(directory, TEAM_FILE));
    if (directory === dirname(directory)) {
      throw appendFix(
        new CliError(`There is no ${TEAM_FILE} in this directory or above it.`),
        'Run `usher init`, or name one with -f.',
      );
    }
  }
}

export async function readTeamFile(file: string): Promise<{ source: string; place: TeamFileContext; team: Team }> {
  const [source, { parseTeam }] = await Promise.all([readText(file), import('#bus/team/team.ts')]);
  const place = { file, home: homedir(), login: getLoginName() };
  try {
    return { source, place, team: parseTeam(source, place) };
  } catch (error) {
    throw new CliError(getErrorMessage(error));
  }
}

function getLoginName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container's user often has no entry in the password file.
    return process.env.USER || 'human';
  }
}
