import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Ajv } from 'ajv';
import { parse } from 'yaml';
import { TestEnvironment } from '../../bus/tests/support/test-environment.ts';

const TEAM = `team: t
projects: {books: {kind: library, folder: vault}}
roles: {bean: {definition: continuity}, bot: {can: [send]}}`;

test('completion offers commands, options, choices, and what the team file names', async (t) => {
  const testEnv = new TestEnvironment(t);
  const offers = async (line) => {
    const { code, stdout, stderr } = await testEnv.usher(['complete', '--', ...line.split(' ')]);
    assert.deepEqual([code, stderr], [0, '']);
    return stdout.match(/^[^\t\n]+/gm) ?? [];
  };
  assert.deepEqual(await offers('compl'), ['completion']);
  assert.deepEqual(await offers('--json handle re'), ['revoke']);
  assert.deepEqual(await offers('help handle re'), ['revoke']);
  assert.deepEqual(await offers('up --f'), ['--foreground', '--file']);
  assert.deepEqual(await offers('handle new '), ['launch', 'reader', 'tester']);
  assert.deepEqual(await offers('send '), []);
  testEnv.write('usher.yaml', TEAM);
  testEnv.write('other.yaml', 'team: u\nroles: {critic: {can: []}}');
  assert.deepEqual(await offers('send '), ['bean', 'bot']);
  assert.deepEqual(await offers('send bean '), []);
  assert.deepEqual(await offers('handle new launch --role be'), ['bean']);
  assert.deepEqual(await offers('-f other.yaml can '), ['critic']);
  assert.deepEqual(await offers('pull '), ['books']);
  assert.deepEqual(await offers('run bean -- ls --f'), []);
});

async function validator(testEnv) {
  const [, url] = /^# yaml-language-server: \$schema=(\S+)\n$/.exec((await testEnv.usher(['schema', '--line'])).stdout);
  const schema = JSON.parse(readFileSync(new URL(url), 'utf8'));
  assert.deepEqual(await testEnv.json(['schema']), schema);
  assert.match(schema.properties.tester.description, /tester handles/);
  const check = new Ajv({ allowUnionTypes: true, validateFormats: false, strictTypes: false }).compile(schema);
  return (yaml) => (check(parse(yaml)) ? undefined : check.errors);
}

test('the JSON Schema takes every team file in the manual, and the short forms', async (t) => {
  const errorsOf = await validator(new TestEnvironment(t));
  const docs = join(import.meta.dirname, '../../docs');
  const pages = readdirSync(docs).filter((name) => name.endsWith('.md'));
  const examples = pages.flatMap((page) =>
    [...readFileSync(join(docs, page), 'utf8').matchAll(/^```yaml\n(team: .*?)^```/gms)].map(([, yaml]) => yaml),
  );
  assert.ok(examples.length > 0);
  const short = `team: t
projects: {books: {kind: library, folder: v, universes: {Æther: {folders: [1984]}}}}
roles: {coder: {definition: coder, network: [example.com, {host: mirror.test, private: true}]}}
arbiters:`;
  for (const yaml of [...examples, short]) assert.equal(errorsOf(yaml), undefined, yaml);
});

test('the JSON Schema refuses an unknown key, verb or kind, and a bad name', async (t) => {
  const errorsOf = await validator(new TestEnvironment(t));
  assert.equal(errorsOf(TEAM), undefined);
  for (const [right, wrong] of [
    ['definition', 'defintion'],
    ['send', 'sned'],
    ['library', 'vault'],
    ['bean', 'Bean'],
    ['team: t', ''],
  ]) {
    assert.ok(errorsOf(TEAM.replace(right, wrong)), wrong);
  }
});

test('a path with a line break is refused, and never becomes a line of the unit', async (t) => {
  const testEnv = new TestEnvironment(t);
  const file = testEnv.write('a\nExecStartPre=b/usher.yaml', TEAM);
  const { code, stdout, stderr } = await testEnv.usher(['service', '-f', file]);
  assert.deepEqual([code, stdout], [1, '']);
  assert.match(stderr, /control character/);
});
