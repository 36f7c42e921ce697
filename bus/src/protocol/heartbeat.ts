import type { Client } from './client.ts';
import { appendFix } from './errors.ts';
import { LIMITS } from './limits/core.ts';

/** The daemon accepts connections but doesn't answer, as when it is stopped by a signal or blocked on its disk. */
export class DaemonUnresponsive extends Error {
  override readonly name = 'DaemonUnresponsive';

  constructor(advice: string) {
    super(`The daemon has not answered for ${LIMITS.heartbeatTimeoutSeconds} s. A request may still take effect.`);
    appendFix(this, advice);
  }
}

/**
 * Calls `probe` once a second, and closes `client` with `DaemonUnresponsive` if no answer comes in time. A slow call or
 * a long poll doesn't delay the probe, so it is never mistaken for a stopped daemon.
 *
 * @param probe a cheap, read-only call that is open to the client's kind of handle
 */
export function startHeartbeat(
  client: Client,
  probe: 'session.describe' | 'daemon.describe' | 'share.describe' = 'session.describe',
  getAdvice = () => 'Tell the human.',
): Client {
  // Ticks are counted instead of time, so that time in which this process was suspended doesn't count.
  let silentTicks = 0;
  const reset = () => {
    silentTicks = 0;
  };
  const timer = setInterval(() => {
    silentTicks++;
    if (silentTicks === 1) client.request(probe, {}).then(reset, reset);
    if (silentTicks === LIMITS.heartbeatTimeoutSeconds) client.close(new DaemonUnresponsive(getAdvice()));
  }, 1000).unref();
  void client.closed.then(() => clearInterval(timer));
  return client;
}
