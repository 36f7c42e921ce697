import { CookieJar } from 'tough-cookie';
import type { ReceivedCookie } from '../../ports/web.ts';
import { WEB_LIMITS } from '../../protocol/limits/web.ts';

/** Returns the `Cookie` header for `url` under RFC 6265's domain, path and expiry rules, or no header. */
export function getCookieHeaders(received: readonly ReceivedCookie[], url: string): Record<string, string> {
  const jar = new CookieJar(undefined, { looseMode: true });
  const accepted = received.filter(({ header }) => header.length <= WEB_LIMITS.cookieBytes).slice(-WEB_LIMITS.cookies);
  for (const cookie of accepted) jar.setCookieSync(cookie.header, cookie.url, { ignoreError: true });
  const cookie = jar.getCookieStringSync(url);
  return cookie ? { cookie } : {};
}
