import * as z from 'zod';
import { defineCall } from '../../broker/call.ts';
import type { Context } from '../../broker/context.ts';
import { runEffect, type Steps } from '../../broker/effects.ts';
import { getSecretOwner } from '../../broker/secret-filter.ts';
import type { Environment } from '../../ports/host.ts';
import type { WebRequest, WebResponse } from '../../ports/web.ts';
import { Refusal } from '../../protocol/errors.ts';
import { WEB_LIMITS } from '../../protocol/limits/web.ts';
import { takePage } from '../../protocol/pagination.ts';
import { canonicalizeHost, isListed } from '../../team/hosts.ts';
import { listUrlCredentials } from '../../team/secrets.ts';
import { BRAVE_URL } from '../../team/web.ts';
import { SEARCH_PROVIDERS, type SearchHit, type SearchService } from './providers.ts';
import { beginRequest, toExcerpt } from './request.ts';

/** Loads the API key of `service` and registers it as a secret. Called per search, so a rotated key applies at once. */
export function* loadSearchKey(ctx: Context, service: SearchService, env: Environment = {}): Steps<string> {
  for (const credential of listUrlCredentials(service.url)) ctx.broker.secrets.add(credential, getSecretOwner(ctx));
  if (service.provider !== 'brave') return '';
  if (!service.key_env && !service.key_file && new URL(service.url).origin !== new URL(BRAVE_URL).origin) {
    const advice = 'The human must name its key in `key_env` or `key_file`, then run `usher up`.';
    const message = `\`search\` has a \`url\` that is not Brave's, so BRAVE_API_KEY is not sent there. ${advice}`;
    throw new Refusal('not-configured', message, { reason: 'key-not-named' });
  }
  const { key_file: file, key_env: variable = 'BRAVE_API_KEY' } = service;
  const key = (file ? yield* runEffect(({ web }) => web.readKey(file)) : env[variable])?.trim() ?? '';
  ctx.broker.secrets.add(key, getSecretOwner(ctx));
  if (/^[!-~]+$/.test(key)) return key;
  const fix = file ? 'put the key, and nothing else, in the `key_file` of `search`' : `set ${variable}`;
  throw new Refusal('not-configured', `Brave Search has no key. The human must ${fix}, then run \`usher up\`.`);
}

function checkQueryLength(service: SearchService, query: string): void {
  const { label, maxQueryWords = Number.POSITIVE_INFINITY } = SEARCH_PROVIDERS[service.provider];
  const wordCount = query.split(/\s+/).length;
  if (wordCount <= maxQueryWords) return;
  const message = `\`query\` has ${wordCount} words, and ${label} accepts at most ${maxQueryWords}. Shorten it.`;
  throw new Refusal('invalid-request', message, { reason: 'query-too-long', max_words: maxQueryWords });
}

function buildSearchRequest(service: SearchService, query: string, page: number, key: string): WebRequest {
  const url = new URL(service.url);
  const headers = {
    accept: 'application/json',
    ...SEARCH_PROVIDERS[service.provider].buildRequest(url, query, page, key),
  };
  url.username = '';
  url.password = '';
  // Allow private addresses: the human configured this host, and SearXNG usually runs locally.
  const port = url.port ? Number(url.port) : undefined;
  const hosts = [{ host: canonicalizeHost(url.hostname) ?? '', port, private: true }];
  return { url: url.href, hosts, headers, maxBytes: WEB_LIMITS.searchBytes };
}

function parseJson(body?: Uint8Array): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(body));
  } catch {
    return undefined;
  }
}

/** A redirect is a failure, since following it would send the API key to another URL. */
function parseSearchHits(service: SearchService, { status, body }: WebResponse): SearchHit[] {
  const { label, responseSchema, advice: providerAdvice, rateLimit } = SEARCH_PROVIDERS[service.provider];
  if (status === 429) {
    const { reason, message } = rateLimit;
    throw new Refusal('unavailable', `${label} refused the search (HTTP 429). ${message}`, { status, reason });
  }
  const { data } = responseSchema.safeParse(parseJson(body));
  if (data && !data.isDown) return data.hits;
  const problem = data ? 'found nothing, and some of its engines did not answer' : `gave no results (HTTP ${status})`;
  const advice = data || status >= 500 ? 'Try again later.' : `Ask the human to ${providerAdvice}.`;
  throw new Refusal('unavailable', `${label} ${problem}. ${advice}`, { status });
}

/** A snippet is page content, so a role with `web_hosts` gets only hits from that allowlist. */
function isHitAllowed({ role }: Context, { url: urlText }: SearchHit): boolean {
  const url = URL.parse(urlText);
  if (!url || !/^https?:$/.test(url.protocol) || urlText.length > WEB_LIMITS.url) return false;
  return !role?.web_hosts || isListed({ host: url.hostname, port: Number(url.port || 443) }, role.web_hosts);
}

export const searchWebCall = defineCall({
  name: 'web.search',
  handles: ['launch'],
  verb: 'web',
  tool: 'web_search',
  description: 'Searches the web.',
  describe: (team) => (team.search ? '' : 'Not set up for this team yet.'),
  args: z.strictObject({
    query: z.string().trim().min(1).max(WEB_LIMITS.query),
    page: z.int().min(1).max(10).optional(),
  }),
  readOnly: true,
  guard({ team }) {
    if (team.search) return team.search;
    const examples = '`search: {provider: searxng, url: URL}`, or `search: {provider: brave}` with BRAVE_API_KEY set,';
    const fallback = "Until then, use your harness's own search tool if it has one, or web_fetch.";
    throw new Refusal(
      'not-configured',
      `No search is set up. The human can add ${examples} to usher.yaml. ${fallback}`,
    );
  },
  getFingerprint: (service) => JSON.stringify(service),
  *run(ctx, { query, page = 1 }, service) {
    checkQueryLength(service, query);
    const key = yield* loadSearchKey(ctx, service, ctx.broker.environments.get(ctx.caller.team));
    beginRequest(ctx, 'web.search', query);
    const request = buildSearchRequest(service, query, page, key);
    const hits = parseSearchHits(service, yield* runEffect(({ web }, { signal }) => web.get(request, signal)));
    function* iterateResults() {
      for (const { url, title, snippet } of hits.filter((hit) => isHitAllowed(ctx, hit))) {
        yield { url, title: toExcerpt(ctx, title), snippet: toExcerpt(ctx, snippet) };
      }
    }
    return { results: takePage(iterateResults()).items };
  },
});
