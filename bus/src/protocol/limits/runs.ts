import { KiB, MiB } from './core.ts';

export const RUN_LIMITS = {
  /** Runs at once in a team whose file sets no `max_runs`. The rest queue. */
  runs: 8,
  /** Turns that agents may cause with no word from the human, where the file sets no `max_unattended_turns`. */
  unattendedTurns: 100,
  /** Seconds without mail after which a run stops, where its role sets no `idle_seconds`. */
  idleSeconds: 600,
  /** Milliseconds that a harness may report nothing in a turn before the turn counts as failed. */
  silentMs: 3600_000,
  /** Bytes of mail in one turn's input. The rest waits for the next turn. */
  turnBytes: 128 * KiB,
  /** Messages that one turn answers, and words of the human's that it is traced to. The latest are kept. */
  traced: 64,
  /** Milliseconds before a failed run is tried again. Each further failure doubles it. */
  firstRetryMs: 500,
  /** Milliseconds between tries at the most. */
  longestRetryMs: 900_000,
  /** Failures in a row after which the human is told. A run that cannot start is reported at once. */
  quietFailures: 3,
  /** Characters of a message that a further try repeats, where the conversation has the whole of it. */
  reminder: 500,
  /** Threads in a team, past which only the human makes more. */
  threads: 1000,
  /** Events that `usher logs` keeps for each address. */
  events: 5000,
  /** Milliseconds that the MCP bridge waits for a daemon to come back before a tool call fails. */
  reconnectMs: 2000,
  /** Bytes in one message to the bridge. A longer one ends it. */
  mcpLine: 8 * MiB,
  /** Parts of long tool results that a bridge or a gateway caches. Past this, the oldest must be read again. */
  cachedParts: 512,
  /** Milliseconds between the bridge's looks for a changed tool list. */
  toolListMs: 5000,
  /** Milliseconds that the bridge gives to calls in flight once its input has ended. */
  drainMs: 1000,
} as const;
