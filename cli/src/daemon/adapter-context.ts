import type { Clock, Logger } from '#bus/ports/host.ts';
import type { Home } from '../session/home.ts';

/** The dependencies of the host's adapters. */
export interface AdapterContext {
  home: Home;
  clock: Clock;
  logger: Logger;
  /** Registers a shutdown hook, such as one that terminates child processes. */
  onStop(action: () => void | Promise<void>): void;
}
