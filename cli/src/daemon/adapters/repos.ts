import { join } from 'node:path';
import type { RepoPorts } from '#bus/ports/repos.ts';
import { createRepoPorts } from '#library/repo/adapter.ts';
import type { AdapterContext } from '../adapter-context.ts';
import { createSandboxAdapter } from './launcher.ts';

export function createRepoAdapters(context: AdapterContext): RepoPorts {
  const { home, clock, logger } = context;
  const directories = { repos: join(home.path, 'repos'), gates: join(home.path, 'gates') };
  const { ports, stop } = createRepoPorts({
    folders: directories,
    sandbox: createSandboxAdapter(context),
    clock,
    logger,
  });
  context.onStop(stop);
  return ports;
}
