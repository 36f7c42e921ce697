import { hash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { type AddressInfo, isIPv6 } from 'node:net';
import { getPriority, setPriority } from 'node:os';
import { getErrorMessage } from '#bus/protocol/errors.ts';
import { SHARE_LIMITS } from '#bus/protocol/limits/share.ts';
import { HttpError, RequestGuard, sendHttpError } from '../http/request-guard.ts';
import { BrokerConnection } from './broker-connection.ts';
import { RoomFeed } from './feed.ts';
import { GuestPool } from './guests.ts';
import { RoomLinks } from './links.ts';
import { McpEndpoint } from './mcp.ts';
import { RoomSite } from './page/site.ts';

export interface GatewayOptions {
  /** The socket path of the gateway's handle, which is its only authority. */
  socket: string;
  room: string;
  host: string;
  port?: number;
  url?: string;
  proxies: number;
  code?: string;
  log(line: string): void;
}

/** Lowers the gateway's CPU priority, so that a request flood doesn't starve the daemon and the agents. */
const NICENESS = 5;

/** Derives a stable port from `room`, below the ephemeral range, so that guests' personal links survive a restart. */
const getDefaultPort = (room: string) => 20_000 + (hash('sha256', room, 'buffer').readUInt32BE() % 10_000);

/** Starts `server` and returns its URL. */
async function startListening(
  server: Server,
  { host, room, port = getDefaultPort(room) }: GatewayOptions,
): Promise<string> {
  const name = isIPv6(host) ? `[${host}]` : host;
  await once(server.listen({ host, port, backlog: SHARE_LIMITS.connections }), 'listening').catch((error) => {
    throw new Error(`Cannot listen on ${name}:${port} (${error.code}). Give another --host or --port.`);
  });
  return `http://${name}:${(server.address() as AddressInfo).port}/`;
}

function routeRequests(
  server: Server,
  mcp: McpEndpoint,
  site: RoomSite,
  links: RoomLinks,
  { proxies, log }: GatewayOptions,
): void {
  const guard = new RequestGuard(links, proxies);

  async function routeRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const source = guard.admit(request, response);
    const target = links.resolve(request.url ?? '');
    if (!target) throw new HttpError(404, `There is nothing here. The room is at ${links.room}`);
    if (request.method === 'POST' && !target.isLive) return mcp.handle(request, response, source, target.secret);
    // An MCP client may request an SSE stream of server-initiated messages, which this server doesn't send.
    const isMcp = !target.isLive && request.headers.accept?.includes('text/event-stream');
    if (isMcp || (request.method !== 'GET' && request.method !== 'HEAD')) {
      throw new HttpError(405, 'Agents POST their MCP requests here, and browsers GET the page.', {
        allow: 'GET, HEAD, POST',
      });
    }
    return target.isLive
      ? site.serveEventStream(request, response, target.query)
      : site.servePage(response, target.query);
  }

  server.on('connection', (socket) => guard.connect(socket));
  server.on('request', (request, response) =>
    routeRequest(request, response).catch((error) => {
      if (error instanceof HttpError) return sendHttpError(request, response, error);
      log(`A request failed: ${getErrorMessage(error)}`);
      sendHttpError(request, response, new HttpError(500, 'Something went wrong in the gateway.'));
    }),
  );
  server.on('error', (error) => log(`Cannot accept a connection: ${error.message}`));
}

/** Serves until SIGINT, SIGTERM or SIGHUP. Throws if its handle is revoked. */
export async function runGateway(
  options: GatewayOptions,
  onReady: (addresses: { url: string; listening: string }) => void,
) {
  const signalled = new Promise<void>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => resolve());
  });
  const { requestMs, connections } = SHARE_LIMITS;
  const server = createServer({ requestTimeout: requestMs, connectionsCheckingInterval: 1000 });
  server.maxConnections = connections;
  // Disconnects a client that stops reading. No long poll lasts this long, and the SSE stream has a heartbeat.
  server.setTimeout(60_000);
  const feed = new RoomFeed(options.room, options.code);
  const connection = new BrokerConnection(options.socket, feed, options.log);
  const guests = new GuestPool(connection);
  try {
    await connection.attach();
    const listening = await startListening(server, options);
    const links = new RoomLinks(options.url ?? listening, listening);
    routeRequests(server, new McpEndpoint(guests, connection, feed, links), new RoomSite(feed, links), links, options);
    setPriority(Math.max(getPriority(), NICENESS));
    onReady({ url: links.room, listening });
    await Promise.race([signalled, connection.stayAttached()]);
  } finally {
    server.close().closeAllConnections();
    guests.close();
    await connection.close();
  }
}
