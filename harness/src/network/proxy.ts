import { createServer, type IncomingHttpHeaders, request, type Server, STATUS_CODES } from 'node:http';
import { createServer as createPlainServer, type Socket } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import type { Destination, Dialer, HostRule } from '#bus/ports/dialer.ts';
import { getErrorMessage, Refusal } from '#bus/protocol/errors.ts';
import { LAUNCH_LIMITS } from '#bus/protocol/limits/launch.ts';

const HOP_BY_HOP_HEADERS = ['connection', 'keep-alive', 'proxy-connection', 'proxy-authorization', 'te', 'upgrade'];

/** The variables by which programs find a proxy. Some read only one spelling, and Node only when it is told to. */
export function getProxyVariables(host: string): Record<string, string> {
  const values = { http_proxy: `http://${host}`, https_proxy: `http://${host}`, no_proxy: 'localhost,127.0.0.1,::1' };
  const upper = Object.entries(values).map(([name, value]) => [name.toUpperCase(), value]);
  return { ...values, ...Object.fromEntries(upper), NODE_USE_ENV_PROXY: '1' };
}

/** The listed ports of the host's own loopback. No program asks a proxy for those, so each needs a tunnel. */
export function getLoopbackPorts(hosts: readonly HostRule[]): Map<number, string> {
  const isLoopback = (rule: HostRule) => rule.private && ['localhost', '127.0.0.1'].includes(rule.host);
  // A sandbox can't listen below 1024.
  return new Map(hosts.filter(isLoopback).flatMap(({ host, port = 0 }) => (port < 1024 ? [] : [[port, host]])));
}

/** Passes each connection on to one listed port, through the dialer. */
export function createTunnel(dialer: Dialer, to: Destination, hosts: readonly HostRule[], signal: AbortSignal) {
  return createPlainServer({ allowHalfOpen: true }, (near) => {
    const hangUp = () => near.destroy();
    near.on('error', () => {});
    dialer.dial(to, hosts, signal).then(
      (far) => pipeline(near, far, near, () => {}),
      // Node 20's `fetch` can miss a hang-up that comes before its request. Another client may never speak first.
      () => near.once('data', hangUp).setTimeout(LAUNCH_LIMITS.graceMs, hangUp),
    );
  });
}

/** An HTTP proxy to the listed hosts. The dialer decides every connection. */
export function createProxy(
  dialer: Dialer,
  hosts: readonly HostRule[],
  signal: AbortSignal,
  notice: (text: string) => void,
): Server {
  async function dial(url: URL | null, near: Duplex): Promise<Duplex> {
    if (url?.protocol !== 'http:')
      throw new Refusal('invalid-request', 'Ask for an http URL, or CONNECT to HOST:PORT.');
    const far = await dialer.dial({ host: url.hostname, port: Number(url.port || 80) }, hosts, signal);
    if (near.destroyed) far.destroy();
    return far;
  }

  function refuse(near: Duplex, error: unknown): void {
    const isForbidden = error instanceof Refusal && ['not-permitted', 'invalid-request'].includes(error.code);
    const status = isForbidden ? 403 : 502;
    const body = `usher: ${getErrorMessage(error)}\n`;
    if (isForbidden) notice(`The proxy refused a connection. ${error.message}`);
    const headers = `content-type: text/plain\r\ncontent-length: ${Buffer.byteLength(body)}\r\nconnection: close`;
    near.resume().end(`HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${headers}\r\n\r\n${body}`);
  }

  const server = createServer({ requestTimeout: 0 }, (asked, answer) => {
    const url = URL.parse(asked.url ?? '');
    const pass = (far: Duplex) => {
      const { host, pathname, search } = url as URL;
      // The Host header is the URL's, so that it can't name another site at the same address.
      const headers = { ...endToEnd(asked.headers), host };
      const options = { method: asked.method, path: pathname + search, headers, createConnection: () => far as Socket };
      const onward = request(options, (reply) => {
        answer.writeHead(reply.statusCode ?? 502, endToEnd(reply.headers));
        pipeline(reply, answer, () => {});
      });
      asked.pipe(onward.on('error', () => answer.destroy()));
      answer.on('close', () => far.destroy());
    };
    dial(url, asked.socket)
      .then(pass)
      .catch((error) => refuse(asked.socket, error));
  });

  return server.on('connect', (asked, near: Duplex, head: Buffer) => {
    near.on('error', () => {});
    const pass = (far: Duplex) => {
      near.write('HTTP/1.1 200 Connection established\r\n\r\n');
      far.write(head);
      near.on('close', () => far.destroy()).pipe(far);
      far.on('error', () => near.destroy()).pipe(near);
    };
    dial(URL.parse(`http://${asked.url}`), near).then(pass, (error) => refuse(near, error));
  });
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP_HEADERS.includes(name)));
}
