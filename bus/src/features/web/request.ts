import type { Context } from '../../broker/context.ts';
import type { HostRule } from '../../ports/dialer.ts';
import { Refusal } from '../../protocol/errors.ts';
import { WEB_LIMITS } from '../../protocol/limits/web.ts';
import { getRoleName } from '../../team/names.ts';

/** The default allowlist: every public host, on the default ports and 8443. */
const ANY_HOST: readonly HostRule[] = [
  { host: '*', private: false },
  { host: '*', port: 8443, private: false },
];

/** Returns the caller's host allowlist. */
export function getAllowedHosts({ role }: Context): readonly HostRule[] {
  return role?.web_hosts ?? ANY_HOST;
}

const createInFlightCounts = () => new Map<string, number>();

/** Applies the role's rate and concurrency limits, and logs `target` (the URL or query) before the request is sent. */
export function beginRequest(ctx: Context, type: 'web.fetch' | 'web.search', target: string): void {
  const meter = `web ${getRoleName(ctx.caller.who)}`;
  ctx.checkRate(meter, WEB_LIMITS.requestsPerMinute, 'fetches and searches');
  const counts = ctx.getTeamLocal(createInFlightCounts);
  const adjustCount = (delta: number) => counts.set(meter, (counts.get(meter) ?? 0) + delta);
  if ((counts.get(meter) ?? 0) >= WEB_LIMITS.requestsAtOnce) {
    const message = `${WEB_LIMITS.requestsAtOnce} fetches and searches are in progress. Let some finish first.`;
    throw new Refusal('quota-exceeded', message);
  }
  adjustCount(1);
  ctx.defer(() => adjustCount(-1));
  ctx.log({ type, meter, body: target });
}

/** Converts untrusted `text` to one truncated line. Redacts first, since a truncated credential would go undetected. */
export function toExcerpt(ctx: Context, text: string): string {
  const line = ctx.broker.secrets
    .redact(text)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();
  return line.length > WEB_LIMITS.excerpt ? `${line.slice(0, WEB_LIMITS.excerpt - 1).toWellFormed()}…` : line;
}
