import type { Command } from 'commander';
import { type Client, connect, Disconnected } from '#bus/protocol/client.ts';
import { Refusal } from '#bus/protocol/errors.ts';
import { startHeartbeat } from '#bus/protocol/heartbeat.ts';
import type { TeamRecord } from '#bus/team/record.ts';
import { findOlderBuild, readBuildRecord } from '../daemon/build.ts';
import { CliError } from '../terminal/cli-error.ts';
import { Home } from './home.ts';
import { findParentHarness } from './parent-harness.ts';
import { findTeamFile } from './team-file.ts';
import { describeWaitingTeam, findStoredTeam, selectTeam, type TeamSelector } from './team-lookup.ts';

/** Returns the home for a human-only command. Throws if the process runs under an agent's harness. */
export function requireHumanHome(): Home {
  const home = Home.fromEnvironment();
  const harness = findParentHarness(home);
  if (harness === undefined) return home;
  throw new CliError(
    `This command is the human's, and it was started under ${harness}. An agent has its tools and \`usher call\`. If you are the human, use another terminal.`,
  );
}

function getUnresponsiveAdvice(): string {
  const home = Home.fromEnvironment();
  const pid = readBuildRecord(home)?.pid;
  if (!pid) return `End its process, whose id is in ${home.daemonLog}, and run \`usher up\`.`;
  return `If it was suspended, run \`kill -CONT ${pid}\`. \`usher halt\` and \`usher down\` resume it or, failing that, kill it.`;
}

/** Connects to a socket of the daemon. Calls reject with `DaemonUnresponsive` instead of blocking indefinitely. */
export async function connectWithHeartbeat(path: string): Promise<Client> {
  const isControl = path === Home.fromEnvironment().getSocketPath('control');
  return startHeartbeat(await connect(path), isControl ? 'daemon.describe' : 'session.describe', getUnresponsiveAdvice);
}

/** Connects to a socket, if anything is listening on it. */
export async function tryConnect(path: string): Promise<Client | undefined> {
  try {
    return await connectWithHeartbeat(path);
  } catch (error) {
    const code = error instanceof Disconnected && (error.cause as NodeJS.ErrnoException).code;
    if (code === 'ENOENT' || code === 'ECONNREFUSED') return undefined;
    throw error;
  }
}

/** Whether a request failed because the daemon is stopping or has exited. */
export function isDaemonGone(error: unknown): boolean {
  return error instanceof Disconnected || (error instanceof Refusal && error.details.reason === 'daemon-stopping');
}

/** Returns the name of the running team that `selector` addresses. */
export async function findRunningTeam(home: Home, selector: TeamSelector): Promise<string | undefined> {
  const control = await tryConnect(home.getSocketPath('control'));
  try {
    return control && selectTeam((await control.call('daemon.describe')).teams, selector)?.team;
  } catch (error) {
    if (isDaemonGone(error)) return undefined;
    throw error;
  } finally {
    control?.close();
  }
}

function createNotRunningError(stored: TeamRecord | undefined, selector: TeamSelector): CliError {
  // If a team is stored as up but isn't running, its daemon has exited.
  if (stored && stored.state !== 'down') return new CliError(describeWaitingTeam(stored));
  const subject = 'team' in selector ? `"${selector.team}"` : `of ${selector.file}`;
  return new CliError(`The team ${subject} isn't up. Start it with \`usher up\`.`);
}

/** Connects to the human's handle of the team that `selector` addresses, by default that of the command's file. */
export async function connectAsHuman(command: Command, selector?: TeamSelector): Promise<Client> {
  const home = requireHumanHome();
  if (findOlderBuild(home)) await (await import('../daemon/connect.ts')).upgradeDaemon(home);
  const target = selector ?? { file: findTeamFile(command) };
  const team = await findRunningTeam(home, target);
  const client = team && (await tryConnect(home.getSocketPath('human', team)));
  if (client) return client;
  const stored = await findStoredTeam(home, target);
  // The team's socket can outlive the control socket, such as when somebody deletes that.
  const fallback = stored?.state === 'up' && (await tryConnect(home.getSocketPath('human', stored.team)));
  if (fallback) return fallback;
  throw createNotRunningError(stored, target);
}

export async function withHumanClient<T>(
  command: Command,
  use: (client: Client) => Promise<T>,
  selector?: TeamSelector,
): Promise<T> {
  const client = await connectAsHuman(command, selector);
  try {
    return await use(client);
  } finally {
    client.close();
  }
}

/** Returns all items of a cursor-paginated list. */
export async function loadAllPages<Item, Cursor>(
  loadPage: (after: Cursor | undefined) => Promise<[items: readonly Item[], next: Cursor | null]>,
): Promise<Item[]> {
  const allItems: Item[] = [];
  let after: Cursor | undefined;
  do {
    const [items, next] = await loadPage(after);
    allItems.push(...items);
    after = next ?? undefined;
  } while (after !== undefined);
  return allItems;
}
