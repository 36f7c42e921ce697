import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { connect, isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Network } from '../../ports/dialer.ts';

export const systemNetwork: Network = {
  async resolve(name) {
    return (await lookup(name, { all: true })).map(({ address }) => address);
  },

  async connect(addresses, port, signal) {
    // Node tries several addresses in turn only for a name, so it gets a name whose lookup is the list.
    const found = addresses.map((address) => ({ address, family: isIP(address) }));
    const socket = connect({
      host: 'pinned.invalid',
      port,
      signal,
      noDelay: true,
      autoSelectFamily: true,
      autoSelectFamilyAttemptTimeout: 1500,
      lookup: (_name, _options, answer) => process.nextTick(answer, null, found),
    });
    await once(socket, 'connect');
    return socket;
  },

  listLocalRanges() {
    // A home network has public IPv6 addresses, while an IPv4 subnet with public ones is shared with strangers.
    return Object.values(networkInterfaces())
      .flatMap((addresses) => addresses ?? [])
      .map(({ family: feature, address, cidr }) => (feature === 'IPv4' ? `${address}/32` : (cidr ?? `${address}/128`)));
  },
};
