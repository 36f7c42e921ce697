import assert from 'node:assert/strict';
import { EmbeddedEnvironment } from './embedded.ts';

/** Builds a team file in which each of `roles` has the verb `rooms`. Each value has additional keys for its role. */
export function buildRoomTeamFile(name, roles, extraYaml = '') {
  const lines = Object.entries(roles).map(
    ([role, extraKeys]) =>
      `  ${role}: ${JSON.stringify({ can: ['send', 'read_team', 'rooms'], sandbox: 'none', ...extraKeys })}`,
  );
  return `team: ${name}\nroles:\n${lines.join('\n')}\n${extraYaml}`;
}

/** Starts team `home` with ann, bob, cat and dan, and team `away` with eve, on one daemon with an adjustable clock. */
export async function startTwoTeams(t, roles = {}, extraYaml = '') {
  const testEnv = new EmbeddedEnvironment(t);
  t.after(() => assert.deepEqual(testEnv.faults, []));
  const home = await testEnv.up(buildRoomTeamFile('home', { ann: {}, bob: {}, cat: {}, dan: {}, ...roles }, extraYaml));
  const away = await testEnv.up(buildRoomTeamFile('away', { eve: {} }), 'away/usher.yaml');
  const [ann, bob, cat, dan] = await Promise.all(['ann', 'bob', 'cat', 'dan'].map(home.agent));
  return { testEnv, home, away, ann, bob, cat, dan, eve: await away.agent('eve') };
}

export async function openTestRoom(creator, args = {}) {
  return (await creator.call('room.open', { name: 'room', ...(args.roles ? {} : { preset: 'swarm' }), ...args })).room;
}

export async function joinWithCode(member, code, accepts) {
  const { token } = await member.call('room.preview', { code });
  return member.call('room.join', { token, accepts });
}

/** Seats `member` with a new join code. A member of another team needs the approval of its `human`. */
export async function seatMember(host, room, member, role, { accepts, human, permanent } = {}) {
  const { code } = await host.call('room.invite', { room, role, permanent });
  const joined = await joinWithCode(member, code, accepts);
  if (human) await resolveDecision(human, joined.decision);
  return code;
}

export async function readDecision(client, id) {
  return (await client.call('decision.list', { id })).decisions[0];
}

export async function resolveDecision(client, id, choice = 'approve') {
  return client.call('decision.resolve', { decision: id, digest: (await readDecision(client, id)).digest, choice });
}

/** Returns every item of a call that is paginated with `after`, `next` and `more`. */
async function readAllPages(client, call, field, args) {
  const items = [];
  let page = { next: 0, more: true };
  while (page.more) {
    page = await client.call(call, { ...args, after: page.next });
    items.push(...page[field]);
  }
  return items;
}

export const readRoomEvents = (client, room) => readAllPages(client, 'room.read', 'events', { room });
export const readMail = (client) => readAllPages(client, 'inbox.read', 'messages', { peek: true });
export const readTrailEvents = (client) => readAllPages(client, 'trail.read', 'events', {});

export async function readRoomMessages(client, room) {
  return (await readRoomEvents(client, room)).filter(({ type }) => type === 'message').map(({ text }) => text);
}

/** Returns everything that `client` can read of its team and of `room`, as one JSON string. */
export async function readAllVisibleText(client, room) {
  const parts = [
    readMail(client),
    readTrailEvents(client),
    client.call('decision.list'),
    room && readRoomEvents(client, room),
  ];
  return JSON.stringify(await Promise.all(parts));
}
