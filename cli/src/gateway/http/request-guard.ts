// Rate limits and header checks that every HTTP request passes before it reaches the broker.
import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { isIP, type Socket } from 'node:net';
import { isJsonContentType, validateHostHeader } from '@modelcontextprotocol/server';
import ipaddr from 'ipaddr.js';
import { SHARE_LIMITS } from '#bus/protocol/limits/share.ts';
import type { RoomLinks } from '../room/links.ts';

const MINUTE_MS = 60_000;

/** An HTTP-level rejection. It doesn't extend `Error`, to avoid capturing a stack trace per request during a flood. */
export class HttpError {
  constructor(
    readonly status: number,
    readonly message: string,
    readonly headers: OutgoingHttpHeaders = {},
  ) {}
}

export const createRateLimitError = (message: string, retryAfterMs = 1000) =>
  new HttpError(429, message, { 'retry-after': String(Math.ceil(retryAfterMs / 1000)) });

/** Sends a JSON-RPC error in response to a POST, and plain text otherwise. */
export function sendHttpError({ method }: IncomingMessage, response: ServerResponse, refusal: HttpError): void {
  const { status, message, headers } = refusal;
  if (response.headersSent) return void response.destroy();
  const isRpc = method === 'POST';
  const type = isRpc ? 'application/json' : 'text/plain; charset=utf-8';
  response.writeHead(status, { ...headers, 'content-type': type, 'x-content-type-options': 'nosniff' });
  response.end(isRpc ? JSON.stringify({ jsonrpc: '2.0', id: null, error: { code: -32000, message } }) : `${message}\n`);
}

/** Returns the rate-limit key for `address`. IPv6 is grouped by /64, which one subscriber usually controls. */
export function normalizeSourceAddress(address: string): string | undefined {
  // Some proxies add the port.
  const host = address.trim().replace(/^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$/, '$1$2');
  if (isIP(host) === 4) return host;
  if (!isIP(host) || !ipaddr.isValid(host)) return undefined;
  const parsed = ipaddr.process(host);
  return parsed instanceof ipaddr.IPv6
    ? `${parsed.parts
        .slice(0, 4)
        .map((part) => part.toString(16))
        .join(':')}::/64`
    : `${parsed}`;
}

/** Counts the open sockets or responses of each source address. */
class SourceCounter {
  readonly #counts = new Map<string, number>();

  /** Counts `resource` until it closes. Returns false, without counting it, if `source` is at its limit. */
  add(source: string, resource: Socket | ServerResponse): boolean {
    const count = this.#counts.get(source) ?? 0;
    if (count >= SHARE_LIMITS.sourceConnections) return false;
    this.#counts.set(source, count + 1);
    resource.once('close', () => {
      const remainingCount = (this.#counts.get(source) ?? 1) - 1;
      if (remainingCount > 0) this.#counts.set(source, remainingCount);
      else this.#counts.delete(source);
    });
    return true;
  }
}

export class RequestGuard {
  readonly #connections = new SourceCounter();
  readonly #inFlight = new SourceCounter();
  /** Request counts by source, for the current fixed one-minute window. */
  readonly #requestCounts = new Map<string, number>();
  #windowEnd = 0;

  constructor(
    private readonly links: RoomLinks,
    private readonly proxies: number,
  ) {}

  /** Enforces the per-source connection limit. Behind a proxy it is skipped: only requests identify their source. */
  connect(socket: Socket): void {
    if (this.proxies > 0 || this.#connections.add(normalizeSourceAddress(socket.remoteAddress ?? '') ?? '', socket))
      return;
    const body = 'Too many connections are open from your network address. Close some.\n';
    socket.write(
      `HTTP/1.1 429 Too Many Requests\r\nConnection: close\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
    );
    socket.destroy();
  }

  /** Throws an `HttpError` if the request is rejected. Returns its source address. */
  admit(request: IncomingMessage, response: ServerResponse): string {
    const source = this.#getSource(request);
    this.#checkRateLimit(source);
    // Reject pipelining: a queued response gets no `close` event when its connection ends, so its count would leak.
    if (!response.socket)
      throw createRateLimitError('Wait for each answer before the next request on the same connection.');
    if (!this.#inFlight.add(source, response))
      throw createRateLimitError('Too many requests from your network address are in progress.');
    const { host, origin } = request.headers;
    if (!validateHostHeader(host, this.links.hostnames).ok) {
      throw new HttpError(403, "This Host is not the room's. Its owner can name it with `usher share --url`.");
    }
    if (origin !== undefined && origin !== this.links.origin && origin !== `http://${host}`) {
      throw new HttpError(403, 'A page of another Origin may not use this room.');
    }
    return source;
  }

  /** Each trusted proxy appends an address to X-Forwarded-For. Earlier entries are client-supplied, and untrusted. */
  #getSource({ socket, headers }: IncomingMessage): string {
    const forwarded = this.proxies > 0 ? String(headers['x-forwarded-for']).split(',').at(-this.proxies) : undefined;
    return normalizeSourceAddress(forwarded ?? '') ?? normalizeSourceAddress(socket.remoteAddress ?? '') ?? 'unknown';
  }

  #checkRateLimit(source: string): void {
    const now = performance.now();
    if (now >= this.#windowEnd) {
      this.#requestCounts.clear();
      this.#windowEnd = now + MINUTE_MS;
    }
    const count = this.#requestCounts.get(source) ?? 0;
    const { sourceRequestsPerMinute: maxRequests, sources } = SHARE_LIMITS;
    const retryAfterMs = this.#windowEnd - now;
    if (count >= maxRequests)
      throw createRateLimitError(
        `The limit is ${maxRequests} requests a minute from your network address.`,
        retryAfterMs,
      );
    if (count === 0 && this.#requestCounts.size >= sources)
      throw createRateLimitError('The room has too many visitors now.', retryAfterMs);
    this.#requestCounts.set(source, count + 1);
  }
}

/** Reads and parses the request body, which must be one JSON object. */
export async function readMessage(request: IncomingMessage): Promise<object> {
  if (!isJsonContentType(request.headers['content-type'] ?? null)) {
    throw new HttpError(415, 'The Content-Type must be application/json.');
  }
  const body = await new Promise<Buffer>((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    const rejectTooLarge = () => reject(new HttpError(413, `A request may be at most ${SHARE_LIMITS.body} bytes.`));
    if (Number(request.headers['content-length']) > SHARE_LIMITS.body) return rejectTooLarge();
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= SHARE_LIMITS.body) chunks.push(chunk);
      else rejectTooLarge();
    });
    request.on('end', () => resolve(Buffer.concat(chunks)));
    request.on('error', () => reject(new HttpError(400, 'The request body was truncated.')));
  });
  let message: unknown;
  try {
    message = JSON.parse(new TextDecoder().decode(body));
  } catch {
    throw new HttpError(400, 'The body is not valid JSON.');
  }
  if (typeof message === 'object' && message !== null && !Array.isArray(message)) return message;
  throw new HttpError(400, 'The body must be one JSON-RPC message. A batch is not supported.');
}
