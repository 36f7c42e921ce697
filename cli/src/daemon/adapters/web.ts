import { join } from 'node:path';
import { createDialer } from '#bus/host/network/dialer.ts';
import { createWeb } from '#bus/host/web/adapter.ts';
import type { WebPorts } from '#bus/ports/web.ts';
import { DIST } from '../../session/home.ts';
import type { AdapterContext } from '../adapter-context.ts';

export function createWebAdapters({ onStop }: AdapterContext): WebPorts {
  const web = createWeb({ dialer: createDialer(), worker: join(DIST, 'page.worker.js') });
  onStop(() => web.close());
  return { web };
}
