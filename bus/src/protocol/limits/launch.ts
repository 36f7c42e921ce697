import { KiB, MiB } from './core.ts';

export const LAUNCH_LIMITS = {
  /** Bytes kept of each output of a job in a sandbox, unless it asks otherwise. */
  jobOutput: MiB,
  /** Bytes in one line from a harness. A longer one ends the run. */
  line: 16 * MiB,
  /** Events of a run that wait for the broker. Past this, the harness's output is not read. */
  events: 1000,
  /** Bytes of a tool call's arguments that are reported. */
  toolArgs: 2 * KiB,
  /** Bytes of a harness's standard error that are kept to say why it ended. */
  lastErrors: 2 * KiB,
  /** Milliseconds that an idle harness gets to end once its input is closed, before it is sent SIGTERM. */
  quitMs: 500,
  /** Milliseconds between SIGTERM and SIGKILL. */
  graceMs: 2000,
  /** Milliseconds for a sandbox to delete a run's settings or an address's conversations. */
  removeMs: 30_000,
  /** Bytes in a request to a model. */
  modelRequest: 32 * MiB,
  /** Model calls that one run may have under way. */
  modelCalls: 8,
  /** Bytes of one event, or of a whole reply that isn't streamed, in which the relay looks for the token count. */
  modelEvent: 16 * MiB,
  /** Milliseconds that a provider may stay silent. */
  modelSilenceMs: 600_000,
  /** Open connections from one sandbox to its relay, and to its proxy. */
  connections: 256,
  /** Refusals by the relay and the proxy that one run reports to the human. */
  notices: 50,
  /** Bytes in a file that holds a credential. */
  credential: 16 * KiB,
  /** Bytes of a role's persona and skills together. */
  promptFiles: 256 * KiB,
  /** Milliseconds that `usher run` may wait for its workspace to be cloned and set up. */
  openMs: 3_600_000,
} as const;
