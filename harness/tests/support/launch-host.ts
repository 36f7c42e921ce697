import { once } from 'node:events';
import { join } from 'node:path';
import { createDialer } from '#bus/host/network/dialer.ts';
import { FakeNetwork } from '../../../bus/tests/support/network.ts';

/** What the sandbox adapter needs, in a world's folder and on a network that exists only here. */
export function createLaunchHost(testEnv, network = new FakeNetwork()) {
  return {
    state: testEnv.home,
    stages: join(testEnv.home, 'run/stages'),
    inside: join(import.meta.dirname, '../../../dist/inside'),
    userHome: testEnv.env.HOME,
    dialer: createDialer(network),
  };
}

/** Starts a server on loopback until the test ends. @returns its port */
export async function onLoopback(t, server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return server.address().port;
}
