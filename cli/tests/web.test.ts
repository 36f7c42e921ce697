import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { test } from 'node:test';
import { TestEnvironment } from '../../bus/tests/support/test-environment.ts';
import { createCertificate } from '../../bus/tests/support/web.ts';

test('the built daemon reads a page from a private host whose authority Node was given', async (t) => {
  const testEnv = new TestEnvironment(t);
  const server = createServer(createCertificate(testEnv.dir), (_, response) =>
    response.end('<html><p>High <b>water</b>'),
  );
  t.after(() => server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  testEnv.env.NODE_EXTRA_CA_CERTS = join(testEnv.dir, 'cert.pem');
  const { agent } = await testEnv.up(`
team: salt
roles:
  scout: {definition: research, sandbox: none, web_hosts: [{host: "${host}", private: true}]}
`);
  assert.equal((await (await agent('scout')).call('web.fetch', { url: `https://${host}/` })).text, 'High **water**');
});
