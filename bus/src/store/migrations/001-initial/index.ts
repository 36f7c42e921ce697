import { core } from './core.ts';
import { repos } from './repos.ts';
import { rooms } from './rooms.ts';
import { runs } from './runs.ts';
import { tasks } from './tasks.ts';

/** Creates store format 1. It is released, so it never changes. */
export const INITIAL_MIGRATION = [core, rooms, runs, tasks, repos].join('');
