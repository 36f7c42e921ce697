import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import type { ApplyNotice } from '#bus/features/control/apply-notices.ts';
import type { Args, Client, Result } from '#bus/protocol/client.ts';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { formatCount } from '#bus/protocol/format.ts';
import { DAEMON_PATH } from '../../daemon/build.ts';
import { connectToDaemon, retireDaemon, upgradeDaemon } from '../../daemon/connect.ts';
import type * as Daemon from '../../daemon/main.ts';
import type { Home } from '../../session/home.ts';
import {
  connectWithHeartbeat,
  findRunningTeam,
  isDaemonGone,
  requireHumanHome,
  tryConnect,
} from '../../session/session.ts';
import { readTeamFile } from '../../session/team-file.ts';
import { describeWaitingTeam, findStoredTeam, type TeamSelector } from '../../session/team-lookup.ts';
import { printNotice } from '../../terminal/output.ts';
import type { CommandFamily } from '../command-family.ts';

const MAX_DAEMON_ATTEMPTS = 5;

export interface UpOptions {
  /** Makes this process the daemon. */
  foreground?: boolean;
  /** Takes over the stored team of the same name from another file. */
  moved?: boolean;
  /** The real paths of all the team files that this command starts. */
  startedFiles: readonly string[];
}

function describeNotice(notice: ApplyNotice): string {
  if (notice.reason === 'team-waiting') return describeWaitingTeam(notice);
  const unread = formatCount(notice.unread, 'unread message');
  const advice = 'Put the old name back and run `usher up` to reach them.';
  if (notice.reason === 'role-removed') {
    return `The role "${notice.role}" is no longer in the team file, and keeps ${unread} under that name. ${advice}`;
  }
  const retainedNote = `It keeps its log, tasks, clones and ${unread} under that name.`;
  return `This file defined the team "${notice.team}", which is now down. ${retainedNote} ${advice}`;
}

/** Whether the daemon shut down gracefully, which removes its socket, or has already been replaced. */
async function wasDaemonRetired(home: Home): Promise<boolean> {
  const control = await tryConnect(home.getSocketPath('control'));
  control?.close();
  return control !== undefined || !existsSync(home.getSocketPath('control'));
}

/** Runs `use` on the control socket, and again on a new daemon if another command retires this one meanwhile. */
async function withDaemon<T>(home: Home, use: (control: Client) => Promise<T>): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    let control: Client | undefined;
    try {
      control = await connectToDaemon(home);
      return await use(control);
    } catch (error) {
      const canRetry = attempt < MAX_DAEMON_ATTEMPTS && isDaemonGone(error);
      if (!canRetry || !(await wasDaemonRetired(home))) throw error;
      await control?.closed;
    } finally {
      control?.close();
    }
  }
}

/** Applies the team file `file`, starting the daemon if necessary, and returns when the team is ready. */
export async function startTeam(
  file: string,
  families: readonly CommandFamily[],
  { foreground, moved, startedFiles }: UpOptions,
): Promise<Result<'team.apply'>> {
  const home = requireHumanHome();
  const { source, place, team } = await readTeamFile(file);
  // Check the socket path lengths now, instead of failing when the first such handle is created.
  home.getSocketPath('human', team.name);
  home.getSocketPath('launch', 'h-0123456789');

  if (foreground)
    await ((await import(pathToFileURL(DAEMON_PATH).href)) as typeof Daemon).runDaemon({ isForeground: true });
  const request: Args<'team.apply'> = { source, place, env: process.env as Record<string, string> };
  if (moved) request.moved = true;
  const applied = await withDaemon(home, async (control) => {
    try {
      return await control.call('team.apply', request);
    } catch (error) {
      // A retired daemon would end this process before the error is reported. The signal is handled after that.
      if (foreground) process.kill(process.pid, 'SIGTERM');
      else if (!isDaemonGone(error)) await retireDaemon(control).catch(() => {});
      throw error;
    }
  });
  // An older daemon that runs as a service sends no notices.
  for (const notice of applied.notices ?? []) {
    const isBeingStarted = notice.reason === 'team-waiting' && startedFiles.includes(notice.file);
    if (!isBeingStarted) printNotice(describeNotice(notice));
  }

  const human = await connectWithHeartbeat(applied.socket);
  try {
    for (const family of families) await family.ready?.(human, team);
  } catch (error) {
    // A service must not exit because a remote is unreachable: the team is up, and keeps retrying.
    if (!foreground) throw error;
    printNotice(getErrorMessage(error));
  } finally {
    human.close();
  }
  return applied;
}

/** @param halt whether the team is to be halted when it next comes up */
export async function stopTeam(selector: TeamSelector, halt?: true): Promise<{ team: string | null; was_up: boolean }> {
  const home = requireHumanHome();
  await upgradeDaemon(home);
  let team = await findRunningTeam(home, selector);
  if (team === undefined) {
    const stored = await findStoredTeam(home, selector);
    if (!stored || stored.state === 'down') return { team: stored?.team ?? null, was_up: false };
    // It stopped with its daemon. Only a daemon can record that it no longer waits.
    team = stored.team;
  }
  const args = { team, halt };
  return withDaemon(home, async (control) => {
    const result = await control.call('team.down', args);
    await retireDaemon(control);
    return result;
  });
}
