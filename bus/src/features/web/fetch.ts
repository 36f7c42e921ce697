import { unescape as percentDecode } from 'node:querystring';
import * as z from 'zod';
import { wordArg } from '../../broker/args.ts';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { runEffect, type Steps } from '../../broker/effects.ts';
import type { Article, ReceivedCookie, WebResponse } from '../../ports/web.ts';
import { Refusal } from '../../protocol/errors.ts';
import { WEB_LIMITS } from '../../protocol/limits/web.ts';
import { formatList, quoteValue } from '../../protocol/suggestions.ts';
import { checkHost, formatHostNames } from '../../team/hosts.ts';
import { type FetchedPage, getPagePart, requireCachedPage } from './page-cache.ts';
import { beginRequest, getAllowedHosts, toExcerpt } from './request.ts';

const HEADERS = { accept: 'text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5' };
const REDIRECTS = [301, 302, 303, 307, 308];

/** Parses `urlText`, and throws if the caller may not fetch it. Covers the checks that need no network access. */
function checkUrl(ctx: Context, urlText: string, base?: URL): URL {
  const url = URL.parse(urlText, base?.href);
  const createInvalidUrlError = (problem: string) =>
    new Refusal('invalid-request', `${quoteValue(urlText)} ${problem}`);
  if (!url) throw createInvalidUrlError('is not a URL. Give an absolute URL, starting with https://.');
  if (url.protocol !== 'https:')
    throw createInvalidUrlError('is not https, and nothing else is fetched. Try it with https://.');
  if (url.username || url.password) throw createInvalidUrlError('has a user name or password in it. Leave those out.');
  url.hash = '';
  if (url.href.length > WEB_LIMITS.url)
    throw createInvalidUrlError(`is over ${WEB_LIMITS.url} characters. Use a shorter URL.`);
  if (ctx.broker.secrets.containsSecret([url.href, percentDecode(url.href)])) {
    throw new Refusal('secret-detected', 'The URL contains a credential. Take it out, and try again.');
  }
  checkHost({ host: url.hostname, port: Number(url.port || 443) }, getAllowedHosts(ctx));
  return url;
}

/** Makes one request. A redirect and a meta refresh both give `location`. */
function* fetchHop(ctx: Context, url: URL, whole: boolean, cookies: ReceivedCookie[]): Steps<Article> {
  const request = {
    url: url.href,
    hosts: getAllowedHosts(ctx),
    headers: HEADERS,
    maxBytes: WEB_LIMITS.pageBytes,
    cookies,
  };
  const response = yield* runEffect(({ web }, { signal }) => web.get(request, signal));
  cookies.push(...(response.cookies ?? []));
  if (REDIRECTS.includes(response.status) && response.location) return { text: '', location: response.location };
  checkReadable(url, response);
  return yield* runEffect(({ web }, { signal }) => web.read({ url: url.href, response, whole }, signal));
}

/** Follows redirects, with the same allowlist and SSRF checks as the first URL. Cookies last for one redirect chain. */
function* downloadPage(ctx: Context, initialUrl: URL, whole: boolean): Steps<FetchedPage> {
  const hops = [initialUrl];
  const cookies: ReceivedCookie[] = [];
  let url = initialUrl;
  for (;;) {
    const { location, ...article } = yield* fetchHop(ctx, url, whole, cookies);
    if (location === undefined) return { hops, ...article };
    if (hops.length > WEB_LIMITS.redirects) {
      throw new Refusal(
        'unavailable',
        `The URL on ${initialUrl.host} redirects more than ${WEB_LIMITS.redirects} times. Use another source.`,
      );
    }
    try {
      url = checkUrl(ctx, location, url);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      throw new Refusal('not-permitted', `${url.host} redirects to a URL that is not allowed. ${error.message}`);
    }
    ctx.log({ type: 'web.redirect', body: url.href });
    hops.push(url);
  }
}

function checkReadable({ host }: URL, { status, type, body }: WebResponse): void {
  if (status === 404 || status === 410) {
    throw new Refusal('not-found', `${host} has no such page (HTTP ${status}). Check the URL.`, { status });
  }
  if (status < 200 || status > 299) {
    const advice = status === 429 || status >= 500 ? 'Try again later.' : 'Use another source.';
    throw new Refusal('unavailable', `${host} answered with HTTP ${status}. ${advice}`, { status });
  }
  if (!body)
    throw new Refusal(
      'invalid-request',
      `The content type from ${host} is ${quoteValue(type)}, not text. Look for a web page instead.`,
    );
}

export const fetchWebCall = defineCall({
  name: 'web.fetch',
  handles: ['launch'],
  verb: 'web',
  tool: 'web_fetch',
  description: 'Reads an https page as Markdown. To read on, pass `next` as `from`.',
  describe: (_, { web_hosts }) => (web_hosts ? `Only from: ${formatList(formatHostNames(web_hosts), 12)}.` : ''),
  args: z.strictObject({
    url: z.string().min(1),
    from: wordArg.optional(),
    whole: z.boolean().optional().describe('With menus and comments'),
  }),
  readOnly: true,
  guard: (ctx, { url }) => ({ url: checkUrl(ctx, url), hosts: getAllowedHosts(ctx) }),
  getFingerprint: ({ hosts }) => JSON.stringify(hosts),
  *run(ctx, { from, whole = false }, { url: requestedUrl }) {
    if (from !== undefined) {
      const { id, page, start } = requireCachedPage(ctx, from);
      if (!page.hops.some(({ href }) => href === requestedUrl.href)) {
        throw new Refusal('invalid-request', 'That `from` belongs to another URL. Pass the URL that gave it.');
      }
      for (const { href } of page.hops) checkUrl(ctx, href);
      return getPagePart(ctx, page, start, id);
    }
    beginRequest(ctx, 'web.fetch', requestedUrl.href);
    const { title, text, ...page } = yield* downloadPage(ctx, requestedUrl, whole);
    // Redact before paginating, or a credential could be split across two pages and go undetected.
    return getPagePart(ctx, { ...page, title: title && toExcerpt(ctx, title), text: ctx.broker.secrets.redact(text) });
  },
});
