import ipaddr from 'ipaddr.js';

/** `closed` is never dialled: link-local addresses, where clouds serve credentials, multicast, tunnels and the like. */
export type AddressScope = 'public' | 'private' | 'closed';

const PRIVATE = ['private', 'loopback', 'uniqueLocal', 'carrierGradeNat'];
/** Reserved for benchmarks, and so used by VPNs for addresses that stand in for a name. */
const PLACEHOLDER_RANGES = '198.18.0.0/15';
const GLOBAL_UNICAST = ipaddr.IPv6.parseCIDR('2000::/3');
/** Forms that stand for the IPv4 address in their last 32 bits: mapped, and translated by NAT64. */
const EMBEDDING = ['::ffff:0:0/96', '64:ff9b::/96'];

/** Where an IP address leads. */
export function getAddressScope(text: string, ownRanges: readonly string[]): AddressScope {
  if (!ipaddr.IPv4.isValidFourPartDecimal(text) && !ipaddr.IPv6.isValid(text)) return 'closed';
  const address = unwrapEmbeddedAddress(ipaddr.parse(text));
  const range = address.range();
  if (PRIVATE.includes(range) || isIn(address, [PLACEHOLDER_RANGES])) return 'private';
  // ipaddr.js calls whatever it doesn't know unicast, such as the old IPv4-compatible form `::7f00:1`.
  if (range !== 'unicast' || (address instanceof ipaddr.IPv6 && !address.match(GLOBAL_UNICAST))) return 'closed';
  return isIn(address, ownRanges) ? 'private' : 'public';
}

function isIn(address: ipaddr.IPv4 | ipaddr.IPv6, ranges: readonly string[]): boolean {
  return ipaddr.subnetMatch(address, { inside: ranges.map((cidr) => ipaddr.parseCIDR(cidr)) }, 'outside') === 'inside';
}

function unwrapEmbeddedAddress(address: ipaddr.IPv4 | ipaddr.IPv6): ipaddr.IPv4 | ipaddr.IPv6 {
  return isIn(address, EMBEDDING) ? ipaddr.fromByteArray(address.toByteArray().slice(12)) : address;
}
