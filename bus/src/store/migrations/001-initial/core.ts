export const core = `
  CREATE TABLE log (
    seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, team TEXT NOT NULL, type TEXT NOT NULL,
    actor TEXT NOT NULL, kind TEXT NOT NULL, stream TEXT, audience TEXT, ref TEXT, meter TEXT,
    facts TEXT NOT NULL, body TEXT, hash TEXT NOT NULL
  ) STRICT;
  CREATE INDEX log_team ON log (team);
  CREATE INDEX log_stream ON log (stream) WHERE stream IS NOT NULL;
  CREATE INDEX log_ref ON log (ref) WHERE ref IS NOT NULL;
  CREATE TABLE log_tip (seq INTEGER NOT NULL, hash TEXT NOT NULL) STRICT;
  INSERT INTO log_tip VALUES (0, '');
  CREATE TABLE stored (account TEXT PRIMARY KEY, day INTEGER NOT NULL, bytes INTEGER NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE metered (
    at INTEGER NOT NULL, meter TEXT NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (at, meter)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE stored_up_to (seq INTEGER NOT NULL) STRICT;
  INSERT INTO stored_up_to VALUES (0);

  CREATE TABLE teams (
    name TEXT PRIMARY KEY, source TEXT NOT NULL, place TEXT NOT NULL,
    up INTEGER NOT NULL, halted INTEGER NOT NULL DEFAULT 0
  ) STRICT;
  CREATE TABLE restored (team TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;
  CREATE TABLE threads (team TEXT NOT NULL, address TEXT NOT NULL, PRIMARY KEY (team, address)) STRICT, WITHOUT ROWID;

  CREATE TABLE handles (
    id TEXT PRIMARY KEY, team TEXT NOT NULL, kind TEXT NOT NULL, address TEXT NOT NULL,
    lifetime TEXT NOT NULL, created INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX handles_team ON handles (team);
  CREATE TABLE claims (who TEXT PRIMARY KEY, handle TEXT NOT NULL, epoch INTEGER NOT NULL) STRICT, WITHOUT ROWID;

  CREATE TABLE follows (
    who TEXT NOT NULL, stream TEXT NOT NULL, since INTEGER NOT NULL, until INTEGER, PRIMARY KEY (who, stream)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE inboxes (who TEXT PRIMARY KEY, acked INTEGER NOT NULL, given INTEGER NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE mail_keys (
    sender TEXT NOT NULL, stream TEXT NOT NULL, key TEXT NOT NULL, seq INTEGER NOT NULL,
    PRIMARY KEY (sender, stream, key)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE jobs (
    id TEXT PRIMARY KEY, team TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, address TEXT NOT NULL,
    input TEXT NOT NULL
  ) STRICT;

  CREATE TABLE decisions (
    id TEXT PRIMARY KEY, seq INTEGER NOT NULL, kind TEXT NOT NULL, asker TEXT NOT NULL, asker_kind TEXT NOT NULL,
    subject TEXT NOT NULL, digest TEXT NOT NULL, arbiter TEXT, expires INTEGER NOT NULL,
    state TEXT NOT NULL, settled_by TEXT
  ) STRICT;
  CREATE INDEX decisions_pending ON decisions (expires) WHERE state = 'pending';
  CREATE INDEX decisions_asker ON decisions (asker) WHERE state = 'pending';
  CREATE TABLE decision_teams (
    team TEXT NOT NULL, seq INTEGER NOT NULL, decision TEXT NOT NULL, decides INTEGER NOT NULL, PRIMARY KEY (team, seq)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX decision_teams_decision ON decision_teams (decision);
`;
