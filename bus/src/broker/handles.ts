import type { Cache, Store } from '../ports/store.ts';
import { Refusal } from '../protocol/errors.ts';
import { LIMITS } from '../protocol/limits/core.ts';
import { getRoleName, qualifyAddress } from '../team/names.ts';
import type { HandleKind } from './call.ts';
import { type Caller, type Context, createCaller } from './context.ts';
import { runEffect, type Steps } from './effects.ts';

export interface Handle {
  readonly id: string;
  readonly kind: HandleKind;
  readonly team: string;
  readonly address: string;
  /**
   * `team`: there whenever its team is up. `minted`: until it is revoked. `run`: one command that the human runs.
   * `launched`: one run that usher started. The last two don't outlive the daemon.
   */
  readonly lifetime: 'team' | 'minted' | 'run' | 'launched';
  readonly created: number;
  /** For a guest: the gateway handle that it dies with, the one room in its reach, and a tag for its network address. */
  readonly visit?: { readonly gateway: string; readonly room: string; readonly source: string };
}

/** Guests are `@guest:ID` and gateways `@gateway:ROOM`. No role can be named so, and each kind shares a role's quotas. */
export const GUESTS = '@guest';
export const GATEWAYS = '@gateway';

export interface Claim {
  handle: string;
  /** Different for each claim that is ever made. */
  epoch: number;
}

export const CONTROL: Handle = {
  id: '',
  kind: 'control',
  team: 'usher',
  address: 'usher',
  lifetime: 'team',
  created: 0,
};

export function getHumanHandle(team: string): Handle {
  return { id: team, kind: 'human', team, address: 'human', lifetime: 'team', created: 0 };
}

const ACTORS: Record<HandleKind, Caller['kind']> = {
  launch: 'agent',
  human: 'human',
  reader: 'reader',
  tester: 'tester',
  gateway: 'reader',
  guest: 'guest',
  control: 'usher',
};

export function toCaller({ kind, team, address }: Handle): Caller {
  return createCaller(team, ACTORS[kind], address);
}

/** Whose quotas a handle's connections use. Guests come and go without end, so they are dealt among sixteen accounts. */
export function getQuotaAccount(handle: Handle): string {
  return qualifyAddress(handle.team, handle.visit ? handle.address.slice(0, GUESTS.length + 2) : handle.address);
}

/** The one room that a gateway or a guest can reach. */
export function findHandleRoom(handle: Handle | undefined): string | undefined {
  return handle?.kind === 'gateway' ? handle.address.slice(GATEWAYS.length + 1) : handle?.visit?.room;
}

const handleCache: Cache<Handle | undefined> = {
  maxEntries: 100_000,
  load: (store, id) => store.get('SELECT * FROM handles WHERE id = ?', id),
};

const claimCache: Cache<Claim | undefined> = {
  maxEntries: 100_000,
  load: (store, who) => store.get('SELECT handle, epoch FROM claims WHERE who = ?', who),
};

/** A handle that was made and has not been revoked. */
export function findHandle(store: Store, id: string): Handle | undefined {
  return store.getCached(handleCache, id);
}

export function listHandles(store: Store, team: string): Handle[] {
  return store.all('SELECT * FROM handles WHERE team = ? ORDER BY rowid', team);
}

export function findClaim(store: Store, who: string): Claim | undefined {
  return store.getCached(claimCache, who);
}

/** Makes a handle, with its socket listening. It becomes live in the step that this returns in. */
export function* mintHandle(
  ctx: Context,
  requested: Pick<Handle, 'kind' | 'address' | 'lifetime'>,
): Steps<{ handle: Handle; socket: string }> {
  const { team } = ctx.caller;
  const handle: Handle = { ...requested, id: ctx.broker.createId('h'), team, created: ctx.now };
  const { id, kind, address, lifetime } = handle;
  ctx.defer((last) => {
    if (!findHandle(last.store, id)) last.closeSocket(handle);
  });
  const socket = yield* openSocket(handle);
  const live = ctx.store.get<{ n: number }>('SELECT count(*) AS n FROM handles WHERE team = ?', team);
  if ((live?.n ?? 0) >= LIMITS.handles) {
    throw new Refusal('quota-exceeded', `A team may have ${LIMITS.handles} handles. Revoke some first.`);
  }
  ctx.store.run(
    'INSERT INTO handles (id, team, kind, address, lifetime, created) VALUES (?, ?, ?, ?, ?, ?)',
    id,
    team,
    kind,
    address,
    lifetime,
    handle.created,
  );
  ctx.store.invalidateCache(handleCache, id);
  ctx.log({ type: 'handle.new', facts: { handle: id, handle_kind: kind, address } });
  return { handle, socket };
}

/** Ends a handle and its claim, if it is still live. */
export function revokeHandle(ctx: Context, handle: Handle): void {
  if (!findHandle(ctx.store, handle.id)) return;
  releaseClaim(ctx, handle);
  ctx.store.run('DELETE FROM handles WHERE id = ?', handle.id);
  ctx.store.invalidateCache(handleCache, handle.id);
  ctx.log({ type: 'handle.revoke', facts: { handle: handle.id, address: handle.address } });
  ctx.recheck();
  ctx.closeSocket(handle);
}

/** Starts listening on the socket of `handle`. @returns its path */
export function openSocket(handle: Handle): Steps<string> {
  return runEffect(async ({ listeners }, scope) => {
    const endpoint = scope.createEndpoint(handle);
    await listeners.open(endpoint);
    return listeners.getPath(endpoint.socketDirectory);
  });
}

/** Makes a launch handle the holder of its address. @returns whether it wasn't already */
export function claimAddress(ctx: Context, handle: Handle): boolean {
  const holder = toCaller(handle);
  const held = findClaim(ctx.store, holder.who);
  if (held?.handle === handle.id) return false;
  if (held) {
    const free = `The human can free it with \`usher handle revoke ${held.handle}\`.`;
    throw new Refusal('role-held', `Another handle holds "${handle.address}". ${free}`, { holder: held.handle });
  }
  const meter = ctx.handle === handle ? `claims ${getRoleName(holder.who)}` : undefined;
  if (meter) ctx.checkRate(meter, LIMITS.claimsPerMinute, 'claims');
  const epoch = ctx.impersonateCaller(holder).log({ type: 'role.claim', meter, facts: { handle: handle.id } });
  ctx.store.run('INSERT INTO claims (who, handle, epoch) VALUES (?, ?, ?)', holder.who, handle.id, epoch);
  announceClaimChange(ctx, holder.who);
  return true;
}

/** Ends the handle's claim, if it has one. */
export function releaseClaim(ctx: Context, handle: Handle): void {
  const holder = toCaller(handle);
  if (findClaim(ctx.store, holder.who)?.handle !== handle.id) return;
  ctx.store.run('DELETE FROM claims WHERE who = ?', holder.who);
  ctx.impersonateCaller(holder).log({ type: 'role.release', facts: { handle: handle.id } });
  announceClaimChange(ctx, holder.who);
  ctx.recheck();
}

/** The address's own topic is announced, since who holds it decides whether its mail starts a run. */
function announceClaimChange(ctx: Context, who: string): void {
  ctx.store.invalidateCache(claimCache, who);
  ctx.store.announce(who);
}
