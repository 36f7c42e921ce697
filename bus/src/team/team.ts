import { TEAM_FILE_LIMITS } from '../protocol/limits/team-file.ts';
import { formatUnknownValue } from '../protocol/suggestions.ts';
import { DEFINITION_NAMES, DEFINITIONS, type Definition } from './definitions.ts';
import type { TeamFileContext } from './file-context.ts';
import { validateLaunchKeys } from './launch.ts';
import { validateLibraries } from './library.ts';
import { getRoleName } from './names.ts';
import { validateRooms } from './rooms.ts';
import { createTeamFileSchema, type RoleEntry, type TeamFile } from './schema.ts';
import type { Problem } from './validation-errors.ts';
import { VERB_NAMES, type Verb } from './verbs.ts';
import { parseYaml } from './yaml.ts';

/** A role with its definition filled in. */
export interface Role extends Omit<RoleEntry, 'can' | 'ask' | 'launches'> {
  name: string;
  /** The verbs that need no decision. */
  can: ReadonlySet<Verb>;
  /** The verbs that need one each time, and who gives it: `human` or an arbiter. */
  ask: ReadonlyMap<Verb, string>;
  launches: readonly string[];
}

export interface Team extends Omit<TeamFile, 'team' | 'roles'> {
  name: string;
  place: TeamFileContext;
  roles: ReadonlyMap<string, Role>;
}

/** Reads a team file. Everything that is wrong with it is one refusal, with a line for each problem. */
export function parseTeam(source: string, place: TeamFileContext): Team {
  const schema = createTeamFileSchema(place).transform(({ team, roles, ...rest }): Team => {
    const launchable = new Map(DEFINITION_NAMES.map((name) => [name, listLaunchableRoles(DEFINITIONS[name], roles)]));
    const resolved = [...roles].map(([name, entry]) => [name, resolveRole(name, entry, launchable)] as const);
    return { ...rest, name: team, place, roles: new Map(resolved) };
  });
  const checks = [validateRoles, validateShellLines, validateLibraries, validateLaunchKeys, validateRooms];
  return parseYaml(place.file, source, schema, function* (team) {
    // The cost of the other checks depends on these counts.
    const excesses = [...validateCounts(team)];
    if (excesses.length > 0) yield* excesses;
    else for (const check of checks) yield* check(team);
  });
}

/** Whether the role has the verb, with or without a decision. */
export function hasVerb(role: Role, verb: Verb): boolean {
  return role.can.has(verb) || role.ask.has(verb);
}

function* validateCounts({ roles, projects, rooms }: Team): Iterable<Problem> {
  const members = [...rooms.values()].reduce((sum, room) => sum + room.members.size, 0);
  const counts = { roles: roles.size, projects: projects.size, rooms: rooms.size, members };
  for (const key of ['roles', 'projects', 'rooms', 'members'] as const) {
    if (counts[key] <= TEAM_FILE_LIMITS[key]) continue;
    const message = `The file has ${counts[key]} ${key}, and the limit is ${TEAM_FILE_LIMITS[key]}. Split the team.`;
    yield { path: [key === 'members' ? 'rooms' : key], message };
  }
}

function listLaunchableRoles({ launches = [] }: Definition, roles: TeamFile['roles']): string[] {
  const launchable = [...roles].filter(([, other]) => launches === 'all' || launches.includes(other.definition ?? ''));
  return launchable.map(([name]) => name);
}

/** @param launchable by definition, the roles that it launches. The roles of one definition share that list. */
function resolveRole(name: string, entry: RoleEntry, launchable: ReadonlyMap<string, readonly string[]>): Role {
  const definition: Definition = entry.definition ? DEFINITIONS[entry.definition] : { can: [] };
  const verbs = entry.can ? { can: entry.can, ask: [] } : definition;
  const ask = new Map([...(verbs.ask ?? []).map((verb) => [verb, 'human'] as const), ...entry.ask] as [Verb, string][]);
  return {
    ...entry,
    name,
    can: new Set(verbs.can.filter((verb) => !ask.has(verb))),
    ask,
    launches: entry.launches ?? launchable.get(entry.definition ?? '') ?? [],
  };
}

function* validateRoles(team: Team): Iterable<Problem> {
  const roles = new Set(team.roles.keys());
  const verbs = new Set<string>(VERB_NAMES);
  const deciders = new Set(['human', ...team.arbiters.keys()]);
  const recipients = new Set(['human', 'tester', ...roles]);
  const checkedLaunchLists = new Set<readonly string[]>();
  function* oneOf(what: string, word: string, valid: Set<string>, ...path: PropertyKey[]): Iterable<Problem> {
    if (!valid.has(word)) yield { path, message: formatUnknownValue(what, word, [...valid]) };
  }
  for (const [arbiter, role] of team.arbiters) yield* oneOf('role', role, roles, 'arbiters', arbiter);
  for (const role of team.roles.values()) {
    const at = ['roles', role.name];
    for (const [verb, decider] of role.ask) {
      yield* oneOf('verb', verb, verbs, ...at, 'ask', verb);
      yield* oneOf('arbiter', decider, deciders, ...at, 'ask', verb);
      if (verb === 'shell')
        yield { path: [...at, 'ask', verb], message: '`shell` is no call, so nobody can be asked.' };
    }
    for (const [i, to] of role.sends_to?.entries() ?? []) {
      yield* oneOf('role', getRoleName(to), recipients, ...at, 'sends_to', i);
    }
    if (checkedLaunchLists.has(role.launches)) continue;
    checkedLaunchLists.add(role.launches);
    for (const [i, other] of role.launches.entries()) yield* oneOf('role', other, roles, ...at, 'launches', i);
  }
}

/** To the shell a no-break space is part of a word, so a line that looks right would do something else. */
function* validateShellLines({ notify, roles, projects }: Team): Iterable<Problem> {
  function* check(lines: readonly string[] | undefined, ...path: string[]): Iterable<Problem> {
    const unquoted = lines?.join('\n').replace(/'[^']*'|"[^"]*"/g, '') ?? '';
    if (unquoted.includes('\u00a0')) yield { path, message: 'The shell does not split words at a no-break space.' };
  }
  const shellLine = (command: Team['notify']) => (command?.words[1] === '-c' ? command.words : []);
  yield* check(shellLine(notify), 'notify');
  for (const { name, command } of roles.values()) yield* check(shellLine(command), 'roles', name, 'command');
  for (const [name, project] of projects) {
    if (project.kind === 'repo')
      for (const key of ['setup', 'gates'] as const) yield* check(project[key], 'projects', name, key);
  }
}
