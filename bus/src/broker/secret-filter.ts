import { LIMITS } from '../protocol/limits/core.ts';
import type { Cancellable, Context } from './context.ts';
import { CONTROL } from './handles.ts';

export const WITHHELD = '[withheld: secret-detected]';

/** A team's name; the work that is preparing a team file; or `HOST_OWNER`. */
type SecretOwner = string | Cancellable;

/** Owns the stored logins, which outlive every team. No team can have this name. */
const HOST_OWNER = '';

/** Returns the owner of a credential that `ctx` reads: its team, or the work itself while no team is applied yet. */
export function getSecretOwner(ctx: Context): SecretOwner {
  return ctx.caller.team === CONTROL.team ? ctx.execution : ctx.caller.team;
}

/** The credentials that the daemon knows of, which no text may carry in or out. Each is kept while it has an owner. */
export class SecretFilter {
  /** Replaced, never changed, so an adapter can tell by identity whether it has seen this list. */
  all: readonly string[] = [];
  /** Maps each owner's values to their `listedVariable`. */
  readonly #valuesByOwner = new Map<SecretOwner, Map<string, string | undefined>>();

  /** @param listedVariable the entry of the team file's `secrets` that `value` comes from, if any */
  add(value: string | undefined, owner: SecretOwner = HOST_OWNER, listedVariable?: string): void {
    const secret = value?.trim() ?? '';
    if (secret.length < LIMITS.shortestSecret) return;
    const values = this.#valuesByOwner.get(owner) ?? new Map();
    if (values.has(secret) && listedVariable) return;
    this.#valuesByOwner.set(owner, values.set(secret, listedVariable));
    if (!this.all.includes(secret)) this.#rebuildList();
  }

  /**
   * Gives `team` the values that `work` read while preparing its file. The team keeps its earlier values, such as a
   * rotated key, except those whose variable is no longer among `listedVariables`.
   */
  commitPending(work: Cancellable, team: string, listedVariables: readonly string[]): void {
    const earlier = [...(this.#valuesByOwner.get(team) ?? [])];
    const retained = earlier.filter(([, variable]) => !variable || listedVariables.includes(variable));
    this.#valuesByOwner.set(team, new Map([...retained, ...(this.#valuesByOwner.get(work) ?? [])]));
    this.discardPending(work);
  }

  /** Drops the values that only `work` owns. It does nothing after `commitPending`. */
  discardPending(work: Cancellable): void {
    this.#valuesByOwner.delete(work);
    this.#rebuildList();
  }

  /** Drops the values that only `team` owns. */
  removeTeam(team: string): void {
    this.#valuesByOwner.delete(team);
    this.#rebuildList();
  }

  #rebuildList(): void {
    const values = new Set([...this.#valuesByOwner.values()].flatMap((owned) => [...owned.keys()]));
    if (values.size === this.all.length && this.all.every((secret) => values.has(secret))) return;
    // The longest first, or blanking one that is part of another would leave the rest of that other to be read.
    this.all = [...values].sort((a, b) => b.length - a.length);
  }

  /** Whether any string in a value, or any key, contains a credential. */
  containsSecret(value: unknown): boolean {
    if (this.all.length === 0) return false;
    if (typeof value === 'string') return this.all.some((secret) => value.includes(secret));
    if (typeof value !== 'object' || value === null) return false;
    if (Array.isArray(value)) return value.some((item) => this.containsSecret(item));
    return Object.entries(value).some(([key, item]) => this.containsSecret(key) || this.containsSecret(item));
  }

  /** The value with a marker in place of each string that contains a credential. The rest stays, so paging goes on. */
  withhold(value: unknown): unknown {
    if (!this.containsSecret(value)) return value;
    if (typeof value === 'string') return WITHHELD;
    if (Array.isArray(value)) return value.map((item) => this.withhold(item));
    return Object.fromEntries(Object.entries(value as object).map((entry) => entry.map((part) => this.withhold(part))));
  }

  /** Like `withhold`, but leaves the top-level `fields` of `result` as they are. */
  withholdExcept(result: unknown, fields: readonly string[] | undefined): unknown {
    if (!fields || !this.containsSecret(result)) return this.withhold(result);
    const entries = Object.entries(result as object);
    return Object.fromEntries(entries.map(([key, item]) => [key, fields.includes(key) ? item : this.withhold(item)]));
  }

  /** usher's own words, with only the credentials in them blanked. */
  redact(message: string): string {
    return this.all.reduce((text, secret) => text.replaceAll(secret, WITHHELD), message);
  }
}
