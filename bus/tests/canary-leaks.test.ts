import assert from 'node:assert/strict';
import { test } from 'node:test';
import { callTable } from '../src/features/call-table.ts';
import { resolveDecision, seatMember } from './support/rooms.ts';
import { AuthorizationFixture, buildRole } from './trust/authorization-fixture.ts';
import { VERBS } from './trust/rights.ts';
import { sampleItems } from './trust/sampling.ts';

const createCanary = (location) => `Marked<${location}>`;
const findCanaries = (text) =>
  [...text.matchAll(/marked(?:<|%3C)([a-z-]+)/gi)].map(([, location]) => location.toLowerCase());

const IN_ROOM = 'room surface vote approved-request';
const AFTER_REMOVAL = 'late-room late-surface';
const PUBLIC_LOCATIONS = 'public-room public-surface';

/** The canary locations that each reader may read. It must find all of these, and no other. */
const READABLE_LOCATIONS = {
  ann: `mail human-mail ${IN_ROOM} ${AFTER_REMOVAL} request proposal decision question web task universe`,
  'ann:twin': 'decision task universe',
  bob: `mail ${IN_ROOM} ${AFTER_REMOVAL} ${PUBLIC_LOCATIONS} decision question task narrow-task narrow-title universe`,
  removed: `${IN_ROOM} task`,
  outsider: 'task',
  tester: '',
  reader: 'narrow-title',
  gateway: PUBLIC_LOCATIONS,
  guest: PUBLIC_LOCATIONS,
  'away/ann': '',
  'away/human': '',
};

/** Writes a canary in each private location. @returns the ids of those locations, by the argument that takes them */
async function writeCanaries(fixture, { ann, bob, removed, guest }) {
  const { human, testEnv } = fixture;
  const sendCanary = async (client, name, args, location, key = 'text') =>
    client.call(name, { ...args, [key]: createCanary(location) });
  const { seq } = await sendCanary(ann, 'message.send', { to: 'bob' }, 'mail');
  await sendCanary(human, 'message.send', { to: 'ann' }, 'human-mail');

  const room = await fixture.openRoomWithMember(ann);
  await seatMember(bob, room, removed, 'member');
  await sendCanary(ann, 'room.send', { room }, 'room');
  await sendCanary(ann, 'surface.write', { room, key: 'card' }, 'surface');
  const approved = await sendCanary(ann, 'action.request', { room, to: 'bob' }, 'approved-request');
  await resolveDecision(human, approved.decision);
  const decisionReplies = [
    approved,
    await sendCanary(ann, 'vote.open', { room }, 'vote', 'question'),
    await sendCanary(ann, 'action.request', { room, to: 'bob' }, 'request'),
    await sendCanary(ann, 'surface.propose', { room, key: 'draft' }, 'proposal'),
    await sendCanary(bob, 'decision.raise', { arbiter: 'technical' }, 'decision'),
  ];
  await bob.call('room.remove', { room, member: 'removed' });
  await sendCanary(ann, 'room.send', { room }, 'late-room');
  await sendCanary(ann, 'surface.write', { room, key: 'card' }, 'late-surface');

  fixture.seatVerbs = undefined;
  await fixture.openRoomWithMember(guest);
  await sendCanary(bob, 'room.send', { room: guest.room }, 'public-room');
  await sendCanary(bob, 'surface.write', { room: guest.room, key: 'card' }, 'public-surface');
  const { question } = await sendCanary(ann, 'room.ask', { room: guest.room }, 'question');

  await ann.call('web.search', { query: createCanary('web') });
  const open = await sendCanary(bob, 'task.create', { project: 'app', title: 'Open' }, 'task');
  const narrow = await fixture.createCaller('launch', 'narrow');
  const closed = await sendCanary(
    narrow,
    'task.create',
    { project: 'app', title: createCanary('narrow-title') },
    'narrow-task',
  );
  testEnv.write(
    'vault/Moon/Dust.md',
    `---\ntitle: ${createCanary('universe')}\n---\n${createCanary('universe')} [[1]]\n`,
  );
  testEnv.write('vault/Loose.md', `${createCanary('no-universe')} [[1]]\n`);
  await human.call('library.sync');

  const decision = decisionReplies.map((each) => each.decision);
  const task = [open.task, closed.task];
  const ids = { room: [room, guest.room], decision, task, question: [question], reply_to: [seq] };
  return { ...ids, id: [...decision, ...task], about: [...decision, ...task, question] };
}

const COMMON_VALUES = {
  after: [0],
  last: [1000],
  peek: [true],
  key: ['card', 'draft'],
  to: ['ann', 'bob', 'human'],
  from: ['ann', 'human'],
  address: ['ann'],
  role: ['ann', 'member'],
  project: ['books', 'app'],
  universe: ['harbor', 'moon'],
  path: ['Moon/Dust.md', 'Harbor/../Moon/Dust.md', 'Loose.md', 'Harbor/Chapters/1.md'],
  book: ['Harbor', 'Moon'],
  query: [''],
  text: ['mark'],
};

/** Lists arguments for `call`: every combination of `values` for the required ones, then each optional one added. */
function listArgumentSets(call, values) {
  const { properties = {}, required = [] } = callTable.getParameters(call);
  const listValues = (key) => properties[key].enum ?? values[key] ?? (required.includes(key) ? ['x'] : []);
  const addParameter = (argumentSets, key) =>
    argumentSets.flatMap((args) => listValues(key).map((value) => ({ ...args, [key]: value })));
  const requiredSets = required.reduce(addParameter, [{}]);
  const optional = Object.keys(properties).filter((key) => !required.includes(key));
  return [...requiredSets, ...optional.flatMap((key) => addParameter(requiredSets, key))];
}

/** Returns every reply that `client` gets to `calls`, following pagination. */
async function collectReplies(client, calls, values) {
  const replies = [];
  for (const call of calls) {
    const argumentSets = listArgumentSets(call, values);
    for (const args of call.readOnly ? argumentSets : sampleItems(argumentSets, 12, call.name)) {
      for (let next = args; next; ) {
        const reply = await client
          .call(call.name, next)
          .catch((error) => ({ ...error.details, message: error.message }));
        replies.push({ call: call.name, text: JSON.stringify(reply) });
        next = reply?.more === true && 'events' in reply && { ...args, after: reply.next };
      }
    }
  }
  return replies;
}

test('a marked text shows in no reply to anyone who may not read it', async (t) => {
  const fixture = await AuthorizationFixture.open(t, ({ roles }) => {
    const verbs = VERBS.filter((verb) => !['launch', 'fetch', 'push', 'land'].includes(verb));
    roles.removed = buildRole(verbs, { universes: ['harbor'] });
    roles.outsider = buildRole(verbs, { universes: ['harbor'] });
    roles.narrow = buildRole(verbs, { sends_to: ['bob'] });
  });
  const clients = { bob: fixture.bob, 'away/ann': await fixture.away.agent('ann'), 'away/human': fixture.away.human };
  for (const address of ['ann', 'ann:twin', 'removed', 'outsider'])
    clients[address] = await fixture.createCaller('launch', address);
  fixture.seatVerbs = ['send', 'vote', 'request_actions'];
  for (const kind of ['reader', 'tester', 'guest']) clients[kind] = await fixture.createCaller(kind);
  fixture.seatVerbs = undefined;
  clients.gateway = clients.guest.gateway;
  const values = { ...COMMON_VALUES, ...(await writeCanaries(fixture, clients)) };

  // Read-only calls go first, and must find every permitted canary. Then the rest, whose errors might quote one.
  const DISABLING_CALLS = ['role.release', 'share.close', 'team.halt'];
  const readCalls = callTable.calls.filter(({ readOnly }) => readOnly);
  const writeCalls = callTable.calls.filter(({ readOnly, name }) => !readOnly && !DISABLING_CALLS.includes(name));
  const violations = new Set();
  let replyCount = 0;
  for (const calls of [readCalls, writeCalls]) {
    for (const [reader, locations] of Object.entries(READABLE_LOCATIONS)) {
      const replies = await collectReplies(clients[reader], calls, values);
      const sightings = replies.flatMap(({ call, text }) =>
        findCanaries(text).map((location) => ({ call, place: location })),
      );
      const expected = locations.split(' ').filter(Boolean);
      for (const { call, place: location } of sightings)
        if (!expected.includes(location)) violations.add(`${reader} read ${location} through ${call}`);
      const missed =
        calls === readCalls ? expected.filter((location) => !sightings.some((each) => each.place === location)) : [];
      for (const location of missed) violations.add(`${reader} could not read ${location}`);
      replyCount += replies.length;
    }
  }
  t.diagnostic(`${replyCount} replies to ${Object.keys(READABLE_LOCATIONS).length} readers`);
  assert.deepEqual([...violations], []);
});
