export const KiB = 1024;
export const MiB = 1024 * KiB;
export const DAY_MS = 24 * 3600_000;
/** How often a wait for a time of day reads the clock, since timers stand still while a machine sleeps. */
export const CLOCK_POLL_MS = 60_000;

export const LIMITS = {
  /** Bytes in a request frame. */
  frame: 64 * KiB,
  /** Bytes in a request frame from the human, who may save a file. */
  humanFrame: MiB + 64 * KiB,
  /** Levels of arrays and maps in one value. */
  depth: 32,
  /** Elements in all the arrays and maps of one request. */
  elements: 4096,
  /** Values in the JSON of a model call, a model's reply or a line from a harness. */
  jsonValues: 500_000,
  /** Bytes in a reply to an agent. */
  reply: 32 * KiB,
  /** Bytes in any one text that a call stores. */
  text: 24 * KiB,
  /** Items in a page of mail, events or list entries. */
  page: 200,
  /** Seconds that a call may be asked to wait. */
  wait: 50,
  /** Milliseconds after which the daemon gives up on a request, unless its call sets another time. */
  deadlineMs: 55_000,
  /** Mail a minute from a role whose team file sets no rate. */
  sendsPerMinute: 30,
  /** Mail a minute from a team's tester handles. */
  testerSendsPerMinute: 600,
  /** MiB that a role may add to the log in a day, unless its team file says otherwise. */
  storedMbPerDay: 2048,
  /** Claims a minute for a role and its threads, not counting those of runs. */
  claimsPerMinute: 1200,
  /** Rows of the log that one request looks through for a filter. */
  scan: 20_000,
  /** Open connections for one agent. */
  connections: 256,
  /** Requests of one agent that are begun and not yet sent back. Past this, its connections are not read. */
  inFlight: 2048,
  /** Bytes of replies that one agent has not taken yet. Past this, its connections are not read. */
  unsent: 8 * MiB,
  /** Requests of one agent that are waiting for news. */
  waits: 256,
  /** Milliseconds that one agent's requests may run before everyone else gets a turn. */
  sliceMs: 4,
  /** Refusals a minute that are recorded one by one for an agent. The rest are counted. */
  refusalsPerMinute: 60,
  /** Live handles in a team. */
  handles: 4096,
  /** Bytes of disk that are kept back, so that the human can still halt, stop and prune when it is full. */
  reserve: 2 * MiB,
  /** File descriptors that no agent, guest or handle may take, so that the human can still halt and stop. */
  reservedDescriptors: 64,
  /** Seconds without an answer to a heartbeat, after which a command reports that the daemon is unresponsive. */
  heartbeatTimeoutSeconds: 8,
  /** Errors a minute in the daemon's own log. The rest are left out. */
  faultsPerMinute: 60,
  /** Bytes in the daemon's own log, past which the next daemon begins a new one. */
  daemonLog: 16 * MiB,
  /** Days that an agent must have been idle before `usher prune` removes its files, unless it is told another number. */
  pruneDays: 30,
  /** Bytes in a team file. */
  teamFile: 512 * KiB,
  /** Characters in the shortest credential that is looked for in text. */
  shortestSecret: 8,
} as const;
