import { MiB } from './core.ts';

export const TEAM_FILE_LIMITS = {
  /** Roles in a team file. */
  roles: 10_000,
  /** Projects in a team file. */
  projects: 100,
  /** Rooms in a team file. */
  rooms: 250,
  /** Members that a team file lists, in all of its rooms together. */
  members: 4000,
  /** Bytes in a YAML file with its aliases expanded, where each key and value counts as its length and 8 more. */
  expanded: 4 * MiB,
} as const;
