/** Migrates store format 1 to format 2. */
export const SAFE_DEFAULTS_MIGRATION = `
  -- Bytes that a role or a team's guests caused to be stored on one day, other than in log rows with their own stamp.
  CREATE TABLE stored_indirectly (
    account TEXT PRIMARY KEY, day INTEGER NOT NULL, bytes INTEGER NOT NULL
  ) STRICT, WITHOUT ROWID;
  -- Format 1 kept the join code of a preview in the transcript.
  UPDATE run_events SET event = json_set(event, '$.args', '{"code":"USH-…"}') WHERE event ->> 'tool' = 'room_preview'
    AND event ->> 'type' = 'tool';
  CREATE INDEX room_codes_expires ON room_codes (expires) WHERE expires IS NOT NULL;
  -- 1 if the team was up when its daemon ended, and is down only because its environment was lost.
  ALTER TABLE teams ADD COLUMN waiting INTEGER NOT NULL DEFAULT 0;
  -- When the thread was created, or 0 if that was in format 1.
  ALTER TABLE threads ADD COLUMN created INTEGER NOT NULL DEFAULT 0;
`;
