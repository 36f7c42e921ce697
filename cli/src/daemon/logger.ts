import { type DestinationStream, pino } from 'pino';
import type { Logger } from '#bus/ports/host.ts';
import { LIMITS } from '#bus/protocol/limits/core.ts';

const MINUTE_MS = 60_000;

/** Logs JSON lines to stderr. Errors are rate-limited, because an agent can trigger a fault repeatedly. */
export function createDaemonLogger(stream: DestinationStream = process.stderr): Logger {
  // Ignore write errors, such as on a full disk.
  process.stderr.on('error', () => {});
  const logger = pino({ base: { pid: process.pid }, timestamp: pino.stdTimeFunctions.isoTime }, stream);
  let windowStart = 0;
  let errorCount = 0;
  return {
    info: (fields, message) => logger.info(fields, message),
    error(fields, message) {
      if (Math.abs(Date.now() - windowStart) > MINUTE_MS) {
        windowStart = Date.now();
        errorCount = 0;
      }
      errorCount++;
      if (errorCount <= LIMITS.faultsPerMinute) logger.error(fields, message);
      if (errorCount === LIMITS.faultsPerMinute) logger.warn('further errors in this minute are left out');
    },
  };
}
