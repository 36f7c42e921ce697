import * as z from 'zod';
import { RUN_LIMITS } from '../protocol/limits/runs.ts';
import type { FingerprintedKey } from './keys.ts';

/** A week. A timer can't be set for much longer. */
const MAX_IDLE_SECONDS = 7 * 24 * 3600;

export const runRoleKeys = {
  idle_seconds: {
    schema: z.number().min(0).max(MAX_IDLE_SECONDS).default(RUN_LIMITS.idleSeconds),
    description: `How long a run waits for more mail before it stops. The default is ${RUN_LIMITS.idleSeconds}.`,
    order: 110,
    fingerprints: [],
  },
  tokens_per_day: {
    schema: z.int().min(1).optional(),
    description: 'A budget that its threads share. Past it, their mail waits.',
    order: 100,
    fingerprints: [],
  },
} satisfies Record<string, FingerprintedKey<'sandbox'>>;

export const runTeamKeys = {
  max_runs: {
    schema: z.int().min(1).default(RUN_LIMITS.runs),
    description: `Runs at once. The rest queue. The default is ${RUN_LIMITS.runs}.`,
    order: 110,
  },
  max_unattended_turns: {
    schema: z.int().min(1).default(RUN_LIMITS.unattendedTurns),
    description: `Turns that agents may cause before the team pauses and asks you. The default is ${RUN_LIMITS.unattendedTurns}.`,
    order: 120,
  },
};
