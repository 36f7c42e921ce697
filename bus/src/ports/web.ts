import type { HostRule } from './dialer.ts';

/** A `Set-Cookie` header, with the URL whose response had it. */
export interface ReceivedCookie {
  url: string;
  header: string;
}

export interface WebRequest {
  url: string;
  hosts: readonly HostRule[];
  headers: Record<string, string>;
  maxBytes: number;
  /** Cookies from earlier responses of the same redirect chain. Only those that match `url` are sent. */
  cookies?: readonly ReceivedCookie[];
}

export interface WebResponse {
  status: number;
  /** Where a redirect points. It is not followed. */
  location?: string;
  /** The `Refresh` header. */
  refresh?: string;
  cookies?: ReceivedCookie[];
  /** The media type in lower case, or empty if the server gave none. */
  type: string;
  charset?: string;
  /** Only for a success whose type is some kind of text. */
  body?: Uint8Array;
}

export interface Article {
  title?: string;
  text: string;
  /** Why `text` may not be what a browser shows, and what to do about it. */
  warning?: string;
  /** The machine-readable cause of `warning`. */
  warning_reason?: 'invalid-encoding' | 'needs-scripts' | 'frames' | 'no-text';
  /** The target of a meta refresh or `Refresh` header that acts as a redirect. It is neither checked nor followed. */
  location?: string;
}

/** Each method throws a `Refusal` that its caller may see. */
export interface Web {
  /** One GET through the guarded dialer, capped in time and size. */
  get(request: WebRequest, signal: AbortSignal): Promise<WebResponse>;
  /** A response as text, and HTML as Markdown: the page's main content, or with `whole` all of it. */
  read(page: { url: string; response: WebResponse; whole: boolean }, signal: AbortSignal): Promise<Article>;
  /** The text of a search service's key file, or nothing if it can't be read. */
  readKey(path: string): Promise<string | undefined>;
}

export interface WebPorts {
  web: Web;
}
