import { homedir } from 'node:os';
import { join } from 'node:path';
import { createDialer } from '#bus/host/network/dialer.ts';
import type { LauncherPorts } from '#bus/ports/launcher.ts';
import type { Sandbox } from '#bus/ports/sandbox.ts';
import { HostLauncher } from '#harness/launch/launcher.ts';
import { type LaunchHost, removeOrphanedStages } from '#harness/sandbox/process-environment.ts';
import { createSandbox } from '#harness/sandbox/sandbox.ts';
import { DIST } from '../../session/home.ts';
import type { AdapterContext } from '../adapter-context.ts';

function toLaunchHost({ home }: AdapterContext): LaunchHost {
  return {
    state: home.path,
    stages: join(home.sockets, 'stages'),
    inside: join(DIST, 'inside'),
    userHome: homedir(),
    dialer: createDialer(),
  };
}

export function createSandboxAdapter(context: AdapterContext): Sandbox {
  return createSandbox(toLaunchHost(context));
}

export function createLauncherAdapters(context: AdapterContext): LauncherPorts {
  const site = toLaunchHost(context);
  const logError = (err: unknown) => context.logger.error({ err }, "an earlier daemon's stage could not be removed");
  removeOrphanedStages(site, process.env.PATH).then((errors) => errors.forEach(logError), logError);
  const launcher = new HostLauncher(site);
  context.onStop(() => launcher.stopAll());
  return { launcher };
}
