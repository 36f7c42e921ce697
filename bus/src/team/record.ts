import type { TeamFileContext } from './file-context.ts';

/** A stored team, and the file that it belongs to. */
export interface TeamRecord {
  team: string;
  file: string;
  /** `waiting`: it was up when its daemon ended, and nothing of it runs until its file is applied again. */
  state: 'up' | 'waiting' | 'down';
}

/** The columns of `teams` that make a record. Store format 1 has no `waiting`. */
export interface TeamRecordRow {
  name: string;
  place: string;
  up: number;
  waiting?: number;
}

export function toTeamRecord({ name, place, up, waiting }: TeamRecordRow): TeamRecord {
  const stoppedState = waiting ? 'waiting' : 'down';
  return { team: name, file: (JSON.parse(place) as TeamFileContext).file, state: up ? 'up' : stoppedState };
}
