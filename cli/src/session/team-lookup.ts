// Resolves the stored team that a command addresses. The store maps each team to its file, so a command parses YAML
// only to explain a failure, and works while the file is invalid.
import { existsSync, realpathSync } from 'node:fs';
import { quoteShellWord } from '#bus/protocol/format.ts';
import { formatUnknownValue } from '#bus/protocol/suggestions.ts';
import type { TeamRecord } from '#bus/team/record.ts';
import { CliError } from '../terminal/cli-error.ts';
import type { Home } from './home.ts';
import { readTeamFile } from './team-file.ts';

/** A team by its name, or by the real path of its file. */
export type TeamSelector = { team: string } | { file: string };

/** Whether `storedFile` resolves to `file`, which is a real path. */
export function isSameFile(storedFile: string, file: string): boolean {
  return storedFile === file || (existsSync(storedFile) && realpathSync.native(storedFile) === file);
}

export function selectTeam<Entry extends { team: string; file: string }>(
  entries: readonly Entry[],
  selector: TeamSelector,
): Entry | undefined {
  if ('team' in selector) return entries.find(({ team }) => team === selector.team);
  return (
    entries.find(({ file }) => file === selector.file) ?? entries.find(({ file }) => isSameFile(file, selector.file))
  );
}

/** Reads the store directly, which is slower than calling the daemon but works without one. */
export async function loadTeamRecords(home: Home): Promise<TeamRecord[]> {
  return (await import('#bus/store/team-records.ts')).readTeamRecords(home.store);
}

export function describeWaitingTeam({ team, file }: { team: string; file: string }): string {
  const cause = `The team "${team}" stopped when its daemon ended, and waits for its own environment and keys.`;
  return `${cause} Start it with \`usher up -f ${quoteShellWord(file)}\`, or dismiss this with \`usher down ${team}\`.`;
}

function describeStopCommands(team: string): string {
  return `\`usher halt ${team}\` and \`usher down ${team}\` reach it from any directory.`;
}

/** Returns instructions for stopping each running team, for a command that found no team file. */
export function describeRunningTeams(records: readonly TeamRecord[]): string[] {
  const running = records.filter(({ state }) => state === 'up');
  return running.map(({ team, file }) => `The team "${team}" is up, from ${file}. ${describeStopCommands(team)}`);
}

/** Finds a running team whose file may have been moved or copied to `file`. */
async function findLikelyTeam(records: readonly TeamRecord[], file: string, hasOwnTeam: boolean) {
  const declaredName = await readTeamFile(file).then(
    ({ team }) => team.name,
    () => undefined,
  );
  const others = records.filter((record) => record.state === 'up' && !isSameFile(record.file, file));
  const sameNameTeam = others.find(({ team }) => team === declaredName);
  if (sameNameTeam || (hasOwnTeam && declaredName)) return sameNameTeam;
  return others.find((record) => !existsSync(record.file));
}

/**
 * Returns the stored team that `selector` addresses, preferring one that isn't down.
 *
 * @throws if no team has the name, or if the file has no running team while one that may be meant runs from another
 */
export async function findStoredTeam(home: Home, selector: TeamSelector): Promise<TeamRecord | undefined> {
  const records = await loadTeamRecords(home);
  const active = selectTeam(
    records.filter(({ state }) => state !== 'down'),
    selector,
  );
  if (active) return active;
  const stopped = selectTeam(records, selector);
  if ('team' in selector) {
    if (stopped) return stopped;
    const names = records.map(({ team }) => team);
    throw new CliError(formatUnknownValue('team', selector.team, names));
  }
  const likely = await findLikelyTeam(records, selector.file, stopped !== undefined);
  if (!likely) return stopped;
  const origin = existsSync(likely.file) ? likely.file : `${likely.file}, which no longer exists`;
  throw new CliError(
    `No running team belongs to ${selector.file}, but the team "${likely.team}" is still up, from ${origin}. ` +
      `${describeStopCommands(likely.team)} If it moved here, run \`usher up --moved\`.`,
  );
}
