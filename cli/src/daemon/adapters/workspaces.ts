import { join } from 'node:path';
import type { Workspaces } from '#bus/ports/workspaces.ts';
import { createWorkspacesAdapter } from '#library/repo/workspaces.ts';
import type { AdapterContext } from '../adapter-context.ts';
import { createSandboxAdapter } from './launcher.ts';

export function createWorkspaceAdapter(context: AdapterContext): Workspaces {
  const { path } = context.home;
  return createWorkspacesAdapter(createSandboxAdapter(context), {
    agents: join(path, 'agents'),
    repos: join(path, 'repos'),
  });
}
