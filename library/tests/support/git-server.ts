import { execFile } from 'node:child_process';
import { createServer } from 'node:http';
import { onLoopback } from '../../../harness/tests/support/launch-host.ts';

/**
 * Serves the world's `origin.git` over http. As on a real server, a push that has arrived goes on when its client has
 * gone. `before` can hold a request back.
 */
export async function serveGit(t, testEnv, before = async (_request) => {}) {
  const server = createServer(async (request, answer) => {
    await before(request);
    const { pathname, search } = new URL(request.url, 'http://server');
    const env = {
      ...{ PATH: process.env.PATH, GIT_PROJECT_ROOT: testEnv.dir, GIT_HTTP_EXPORT_ALL: '1', REMOTE_USER: 'ada' },
      ...{ REQUEST_METHOD: request.method, PATH_INFO: pathname, QUERY_STRING: search.slice(1) },
      CONTENT_TYPE: request.headers['content-type'],
    };
    const backend = execFile('git', ['http-backend'], { env, encoding: 'buffer' }, (_, output) => {
      answer.setHeader('content-type', /^content-type: (.*)\r/im.exec(output)?.[1] ?? 'text/plain');
      answer.end(output.subarray(output.indexOf('\r\n\r\n') + 4));
    });
    request.pipe(backend.stdin.on('error', () => {}));
  });
  return `http://127.0.0.1:${await onLoopback(t, server)}/origin.git`;
}
