export const repos = `
  CREATE TABLE requirements (
    decision TEXT PRIMARY KEY, team TEXT NOT NULL, project TEXT NOT NULL, path TEXT NOT NULL, commit_id TEXT NOT NULL,
    items TEXT NOT NULL, is_approved INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX requirements_project ON requirements (team, project);

  CREATE TABLE trail_links (
    team TEXT NOT NULL, about TEXT NOT NULL, ref TEXT NOT NULL, PRIMARY KEY (about, team, ref)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE pushed_commits (
    id TEXT PRIMARY KEY, authorship TEXT NOT NULL, pushed_at INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX pushed_commits_authorship ON pushed_commits (authorship, pushed_at);
  CREATE TABLE setups (
    who TEXT NOT NULL, project TEXT NOT NULL, terms TEXT NOT NULL, PRIMARY KEY (who, project)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE landings (
    job TEXT PRIMARY KEY, team TEXT NOT NULL, asker TEXT NOT NULL, project TEXT NOT NULL, commit_id TEXT NOT NULL,
    task TEXT, remote TEXT NOT NULL, branch TEXT, base TEXT, terms TEXT NOT NULL,
    stage TEXT NOT NULL, decision TEXT
  ) STRICT;
  CREATE INDEX landings_team ON landings (team);
  CREATE INDEX landings_open ON landings (team) WHERE stage NOT IN ('landed', 'failed');
  CREATE INDEX landings_decision ON landings (decision) WHERE decision IS NOT NULL;
`;
