import { isIP } from 'node:net';
import { addAbortSignal, type Duplex } from 'node:stream';
import type { Dialer, Network } from '../../ports/dialer.ts';
import { Refusal } from '../../protocol/errors.ts';
import { WEB_LIMITS } from '../../protocol/limits/web.ts';
import { checkHost } from '../../team/hosts.ts';
import { systemNetwork } from './network.ts';

export function createDialer(network: Network = systemNetwork, limitMs: number = WEB_LIMITS.dialMs): Dialer {
  async function open(host: string, port: number, mayBePrivate: boolean, signal: AbortSignal): Promise<Duplex> {
    const { getAddressScope: reachOf } = await import('./address.ts');
    const literal = host.replace(/^\[|\]$/g, '');
    const addresses = isIP(literal) ? [literal] : await network.resolve(host);
    if (addresses.length === 0) throw new Refusal('unavailable', `${host} has no address. Check its spelling.`);
    const own = network.listLocalRanges();
    const reaches = addresses.map((address) => reachOf(address, own));
    // The address itself is left out of the message: it would map the human's network for the agent.
    if (reaches.includes('closed')) {
      throw new Refusal('not-permitted', `${host} is at a reserved address, which is never opened. Use another host.`);
    }
    if (reaches.includes('private') && !mayBePrivate) {
      const next = 'Use a public host, or ask the human to list it with `private: true` in usher.yaml.';
      throw new Refusal('not-permitted', `${host} is not at a public address. ${next}`, {
        reason: 'host-not-public',
        host,
      });
    }
    signal.throwIfAborted();
    return network.connect(addresses, port, signal);
  }

  return {
    async dial(to, hosts, signal) {
      const { host, mayBePrivate } = checkHost(to, hosts);
      signal.throwIfAborted();
      const attempt = new AbortController();
      const giveUp = () => attempt.abort(signal.reason);
      const late = () => attempt.abort(new Refusal('timeout', `${host} did not answer in time. Try again later.`));
      const timer = setTimeout(late, limitMs);
      signal.addEventListener('abort', giveUp);
      try {
        const socket = await new Promise<Duplex>((resolve, reject) => {
          // A lookup can't be cancelled, so it is left behind.
          attempt.signal.addEventListener('abort', () => reject(attempt.signal.reason));
          open(host, to.port, mayBePrivate, attempt.signal).then(resolve, (error) =>
            reject(createUnreachableError(host, error)),
          );
        });
        // An abort is an error on the socket, and it may come before the caller listens for one.
        return addAbortSignal(signal, socket).on('error', () => {});
      } finally {
        clearTimeout(timer);
        signal.removeEventListener('abort', giveUp);
      }
    },
  };
}

function createUnreachableError(host: string, error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const { code = 'no connection' } = error as NodeJS.ErrnoException;
  return code === 'ENOTFOUND'
    ? new Refusal('unavailable', `No host is named ${host}. Check its spelling.`)
    : new Refusal('unavailable', `${host} could not be reached (${code}). Try again later.`);
}
