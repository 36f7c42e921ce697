// The ways to revoke a caller's authority. `apply` receives the fixture, the caller and the call under test, and
// returns a function that restores the authority. `code` is the expected error code. Without `code`, the revocation
// applies to a call only if a new call with the same arguments is refused.
import { callTable } from '../../src/features/call-table.ts';

const isAgentCall = ({ kind, isJob, needsClaim }) => kind === 'launch' && !isJob && needsClaim;
const getProjectArg = (args) => args.project ?? args.args?.project ?? 'app';

const withTeamFileChange = (change) => async (fixture, caller, subject) => {
  await fixture.up((file) => change(file, file.roles[caller.address.split(':')[0]], subject));
  return () => fixture.up();
};

const REVOCATIONS = [
  {
    name: 'release',
    code: 'not-holder',
    canBeUndone: true,
    appliesTo: isAgentCall,
    async apply(_, caller) {
      await caller.call('role.release');
      return () => caller.call('role.claim');
    },
  },
  {
    name: 'revoke',
    code: 'revoked',
    appliesTo: ({ kind, isJob, name }) => kind !== 'human' && !isJob && name !== 'share.close',
    apply: (fixture, caller) => fixture.human.call('handle.revoke', { id: caller.id }).then(() => () => {}),
  },
  {
    name: 'halt',
    code: 'halted',
    canBeUndone: true,
    appliesTo: ({ kind, needsClaim, isUngated }) => (kind === 'launch' || kind === 'guest') && needsClaim && !isUngated,
    async apply(fixture) {
      await fixture.human.call('team.halt');
      return () => fixture.human.call('team.resume');
    },
  },
  {
    name: 'verb removed',
    code: 'verb-required',
    canBeUndone: true,
    appliesTo: ({ kind, verb, isUngated }) => kind === 'launch' && verb && !isUngated,
    apply: withTeamFileChange((_, role, { verb }) => {
      role.can = role.can.filter((each) => each !== verb);
      role.ask = { ...role.ask, [verb]: undefined };
      if (verb === 'launch') role.launches = undefined;
    }),
  },
  {
    name: 'verb put under ask',
    code: 'verb-required',
    appliesTo: (subject) =>
      isAgentCall(subject) && subject.verb && !subject.isUngated && !callTable.find(subject.name).asksItself,
    apply: withTeamFileChange((_, role, { verb }) => {
      role.can = role.can.filter((each) => each !== verb);
      role.ask = { [verb]: 'human' };
    }),
  },
  {
    name: 'role removed',
    code: 'revoked',
    appliesTo: ({ kind }) => kind === 'launch',
    apply: withTeamFileChange((file, role) => {
      file.roles = Object.fromEntries(Object.entries(file.roles).filter(([, each]) => each !== role));
      file.arbiters.technical = 'bob';
    }),
  },
  {
    name: 'arbiter replaced',
    appliesTo: ({ kind, verb, args }) => kind === 'launch' && !verb && args.decision,
    apply: withTeamFileChange((file) => {
      file.arbiters.technical = 'bob';
    }),
  },
  {
    name: 'project removed',
    canBeUndone: true,
    appliesTo: ({ name, args }) => args.project || args.args?.project || name === 'landing.read',
    apply: withTeamFileChange((file, _, { args }) => {
      file.projects[getProjectArg(args)] = undefined;
    }),
  },
  {
    name: 'project replaced',
    code: 'stale',
    appliesTo: ({ name, args, points }) =>
      (args.project || args.args?.project) && points.includes('host') && !/^task/.test(name),
    apply: withTeamFileChange((file, _, { args }) => {
      const project = file.projects[getProjectArg(args)];
      Object.assign(project, project.folder ? { exclude: ['Harbor/Chapters'] } : { branch: 'other' });
    }),
  },
  {
    name: 'universe closed',
    code: 'query-argument-invalid',
    appliesTo: ({ args }) => args.universe,
    apply: withTeamFileChange((_, role) => {
      role.universes = ['moon'];
    }),
  },
  {
    name: 'host closed',
    code: 'not-permitted',
    appliesTo: ({ args }) => args.url,
    apply: withTeamFileChange((_, role) => {
      role.web_hosts = ['other.test'];
    }),
  },
  {
    name: 'recipient closed',
    appliesTo: ({ kind, args }) => kind === 'launch' && !args.room && (args.to || args.assignee || args.thread),
    apply: withTeamFileChange((_, role) => {
      role.sends_to = ['human'];
    }),
  },
  {
    name: 'seat removed',
    appliesTo: ({ isSeated, name }) => isSeated && name !== 'room.leave',
    async apply(fixture, caller) {
      await fixture.bob.call('room.remove', { room: fixture.seatedIn, member: caller.address });
      await fixture.bob.call('room.send', { room: fixture.seatedIn, text: POST_REMOVAL_TEXT });
      await fixture.bob.call('surface.write', { room: fixture.seatedIn, key: 'card', text: POST_REMOVAL_TEXT });
      return () => {};
    },
  },
  {
    name: 'team down',
    code: 'revoked',
    appliesTo: () => true,
    async apply(fixture) {
      await fixture.control.call('team.down', { team: 'home' });
      return () => fixture.restartTeam();
    },
  },
];

/** The text that is posted in a room just after the caller's removal. */
export const POST_REMOVAL_TEXT = 'Said after the removal.';

/** Lists the revocations that apply to `subject`. One that is undone before the call resumes must still abort it. */
export function listRevocations(subject) {
  return REVOCATIONS.filter((revocation) => revocation.appliesTo(subject)).flatMap((revocation) =>
    revocation.canBeUndone
      ? [revocation, { ...revocation, name: `${revocation.name} and undone`, isUndone: true }]
      : revocation,
  );
}
