import type { Context } from '../../broker/context.ts';
import type { Cache, Store } from '../../ports/store.ts';
import { Refusal } from '../../protocol/errors.ts';
import { formatUnknownValue, quoteValue } from '../../protocol/suggestions.ts';
import { getRoleName, nameSchema } from '../../team/names.ts';
import type { Role } from '../../team/team.ts';

const threadCache: Cache<ReadonlySet<string>> = {
  maxEntries: 10_000,
  load(store, team) {
    const rows = store.all<{ address: string }>('SELECT address FROM threads WHERE team = ?', team);
    return new Set(rows.map((row) => row.address));
  },
};

export function listThreads(store: Store, team: string): ReadonlySet<string> {
  return store.getCached(threadCache, team);
}

/** Whether one of the team's agents has this address. */
export function isAgent({ team, store }: Context, address: string): boolean {
  const role = getRoleName(address);
  return team.roles.has(role) && (role === address || listThreads(store, team.name).has(address));
}

/** Returns the addresses of the team's agents, sorted. */
export function listAgentAddresses({ team, store }: Context): string[] {
  const validThreads = [...listThreads(store, team.name)].filter((address) => team.roles.has(getRoleName(address)));
  return [...team.roles.keys(), ...validThreads].sort();
}

/** Returns the role of `address` (`ROLE` or `ROLE:THREAD`). The thread need not exist yet. */
export function requireRole({ team }: Context, address: string): Role {
  const role = team.roles.get(getRoleName(address));
  if (!role) throw new Refusal('not-found', formatUnknownValue('role', getRoleName(address), [...team.roles.keys()]));
  const problem = role.name !== address && nameSchema.safeParse(address.slice(role.name.length + 1)).error?.issues[0];
  if (problem) throw new Refusal('invalid-request', `The thread in ${quoteValue(address)}: ${problem.message}`);
  return role;
}

/**
 * Creates the thread for an `address` that `requireRole` accepted, if it is missing. Returns whether it was created.
 */
export function ensureAgent(ctx: Context, address: string): boolean {
  // Avoid `isAgent`, which would reload all of the team's threads after each insertion.
  const isKnown =
    address === getRoleName(address) ||
    ctx.store.get('SELECT 1 FROM threads WHERE team = ? AND address = ?', ctx.caller.team, address);
  if (isKnown) return false;
  ctx.store.run('INSERT INTO threads (team, address, created) VALUES (?, ?, ?)', ctx.caller.team, address, ctx.now);
  ctx.store.invalidateCache(threadCache, ctx.caller.team);
  ctx.store.announce(getThreadsTopic(ctx.caller.team));
  ctx.log({ type: 'thread.new', facts: { address } });
  return true;
}

/** Deletes a thread's address. Its mail and log rows are retained. */
export function deleteThread({ store, caller }: Context, address: string): void {
  store.run('DELETE FROM threads WHERE team = ? AND address = ?', caller.team, address);
  store.invalidateCache(threadCache, caller.team);
}

/** Announced when the team has a new thread. */
export function getThreadsTopic(team: string): string {
  return `threads ${team}`;
}
