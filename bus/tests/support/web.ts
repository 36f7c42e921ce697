import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createPlainServer } from 'node:http';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { DIST } from '#cli/session/home.ts';
import { createDialer } from '../../src/host/network/dialer.ts';
import { createWeb } from '../../src/host/web/adapter.ts';
import { EmbeddedEnvironment } from './embedded.ts';
import { FakeNetwork } from './network.ts';

/** These addresses are never dialed: the fake network routes them to the test's own server. */
const SITES = {
  'site.test': '93.184.216.34',
  'other.test': '93.184.216.35',
  'intranet.test': '10.0.0.7',
};

/** Creates a certificate for `SITES` and the loopback address, in `dir`/cert.pem. */
export function createCertificate(dir) {
  const [key, cert] = [join(dir, 'key.pem'), join(dir, 'cert.pem')];
  const names = Object.keys(SITES).map((name) => `DNS:${name}`);
  const request = 'req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=test -days 2';
  execFileSync(
    'openssl',
    [...request.split(' '), '-addext', `subjectAltName=${names},IP:127.0.0.1`, '-keyout', key, '-out', cert],
    {
      stdio: 'pipe',
    },
  );
  return { key: readFileSync(key, 'utf8'), cert: readFileSync(cert, 'utf8') };
}

/**
 * Starts a daemon whose web requests all go to loopback servers. `routes` maps a path to HTML or a handler, and is
 * served at each of `SITES` over HTTPS and at localhost:8888 over HTTP.
 */
export async function createWebEnvironment(t, routes, webOptions = {}) {
  const testEnv = new EmbeddedEnvironment(t);
  const requests = [];
  const handleRequest = (request, response) => {
    const url = new URL(request.url, `https://${request.headers.host}`);
    requests.push({ url, headers: request.headers });
    const route = routes[decodeURIComponent(url.pathname)];
    if (typeof route === 'function') route(response, url);
    else response.writeHead(route === undefined ? 404 : 200, { 'content-type': 'text/html' }).end(route);
  };
  const listen = async (server) => {
    t.after(() => server.close().closeAllConnections());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return server.address().port;
  };
  const tls = createCertificate(testEnv.dir);
  const port = await listen(createServer(tls, handleRequest));
  const network = new FakeNetwork().serve(
    'localhost',
    '127.0.0.1',
    8888,
    await listen(createPlainServer(handleRequest)),
  );
  for (const [name, address] of Object.entries(SITES)) network.serve(name, address, 443, port);

  const web = createWeb({
    dialer: createDialer(network),
    worker: join(DIST, 'page.worker.js'),
    ca: tls.cert,
    ...webOptions,
  });
  t.after(() => web.close());
  const start = async () => {
    await testEnv.start();
    testEnv.host.web = web;
  };
  await start();
  return { testEnv, network, requests, start };
}

export const createReply =
  (type, body, headers = {}, status = 200) =>
  (response) =>
    response.writeHead(status, { 'content-type': type, ...headers }).end(body);

export const createRedirect = (location) => createReply('text/plain', '', { location }, 302);
