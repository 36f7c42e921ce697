import assert from 'node:assert/strict';
import { test } from 'node:test';
import { parseTeam } from '../src/team/team.ts';

const parse = (source) => parseTeam(source, { file: '/teams/usher.yaml', home: '/home/ada', login: 'ada' });
const parseRole = (entry, extraYaml = '') => parse(`team: t\nroles:\n  r: {${entry}}\n${extraYaml}`).roles.get('r');
const getVerbs = (entry) => [...parseRole(entry).can].sort().join(' ');

test('the ten definitions give their verbs', () => {
  for (const name of ['ideas', 'proofreader', 'fact-checker', 'continuity'])
    assert.equal(getVerbs(`definition: ${name}`), 'read_library send');
  for (const name of ['companion', 'research']) assert.equal(getVerbs(`definition: ${name}`), 'read_library send web');
  assert.equal(
    getVerbs('definition: reviewer'),
    'fetch raise_decisions read_library read_team record rooms send shell work_tasks',
  );
  assert.equal(
    getVerbs('definition: coder'),
    'fetch push raise_decisions read_library read_team record rooms send shell work_tasks',
  );
  assert.equal(
    getVerbs('definition: pm'),
    'create_tasks launch raise_decisions read_library read_team record rooms send work_tasks',
  );
  assert.equal(getVerbs('definition: chief'), `${getVerbs('definition: pm').replace('work_tasks', 'web work_tasks')}`);
  assert.deepEqual([...parseRole('definition: coder').ask], [['land', 'human']]);
});

test('can replaces the verbs, and ask takes a verb out of those that need no approval', () => {
  assert.equal(getVerbs('definition: coder, can: [send]'), 'send');
  assert.equal(parseRole('definition: coder, can: [send]').ask.size, 0);
  assert.equal(getVerbs('definition: research, ask: {web: human}'), 'read_library send');
  assert.equal(parseRole('definition: coder, ask: {land: tech}', 'arbiters: {tech: r}').ask.get('land'), 'tech');
});

test('a pm launches coders and reviewers, and a chief every role', () => {
  const { roles } = parse(
    'team: t\nroles: {p: {definition: pm}, c: {definition: coder}, i: {definition: ideas}, h: {definition: chief}}',
  );
  assert.deepEqual(roles.get('p').launches, ['c']);
  assert.deepEqual(roles.get('h').launches, ['p', 'c', 'i', 'h']);
});

test('defaults are filled in', () => {
  const team = parse('team: t\nprojects:\nroles:\n  constructor: {can: []}');
  assert.deepEqual([team.human, team.tester, team.roles.get('constructor').sends_per_minute], ['ada', false, 30]);
});

test('a mistake is reported with its line and the closest valid name', () => {
  const mistakes = [
    ['team: t\nrolse: {}', /:2: Unknown key "rolse". Did you mean "roles"/],
    ['Team: t', /:1: Unknown key "Team". Did you mean "team"/],
    [
      'team: t\nroles:\n  r:\n    can:\n      - send\n      - read_libary',
      /:6: .*Unknown verb "read_libary". Did you mean "read_library"/,
    ],
    ['team: t\nroles:\n  r: {definition: Coder}', /:3: .*Did you mean "coder"/],
    ['team: t\nroles:\n  rev: {can: []}\narbiters:\n  tech: rve', /:5: .*Unknown role "rve". Did you mean "rev"/],
    ['team: t\nroles:\n  r: {can: [], ask: {lnad: human}}', /:3: .*Did you mean "land"/],
    ['team: t\nroles:\n  r: {can: [], ask: {land: boss}}', /:3: .*Unknown arbiter "boss"/],
    ['team: t\nroles:\n  r: {can: [], sends_to: [hunam]}', /:3: .*Did you mean "human"/],
    ['team: t\nroles:\n  r: {can: [], sandbox: false}', /:3: .*"none"/],
    ['team: t\nroles:\n  r: {}', /:3: .*needs a `definition`/],
    ['team: t\nroles:\n  human: {can: []}', /:3: .*reserved/],
    ['team: t\nroles:\n  Bean: {can: []}', /:3: .*"Bean" is not a valid name/],
    ['team: t\nroles:\n  __proto__: {can: []}', /__proto__/],
    ['team: t\nroles:\n  r: {can: []}\n  r: {can: []}', /:4: .*unique/],
    ['team: t\nroles:\n\tr: {can: []}', /:3: .*Tabs/],
    ['team: t\nprojects:\n  p: {kind: libary}', /:3: .*library/],
    ['', /team: This is required/],
    ['- a', /must be a map/],
    [`team: t\na: ${'['.repeat(20_000)}`, /usher.yaml/],
  ];
  for (const [source, expected] of mistakes)
    assert.throws(() => parse(source), { code: 'invalid-request', message: expected });
});
