import { unescape as percentDecode } from 'node:querystring';
import * as z from 'zod';
import { WEB_LIMITS } from '../../protocol/limits/web.ts';
import type { Team } from '../../team/team.ts';

export type SearchService = NonNullable<Team['search']>;

export interface SearchHit {
  url: string;
  title: string;
  snippet: string;
}

interface SearchProvider {
  label: string;
  /** Adds the query parameters to `url`, and returns the request headers. */
  buildRequest(url: URL, query: string, page: number, key: string): Record<string, string>;
  /** Parses the response JSON. `isDown` is true if there are no hits because the search failed. */
  responseSchema: z.ZodType<{ hits: SearchHit[]; isDown?: boolean }>;
  /** Advice for the human when the provider rejects a request. */
  advice: string;
  /** The maximum word count of a query. */
  maxQueryWords?: number;
  /** The reason and message for HTTP 429. */
  rateLimit: { reason: 'provider-rate-limit' | 'searxng-limiter'; message: string };
}

const optionalText = z.string().catch('');

/** Results past this index are not validated: 2 MiB of JSON can hold a million items. */
const MAX_PARSED_RESULTS = 500;

/** An array schema that drops invalid items instead of failing. */
function createLenientArray<T>(item: z.ZodType<T>) {
  return z
    .array(z.unknown())
    .transform((items) => items.slice(0, MAX_PARSED_RESULTS).flatMap((value) => item.safeParse(value).data ?? []));
}

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', '#x27': "'", '#39': "'" };

/** Brave's snippets are escaped for HTML, with the matches in `<strong>`. */
const plainText = optionalText.transform((html) =>
  html.replace(/<\/?strong>|&(amp|lt|gt|quot|#x27|#39);/g, (_, entity) => ENTITIES[entity] ?? ''),
);

const braveHit = z
  .object({ url: z.string(), title: plainText, description: plainText })
  .transform(({ description, ...rest }) => ({ ...rest, snippet: description }));

const searxngHit = z
  .object({ url: z.string(), title: optionalText, content: optionalText })
  .transform(({ content, ...rest }) => ({ ...rest, snippet: content }));

export const SEARCH_PROVIDERS: Record<SearchService['provider'], SearchProvider> = {
  brave: {
    label: 'Brave Search',
    buildRequest(url, query, page, key) {
      const params = { q: query, count: WEB_LIMITS.results, offset: page - 1, result_filter: 'web' };
      for (const [name, value] of Object.entries(params)) url.searchParams.set(name, String(value));
      return { 'x-subscription-token': key };
    },
    responseSchema: z
      .object({ type: z.literal('search'), web: z.object({ results: createLenientArray(braveHit) }).optional() })
      .transform(({ web }) => ({ hits: web?.results ?? [] })),
    advice: 'check the key and its plan',
    maxQueryWords: WEB_LIMITS.braveQueryWords,
    rateLimit: {
      reason: 'provider-rate-limit',
      message: "The key's rate limit or monthly quota is used up. Try again later, and tell the human if it persists.",
    },
  },
  searxng: {
    label: 'SearXNG',
    buildRequest(url, query, page) {
      url.pathname = url.pathname.replace(/(\/search)?\/?$/, '/search');
      const params = { q: query, format: 'json', pageno: page };
      for (const [name, value] of Object.entries(params)) url.searchParams.set(name, String(value));
      const login = url.username && Buffer.from(percentDecode(`${url.username}:${url.password}`)).toString('base64');
      return login ? { authorization: `Basic ${login}` } : ({} as Record<string, string>);
    },
    responseSchema: z
      .object({ results: createLenientArray(searxngHit), unresponsive_engines: z.array(z.unknown()).catch([]) })
      .transform(({ results, unresponsive_engines: failed }) => ({
        hits: results,
        isDown: results.length === 0 && failed.length > 0,
      })),
    advice: 'check its `url`, and that `json` is among `search.formats` in its settings.yml',
    rateLimit: {
      reason: 'searxng-limiter',
      message:
        "Its limiter blocks API clients, so a retry won't help. Ask the human to set `server.limiter` and `server.public_instance` to false in its settings.yml, or to add usher's address to `pass_ip` in its limiter.toml.",
    },
  },
};
