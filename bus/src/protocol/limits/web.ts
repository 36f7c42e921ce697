import { KiB, MiB } from './core.ts';

export const WEB_LIMITS = {
  /** Milliseconds to resolve a host and connect to it. */
  dialMs: 10_000,
  /** Milliseconds for one request to a web server, from dialling to its last byte. */
  requestMs: 20_000,
  /** Bytes in a web page, after decompression. */
  pageBytes: 5 * MiB,
  /** Characters in a web page as Markdown. */
  textCharacters: 8 * MiB,
  /** Characters in a URL. */
  url: 8192,
  /** Redirects and meta refreshes that one fetch follows. */
  redirects: 10,
  /** Seconds of delay up to which the meta refresh of a page that has text is followed. */
  refreshSeconds: 10,
  /** Bytes in the headers of a web server's response. */
  headerBytes: 256 * KiB,
  /** Cookies that one fetch keeps across its redirects. The oldest are dropped. */
  cookies: 50,
  /** Bytes in one cookie with its attributes. A longer one is ignored. */
  cookieBytes: 4 * KiB,
  /** Milliseconds to turn one page into Markdown. */
  convertMs: 20_000,
  /** Megabytes of heap to turn one page into Markdown. */
  convertHeapMb: 512,
  /** Pages that the daemon turns into Markdown at once. The rest queue. */
  converters: 2,
  /** Fetches and searches a minute from one role. Reading on in a fetched page doesn't count. */
  requestsPerMinute: 60,
  /** Fetches and searches that one role has under way. */
  requestsAtOnce: 12,
  /** Milliseconds for which a long page is kept after it was last read. */
  keepMs: 15 * 60_000,
  /** Characters of long pages that are kept for one team. Those read longest ago go first. */
  keepCharacters: 32 * MiB,
  /** Characters in a search query. */
  query: 400,
  /** Words in a query to Brave Search, which refuses more. */
  braveQueryWords: 50,
  /** Bytes in a search service's answer. */
  searchBytes: 2 * MiB,
  /** Results in a page of a search. */
  results: 20,
  /** Characters in a page's title, or in a search result's title or snippet. */
  excerpt: 400,
} as const;
