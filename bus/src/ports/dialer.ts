import type { Duplex } from 'node:stream';

/** One entry of a host list in the team file. */
export interface HostRule {
  /** A name or an address as a URL spells it, `*.NAME` for every name below one, or `*` for any. */
  host: string;
  /** Without it, the web's ports: 443 and 80. */
  port?: number;
  /** Whether it may be on this machine or a private network. */
  private: boolean;
}

export interface Destination {
  /** As the agent gave it: any case, any script, an IPv6 address with or without brackets. */
  host: string;
  port: number;
}

/** The one way to a host that an agent names. */
export interface Dialer {
  /**
   * Opens a TCP connection if the list has the destination and all of its addresses are public. The name is resolved
   * once, and only those addresses are tried. Aborting the signal also destroys the connection.
   *
   * @throws a `Refusal` that an agent may see: `invalid-request`, `not-permitted`, `unavailable` or `timeout`
   */
  dial(to: Destination, hosts: readonly HostRule[], signal: AbortSignal): Promise<Duplex>;
}

/** What the dialer is made from. Tests put their own in its place. */
export interface Network {
  resolve(name: string): Promise<string[]>;
  /** Connects to the first of the addresses that answers, without looking anything up. */
  connect(addresses: readonly string[], port: number, signal: AbortSignal): Promise<Duplex>;
  /** This machine and its own network, as CIDR ranges: they are private even where their addresses look public. */
  listLocalRanges(): string[];
}
