import type { Environment } from '../ports/host.ts';
import type { Team } from '../team/team.ts';
import type { Call } from './call.ts';
import type { Context } from './context.ts';
import type { DecisionKind } from './decision-kind.ts';
import type { Steps } from './effects.ts';
import type { Job } from './jobs.ts';

/** The parts of `team.status`. A family adds its own by merging into this interface. */
// biome-ignore lint/suspicious/noEmptyInterface: it is filled by declaration merging
export interface StatusSections {}

/** Calls that belong together, with the work that they need done outside any request. */
export interface Feature {
  calls: readonly Call[];
  jobs?: readonly Job[];
  decisions?: readonly DecisionKind[];
  /** Host work before a team goes live, such as reading its credentials. `ctx` has no team yet. Throwing refuses it. */
  prepare?(ctx: Context, team: Team, env: Environment): Steps<void>;
  /** Runs, as the human, in the step that applies a team file. Throwing refuses the file. */
  apply?(ctx: Context): void;
  /** Runs as usher while the team is up. It is begun anew when a team file is applied, and if it fails. */
  runInBackground?(ctx: Context): Steps<void>;
  /** Host work to do before the human's words reach an agent, so that it sees what they see. It must not fail. */
  beforeHumanMessage?(ctx: Context): Steps<void>;
  /** Throws a refusal if a new task may not cite `requirement` of `project`, or must cite one. It writes nothing. */
  checkCitation?(ctx: Context, citation: { project?: string; requirement?: string }): void;
  getStatus?(ctx: Context): Steps<Partial<StatusSections>>;
}

/** Declares a family, keeping its calls' types for the client. */
export function defineFeature<C extends Call>(
  declaration: Feature & { calls: readonly C[] },
): Omit<Feature, 'calls'> & { calls: readonly C[] } {
  return declaration;
}
