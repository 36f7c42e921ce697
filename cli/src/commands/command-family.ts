import type { Command } from 'commander';
import type { Client, Result } from '#bus/protocol/client.ts';
import type { Team } from '#bus/team/team.ts';

/** A group of related commands. Every command loads a family's static imports, so import heavy modules in actions. */
export interface CommandFamily {
  register(program: Command): void;
  /** Awaited by `usher up` after the team file is applied. Throws if the feature cannot become ready. */
  ready?(human: Client, team: Team): Promise<void>;
  /** Prints this family's section of `usher status`. */
  status?(status: Result<'team.status'>): void;
}
