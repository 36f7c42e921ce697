import { Refusal } from '../protocol/errors.ts';
import { formatUnknownValue } from '../protocol/suggestions.ts';
import { getRoleName } from '../team/names.ts';
import { hasVerb, type Role } from '../team/team.ts';
import { formatProblem, formatZodIssue, toProblems } from '../team/validation-errors.ts';
import type { Call, HandleKind, Operation } from './call.ts';
import type { Context } from './context.ts';
import { findClaim, findHandle, type Handle } from './handles.ts';
import { checkStorageQuota } from './storage-quota.ts';
import { findTeamState } from './teams.ts';

/** What is being authorized, and what it was first authorized under. */
export interface AuthorizationState {
  /** The call's name, as the client gave it. */
  readonly name: string;
  /** Missing if no call has that name. */
  readonly operation: Operation | undefined;
  /** As they came, until the first check replaces them with the parsed ones. */
  args: unknown;
  /** Whether a decision has allowed it. */
  readonly approved?: boolean;
  hasStarted?: boolean;
  /** Set by the first check, if the verb is under `ask`: who must decide instead of the call being carried out. */
  decider?: string;
  epoch?: number;
  fingerprint?: string | number;
  guarded?: unknown;
}

/**
 * The one place where the server decides. It throws a refusal, or returns. The driver calls it before the first step of
 * a call or job, after every wait, and before a late reply.
 */
export function authorize(ctx: Context, authorization: AuthorizationState): void {
  const { handle } = ctx;
  const { operation: work } = authorization;
  checkLive(ctx);
  if (!work) throw createUnknownCallError(ctx, authorization.name);
  const call = handle && (work as Call);
  if (call && !call.handles.includes(handle.kind)) throw createWrongKindError(handle.kind, call);

  const { role } = ctx;
  if (role && call?.needs !== 'handle') {
    if (handle) checkHolder(ctx, handle, authorization);
    if (!work.isExempt?.(ctx)) checkRole(ctx, role, work, authorization);
  } else if (handle?.visit && !work.isExempt?.(ctx)) checkRunning(ctx);

  if (call && !authorization.hasStarted) authorization.args = parseArgs(ctx, call, authorization.args);
  const guarded = work.guard?.(ctx, authorization.args);
  const fingerprint = work.getFingerprint?.(guarded);
  if (role && (work as Call).isOffered?.(ctx.team, role) === false) {
    throw new Refusal('not-configured', `This team isn't set up for ${work.name}. Ask the human if you need it.`);
  }
  if (!authorization.hasStarted) {
    // `Context.log` refuses the text itself. This keeps a call from beginning an effect whose outcome must be recorded.
    if ((call || authorization.approved) && work.verb && !work.readOnly && !work.isExempt?.(ctx))
      checkStorageQuota(ctx);
    authorization.hasStarted = true;
    authorization.guarded = guarded;
    authorization.fingerprint = fingerprint;
  } else if (fingerprint !== authorization.fingerprint) {
    throw new Refusal('stale', `What ${work.name} depends on changed while it waited. Try it again.`);
  }
}

function checkLive({ handle, store, caller }: Context): void {
  if (caller.team === 'usher') return;
  const team = findTeamState(store, caller.team)?.team;
  if (!team) throw new Refusal('revoked', 'This team is down. Its human can start it with `usher up`.');
  if (handle && handle.lifetime !== 'team' && !findHandle(store, handle.visit?.gateway ?? handle.id)) {
    throw new Refusal('revoked', 'This handle was revoked. Ask the human for a new one.');
  }
  if (caller.kind === 'agent' && !team.roles.has(getRoleName(caller.address))) {
    throw new Refusal('revoked', `The team file no longer has a role for "${caller.address}". Ask the human.`);
  }
}

function checkHolder(ctx: Context, handle: Handle, authorization: AuthorizationState): void {
  const claim = findClaim(ctx.store, ctx.caller.who);
  if (claim?.handle !== handle.id) {
    throw new Refusal('not-holder', `This handle does not hold "${handle.address}". Call role.claim first.`);
  }
  authorization.epoch ??= claim.epoch;
  if (authorization.epoch !== claim.epoch) {
    throw new Refusal('not-holder', 'The claim that this request began under was released. Make the request again.');
  }
}

function checkRunning({ store, caller }: Context): void {
  if (!findTeamState(store, caller.team)?.halted) return;
  throw new Refusal('halted', 'The human has halted this team. Stop, and wait until they run `usher resume`.');
}

function checkRole(ctx: Context, role: Role, { verb, asksItself }: Operation, authorization: AuthorizationState): void {
  checkRunning(ctx);
  if (!verb || role.can.has(verb)) return;
  if (hasVerb(role, verb)) {
    if (!authorization.hasStarted && !authorization.approved && !asksItself) authorization.decider = role.ask.get(verb);
    if (authorization.decider || authorization.approved || asksItself) return;
  }
  const next = 'Do without it, or ask the human to add it to the role in usher.yaml.';
  throw new Refusal('verb-required', `The role "${role.name}" does not have the verb "${verb}". ${next}`, {
    reason: 'role-lacks-verb',
    verb,
  });
}

function parseArgs(ctx: Context, call: Call, args: unknown): unknown {
  if (args instanceof Refusal) throw args;
  // The control socket's arguments name only teams and host paths, and no credential may keep a team from going down.
  const isFiltered = !call.carriesSecrets && ctx.handle?.kind !== 'control';
  if (isFiltered && ctx.broker.secrets.containsSecret(args)) {
    throw new Refusal('secret-detected', 'The request contains a credential. Take it out, and try again.');
  }
  const parsed = ctx.broker.table.getParser(call).safeParse(args);
  if (parsed.success) return parsed.data;
  const problems = toProblems(call.args.safeParse(args, { error: formatZodIssue }).error?.issues ?? []);
  throw new Refusal(
    'invalid-request',
    `Wrong arguments for ${call.name}. ${problems.slice(0, 4).map(formatProblem).join(' ')}`,
  );
}

function createUnknownCallError({ broker, handle }: Context, name: string): Refusal {
  const open = broker.table.calls.filter((call) => handle && call.handles.includes(handle.kind));
  const names = open.map((call) => call.name);
  return new Refusal('unknown-call', formatUnknownValue('call', name, names));
}

function createWrongKindError(kind: HandleKind, { name, handles }: Call): Refusal {
  switch (kind) {
    case 'launch':
      return new Refusal('human-required', `Only the human may call ${name}. Ask them by mail.`);
    case 'reader':
      return new Refusal(
        'read-only',
        `A reader handle only watches, and may not call ${name}. Use the human's handle.`,
      );
    case 'tester':
      return new Refusal(
        'tester-refused',
        `A tester handle only sends and reads mail. Use another handle for ${name}.`,
      );
    case 'guest':
      return new Refusal('not-permitted', `A guest may not call ${name}. Use the tools that you were given.`);
    case 'gateway':
      return new Refusal('not-permitted', `A gateway only reads its room and admits guests, and may not call ${name}.`);
    default:
      return handles.includes('launch')
        ? new Refusal('agent-required', `Only an agent may call ${name}. Use a launch handle, as \`usher run\` does.`)
        : new Refusal('not-permitted', `${name} needs the ${handles.join(' or ')} socket. Call it there.`);
  }
}
