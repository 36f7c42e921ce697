import type * as z from 'zod';
import type { Role, Team } from '../team/team.ts';
import type { Verb } from '../team/verbs.ts';
import type { Context } from './context.ts';
import type { Steps } from './effects.ts';

/**
 * `control` is the host user's socket, which belongs to no team. A `gateway` reads one public room, and gets a `guest`
 * handle for each stranger's agent. That is a kind of its own so that a call for agents is closed to it by default.
 */
export type HandleKind = 'launch' | 'human' | 'reader' | 'tester' | 'gateway' | 'guest' | 'control';

/** What the driver runs: a call or a job. */
export interface Operation<Args = unknown, Result = unknown, Guarded = unknown> {
  name: string;
  /** The team verb that an agent needs. */
  verb?: Verb;
  /** Where this is true, an agent needs neither the verb nor a running team: a halt doesn't stop it. */
  isExempt?(ctx: Context): boolean;
  /** With a verb under `ask`, the work runs anyway, and asks for the decision itself at the right moment. */
  asksItself?: boolean;
  /** Its purpose is to read, so its result is withheld on a late refusal even if it also moved a cursor. */
  readOnly?: boolean;
  /**
   * The rest of authorization: what the arguments name must exist and be open to the caller. It throws a refusal, or
   * returns what it found for `run`. It is asked again after every wait, so it is quick and writes nothing.
   */
  guard?(ctx: Context, args: Args): Guarded;
  /** What the work depends on, as a string or number. If that differs after a wait, the work is `stale`. */
  getFingerprint?(guarded: Guarded): string | number;
  /**
   * Under `ask`, resolves the arguments that name something which can change before the approval, such as a branch. The
   * fields that it returns are merged into the arguments that are approved and later passed to `guard` and `run`.
   */
  bindArgs?(ctx: Context, args: Args, guarded: Guarded): Steps<object>;
  run(ctx: Context, args: Args, guarded: Guarded): Steps<Result>;
}

/** One row of the call table. Dispatch, authorization, tool lists, the client's types and the reference come from it. */
export interface Call<
  Name extends string = string,
  Schema extends z.ZodType = z.ZodType,
  Result = unknown,
  Guarded = unknown,
> extends Operation<z.output<Schema>, Result, Guarded> {
  name: Name;
  handles: readonly HandleKind[];
  /** What an agent needs if the call has no verb: to be the holder, or only to have the handle. */
  needs?: 'holder' | 'handle';
  /** The name under which an agent's model sees it. */
  tool?: string;
  description: string;
  /** More for one role's model to know, such as the names of its universes. */
  describe?(team: Team, role: Role): string;
  /** Where this is false, the tool isn't listed and an agent's call is refused. `guard` can give the better reason. */
  isOffered?(team: Team, role: Role): boolean;
  args: Schema;
  /** Its arguments and its result may hold credentials. */
  carriesSecrets?: boolean;
  /** Fields of its result that hold only usher's own paths, ids or launch plans, which the secret filter skips. */
  unfilteredFields?: readonly string[];
  /** If it fails on a full disk, the disk reserve is released and it runs again, so it must be idempotent. */
  usesDiskReserve?: boolean;
  /** When the daemon gives up on it, if not at the usual time. */
  deadlineMs?: number;
}

export function defineCall<const Name extends string, Schema extends z.ZodType, Result, Guarded = undefined>(
  declaration: Call<Name, Schema, Result, Guarded>,
): Call<Name, Schema, Result, Guarded> {
  if (declaration.handles.includes('launch') && !declaration.verb && !declaration.needs) {
    throw new Error(`${declaration.name} is open to agents, so it must name a verb or say what it needs`);
  }
  return declaration;
}

/** Each call's arguments and result, by its name. */
export type Signatures<Calls extends Call> = {
  [C in Calls as C['name']]: {
    args: z.input<C['args']>;
    result: ReturnType<C['run']> extends Steps<infer Result> ? Result : never;
  };
};
