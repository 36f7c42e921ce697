import type { ActorKind, Store } from '../ports/store.ts';
import { Refusal } from '../protocol/errors.ts';
import type { LogFacts, TypedFacts } from '../protocol/log-facts.ts';
import type { Reason } from '../protocol/reasons.ts';
import { getSocketDirectory } from '../protocol/socket-directory.ts';
import { getRoleName, qualifyAddress } from '../team/names.ts';
import type { Role, Team } from '../team/team.ts';
import type { Verb } from '../team/verbs.ts';
import type { Broker } from './broker.ts';
import type { Execution } from './execution.ts';
import type { SpawnRequest } from './executor.ts';
import type { Handle } from './handles.ts';
import { chargeStorage, checkStorageQuota } from './storage-quota.ts';
import { findTeamState } from './teams.ts';

/** On whose authority work runs. */
export interface Caller {
  readonly kind: ActorKind;
  readonly team: string;
  /** `ROLE`, `ROLE:THREAD`, or the kind's own name. */
  readonly address: string;
  /** `TEAM/ADDRESS` */
  readonly who: string;
}

export function createCaller(team: string, kind: ActorKind, address: string = kind): Caller {
  return { kind, team, address, who: qualifyAddress(team, address) };
}

/** A row for the log, with a `type` and `facts` that `Declared` has. See `LogRow` for the fields. */
export type LogEntry<Declared = LogFacts> = TypedFacts<Declared> & {
  /** The team whose log it is in, if not the caller's. */
  team?: string;
  stream?: string;
  audience?: '*' | readonly string[];
  ref?: string;
  meter?: string;
  body?: string;
};

/** Work that is under way. */
export interface Cancellable {
  cancel(reason: Refusal): void;
}

/** What a handler may use of the broker. It holds no adapter and no way around the driver. */
export type Services = Pick<
  Broker,
  'table' | 'secrets' | 'environments' | 'restartBackgroundTasks' | 'releaseTeam' | 'createId'
>;

/** All that a handler can reach without yielding. */
export class Context {
  readonly #execution: Execution;
  readonly store: Store;
  readonly broker: Services;

  constructor(
    execution: Execution,
    readonly caller: Caller,
    /** The handle that the request came by. A job has none. */
    readonly handle?: Handle,
  ) {
    this.#execution = execution;
    this.store = execution.broker.store;
    this.broker = execution.broker;
  }

  get now(): number {
    return this.#execution.broker.clock.now();
  }

  /** The team as it is now, which may differ after a yield. */
  get team(): Team {
    const team = findTeamState(this.store, this.caller.team)?.team;
    if (!team) throw new Refusal('revoked', `The team "${this.caller.team}" is down. Its human can run \`usher up\`.`);
    return team;
  }

  /** The caller's role, if it is an agent. */
  get role(): Role | undefined {
    return this.caller.kind === 'agent' ? this.team.roles.get(getRoleName(this.caller.address)) : undefined;
  }

  /** The verb that a decision has granted for this work, if one has. */
  get approvedVerb(): Verb | undefined {
    const { ctx, authorization } = this.#execution;
    return authorization.approved && ctx.caller.who === this.caller.who ? authorization.operation?.verb : undefined;
  }

  /**
   * Appends to the log, stamped with the caller. A `body` counts against the storage quota of whoever began this work,
   * whatever its stamp. At the quota their own text is refused, while usher's notices about them are still stored.
   *
   * @returns the row's `seq`
   */
  log({ type, team, stream, audience, ref, meter, facts, body }: LogEntry): number {
    const { who, kind } = this.caller;
    if (body !== undefined) {
      const { ctx: initiator, isInUncheckedStep } = this.#execution;
      if (initiator.caller.who !== who) chargeStorage(initiator, body);
      else if (!isInUncheckedStep) checkStorageQuota(initiator);
    }
    return this.store.append({
      at: this.now,
      team: team ?? this.caller.team,
      type,
      actor: who,
      kind,
      stream: stream ?? null,
      audience: audience === '*' ? '*' : audience?.length ? ` ${audience.join(' ')} ` : null,
      ref: ref ?? null,
      meter: meter ?? null,
      facts: facts ? JSON.stringify(facts) : '{}',
      body: body ?? null,
    });
  }

  /** Refuses if the meter is at its limit. A row that is logged with the meter spends it. */
  checkRate(meter: string, perMinute: number, what: string, reason?: Reason): void {
    const ms = this.store.getRetryDelay(meter, perMinute, this.now);
    if (ms === 0) return;
    const message = `The limit is ${perMinute} ${what} a minute. Try again in ${Math.ceil(ms / 1000)} s.`;
    throw new Refusal('rate-limited', message, { retry_after_ms: ms, ...reason });
  }

  /** The same step in another's name, for what usher does on somebody's behalf. It checks nothing. */
  impersonateCaller(caller: Caller): Context {
    return new Context(this.#execution, caller);
  }

  /** Does something in memory once this step is on disk, and not at all if the step is undone. */
  afterCommit(action: () => void): void {
    this.#execution.afterCommit(action);
  }

  /** Removes the socket of `handle` once this step is on disk. With `keepFolder`, its directory stays for a mount. */
  closeSocket(handle: Handle, options?: { keepFolder: boolean }): void {
    const { listeners } = this.#execution.broker.host;
    this.afterCommit(() => listeners.close(getSocketDirectory(handle), options));
  }

  /** Runs a last step, unauthorized, when this work ends in whatever way. A generator's `finally` doesn't run. */
  defer(step: (ctx: Context) => void): void {
    this.#execution.defer(step);
  }

  /** Runs a step, unauthorized, when the connection that made this request closes. */
  onDisconnect(step: (ctx: Context) => void): void {
    this.#execution.onDisconnect(step);
  }

  /** Says that this step took authority away, so that work which is waiting is checked at once. */
  recheck(): void {
    this.#execution.broker.executor.recheckSoon();
  }

  /** Starts work that outlives this, but not the daemon, once this step is on disk. */
  spawn<Args, Guarded>(spawn: SpawnRequest<Args, Guarded>): void {
    const { executor: driver } = this.#execution.broker;
    this.afterCommit(() => driver.spawn(spawn));
  }

  /** This work, for whoever may need to stop it. Cancel from `after`, since steps don't nest. */
  get execution(): Cancellable {
    return this.#execution;
  }

  /** A value that the broker keeps in memory for this team. */
  getTeamLocal<T>(make: () => T): T {
    return this.#execution.broker.getTeamLocal(this.caller.team, make);
  }
}
