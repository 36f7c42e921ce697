import assert from 'node:assert/strict';
import { test } from 'node:test';
import { buildTeamJsonSchema } from '../../scripts/team-schema.ts';
import { createKeySections } from '../src/team/schema.ts';
import { parseTeam } from '../src/team/team.ts';

const TEAM_FILE_CONTEXT = { file: '/team/usher.yaml', home: '/home/ada', login: 'ada' };
const VALID_SOURCE = `# A team
team: salt
notify: say "done\u00a0!"
roles:
  bean:
    definition: ideas
    tokens_per_day: 5000
    persona: |
      Be brief.
      Be kind.
`;

test('all line endings give the same team', () => {
  for (const lineEnding of ['\r\n', '\r'])
    assert.deepEqual(
      parseTeam(VALID_SOURCE.replaceAll('\n', lineEnding), TEAM_FILE_CONTEXT),
      parseTeam(VALID_SOURCE, TEAM_FILE_CONTEXT),
    );
});

test('a copy-paste or typing mistake is named, with its line', () => {
  for (const [source, message] of [
    [`\`\`\`yaml\n${VALID_SOURCE}\`\`\`\n`, /:1: .*Markdown fence/],
    [VALID_SOURCE.replace('team: ', 'team:\u00a0'), /:2: .*no-break/],
    [VALID_SOURCE.replace('team: ', 'team:'), /:2: .*space after the colon/],
    [VALID_SOURCE.replace('say ', 'say\u00a0'), /:3: notify: The shell does not split/],
    [VALID_SOURCE.replace('ideas', '“ideas”'), /:6: .*curly quotes/],
    [VALID_SOURCE.replace('5000', '5,000'), /:7: .*plain digits/],
    ['# Soon\n', /has nothing in it/],
  ]) {
    assert.throws(() => parseTeam(source, TEAM_FILE_CONTEXT), { message });
  }
});

test('the manual has every key of the team file, and no other', () => {
  const schema = buildTeamJsonSchema();
  const getValueSchema = (node) => (node.anyOf?.[0] ?? node).additionalProperties;
  const { roles, projects, rooms } = schema.properties;
  const [library, repo] = getValueSchema(projects).oneOf;
  const parts = {
    team: schema,
    role: getValueSchema(roles),
    library,
    universe: getValueSchema(library.properties.universes),
    repo,
    room: getValueSchema(rooms),
  };
  for (const [part, { properties }] of Object.entries(parts)) {
    const advice = `The section ${part} of createKeySections differs from the schema.`;
    assert.deepEqual(
      Object.keys(createKeySections(TEAM_FILE_CONTEXT)[part]).sort(),
      Object.keys(properties).sort(),
      advice,
    );
  }
});

test('nesting that would overflow the stack is refused, with the name of the file', () => {
  const deep = `team: t\nroles:\n  a: {${'x: '.repeat(20_000)}}\n`;
  assert.throws(() => parseTeam(deep, TEAM_FILE_CONTEXT), {
    name: 'Refusal',
    message: /usher\.yaml: This is nested too deeply/,
  });
});
