import type { Clock, Environment, Host, Logger } from '../ports/host.ts';
import type { SteppedStore } from '../ports/store.ts';
import { createDaemonStoppingError, Refusal } from '../protocol/errors.ts';
import { type Cancellable, type Context, createCaller } from './context.ts';
import { type Steps, sleep } from './effects.ts';
import { HandleEndpoint } from './endpoint.ts';
import { Executor } from './executor.ts';
import type { Handle } from './handles.ts';
import { RefusalRecorder } from './refusals.ts';
import { SecretFilter } from './secret-filter.ts';
import type { CallTable } from './table.ts';

/** All that the broker is handed. It touches nothing else. */
export interface BrokerDependencies {
  table: CallTable;
  store: SteppedStore;
  host: Host;
  clock: Clock;
  logger: Logger;
  random(bytes: number): Uint8Array;
}

/** Crockford's base 32, which has no letter that looks like a digit. */
const ID_ALPHABET = '0123456789abcdefghjkmnpqrstvwxyz';
const ID_LENGTH = 10;
const BACKGROUND_RETRY_MS = 1000;

/** The root of the broker: its powers, and what it keeps in memory for as long as the daemon runs. */
export class Broker {
  readonly table: CallTable;
  readonly store: SteppedStore;
  readonly host: Host;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly random: BrokerDependencies['random'];
  readonly executor: Executor;
  readonly refusals = new RefusalRecorder(this);
  readonly secrets = new SecretFilter();
  /** The environment that each team was brought up in. It is never stored. */
  readonly environments = new Map<string, Environment>();
  readonly #locals = new Map<string, Map<() => unknown, unknown>>();
  readonly #backgroundTasks = new Map<string, Set<Cancellable>>();

  constructor(dependencies: BrokerDependencies) {
    this.table = dependencies.table;
    this.store = dependencies.store;
    this.host = dependencies.host;
    this.clock = dependencies.clock;
    this.logger = dependencies.logger;
    this.random = dependencies.random;
    this.executor = new Executor(this);
  }

  createEndpoint(handle: Handle): HandleEndpoint {
    return new HandleEndpoint(this, handle);
  }

  /** A name such as `d-7f3k92qdm4`, with five random bits in each letter. */
  createId(prefix: string, length = ID_LENGTH): string {
    return `${prefix}-${Array.from(this.random(length), (byte) => ID_ALPHABET[byte & 31]).join('')}`;
  }

  /** The team's value of which `make` makes the first. `make` is also the key, so it must be a constant. */
  getTeamLocal<T>(team: string, make: () => T): T {
    const locals = this.#locals.get(team) ?? new Map();
    if (!locals.has(make)) this.#locals.set(team, locals.set(make, make()));
    return locals.get(make);
  }

  /** Begins each family's standing work for a team, in place of any that it had. */
  restartBackgroundTasks(team: string): void {
    const previous = this.#backgroundTasks.get(team) ?? [];
    const tasks = new Set<Cancellable>();
    this.#backgroundTasks.set(team, tasks);
    for (const running of [...previous]) running.cancel(new Refusal('revoked', 'A team file was applied.'));

    const begin = (runInBackground: (ctx: Context) => Steps<void>, delayMs: number): void => {
      this.executor.spawn({
        caller: createCaller(team, 'usher'),
        args: undefined,
        mayStart: () => this.#backgroundTasks.get(team) === tasks,
        operation: {
          name: 'attend',
          *run(ctx) {
            tasks.add(ctx.execution);
            if (delayMs > 0) yield* sleep(delayMs);
            yield* runInBackground(ctx);
          },
        },
        onEnd(ctx, end) {
          tasks.delete(ctx.execution);
          if (!end.ok && end.error.code !== 'revoked')
            queueMicrotask(() => begin(runInBackground, BACKGROUND_RETRY_MS));
        },
      });
    };
    for (const { runInBackground } of this.table.features) if (runInBackground) begin(runInBackground, 0);
  }

  /** Drops the environment and credentials of a team that has gone down. */
  releaseTeam(team: string): void {
    this.environments.delete(team);
    // The output of a process that is still exiting is yet to be recorded, and must be redacted first.
    void this.executor.waitForRecordedEffects(team).then(() => {
      if (!this.environments.has(team)) this.secrets.removeTeam(team);
    });
  }

  /** What the caller is told of an error. A fault's own words may name host paths, so they go only to the daemon's log. */
  toRefusal(error: unknown, work: string): Refusal {
    if (error instanceof Refusal) return error;
    const fault = this.secrets.redact(error instanceof Error ? (error.stack ?? error.message) : String(error));
    this.logger.error({ fault, work }, 'a fault in usher');
    return new Refusal(
      'internal',
      "Something went wrong inside usher. The human can find the cause in the daemon's log.",
    );
  }

  /** Ends all work, lets the adapters finish, and waits until everything is on disk. */
  async stop(stopAdapters: () => Promise<unknown>): Promise<void> {
    this.executor.stop(createDaemonStoppingError());
    await stopAdapters();
    this.refusals.writeSummaries();
    await this.store.close();
  }
}
