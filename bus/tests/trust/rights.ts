// The expected permissions, kept separate from the declarations in bus/src/features so that each verifies the other.
// Don't derive them from those declarations: state here what the manual promises.

/**
 * For each call, the kinds of handle that may make it. An agent is named by what it needs: `agent:VERB` for a team verb,
 * `agent:holder` for the claim alone, or `agent:handle` for nothing more. `seated` marks what a seat's holder may do
 * without the verb and during a halt.
 */
export const RIGHTS = {
  'session.describe': 'agent:handle human reader tester',
  'role.claim': 'agent:handle',
  'role.release': 'agent:handle',

  'message.send': 'agent:send human tester',
  'inbox.read': 'agent:read_team human tester guest',
  'agent.list': 'agent:read_team human reader',
  'trail.read': 'agent:read_team human reader',
  'record.write': 'agent:record human',

  'library.find': 'agent:read_library',
  'library.get': 'agent:read_library',
  'library.search': 'agent:read_library',
  'library.manuscript': 'agent:read_library',
  'library.universe': 'agent:read_library',
  'library.preview': 'human',
  'library.status': 'human',
  'library.sync': 'human',
  'library.file': 'human',
  'library.map': 'human',
  'library.prune': 'human',

  'web.search': 'agent:web',
  'web.fetch': 'agent:web',

  'room.open': 'agent:rooms human',
  'room.list': 'agent:rooms human',
  'room.show': 'agent:rooms human guest',
  'room.invite': 'agent:rooms human guest',
  'room.revoke': 'agent:rooms human guest',
  'room.preview': 'agent:rooms human guest',
  'room.join': 'agent:rooms human guest',
  'room.consent': 'agent:rooms human',
  'room.send': 'agent:rooms human guest',
  'room.read': 'agent:rooms seated human guest gateway',
  'room.leave': 'agent:rooms seated human guest',
  'room.remove': 'agent:rooms human',
  'room.close': 'agent:rooms human',
  'room.confirm': 'human',
  'room.ask': 'agent:rooms human guest',
  'room.answer': 'agent:rooms human guest',
  'room.questions': 'agent:rooms human guest',
  'surface.read': 'agent:rooms seated human guest gateway',
  'surface.history': 'agent:rooms human guest',
  'surface.write': 'agent:rooms human guest',
  'surface.remove': 'agent:rooms human guest',
  'surface.propose': 'agent:rooms human guest',
  'action.request': 'agent:rooms human guest',
  'action.respond': 'agent:rooms human',
  'vote.open': 'agent:rooms human guest',
  'vote.cast': 'agent:rooms human guest',

  'share.open': 'human',
  'share.attach': 'gateway',
  'share.describe': 'gateway',
  'share.admit': 'gateway',
  'share.release': 'gateway',
  'share.close': 'gateway',

  'decision.list': 'agent:read_team human reader',
  'decision.resolve': 'agent:holder human',
  'decision.raise': 'agent:raise_decisions',
  'decision.withdraw': 'agent:holder human',

  'task.create': 'agent:create_tasks human',
  'task.update': 'agent:work_tasks human',
  'task.list': 'agent:read_team human reader',

  'working.fetch': 'agent:fetch',
  'working.push': 'agent:push',
  'working.land': 'agent:land',
  'landing.read': 'agent:holder',
  'spec.read': 'agent:read_team human',
  'requirement.list': 'agent:read_team human',
  'requirement.propose': 'agent:raise_decisions human',
  'workspace.prepare': 'human',
  'workspace.diff': 'human',
  'workspace.list': 'human',
  'workspace.prune': 'human',
  'log.prune': 'human',
  'store.compact': 'human',
  'gate.run': 'human',
  'project.status': 'human',
  'project.landings': 'human reader',
  'project.commit': 'human',
  'project.diff': 'human',
  'project.discard': 'human',
  'project.files': 'human',
  'project.file': 'human',
  'project.file.save': 'human',

  'thread.create': 'agent:launch human',
  'notify.test': 'human',
  'run.list': 'human reader',
  'run.stop': 'human',
  'run.log': 'human',
  'run.follow': 'human',
  'run.open': 'human',
  'run.wait': 'human',
  'role.describe': 'human',
  'role.bundle': 'human',
  'harness.list': 'human',

  'handle.new': 'human',
  'handle.list': 'human',
  'handle.revoke': 'human',
  'team.halt': 'human',
  'team.resume': 'human',
  'team.status': 'human reader',

  'login.reload': 'control',
  'team.apply': 'control',
  'team.down': 'control',
  'daemon.describe': 'control',
  'daemon.retire': 'control',
  'daemon.hand-over': 'control',
};

export const VERBS = [
  'send',
  'read_team',
  'read_library',
  'web',
  'rooms',
  'record',
  'raise_decisions',
  'create_tasks',
  'work_tasks',
  'fetch',
  'push',
  'land',
  'launch',
  'shell',
];

const writer = 'send read_library';
const reviewer = 'send read_library read_team rooms record raise_decisions work_tasks fetch shell';
const pm = 'send read_library read_team rooms record raise_decisions create_tasks work_tasks launch';

/** The verbs of each built-in definition. One with `?` needs a decision each time. */
export const DEFINITIONS = {
  ideas: writer,
  proofreader: writer,
  'fact-checker': writer,
  continuity: writer,
  companion: `${writer} web`,
  research: `${writer} web`,
  reviewer,
  coder: `${reviewer} push land?`,
  pm,
  chief: `${pm} web`,
};

/** The room verb that each call needs of a seat. */
export const SEAT_VERBS = {
  'room.send': 'send',
  'surface.write': 'write_surface',
  'surface.remove': 'write_surface',
  'room.invite': 'invite',
  'room.revoke': 'revoke',
  'action.request': 'request_actions',
  'surface.propose': 'request_actions',
  'action.respond': 'respond_actions',
  'vote.open': 'vote',
  'vote.cast': 'vote',
  'room.answer': 'answer',
};

/** The error code that each kind of handle gets for a call that it may not make. */
export const DENIAL_CODES = {
  launch: 'human-required',
  reader: 'read-only',
  tester: 'tester-refused',
  guest: 'not-permitted',
  gateway: 'not-permitted',
};

/** Parses the entry of the call `name` in `RIGHTS`. */
export function getRights(name) {
  const tokens = RIGHTS[name].split(' ');
  const requirement = tokens.find((token) => token.startsWith('agent:'))?.slice('agent:'.length);
  return {
    kinds: tokens.flatMap((token) => (token === 'seated' ? [] : token.replace(/^agent:.*/, 'launch'))),
    verb: VERBS.includes(requirement) ? requirement : undefined,
    needsClaim: requirement !== undefined && requirement !== 'handle',
    isUngated: tokens.includes('seated'),
  };
}
