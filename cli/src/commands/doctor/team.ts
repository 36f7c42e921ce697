import { existsSync } from 'node:fs';
import { isAbsolute } from 'node:path';
import type { Client } from '#bus/protocol/client.ts';
import { formatCount } from '#bus/protocol/format.ts';
import type { TeamRecord } from '#bus/team/record.ts';
import type { Team } from '#bus/team/team.ts';
import { findProgram } from '#harness/sandbox/system.ts';
import { findOlderBuild } from '../../daemon/build.ts';
import type { Home } from '../../session/home.ts';
import { tryConnect } from '../../session/session.ts';
import { describeWaitingTeam } from '../../session/team-lookup.ts';
import { createNoteFinding, createOkFinding, createProblemFinding, type Finding, toProblemFinding } from './finding.ts';

/** Never starts or replaces a daemon. Returns the finding, and whether the daemon responds. */
export async function checkDaemon(home: Home, team: TeamRecord | undefined): Promise<[Finding, boolean]> {
  const control = await tryConnect(home.getSocketPath('control'));
  if (!control) {
    const wasKilled = team?.state === 'up';
    const startFix = '`usher up` starts it.';
    if (wasKilled)
      return [createProblemFinding('daemon', `It ended with the team up. See ${home.daemonLog}.`, startFix), false];
    return [createNoteFinding('daemon', 'It is not running.', startFix), false];
  }
  const daemon = await control.call('daemon.describe').catch((error: Error) => error);
  control.close();
  if (daemon instanceof Error) return [toProblemFinding('daemon', daemon), false];
  const olderBuild = findOlderBuild(home);
  if (olderBuild) {
    const fix = olderBuild.isForeground ? 'Restart the service that runs it.' : '`usher up` replaces it.';
    return [createNoteFinding('daemon', `It is an older usher (${olderBuild.version}).`, fix), false];
  }
  return [
    createOkFinding('daemon', `${daemon.version}, process ${daemon.pid}, with its log in ${home.daemonLog}`),
    true,
  ];
}

/** Why `stored`, the stored team with the name in the team file, doesn't run from that file. */
export function checkStoredTeam(stored: TeamRecord, isOwnFile: boolean): Finding | undefined {
  if (!isOwnFile) {
    const fix = 'Change `team` to another name, or run `usher up --moved` if that team moved here.';
    return createProblemFinding('team', `The name "${stored.team}" belongs to ${stored.file}.`, fix);
  }
  return stored.state === 'waiting'
    ? createProblemFinding('team', describeWaitingTeam(stored), '`usher up` starts it.')
    : undefined;
}

/** Runs the checks that don't need a running team. */
export function* checkStoppedTeam(team: Team): Iterable<Finding> {
  for (const [name, project] of team.projects) {
    const source = ('folder' in project && project.folder) || project.remote || '';
    const fix = `Fix the path under \`projects.${name}\` in the team file.`;
    if (isAbsolute(source) && !existsSync(source))
      yield createProblemFinding(project.kind, `${name}: there is no ${source}.`, fix);
    else yield createNoteFinding(project.kind, `${name}: it is read only once the team is up.`);
  }
  const [program] = team.notify?.words ?? [];
  if (program && !(isAbsolute(program) ? existsSync(program) : findProgram(program, process.env.PATH))) {
    yield createProblemFinding(
      'notify',
      `There is no program ${program}.`,
      'Install it, or fix `notify` in the team file.',
    );
  }
}

export async function* checkRunningTeam(team: Team, human: Client): AsyncIterable<Finding> {
  const { halted, runs, libraries, repos, notify_failure } = await human.call('team.status');
  if (halted) yield createNoteFinding('team', 'It is halted.', '`usher resume` lets it go on.');
  if (runs.pause)
    yield createNoteFinding('team', 'It is paused after many turns without you.', '`usher resume` lets it go on.');
  for (const address of runs.failing) {
    yield createProblemFinding(
      'team',
      `The runs of ${address} keep failing.`,
      `\`usher logs ${address}\` has the cause.`,
    );
  }
  for (const { project, served, notes, error, problems } of libraries) {
    const failure = error && (await human.call('library.status', { project })).last_error;
    const summary = `${project}: ${served ? `${formatCount(notes, 'note')} served` : 'nothing is served'}`;
    const syncFix = 'Fix that, then run `usher library sync`.';
    if (failure)
      yield createProblemFinding('library', `${summary}, and its last sync failed. ${failure.message}`, syncFix);
    else if (!served)
      yield createNoteFinding('library', `${summary} yet.`, '`usher library status` shows how far its sync has got.');
    else if (problems === 0) yield createOkFinding('library', summary);
    else
      yield createNoteFinding(
        'library',
        `${summary}, with ${formatCount(problems, 'problem')}.`,
        '`usher library status` lists them.',
      );
  }
  for (const { project, branch, error } of repos) {
    if (error)
      yield createProblemFinding('repo', `${project}: ${error}`, 'Fix its `remote` or `branch`, then run `usher up`.');
    else yield createOkFinding('repo', `${project}: work lands on ${branch}`);
  }
  if (notify_failure) yield createProblemFinding('notify', notify_failure, 'Fix the command. `usher notify` tries it.');
  else if (team.notify) yield createOkFinding('notify', 'no failure so far; `usher notify` tries it');
}
