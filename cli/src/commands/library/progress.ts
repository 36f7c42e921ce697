import { setTimeout as sleep } from 'node:timers/promises';
import type { SyncProgress } from '#bus/ports/library.ts';
import type { Client } from '#bus/protocol/client.ts';
import { applyStyle, printNotice } from '../../terminal/output.ts';

/** A sync shorter than this prints no progress. */
const PROGRESS_DELAY_MS = 1000;
const POLL_INTERVAL_MS = 2000;

export function formatSyncProgress({ step, done, total }: SyncProgress): string {
  return total > 0 ? `${step}, ${done.toLocaleString('en')} of ${total.toLocaleString('en')}` : step;
}

/** Awaits `operation`, and meanwhile prints the library's sync progress to stderr. */
export async function withProgress<T>(client: Client, project: string | undefined, operation: Promise<T>): Promise<T> {
  const abortController = new AbortController();
  const pollProgress = async () => {
    let lastPrinted = '';
    for (let delayMs = PROGRESS_DELAY_MS; ; delayMs = POLL_INTERVAL_MS) {
      await sleep(delayMs, undefined, { signal: abortController.signal });
      const status = await client.call('library.status', { project });
      const text = status.syncing ? `${status.project}: ${formatSyncProgress(status.syncing)}` : lastPrinted;
      if (text !== lastPrinted && !abortController.signal.aborted) printNotice(applyStyle('dim', text));
      lastPrinted = text;
    }
  };
  pollProgress().catch(() => {});
  return operation.finally(() => abortController.abort());
}
