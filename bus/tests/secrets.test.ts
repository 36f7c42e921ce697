import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SecretFilter, WITHHELD } from '../src/broker/secret-filter.ts';

test('a credential that contains another is redacted entirely', () => {
  const secrets = new SecretFilter();
  for (const secret of ['deploy-user', 'deploy-user:hunter2']) secrets.add(secret);
  assert.equal(secrets.redact('As deploy-user:hunter2, or deploy-user.'), `As ${WITHHELD}, or ${WITHHELD}.`);
});
