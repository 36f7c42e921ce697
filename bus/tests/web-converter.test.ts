import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { promisify } from 'node:util';
import { DIST } from '#cli/session/home.ts';
import { ConverterPool } from '../src/host/web/converters.ts';
import { WEB_LIMITS } from '../src/protocol/limits/web.ts';
import { TestEnvironment } from './support/test-environment.ts';

/** Defuddle has an extractor for this site, which calls the site's API instead of reading the page. */
const PAGE = { url: 'https://wiki.c2.com/?HarbourLight', html: '<title>Light</title><p>The page as it was fetched.' };

/** Returns code that redirects every connection of its process to the loopback `port`. */
const buildConfinementCode = (port) => `
import { Socket } from 'node:net';
const [{ connect }, { fetch }] = [Socket.prototype, globalThis];
Socket.prototype.connect = function () { return connect.call(this, ${port}, '127.0.0.1'); };
globalThis.fetch = () => fetch('http://127.0.0.1:${port}/');`;

test('turning a page into text fetches nothing, though Defuddle by itself would', async (t) => {
  let connectionCount = 0;
  const server = createServer((_, response) => response.end('{"text": "From past the dialer."}'));
  t.after(() => server.close().closeAllConnections());
  await once(server.on('connection', () => connectionCount++).listen(0, '127.0.0.1'), 'listening');
  const confinementCode = buildConfinementCode(server.address().port);

  const worker = `${confinementCode}\nawait import(${JSON.stringify(join(DIST, 'page.worker.js'))});`;
  const converters = new ConverterPool(new TestEnvironment(t).write('worker.mjs', worker), WEB_LIMITS);
  t.after(() => converters.close());
  const response = { type: 'text/html', body: Buffer.from(PAGE.html) };
  const { text } = await converters.read({ url: PAGE.url, response }, t.signal);
  assert.deepEqual([text, connectionCount], ['The page as it was fetched.', 0]);

  const controlScript = `${confinementCode}
    const [{ Defuddle }, { parseHTML }] = [await import('defuddle/node'), await import('linkedom')];
    const { url, html } = ${JSON.stringify(PAGE)};
    console.log((await Defuddle(parseHTML(html).document, url)).content);`;
  const options = { cwd: import.meta.dirname, env: {} };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', controlScript], options);
  assert.match(stdout, /From past the dialer/);
});
