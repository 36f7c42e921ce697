import { randomBytes } from 'node:crypto';
import { realpath } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Broker } from '#bus/broker/broker.ts';
import { createCaller } from '#bus/broker/context.ts';
import { CONTROL, findHandle } from '#bus/broker/handles.ts';
import { callTable } from '#bus/features/call-table.ts';
import { restoreTeamsOperation } from '#bus/features/control/lifecycle.ts';
import { systemClock } from '#bus/host/clock.ts';
import { createDiskReserve } from '#bus/host/disk-reserve.ts';
import { createNotifier } from '#bus/host/notifier.ts';
import { SocketListeners } from '#bus/host/socket/listeners.ts';
import type { Clock, Environment, Host, Logger } from '#bus/ports/host.ts';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { acquireLock, withStoreErrors } from '#bus/store/open.ts';
import { SqliteStore } from '#bus/store/store.ts';
import type { Home } from '../session/home.ts';
import type { AdapterContext } from './adapter-context.ts';
import { createLauncherAdapters } from './adapters/launcher.ts';
import { createLibraryAdapters } from './adapters/library.ts';
import { createRepoAdapters } from './adapters/repos.ts';
import { createWebAdapters } from './adapters/web.ts';
import { createWorkspaceAdapter } from './adapters/workspaces.ts';

const HOME_CHECK_INTERVAL_MS = 1000;

export class HomeLockedError extends Error {}

export interface ServeOptions {
  home: Home;
  logger: Logger;
  exit(code: number): void;
  clock?: Clock;
  /** The previous daemon's hand-over, by team. A team that was up and has no entry waits for its own `up`. */
  environments?: Record<string, Environment>;
  /** Called after the teams are restored, before the control socket listens. */
  onReady?(): void;
  /** Lets an embedder wrap or replace adapters. */
  adapt?(host: Host): Host;
}

/** The composition root: creates the broker and its adapters. Resolves when the control socket is listening. */
export async function startServer({
  home,
  logger,
  exit,
  clock = systemClock,
  environments = {},
  onReady,
  adapt,
}: ServeOptions) {
  const unlock = acquireLock(join(home.ensureDirectory('store'), 'lock'));
  if (!unlock) {
    throw new HomeLockedError(
      `A daemon is already running for ${home.path}. Plain \`usher up\` uses it, and \`usher down\` stops it.`,
    );
  }
  const handleFatalError = (err: Error) => {
    logger.error({ err }, 'the store could not be synced to disk, or is gone; stopping');
    exit(1);
  };
  const store = withStoreErrors(home.store, () => new SqliteStore(home.store, clock, handleFatalError));
  const listeners = new SocketListeners(home.sockets, logger);
  listeners.removeStrays((id) => findHandle(store, id) !== undefined);
  const onStop: Parameters<AdapterContext['onStop']>[0][] = [];
  const context: AdapterContext = { home, clock, logger, onStop: (action) => onStop.push(action) };

  const diskReserve = createDiskReserve(home.ensureDirectory('store'));
  diskReserve.refill();
  /** Exits immediately if the home was deleted: a graceful stop would unlink sockets that may now be a successor's. */
  const exitIfDetached = (): boolean => {
    const detachment = store.findDetachment();
    if (detachment) handleFatalError(detachment);
    return detachment !== undefined;
  };
  const homeCheck = setInterval(() => {
    if (exitIfDetached()) clearInterval(homeCheck);
    else diskReserve.refill();
  }, HOME_CHECK_INTERVAL_MS).unref();

  let stopping: Promise<void> | undefined;
  const stop = (): Promise<void> => {
    stopping ??= (async () => {
      await nextTurn();
      clearInterval(homeCheck);
      if (exitIfDetached()) return;
      listeners.closeAll();
      await broker.stop(() => Promise.allSettled(onStop.map(async (action) => action())));
      await nextTurn();
      unlock();
      logger.info({}, 'stopped');
      exit(0);
    })();
    return stopping;
  };

  const host: Host = {
    listeners,
    diskReserve,
    daemon: { pid: process.pid, stop: () => void stop() },
    paths: { resolve: (path) => realpath(path).catch(() => undefined) },
    notifier: createNotifier(clock),
    workspaces: createWorkspaceAdapter(context),
    ...createLibraryAdapters(context),
    ...createLauncherAdapters(context),
    ...createRepoAdapters(context),
    ...createWebAdapters(context),
  };
  const broker = new Broker({
    table: callTable,
    store,
    host: adapt?.(host) ?? host,
    clock,
    logger,
    random: randomBytes,
  });

  const onFailure = (team: string, error: unknown) =>
    logger.error({ team, cause: broker.secrets.redact(getErrorMessage(error)) }, 'a team could not be restored');
  const onWaiting = (team: string) => logger.info({ team }, 'a team waits for its own `usher up`');
  const handedOver = new Map(Object.entries(environments));
  // Startup must fail if this does: otherwise the previous daemon's runs would keep their addresses.
  await new Promise<void>((resolve, reject) => {
    const args = { environments: handedOver, onFailure, onWaiting };
    broker.executor.spawn({
      caller: createCaller('usher', 'usher'),
      operation: restoreTeamsOperation,
      args,
      onEnd: (_, end) => (end.ok ? resolve() : reject(end.error)),
    });
  });
  // The closures above retain this map. Clear it so that a team's credentials don't outlive the team.
  handedOver.clear();
  onReady?.();
  await listeners.open(broker.createEndpoint(CONTROL));
  logger.info({ home: home.path }, 'started');
  return { stop };
}
