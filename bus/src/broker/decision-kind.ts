import type { DecisionState } from '../protocol/states.ts';
import type { Caller, Context } from './context.ts';

export type { DecisionState };

/**
 * By the name of a decision kind, the types of its `subject` and of its `details`, if it has any. The file that defines
 * a kind adds its entry by declaration merging.
 */
// biome-ignore lint/suspicious/noEmptyInterface: Declaration merging fills it.
export interface DecisionTypes {}

/** The names that are declared with the subject type `Subject`, or every name if `Subject` is `unknown`. */
type KindName<Subject> = {
  [Name in keyof DecisionTypes]: DecisionTypes[Name]['subject'] extends Subject ? Name : never;
}[keyof DecisionTypes];

/** The `details` of the kinds in `Name`, or `never` if they have none. */
export type DecisionDetails<Name> = Extract<DecisionTypes[Name & keyof DecisionTypes], { details: unknown }>['details'];

export interface Decision<Subject = unknown> {
  id: string;
  /** The log row that raised it. */
  seq: number;
  kind: string;
  asker: Caller;
  /** Exactly what is being decided. It never changes, and `digest` covers it. */
  subject: Subject;
  digest: string;
  /** The arbiter of the asker's team who may decide it besides the human. */
  arbiter: string | null;
  expires: number;
  state: DecisionState;
  settledBy: string | null;
}

/** What is particular to one kind of decision. */
export interface DecisionKind<Subject = unknown, Name = KindName<Subject>, Details = DecisionDetails<Name>> {
  name: Name;
  /** One line on what is asked, for those who may read the subject. */
  summarize(subject: Subject): string;
  /** Whether an agent that neither asked nor decides may read the subject. */
  isVisible?(ctx: Context, decision: Decision<Subject>): boolean;
  /** What helps to judge it besides the subject, such as a tally, for a caller who may read that. */
  getDetails?(ctx: Context, decision: Decision<Subject>): Details | undefined;
  /** Throws if the caller, though named as a decider, may not make this choice now. */
  admit?(ctx: Context, decision: Decision<Subject>, choice: 'approve' | 'reject'): void;
  /** Throws if the caller, though it asked, may not withdraw it now. */
  admitWithdrawal?(ctx: Context, decision: Decision<Subject>): void;
  /** The effect. It runs once, in the transaction that ends the decision, whose new state it is given. */
  onSettled?(ctx: Context, decision: Decision<Subject>): void;
}
