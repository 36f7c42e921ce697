import type { ErrorCode } from '#bus/protocol/errors.ts';
import type { Reason } from '#bus/protocol/reasons.ts';
import { formatHostNames } from '#bus/team/hosts.ts';
import { listUniverses } from '#bus/team/library.ts';
import { hasVerb, type Role, type Team } from '#bus/team/team.ts';
import { VERBS, type Verb } from '#bus/team/verbs.ts';

/** A refusal's log row. One that an older usher wrote has no `reason`, and one without a body lacks some values. */
export type RecordedRefusal = { code: ErrorCode; call?: string; verb?: string } & (
  | WithOptionalValues<Reason>
  | { reason?: undefined }
);

type WithOptionalValues<R extends Reason> = R extends unknown ? Pick<R, 'reason'> & Partial<R> : never;

/** What the human could do about a refusal. */
export interface Remedy {
  advice: string;
  /** The key in the team file that decides it. */
  path?: string[];
  /** The keys and values to add or replace at `path`. */
  change?: Record<string, unknown>;
}

const ALREADY_ALLOWED = 'The team file allows this now. If the running team does not yet, run `usher up`.';

/** Advice for error codes that no team-file setting affects. */
const FIXED_ADVICE: Partial<Record<ErrorCode, string>> = {
  'human-required': 'No line of the team file can give an agent what is only yours. Do it yourself, if you agree.',
  'read-only': 'A reader handle can never do this. Use your own commands.',
  'tester-refused': 'A tester handle can never do this. Use your own commands.',
  halted: '`usher resume` ends a halt.',
  'role-held': '`usher handle list` shows who holds the address, and `usher handle revoke ID` frees it.',
  'library-commit': '`usher library status` has the cause.',
  'library-fetch-failed': '`usher library status` has the cause.',
  'library-state-invalid': '`usher library status` has the cause.',
  'library-diverged': '`usher library sync --accept COMMIT` serves the new history.',
  internal: '`usher doctor` says where the log of the daemon is.',
};

function createRoleRemedy(role: Role, key: string, advice: string, value: unknown): Remedy {
  return { path: ['roles', role.name, key], advice, change: { [key]: value } };
}

function createVerbRemedy(role: Role, verb: Verb): Remedy {
  if (hasVerb(role, verb)) return { path: ['roles', role.name, 'can'], advice: ALREADY_ALLOWED };
  const askAdvice = `To decide each use yourself, put \`${verb}: human\` under \`ask\` instead.`;
  const remedy = createRoleRemedy(role, 'can', `With this, it may ${VERBS[verb]}. ${askAdvice}`, [...role.can, verb]);
  // `can` also replaces what the definition has under `ask`.
  if (role.ask.size > 0) remedy.change = { ...remedy.change, ask: Object.fromEntries(role.ask) };
  return remedy;
}

function createListRemedy(
  role: Role,
  key: string,
  allowlist: readonly string[] | undefined,
  requested: string,
  action: string,
): Remedy {
  if (!allowlist || allowlist.includes(requested)) return { path: ['roles', role.name, key], advice: ALREADY_ALLOWED };
  return createRoleRemedy(role, key, `With this, it may ${action} "${requested}".`, [...allowlist, requested]);
}

/** Without a `reason`, a verb counts as the role's unless it is unknown to roles or the call was one in a room. */
function isRoleVerbMissing({ code, reason, call, verb = '' }: RecordedRefusal): boolean {
  if (reason || code !== 'verb-required') return reason === 'role-lacks-verb';
  return verb in VERBS && (verb === 'rooms' || !call?.startsWith('room.'));
}

function hasUniverse({ projects }: Team, universe: string): boolean {
  return [...projects.values()].some(
    (project) => project.kind === 'library' && listUniverses(project, undefined).includes(universe),
  );
}

function findRoleRemedy(team: Team, role: Role, refusal: RecordedRefusal): Remedy | undefined {
  const createAdvice = (key: string, advice: string) => ({ path: ['roles', role.name, key], advice });
  if (isRoleVerbMissing(refusal)) return createVerbRemedy(role, refusal.verb as Verb);
  const isWebCall = refusal.call?.startsWith('web.');
  switch (refusal.reason) {
    case 'role-rate-limit': {
      const rate = Math.max(role.sends_per_minute, refusal.limit ?? 0, 1);
      return createRoleRemedy(
        role,
        'sends_per_minute',
        'It can try again in a minute. This doubles its rate.',
        2 * rate,
      );
    }
    case 'storage-quota':
      return createRoleRemedy(role, 'stored_mb_per_day', 'This doubles what it may store.', 2 * role.stored_mb_per_day);
    case 'unknown-universe':
      if (!refusal.universe || !hasUniverse(team, refusal.universe)) return undefined;
      return createListRemedy(role, 'universes', role.universes, refusal.universe, 'read the universe');
    case 'recipient-not-allowed':
      return refusal.recipient
        ? createListRemedy(role, 'sends_to', role.sends_to, refusal.recipient, 'write to')
        : undefined;
    case 'launch-not-allowed':
      return refusal.role ? createListRemedy(role, 'launches', role.launches, refusal.role, 'launch') : undefined;
    case 'rooms-restricted':
      return createAdvice('sends_to', 'Seat it under `rooms`, or remove its `sends_to`.');
    case 'host-not-listed': {
      if (!isWebCall || !refusal.host) return undefined;
      const host = refusal.port === 443 || refusal.port === 80 ? refusal.host : `${refusal.host}:${refusal.port}`;
      const isAllowed = !role.web_hosts || formatHostNames(role.web_hosts).includes(host);
      return createAdvice('web_hosts', isAllowed ? ALREADY_ALLOWED : `Add ${host} to \`web_hosts\`.`);
    }
    case 'host-not-public':
      if (!isWebCall || !refusal.host) return undefined;
      return createAdvice('web_hosts', `List it as \`{host: ${refusal.host}, private: true}\` under \`web_hosts\`.`);
    default:
      return undefined;
  }
}

function findTeamRemedy(team: Team, refusal: RecordedRefusal): Remedy | undefined {
  const { code, call, reason } = refusal;
  const createProjectRemedy = (kind: string) => ({
    path: ['projects'],
    advice: `Add a project with \`kind: ${kind}\` under \`projects\`.`,
  });
  if (code === 'library-not-configured') return createProjectRemedy('library');
  if (code === 'secret-detected') {
    return {
      path: ['secrets'],
      advice: 'The keys that usher uses, and the variables under `secrets`, are never let by.',
    };
  }
  if (code === 'not-configured') {
    if (call === 'web.search') return { path: ['search'], advice: 'The key `search` says how the team searches.' };
    if (refusal.reason === 'project-key-missing' && refusal.project && refusal.key) {
      return { path: ['projects', refusal.project, refusal.key], advice: `Give the project its \`${refusal.key}\`.` };
    }
    return reason === 'repository-missing' ? createProjectRemedy('repo') : undefined;
  }
  if (isRoleVerbMissing(refusal) || reason === 'fetch-not-approved') {
    return { path: ['roles'], advice: `The role's \`can\` and \`ask\` decide whether it has \`${refusal.verb}\`.` };
  }
  const isRoomRefusal = code === 'verb-required' || code === 'consent-required' || reason === 'room-rate-limit';
  if (!isRoomRefusal) return undefined;
  const advice = "The room decides this, and not the role. `usher room show ROOM` has its seats' verbs and consents.";
  return team.rooms.size > 0 ? { path: ['rooms'], advice: `${advice} Your own rooms are declared here.` } : { advice };
}

/** @param team the current team file, which may have changed since the refusal */
export function getRemedy(team: Team, role: Role | undefined, refusal: RecordedRefusal): Remedy {
  const remedy = (role && findRoleRemedy(team, role, refusal)) ?? findTeamRemedy(team, refusal);
  return remedy ?? { advice: FIXED_ADVICE[refusal.code] ?? 'No line of the team file decides this.' };
}
