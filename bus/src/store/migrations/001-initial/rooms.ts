export const rooms = `
  CREATE TABLE rooms (
    id TEXT PRIMARY KEY, team TEXT NOT NULL, name TEXT NOT NULL, creator TEXT NOT NULL, manifest TEXT NOT NULL,
    opened INTEGER NOT NULL, closed INTEGER
  ) STRICT;
  CREATE INDEX rooms_name ON rooms (name);
  CREATE INDEX rooms_team ON rooms (team);
  CREATE INDEX rooms_creator ON rooms (creator) WHERE closed IS NULL;

  CREATE TABLE seats (
    room TEXT NOT NULL, who TEXT NOT NULL, voice TEXT NOT NULL, role TEXT NOT NULL, via TEXT NOT NULL,
    accepts TEXT NOT NULL, listed TEXT, until INTEGER, ended TEXT, active INTEGER NOT NULL, PRIMARY KEY (room, who)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX seats_who ON seats (who);
  CREATE INDEX seats_until ON seats (room, until);
  CREATE TABLE room_removals (
    room TEXT NOT NULL, voice TEXT NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (room, voice)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE room_codes (
    seq INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE, room TEXT NOT NULL, role TEXT NOT NULL,
    uses INTEGER, expires INTEGER, UNIQUE (room, role)
  ) STRICT;
  CREATE TABLE room_tokens (digest TEXT PRIMARY KEY, code INTEGER NOT NULL, who TEXT NOT NULL) STRICT;
  CREATE INDEX room_tokens_code ON room_tokens (code, who);

  CREATE TABLE surface (
    seq INTEGER PRIMARY KEY, room TEXT NOT NULL, key TEXT NOT NULL, rev INTEGER NOT NULL, kind TEXT,
    author TEXT NOT NULL, approver TEXT, owner TEXT NOT NULL, UNIQUE (room, key, rev)
  ) STRICT;
  CREATE INDEX surface_keys ON surface (room, key) WHERE rev = 1;

  CREATE TABLE ballots (
    decision TEXT NOT NULL, voice TEXT NOT NULL, choice TEXT, PRIMARY KEY (decision, voice)
  ) STRICT, WITHOUT ROWID;
  CREATE TABLE room_questions (id TEXT PRIMARY KEY, room TEXT NOT NULL, asker TEXT NOT NULL, answer INTEGER) STRICT;
  CREATE INDEX room_questions_asker ON room_questions (room, asker);
  CREATE INDEX decisions_room ON decisions (subject ->> 'room') WHERE state = 'pending';

  CREATE TABLE shares (room TEXT PRIMARY KEY, key TEXT NOT NULL) STRICT, WITHOUT ROWID;
  CREATE TABLE guest_tallies (tally TEXT NOT NULL, until INTEGER NOT NULL) STRICT;
  CREATE INDEX guest_tallies_tally ON guest_tallies (tally, until);
  CREATE INDEX guest_tallies_until ON guest_tallies (until);
`;
