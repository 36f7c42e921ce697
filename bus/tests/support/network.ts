import { once } from 'node:events';
import { connect } from 'node:net';
import type { Network } from '../../src/ports/dialer.ts';

/** An in-memory network. Whichever address is dialed, it connects only to a test's own loopback port. */
export class FakeNetwork implements Network {
  readonly lookups: string[] = [];
  /** Each `ADDRESS:PORT` that the dialer requested, whether or not a server is registered for it. */
  readonly attempts: string[] = [];
  readonly names = new Map<string, string[]>();
  readonly localRanges: string[] = [];
  readonly #servers = new Map<string, number>();

  /** Resolves `name` to `address`, and routes `address:port` to the test's server on `loopbackPort`. */
  serve(name: string, address: string, port: number, loopbackPort: number): this {
    this.names.set(name, [address]);
    this.#servers.set(`${address}:${port}`, loopbackPort);
    return this;
  }

  async resolve(name: string): Promise<string[]> {
    this.lookups.push(name);
    const addresses = this.names.get(name);
    if (!addresses) throw Object.assign(new Error('no such name'), { code: 'ENOTFOUND' });
    return addresses;
  }

  async connect(addresses: readonly string[], port: number, signal: AbortSignal) {
    for (const address of addresses) {
      this.attempts.push(`${address}:${port}`);
      const loopbackPort = this.#servers.get(`${address}:${port}`);
      if (loopbackPort === undefined) continue;
      const socket = connect({ host: '127.0.0.1', port: loopbackPort, signal });
      await once(socket, 'connect');
      return socket;
    }
    throw Object.assign(new Error('nothing is there'), { code: 'ECONNREFUSED' });
  }

  listLocalRanges(): string[] {
    return this.localRanges;
  }
}
