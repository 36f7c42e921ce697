import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { formatUnknownValue } from '#bus/protocol/suggestions.ts';
import type { Team } from '#bus/team/team.ts';
import { requireHumanHome, tryConnect } from '../../session/session.ts';
import { findTeamFile, readTeamFile } from '../../session/team-file.ts';
import { isSameFile, loadTeamRecords } from '../../session/team-lookup.ts';
import { CliError, EXIT_CODES } from '../../terminal/cli-error.ts';
import { createNoteFinding, createOkFinding, createProblemFinding, type Finding, toProblemFinding } from './finding.ts';
import { checkModels } from './live.ts';
import { checkGit, checkHome, checkNode, checkStore } from './machine.ts';
import { checkHarnesses, checkRoles } from './roles.ts';
import { checkSandbox } from './sandbox.ts';
import { checkSharedVaults } from './shared-vaults.ts';
import { checkDaemon, checkRunningTeam, checkStoppedTeam, checkStoredTeam } from './team.ts';

async function checkTeamFile(command: Command): Promise<[Finding, Team?]> {
  let file: string;
  try {
    file = findTeamFile(command);
  } catch (error) {
    const isNamed = command.optsWithGlobals().file !== undefined;
    return [{ ...toProblemFinding('team file', error), state: isNamed ? 'problem' : 'note' }];
  }
  try {
    return [createOkFinding('team file', file), (await readTeamFile(file)).team];
  } catch (error) {
    return [createProblemFinding('team file', getErrorMessage(error), 'Fix that, then run `usher up`.')];
  }
}

const hasRepository = ({ projects }: Team) => [...projects.values()].some(({ kind }) => kind === 'repo');

/** Gates always run in a sandbox, regardless of the roles' settings. */
function needsSandbox(team: Team): boolean {
  return hasRepository(team) || [...team.roles.values()].some(({ sandbox }) => sandbox !== 'none');
}

/** Yields each finding as its check completes. A failed check skips only the checks that depend on it. */
export async function* runChecks(
  command: Command,
  roleFilter: string | undefined,
  isLive: boolean,
): AsyncIterable<Finding> {
  const home = requireHumanHome();
  const [fileFinding, team] = await checkTeamFile(command);
  if (team && roleFilter !== undefined && !team.roles.has(roleFilter)) {
    throw new CliError(formatUnknownValue('role', roleFilter, [...team.roles.keys()]), EXIT_CODES.misused);
  }
  const node = await checkNode();
  yield node;
  yield await checkGit();
  const sandbox = await checkSandbox(team && hasRepository(team) ? 'repositories' : 'role');
  const isSandboxUnused = sandbox.state === 'problem' && team && !needsSandbox(team);
  yield isSandboxUnused
    ? createNoteFinding('sandbox', `No role of this team uses it. ${sandbox.detail}`, sandbox.fix)
    : sandbox;
  const homeFinding = checkHome(home);
  yield homeFinding;
  if (node.state === 'ok' && existsSync(home.store)) yield await checkStore(home);
  yield fileFinding;
  // `checkStore` has reported a store that can't be read.
  const stored = (await loadTeamRecords(home).catch(() => [])).find((record) => record.team === team?.name);
  const isOwnFile = stored !== undefined && team !== undefined && isSameFile(stored.file, team.place.file);
  const [daemon, isDaemonResponsive] =
    homeFinding.state === 'problem' ? [] : await checkDaemon(home, isOwnFile ? stored : undefined);
  if (daemon) yield daemon;
  if (!team) {
    yield* checkHarnesses(home);
    if (isLive) yield createProblemFinding('model', 'Only a team file says which model to call.', fileFinding.fix);
    return;
  }

  const storedFinding = stored && checkStoredTeam(stored, isOwnFile);
  const human = isDaemonResponsive && isOwnFile ? await tryConnect(home.getSocketPath('human', team.name)) : undefined;
  try {
    if (storedFinding) yield storedFinding;
    else if (isDaemonResponsive && !human)
      yield createNoteFinding('team', `${team.name} is not up.`, '`usher up` starts it.');
    yield* checkRoles(home, team, human, roleFilter);
    yield* checkSharedVaults(team);
    yield* human ? checkRunningTeam(team, human) : checkStoppedTeam(team);
  } finally {
    human?.close();
  }
  if (isLive) yield* checkModels(home, team, roleFilter);
}
