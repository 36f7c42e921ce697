import { unescape as percentDecode } from 'node:querystring';
import type { Environment } from '../ports/host.ts';
import { Refusal } from '../protocol/errors.ts';
import { LIMITS } from '../protocol/limits/core.ts';
import type { Team } from './team.ts';
import { findKeyLine } from './yaml.ts';

const PROVIDER_VARIABLES = ['ANTHROPIC_API_KEY', 'ANTHROPIC_AUTH_TOKEN', 'CLAUDE_CODE_OAUTH_TOKEN', 'OPENAI_API_KEY'];

const TOKEN_PREFIX = /^(gh[pousr]_|github_pat_|gl[a-z]{2,5}-[\w.-]{20}|hf_\w{20}|AT[A-Z]{2}\w{20})/;
/** GitHub's fixed password for a token that is given as the user name. */
const PLACEHOLDER_PASSWORD = 'x-oauth-basic';

/** Whether `userName` has a forge's token prefix, or is too long or too irregular to be a chosen name. */
function isToken(userName: string): boolean {
  if (TOKEN_PREFIX.test(userName)) return true;
  const words = userName.split(/[^A-Za-z\d]/);
  if (words.some((word) => word.length >= (/\d/.test(word) ? 20 : 32))) return true;
  const classChangeCount = userName.match(/[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])/g)?.length ?? 0;
  return userName.length >= 16 && classChangeCount >= 5;
}

/** Returns the password of `address`, and its user name if that is a token, both as written and percent-decoded. */
export function listUrlCredentials(address: string): string[] {
  const url = URL.parse(address);
  if (!url) return [];
  const hasToken = url.protocol.startsWith('http') && isToken(percentDecode(url.username));
  const credentials = [hasToken ? url.username : '', url.password === PLACEHOLDER_PASSWORD ? '' : url.password];
  return credentials.filter(Boolean).flatMap((credential) => [credential, percentDecode(credential)]);
}

export interface TeamSecret {
  value: string;
  /** Where `value` comes from, for an error message. */
  source: string;
  /** Set if only this entry of `secrets` makes `value` a credential. */
  listedVariable?: string;
}

/** The credentials that a team file implies: its keys' variables, its `secrets`, and those in its remotes. */
export function listTeamSecrets(team: Team, env: Environment): TeamSecret[] {
  const readVariable = (name: string) => ({ value: env[name]?.trim() ?? '', source: `the value of ${name}` });
  const roleVariables = [...team.roles.values()].flatMap((role) => role.key_env ?? []);
  const keys = [...new Set([...PROVIDER_VARIABLES, ...roleVariables])].map(readVariable);
  const listed = [...new Set(team.secrets)].map((name) => ({ ...readVariable(name), listedVariable: name }));
  const inRemotes = [...team.projects].flatMap(([name, project]) => {
    const values = 'remote' in project ? listUrlCredentials(String(project.remote)) : [];
    return values.map((value) => ({ value, source: `the credential in the remote of "${name}"` }));
  });
  return [...keys, ...listed, ...inRemotes].filter(({ value }) => value.length >= LIMITS.shortestSecret);
}

/** Yields each name and value of the team file that usher itself gives to agents, with its path in the file. */
function* listAgentVisibleValues(team: Team): Iterable<[path: string[], value: string]> {
  yield [['team'], team.name];
  for (const name of team.roles.keys()) yield [['roles', name], name];
  for (const [name, project] of team.projects) {
    yield [['projects', name], name];
    if (project.kind !== 'repo') continue;
    for (const [variable, value] of Object.entries(project.env)) yield [['projects', name, 'env', variable], value];
  }
}

/** Refuses the team file `source` if it would give agents one of its own `secrets`. */
export function checkSecretsNotExposed(team: Team, source: string, secrets: readonly TeamSecret[]): void {
  for (const [path, value] of listAgentVisibleValues(team)) {
    const secret = secrets.find((candidate) => value.includes(candidate.value));
    if (!secret) continue;
    const { line } = findKeyLine(source, path);
    const alternative = secret.listedVariable ? `, or remove ${secret.listedVariable} from \`secrets\`` : '';
    const cause = `This contains ${secret.source}, which is a credential, and agents can read it.`;
    const message = `${team.place.file}:${line}: ${path.join('.')}: ${cause} Change it${alternative}.`;
    throw new Refusal('invalid-request', message, { reason: 'secret-exposed', line });
  }
}
