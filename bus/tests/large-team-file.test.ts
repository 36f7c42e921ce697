import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseTeam } from '../src/team/team.ts';
import { EmbeddedEnvironment } from './support/embedded.ts';

const TEAM_FILE_CONTEXT = { file: '/team/usher.yaml', home: '/home/ada', login: 'ada' };
const repeatLines = (count, format) => Array.from({ length: count }, (_, index) => format(index)).join('\n');
const parse = (source) => parseTeam(`team: t\n${source}`, TEAM_FILE_CONTEXT);

test('a team file past a limit on roles, projects, rooms or members is refused, with the limit', () => {
  const members = `{${repeatLines(100, (index) => `    "r:t${index}": guest,`)} }`;
  const cases = {
    '10001 roles, and the limit is 10000': `roles:\n${repeatLines(10_001, (index) => `  r${index}: {can: []}`)}`,
    '101 projects, and the limit is 100': `projects:\n${repeatLines(101, (index) => `  p${index}: {kind: repo, remote: r}`)}`,
    '251 rooms, and the limit is 250': `rooms:\n${repeatLines(251, (index) => `  m${index}: {preset: social}`)}`,
    '4100 members, and the limit is 4000': `roles: {r: {can: [rooms]}}
rooms:
  first: &room {preset: social, members: ${members}}
${repeatLines(40, (index) => `  m${index}: *room`)}`,
  };
  for (const [expected, source] of Object.entries(cases).reverse()) {
    assert.throws(() => parse(source), { code: 'invalid-request', message: new RegExp(expected) });
  }
});

test('aliases are bounded by the size that they expand to, and a wrong one has its line', () => {
  const shared = parse(`roles:\n  base: &r {can: [send]}\n${repeatLines(500, (index) => `  r${index}: {<<: *r}`)}`);
  assert.deepEqual([...shared.roles.get('r499').can], ['send']);

  const doubling = repeatLines(40, (index) => `a${index + 1}: &a${index + 1} [*a${index}, *a${index}]`);
  assert.throws(() => parse(`a0: &a0 []\n${doubling}`), /usher\.yaml:\d+: With its aliases expanded.*4194304 bytes/);
  assert.throws(() => parse('roles: &r {a: *r}'), /:2: The alias "\*r" is inside its own anchor/);
  assert.throws(() => parse('roles: !!omap [a: 1]'), /:2: .*Use a plain map/);
  assert.throws(() => parse('\nhuman: *ada'), /:3: The alias "\*ada" has no anchor/);
  assert.throws(() => parse('roles:\n  a: {can: []}\n  "a": {can: []}'), /:4: .*keys must be unique/);
});

test('up and status do not brief each role on all the others, and inspect equal roles once', async (t) => {
  const testEnv = new EmbeddedEnvironment(t);
  await testEnv.start();
  const { launcher } = testEnv.host;
  const counts = { inspect: 0, bundle: 0, briefedRoles: 0 };
  for (const method of ['inspect', 'bundle']) {
    const original = launcher[method].bind(launcher);
    launcher[method] = (spec) => {
      counts[method]++;
      counts.briefedRoles += spec.briefing.teammates.length + spec.briefing.launches.length;
      return original(spec);
    };
  }
  const role = '{definition: chief, harness: command, command: "true", persona: Be brief.}';
  const { human } = await testEnv.up(`team: t\nroles:\n${repeatLines(200, (index) => `  r${index}: ${role}`)}`);
  assert.equal((await human.call('team.status')).harnesses.length, 200);
  assert.deepEqual(counts, { inspect: 2, bundle: 200, briefedRoles: 0 });
  assert.equal((await human.call('role.describe', { role: 'r0' })).teammates.length, 199);
});
