import type { Environment } from '#bus/ports/host.ts';

/** Git's own variables that say how to reach a remote, or where the user's settings are. The rest could aim it elsewhere. */
const INHERITED_VARIABLES =
  /^GIT_(SSH|SSL_|PROXY_|HTTP_|EXEC_PATH$|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_\d+|VALUE_\d+)$)/;

const FIXED_VARIABLES = {
  // This outranks every setting, so no `insteadOf` or redirect can reach `ext::` or another remote helper.
  GIT_ALLOW_PROTOCOL: 'file:git:http:https:ssh',
  GIT_TERMINAL_PROMPT: '0',
  GIT_ASKPASS: '',
  SSH_ASKPASS_REQUIRE: 'never',
  GCM_INTERACTIVE: 'never',
  GIT_EDITOR: 'false',
  GIT_NO_REPLACE_OBJECTS: '1',
  GIT_LITERAL_PATHSPECS: '1',
  GIT_OPTIONAL_LOCKS: '0',
  GIT_LFS_SKIP_SMUDGE: '1',
  LC_ALL: 'C',
};

export const GIT_SETTINGS = {
  'core.hooksPath': '/dev/null',
  'core.fsmonitor': 'false',
  'core.quotePath': 'false',
  // By default Git doesn't sync loose objects or refs, and a crash can leave a ref that names an empty file.
  'core.fsync': 'committed',
  'color.ui': 'false',
  'init.templateDir': '',
  'submodule.recurse': 'false',
  'fetch.recurseSubmodules': 'no',
  'push.recurseSubmodules': 'no',
  'maintenance.auto': 'false',
  'gc.autoDetach': 'false',
  'credential.interactive': 'false',
  'commit.gpgSign': 'false',
};

/** The user's environment, so that their ssh agent and credential helper work, without what could prompt or misdirect. */
export function buildGitEnvironment(user: Environment, own: Environment = {}): Environment {
  const kept = Object.entries(user).filter(([name]) => !name.startsWith('GIT_') || INHERITED_VARIABLES.test(name));
  return { PATH: process.env.PATH, ...Object.fromEntries(kept), ...FIXED_VARIABLES, ...own };
}

/** Text with the user name and password taken out of each URL in it, even a password with an unescaped slash. */
export function stripUrlCredentials(text: string): string {
  return text.replace(/(:\/\/)(?:[^/\s]*|[^/\s:[]*:(?!\d+\/)\S{0,1024})@/g, '$1');
}
