import type { Socket } from 'node:net';
import { MIMEType } from 'node:util';
import { buildConnector, Client, fetch, type Response } from 'undici';
import type { Dialer } from '../../ports/dialer.ts';
import type { WebRequest, WebResponse } from '../../ports/web.ts';
import { Refusal } from '../../protocol/errors.ts';
import { KiB, MiB } from '../../protocol/limits/core.ts';
import { WEB_LIMITS } from '../../protocol/limits/web.ts';
import { VERSION } from '../../protocol/version.ts';
import { getCookieHeaders } from './cookies.ts';

export interface GetOptions {
  dialer: Dialer;
  requestMs: number;
  /** Certificate authorities to trust in place of Node's. */
  ca?: string;
}

const TEXTUAL = /^(text\/.*|application\/(json|xml|javascript|(x-)?yaml|toml|x-ndjson)|.*\+(json|xml)|)$/;

/** One request on a connection of its own, so that no connection made under one role's list serves another's. */
export async function sendGetRequest(
  options: GetOptions,
  request: WebRequest,
  work: AbortSignal,
): Promise<WebResponse> {
  const url = new URL(request.url);
  const isSecure = url.protocol === 'https:';
  const over = new AbortController();
  const signal = AbortSignal.any([work, over.signal]);
  const timer = setTimeout(() => {
    over.abort(new Refusal('timeout', `${url.host} took over ${options.requestMs / 1000} s. Try again later.`));
  }, options.requestMs);
  let client: Client | undefined;
  try {
    const to = { host: url.hostname, port: Number(url.port || (isSecure ? 443 : 80)) };
    const httpSocket = (await options.dialer.dial(to, request.hosts, signal)) as Socket;
    // NODE_TLS_REJECT_UNAUTHORIZED in the human's shell must not turn the check off.
    const secure = buildConnector({ ca: options.ca, rejectUnauthorized: true, allowH2: false });
    client = new Client(url.origin, {
      maxHeaderSize: WEB_LIMITS.headerBytes,
      connect(target, callback) {
        const connected: typeof callback = (...result) => {
          if (result[1]) limitBytesRead(result[1], url, 2 * request.maxBytes, over);
          callback(...result);
        };
        if (httpSocket.destroyed) connected(new Error('closed'), null);
        else if (isSecure) secure({ ...target, httpSocket }, connected);
        else queueMicrotask(() => connected(null, httpSocket));
      },
    });
    const headers = {
      'user-agent': `usher/${VERSION}`,
      ...getCookieHeaders(request.cookies ?? [], url.href),
      ...request.headers,
    };
    const response = await fetch(url, { dispatcher: client, redirect: 'manual', headers, signal });
    const { type, charset } = parseMediaType(response);
    const body = response.ok && TEXTUAL.test(type) ? await readCapped(response, request.maxBytes) : undefined;
    const [location, refresh] = ['location', 'refresh'].map((name) => findUrlHeader(response, name));
    const cookies = response.headers
      .getSetCookie()
      .slice(-WEB_LIMITS.cookies)
      .map((header) => ({ url: url.href, header }));
    return { status: response.status, location, refresh, cookies, type, charset, body };
  } catch (error) {
    throw signal.aborted ? signal.reason : toRequestError(url, error);
  } finally {
    clearTimeout(timer);
    over.abort();
    void client?.destroy();
  }
}

/**
 * Aborts a request once `socket` has read over `maxBytes`. Padding in headers, trailers and chunk extensions counts
 * towards no other limit, and undici retains the whole read buffer behind each header name.
 */
function limitBytesRead(socket: Socket, { host }: URL, maxBytes: number, request: AbortController): void {
  socket.on('readable', () => {
    if (socket.bytesRead <= maxBytes) return;
    const message = `The response from ${host}, with its headers and framing, exceeds ${maxBytes / MiB} MiB.`;
    request.abort(new Refusal('quota-exceeded', `${message} Use another source.`, { reason: 'response-too-large' }));
  });
}

/** Header values arrive as Latin-1, and servers write URLs in UTF-8. */
function findUrlHeader(response: Response, name: string): string | undefined {
  return Buffer.from(response.headers.get(name) ?? '', 'latin1').toString() || undefined;
}

function parseMediaType(response: Response): Pick<WebResponse, 'type' | 'charset'> {
  try {
    const { essence, params } = new MIMEType(response.headers.get('content-type') ?? '');
    return { type: essence, charset: params.get('charset') ?? undefined };
  } catch {
    return { type: '' };
  }
}

/** It counts what comes out of decompression, since the stated length says nothing of that. */
async function readCapped(response: Response, maxBytes: number): Promise<Uint8Array> {
  // Chunks are copied and not retained: a server can send one byte per chunk, and each is an object.
  let buffer = Buffer.alloc(0);
  let size = 0;
  for await (const chunk of response.body ?? []) {
    const end = size + chunk.length;
    if (end > maxBytes) throw new Refusal('quota-exceeded', `It is over ${maxBytes / MiB} MiB. Use another source.`);
    if (end > buffer.length) buffer = Buffer.concat([buffer], Math.min(2 * end, maxBytes));
    buffer.set(chunk, size);
    size = end;
  }
  return buffer.subarray(0, size);
}

function toRequestError({ host }: URL, error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const { code = 'no valid answer' } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  if (code === 'UND_ERR_HEADERS_OVERFLOW') {
    const message = `The response headers from ${host} exceed the limit of ${WEB_LIMITS.headerBytes / KiB} KiB.`;
    return new Refusal('quota-exceeded', `${message} Use another source.`, { reason: 'headers-too-large' });
  }
  return /CERT|SIGNATURE/.test(code)
    ? new Refusal('unavailable', `The certificate of ${host} can't be trusted (${code}). Use another source.`)
    : new Refusal('unavailable', `The request to ${host} failed (${code}). Try again later, or use another source.`);
}
