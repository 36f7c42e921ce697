import * as z from 'zod';
import type { Destination, HostRule } from '../ports/dialer.ts';
import { Refusal } from '../protocol/errors.ts';
import { formatList, quoteValue } from '../protocol/suggestions.ts';

const WEB_PORTS = [443, 80];

/** A host as a URL spells it, so that `EXAMPLE.com.` and `0x7f.1` each have one form. */
export function canonicalizeHost(host: string): string | undefined {
  const bracketed = host.includes(':') && !host.startsWith('[') ? `[${host}]` : host;
  if (!/^(\[[\da-f:.]+\]|[^\s/\\?#@:%*]+)$/i.test(bracketed)) return undefined;
  const name = URL.parse(`https://${bracketed}/`)?.hostname.replace(/\.$/, '');
  return name && name.length <= 253 && /^(\[.*\]|[\w-]+(\.[\w-]+)*)$/.test(name) ? name : undefined;
}

function parseRule(written: string): Omit<HostRule, 'private'> | undefined {
  const [, below = '', name = '', digits] = /^(\*\.)?(\[.*\]|[^:]*)(?::(\d{1,5}))?$/.exec(written) ?? [];
  const host = name === '*' && !below ? name : canonicalizeHost(name);
  const port = digits === undefined ? undefined : Number(digits);
  if (!host || port === 0 || (port ?? 0) > 65_535) return undefined;
  return { host: below + host, port };
}

const entry = z
  .preprocess(
    (value) => (typeof value === 'object' ? value : { host: value }),
    z.strictObject({ host: z.string(), private: z.boolean().default(false) }),
  )
  .transform((written, ctx): HostRule => {
    const rule = parseRule(written.host);
    if (!rule) {
      ctx.addIssue(
        `${quoteValue(written.host)} is not a host. Write example.com, "*.example.com" or example.com:8443.`,
      );
    } else if (rule.host === '*' && written.private) {
      ctx.addIssue('"*" cannot be private. Name each private host.');
    }
    return rule ? { ...rule, private: written.private } : z.NEVER;
  });

/** `[example.com, "*.example.org", "example.net:8443", {host: mirror.corp, private: true}]` */
export const hostList = z.array(entry);

/** A list as the team file would have it, for messages and prompts. */
export function formatHostNames(hosts: readonly HostRule[]): string[] {
  return hosts.map(({ host, port }) => (port ? `${host}:${port}` : host));
}

function listMatchingRules(host: string, port: number, hosts: readonly HostRule[]): HostRule[] {
  return hosts.filter(
    (rule) =>
      (rule.port ? rule.port === port : WEB_PORTS.includes(port)) &&
      (rule.host.startsWith('*') ? host.endsWith(rule.host.slice(1)) : host === rule.host),
  );
}

export function isListed(to: Destination, hosts: readonly HostRule[]): boolean {
  const host = canonicalizeHost(to.host);
  return host !== undefined && listMatchingRules(host, to.port, hosts).length > 0;
}

/** Refuses a destination that the list doesn't have. @returns the host's one form, and whether it may be private */
export function checkHost(to: Destination, hosts: readonly HostRule[]): { host: string; mayBePrivate: boolean } {
  const host = canonicalizeHost(to.host);
  if (!host)
    throw new Refusal('invalid-request', `${quoteValue(to.host)} is not the name of a host. Check its spelling.`);
  const rules = listMatchingRules(host, to.port, hosts);
  if (rules.length > 0) return { host, mayBePrivate: rules.some((rule) => rule.private) };
  const open = `Open to you, on ports 443 and 80 unless another is shown: ${formatList(formatHostNames(hosts))}`;
  const next = 'Use one of those, or ask the human to add it in usher.yaml.';
  throw new Refusal('not-permitted', `${host}:${to.port} is not on your list of hosts. ${open}. ${next}`, {
    reason: 'host-not-listed',
    host,
    port: to.port,
  });
}
