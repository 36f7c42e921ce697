interface ReasonDefinition<Values> {
  meaning: string;
  /**
   * Where the refusal's log row stores each value. The whole team reads `facts`, so a name, a host, a path or any
   * other text belongs in `body`, which only those who may read the refusal's message receive.
   */
  values: { [Name in keyof Values]-?: Values[Name] extends number | boolean ? 'facts' | 'body' : 'body' };
  /** Never set. It carries the type of the values. */
  valueTypes?: Values;
}

function defineReason(meaning: string): ReasonDefinition<unknown>;
function defineReason<Values>(meaning: string, values: ReasonDefinition<Values>['values']): ReasonDefinition<Values>;
function defineReason(meaning: string, values = {}): ReasonDefinition<unknown> {
  return { meaning, values };
}

/** The causes that an error's `code` alone doesn't identify. The protocol reference is generated from this table. */
export const REASONS = {
  'role-lacks-verb': defineReason('The role does not have the verb in `verb`.'),
  'seat-lacks-verb': defineReason('The seat in the room does not have the verb in `verb`.'),
  'fetch-not-approved': defineReason('The address has no approved fetch for these commits.'),
  'recipient-not-allowed': defineReason<{ recipient: string }>("The role's `sends_to` omits the recipient.", {
    recipient: 'body',
  }),
  'launch-not-allowed': defineReason<{ role: string }>("The caller's `launches` omits the role.", { role: 'body' }),
  'rooms-restricted': defineReason('A role with `sends_to` takes part only in rooms where its human seated it.'),
  'role-rate-limit': defineReason<{ limit: number }>("The rate that the role's `sends_per_minute` raises.", {
    limit: 'facts',
  }),
  'room-rate-limit': defineReason("The room's rate of sends."),
  'storage-quota': defineReason<{ limit_mb: number }>("The role's `stored_mb_per_day` is spent.", {
    limit_mb: 'facts',
  }),
  'too-many-elements': defineReason<{ limit: number }>('The arguments have too many elements.', { limit: 'facts' }),
  'part-expired': defineReason('The stored part of a long tool result has expired.'),
  'descriptor-limit': defineReason<{ limit: number }>('The daemon is near its limit of file descriptors.', {
    limit: 'facts',
  }),
  'daemon-stopping': defineReason('The daemon is stopping.'),
  'secret-exposed': defineReason<{ line: number }>('The team file exposes a secret.', { line: 'body' }),
  'team-owned-by-other-file': defineReason<{ team: string; file: string; file_exists: boolean }>(
    "The team's name belongs to another team file.",
    { team: 'body', file: 'body', file_exists: 'body' },
  ),

  'host-not-listed': defineReason<{ host: string; port: number }>('The list of allowed hosts omits the host.', {
    host: 'body',
    port: 'body',
  }),
  'host-not-public': defineReason<{ host: string }>('The host has a private address.', { host: 'body' }),
  'response-too-large': defineReason('The body of the HTTP response is over the limit.'),
  'headers-too-large': defineReason('The headers of the HTTP response are over the limit.'),
  'key-not-named': defineReason('The team file names no key for the search provider.'),
  'query-too-long': defineReason<{ max_words: number }>('The query has too many words.', { max_words: 'facts' }),
  'provider-rate-limit': defineReason('The search provider answered HTTP 429.'),
  'searxng-limiter': defineReason('The limiter of the SearXNG server answered HTTP 429.'),

  'unknown-universe': defineReason<{ universe: string }>('The universe does not exist, or is closed to the role.', {
    universe: 'body',
  }),
  'vault-in-repository': defineReason<{ library: string; repo: string; roles: readonly string[] }>(
    'Roles could read the whole vault through a repository project.',
    { library: 'body', repo: 'body', roles: 'body' },
  ),
  'exclude-unmatched': defineReason<{ commit: string; entries: readonly { entry: string; nearest: string | null }[] }>(
    'Entries of `exclude` match nothing.',
    { commit: 'body', entries: 'body' },
  ),
  'withheld-notes-moved': defineReason<{ commit: string; path: string; source: string }>(
    'Withheld notes moved to a path that would be served.',
    { commit: 'body', path: 'body', source: 'body' },
  ),
  'invalid-ignore-filters': defineReason<{ path: string }>("Obsidian's ignore filters can't be read.", {
    path: 'body',
  }),
  'listing-too-large': defineReason<{ limit: number }>('The Git tree listing is over the limit.', { limit: 'facts' }),

  'repository-missing': defineReason('The team has no `kind: repo` project.'),
  'project-key-missing': defineReason<{ project: string; key: 'gates' | 'requirements' }>(
    'The project does not set the key that the call needs.',
    { project: 'body', key: 'body' },
  ),
  'protected-paths': defineReason("The landing changes protected paths that the human hasn't approved."),
  'gate-removed': defineReason<{ entry: string }>('The change leaves a `gates` entry with no script.', {
    entry: 'body',
  }),
  'gate-unmatched': defineReason<{ entry: string }>('A `gates` entry matches nothing.', { entry: 'body' }),
  'gate-is-link': defineReason<{ entry: string }>('A `gates` entry matches a symbolic link.', { entry: 'body' }),
  'too-many-gates': defineReason<{ entry: string }>('A `gates` entry matches too many scripts.', { entry: 'body' }),
  'unbound-push': defineReason('The approval of the push names no commit.'),
  'branch-moved': defineReason('The branch moved after its push was requested.'),
  'commit-missing': defineReason('The clone no longer has the commit.'),

  'bubblewrap-missing': defineReason<{ purpose: 'role' | 'repositories' }>('`bwrap` is not on the PATH.', {
    purpose: 'body',
  }),
  'sandbox-failed': defineReason('bubblewrap could not start a sandbox.'),
  'removal-failed': defineReason("An address's old conversation could not be deleted."),
  'harness-missing': defineReason<{ program: string }>('The harness is not on the PATH.', { program: 'body' }),
  'harness-is-shim': defineReason<{ program: string }>("The harness is a version manager's shim.", { program: 'body' }),
  'node-too-old': defineReason<{ program: string; min_version: string }>('The harness needs a newer Node.', {
    program: 'body',
    min_version: 'body',
  }),
  'credential-missing': defineReason<{ vendor: string }>('The role has no key for its provider.', { vendor: 'body' }),
  'credential-malformed': defineReason('The credential is not one word of printable ASCII.'),
  'credential-vendor-mismatch': defineReason<{ variable: string }>("`key_env` names another vendor's key.", {
    variable: 'body',
  }),
  'key-file-unreadable': defineReason("The key file can't be read."),
  'base-url-invalid': defineReason<{ variable: string }>("The provider's base URL is not an HTTP URL.", {
    variable: 'body',
  }),
};

export type ReasonName = keyof typeof REASONS;

/** A `reason` with its values. */
export type Reason = {
  [Name in ReasonName]: (typeof REASONS)[Name] extends { valueTypes?: infer Values }
    ? { reason: Name } & Values
    : never;
}[ReasonName];

/** A `Reason`, or none where the error's `code` identifies the cause. */
export type OptionalReason = Reason | { reason?: undefined };
