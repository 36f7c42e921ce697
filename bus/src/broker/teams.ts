import type { Cache, Store } from '../ports/store.ts';
import type { TeamFileContext } from '../team/file-context.ts';
import { type TeamRecord, type TeamRecordRow, toTeamRecord } from '../team/record.ts';
import { parseTeam, type Team } from '../team/team.ts';

export interface TeamState {
  team: Team;
  halted: boolean;
}

export interface TeamRow {
  name: string;
  source: string;
  place: string;
  halted: number;
}

const teamStateCache: Cache<TeamState | undefined> = {
  maxEntries: 10_000,
  load(store, name) {
    const row = store.get<TeamRow>('SELECT * FROM teams WHERE name = ? AND up', name);
    return row && { team: parseStoredTeam(row), halted: row.halted === 1 };
  },
};

export function parseStoredTeam(row: TeamRow): Team {
  return parseTeam(row.source, JSON.parse(row.place) as TeamFileContext);
}

/** A team's state, if it is up. */
export function findTeamState(store: Store, name: string): TeamState | undefined {
  return store.getCached(teamStateCache, name);
}

export function listRunningTeams(store: Store): TeamRow[] {
  return store.all('SELECT * FROM teams WHERE up ORDER BY name');
}

/** Every stored team, up or not. */
export function listTeamRecords(store: Store): TeamRecord[] {
  return store.all<TeamRecordRow>('SELECT name, place, up, waiting FROM teams ORDER BY name').map(toTeamRecord);
}

export function findTeamRecord(store: Store, name: string): TeamRecord | undefined {
  return listTeamRecords(store).find(({ team }) => team === name);
}

export function saveTeam(store: Store, team: Team, source: string): void {
  store.run(
    `INSERT INTO teams (name, source, place, up) VALUES (?, ?, ?, 1)
     ON CONFLICT DO UPDATE SET source = excluded.source, place = excluded.place, up = 1, waiting = 0`,
    team.name,
    source,
    JSON.stringify(team.place),
  );
  store.invalidateCache(teamStateCache, team.name);
}

export function setTeamFlag(store: Store, name: string, flag: 'up' | 'halted' | 'waiting', value: boolean): void {
  store.run(`UPDATE teams SET ${flag} = ? WHERE name = ?`, Number(value), name);
  store.invalidateCache(teamStateCache, name);
}
