// `seq` is the log row that made a task and holds its text; `note_seq` is the one that holds its latest note.
// There is an index for each combination of task.list's filters.
export const tasks = `
  CREATE TABLE tasks (
    team TEXT NOT NULL, n INTEGER NOT NULL, seq INTEGER NOT NULL, title TEXT NOT NULL, state TEXT NOT NULL,
    assignee TEXT, project TEXT, requirement TEXT, note_seq INTEGER, PRIMARY KEY (team, n)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX tasks_state ON tasks (team, state, n);
  CREATE INDEX tasks_state_assignee ON tasks (team, state, assignee, n) WHERE assignee IS NOT NULL;
  CREATE INDEX tasks_state_requirement ON tasks (team, state, requirement, n) WHERE requirement IS NOT NULL;
  CREATE INDEX tasks_state_assignee_requirement ON tasks (team, state, assignee, requirement, n)
    WHERE assignee IS NOT NULL AND requirement IS NOT NULL;

  CREATE TABLE task_needs (
    team TEXT NOT NULL, task INTEGER NOT NULL, needs INTEGER NOT NULL, PRIMARY KEY (team, task, needs)
  ) STRICT, WITHOUT ROWID;
  CREATE INDEX task_needed ON task_needs (team, needs);
`;
