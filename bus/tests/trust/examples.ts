// Valid arguments for each call. The matrix and the sweep build every call from these, so an example exercises the
// call's longest code path: it passes `wait` and `project` if the call accepts them.
import { readDecision, resolveDecision } from '../support/rooms.ts';
import { waitUntil } from '../support/test-environment.ts';

const text = 'Hello.';
const wait = 50;
const books = { project: 'books' };
const harbor = { ...books, universe: 'harbor' };
const app = { project: 'app' };

const withRoom = (args) => async (fixture, caller) => ({ room: await fixture.openRoomWithMember(caller), ...args });
const withItem = (args) => async (fixture, caller) => {
  const room = await fixture.openRoomWithMember(caller);
  await fixture.bob.call('surface.write', { room, key: 'card', text });
  return { room, key: 'card', ...args };
};
const createInviteCode = async (fixture, caller) =>
  (await fixture.bob.call('room.invite', { room: await fixture.getPublicRoom(caller), role: 'member' })).code;
const openAnotherRun = (fixture) =>
  fixture.human.call('run.open', { address: `bob:${fixture.createUniqueName()}`, what: 'command' });

/** Returns the decision id of a landing that waits for the arbiter, `ann`, creating one if needed. */
async function createPendingLanding(fixture) {
  const findPendingLanding = () => fixture.listPendingDecisions().find(({ asker }) => asker === 'home/lander')?.id;
  if (findPendingLanding()) return findPendingLanding();
  const lander = await fixture.createCaller('launch', 'lander');
  await lander.call('working.land', { ...app, commit: await fixture.pushCommit() });
  await fixture.human.call('handle.revoke', { id: lander.id });
  return waitUntil(findPendingLanding, 60_000);
}

/** Each value is the arguments, or a function of the fixture and the caller that does the setup and returns them. */
export const EXAMPLES = {
  'session.describe': {},
  'role.claim': {},
  'role.release': {},

  'message.send': { to: 'bob', text },
  'inbox.read': async (_, caller) => {
    let page = { next: 0, more: !caller.address.startsWith('asker') };
    while (page.more) page = await caller.call('inbox.read', { after: page.next });
    return { after: page.next, wait };
  },
  'agent.list': {},
  'trail.read': (fixture) => ({ after: fixture.lastSeq, type: 'nothing', wait }),
  'record.write': { text },

  'library.find': { ...harbor, query: '' },
  'library.get': { ...harbor, path: 'Harbor/Chapters/1.md' },
  'library.search': { ...harbor, text: 'tide' },
  'library.manuscript': { ...harbor, book: 'Harbor' },
  'library.universe': harbor,
  'library.preview': { lookup: 'universe', role: 'ann', args: harbor },
  'library.status': books,
  'library.sync': books,
  'library.file': { ...books, path: 'Moon/Dust.md' },
  'library.map': books,
  'library.prune': {},

  'web.search': { query: 'tides' },
  'web.fetch': { url: 'https://site.test/moved' },

  'room.open': { name: 'room', preset: 'pair' },
  'room.list': {},
  'room.show': withRoom({}),
  'room.invite': withRoom({ role: 'member' }),
  'room.revoke': withRoom({}),
  'room.preview': async (fixture, caller) => ({ code: await createInviteCode(fixture, caller) }),
  'room.join': async (fixture, caller) => ({
    token: (await caller.call('room.preview', { code: await createInviteCode(fixture, caller) })).token,
  }),
  'room.consent': withRoom({ accepts: [] }),
  'room.send': withRoom({ text }),
  'room.read': async (fixture, caller) => ({
    room: await fixture.openRoomWithMember(caller),
    after: fixture.lastSeq,
    wait,
  }),
  'room.leave': withRoom({}),
  'room.remove': async (fixture, caller) => {
    const room = await fixture.openEmptyRoom(caller);
    const { code, decision } = await caller.call('room.invite', { room, role: 'member' });
    if (decision) await fixture.approveAndReadResult({ decision });
    await fixture.bob.call('room.join', { token: (await fixture.bob.call('room.preview', { code })).token });
    return { room, member: 'bob' };
  },
  'room.close': async (fixture, caller) => ({ room: await fixture.openEmptyRoom(caller) }),
  'room.confirm': async (fixture, caller) => ({ room: await fixture.getPublicRoom(caller) }),
  'room.ask': async (fixture, caller) => ({ room: await fixture.getPublicRoom(caller), text }),
  'room.answer': async (fixture, caller) => {
    const room = await fixture.openRoomWithMember(caller, { public: true });
    return { room, text, ...(await fixture.bob.call('room.ask', { room, text })) };
  },
  'room.questions': async (fixture, caller) => ({ room: await fixture.getPublicRoom(caller), wait }),
  'surface.read': withItem({}),
  'surface.history': withItem({}),
  'surface.write': withItem({ text }),
  'surface.remove': withItem({}),
  'surface.propose': withItem({ text }),
  'action.request': withRoom({ to: 'bob', text }),
  'action.respond': async (fixture, caller) => {
    const { decision } = await fixture.bob.call('action.request', {
      room: await fixture.openRoomWithMember(caller),
      to: caller.address,
      text,
    });
    await resolveDecision(fixture.human, decision);
    return { decision, text };
  },
  'vote.open': withRoom({ question: text }),
  'vote.cast': async (fixture, caller) => {
    const { decision } = await fixture.bob.call('vote.open', {
      room: await fixture.openRoomWithMember(caller),
      question: text,
    });
    return { decision, choice: 'approve' };
  },

  'share.open': async (fixture, caller) => ({ room: await fixture.getPublicRoom(caller) }),
  'share.attach': {},
  'share.describe': {},
  'share.admit': (fixture, caller) => caller.call('share.attach').then(() => fixture.createAdmitArgs()),
  'share.release': async (fixture, caller) => {
    await caller.call('share.attach');
    return { id: (await caller.call('share.admit', fixture.createAdmitArgs())).id };
  },
  'share.close': {},

  'decision.list': async (fixture) => ({ id: (await fixture.bob.call('decision.raise', { text })).decision }),
  'decision.resolve': async (fixture) => {
    const { decision } = await fixture.bob.call('decision.raise', { text, arbiter: 'technical' });
    return { decision, digest: (await readDecision(fixture.human, decision)).digest, choice: 'approve' };
  },
  'decision.raise': { text },
  'decision.withdraw': async (fixture, caller) => ({
    decision: (await caller.call('vote.open', { room: await fixture.openRoomWithMember(caller), question: text }))
      .decision,
  }),

  'task.create': { ...app, title: text, assignee: 'bob' },
  'task.update': async (fixture) => ({
    task: (await fixture.bob.call('task.create', { ...app, title: text })).task,
    action: 'claim',
  }),
  'task.list': {},

  'working.fetch': app,
  'working.push': async (fixture, caller) => {
    await fixture.commitAs(caller.address);
    return { ...app, branch: 'work' };
  },
  'working.land': async (fixture) => ({ ...app, commit: await fixture.pushCommit() }),
  'landing.read': async (fixture) => ({ decision: await createPendingLanding(fixture) }),
  'spec.read': app,
  'requirement.list': { project: 'plan' },
  'requirement.propose': { project: 'plan' },
  'workspace.prepare': (fixture) => ({ address: `bob:${fixture.createUniqueName()}` }),
  'workspace.diff': async (fixture) => {
    await fixture.commitAs('bob');
    return { ...app, address: 'bob' };
  },
  'workspace.list': {},
  'workspace.prune': async (fixture) => {
    const address = `bob:${fixture.createUniqueName()}`;
    await fixture.human.call('workspace.prepare', { address });
    return { address, days: 0 };
  },
  'log.prune': { days: 365 },
  'store.compact': {},
  'gate.run': app,
  'project.status': app,
  'project.landings': app,
  'project.commit': async (fixture) => ({ ...app, commit: await fixture.pushCommit() }),
  'project.diff': async (fixture) => ({ ...app, of: await fixture.pushCommit() }),
  'project.discard': async (fixture) => {
    const saved = await fixture.human.call('project.file.save', {
      project: 'plan',
      path: fixture.createUniqueName(),
      text,
    });
    return { project: 'plan', commit: saved.commit };
  },
  'project.files': app,
  'project.file': { ...app, path: 'SPEC.md' },
  'project.file.save': (fixture) => ({ ...app, path: fixture.createUniqueName(), text }),

  // An assignment needs `send` under `can`, which `asker` lacks.
  'thread.create': (_, caller) => ({
    role: 'bob',
    thread: 'side',
    text: /^asker/.test(caller.address) ? undefined : text,
  }),
  'notify.test': {},
  'run.list': {},
  'run.stop': {},
  'run.log': { address: 'bob', wait },
  'run.follow': { address: 'bob', after: { event: 0, mail: 0 }, wait },
  'run.open': (fixture) => ({ address: `bob:${fixture.createUniqueName()}`, what: 'command' }),
  'run.wait': async (fixture) => ({ id: (await openAnotherRun(fixture)).id, wait }),
  'role.describe': { role: 'ann' },
  'role.bundle': { role: 'ann' },
  'harness.list': {},

  'handle.new': { kind: 'reader' },
  'handle.list': {},
  'handle.revoke': async (fixture) => ({ id: (await fixture.createCaller('reader')).id }),
  'team.halt': {},
  'team.resume': {},
  'team.status': {},
};

/** Builds the arguments for one call of `name` by `caller`. */
export async function buildExampleArgs(fixture, name, caller) {
  const example = EXAMPLES[name];
  return typeof example === 'function' ? example(fixture, caller) : example;
}
