export const runs = `
  CREATE TABLE turns (
    seq INTEGER PRIMARY KEY, until INTEGER, team TEXT NOT NULL, who TEXT NOT NULL, unattended INTEGER NOT NULL,
    asks TEXT NOT NULL, roots TEXT NOT NULL
  ) STRICT;
  CREATE INDEX turns_who ON turns (who);
  CREATE INDEX turns_unattended ON turns (team) WHERE unattended;

  CREATE TABLE stops (who TEXT PRIMARY KEY, seq INTEGER NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE attention (team TEXT PRIMARY KEY, since INTEGER NOT NULL, pause TEXT) STRICT, WITHOUT ROWID;
  CREATE TABLE token_use (
    role TEXT NOT NULL, hour INTEGER NOT NULL, tokens INTEGER NOT NULL, PRIMARY KEY (role, hour)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE run_events (
    id INTEGER PRIMARY KEY, team TEXT NOT NULL, address TEXT NOT NULL, at INTEGER NOT NULL, event TEXT NOT NULL
  ) STRICT;
  CREATE INDEX run_events_address ON run_events (team, address);
`;
