// Notices that `team.apply` returns: unread mail that becomes unreachable, and other teams that are not running.
import { findTeamState, listTeamRecords, parseStoredTeam, type TeamRow } from '../../broker/teams.ts';
import type { Store } from '../../ports/store.ts';
import { LIMITS } from '../../protocol/limits/core.ts';
import { getRoleName, qualifyAddress } from '../../team/names.ts';
import type { TeamRecord } from '../../team/record.ts';
import type { Team } from '../../team/team.ts';
import { countInbox, listThreads } from '../mail/index.ts';

/** `unread` counts at most `LIMITS.page` messages for each address. */
export type ApplyNotice =
  | { reason: 'role-removed'; role: string; unread: number }
  | { reason: 'team-renamed'; team: string; unread: number }
  | { reason: 'team-waiting'; team: string; file: string };

function listStoredRoles(store: Store, name: string): string[] {
  const row = store.get<TeamRow>('SELECT * FROM teams WHERE name = ?', name);
  if (!row) return [];
  try {
    return [...(findTeamState(store, name)?.team ?? parseStoredTeam(row)).roles.keys()];
  } catch {
    // An earlier version accepted the stored file. That must not keep a corrected one from being applied.
    return [];
  }
}

/** Returns the number of unread messages of each of `roles`, including those of its threads. */
function countUnreadByRole(store: Store, team: string, roles: string[]): Map<string, number> {
  const counts = new Map(roles.map((role) => [role, 0]));
  for (const address of [...roles, ...listThreads(store, team)]) {
    const count = counts.get(getRoleName(address));
    if (count !== undefined)
      counts.set(getRoleName(address), count + countInbox(store, qualifyAddress(team, address), LIMITS.page));
  }
  return counts;
}

/** The team that `team`'s file defined until now, if that has another name. Call it before `team` is saved. */
export function findRenamedTeam(store: Store, { name, place }: Team): TeamRecord | undefined {
  const getLastSeq = ({ team }: TeamRecord) =>
    store.get<{ seq: number | null }>('SELECT max(seq) AS seq FROM log WHERE team = ?', team)?.seq ?? 0;
  const records = listTeamRecords(store).filter(({ file }) => file === place.file);
  const previous =
    records.find(({ team, state }) => team !== name && state !== 'down') ??
    records.sort((a, b) => getLastSeq(b) - getLastSeq(a))[0];
  return previous?.team === name ? undefined : previous;
}

/** Call it before `team` is saved. `renamed` is the result of `findRenamedTeam`. */
export function* listApplyNotices(store: Store, team: Team, renamed: TeamRecord | undefined): Iterable<ApplyNotice> {
  if (renamed) {
    const counts = countUnreadByRole(store, renamed.team, ['human', ...listStoredRoles(store, renamed.team)]);
    const unread = [...counts.values()].reduce((sum, count) => sum + count, 0);
    yield { reason: 'team-renamed', team: renamed.team, unread };
  }
  const removedRoles = listStoredRoles(store, team.name).filter((role) => !team.roles.has(role));
  for (const [role, unread] of countUnreadByRole(store, team.name, removedRoles)) {
    if (unread > 0) yield { reason: 'role-removed', role, unread };
  }
  for (const { team: name, file, state } of listTeamRecords(store)) {
    const isOtherTeam = name !== team.name && name !== renamed?.team;
    if (isOtherTeam && state === 'waiting') yield { reason: 'team-waiting', team: name, file };
  }
}
