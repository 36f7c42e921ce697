import { readFile } from 'node:fs/promises';
import type { Dialer } from '../../ports/dialer.ts';
import type { Web } from '../../ports/web.ts';
import { WEB_LIMITS } from '../../protocol/limits/web.ts';
import { ConverterPool } from './converters.ts';

export interface WebOptions extends Partial<Record<'requestMs' | 'convertMs' | 'convertHeapMb', number>> {
  dialer: Dialer;
  /** The path of the built page.worker. */
  worker: string;
  /** Certificate authorities to trust in place of Node's. */
  ca?: string;
}

export function createWeb(given: WebOptions): Web & { close(): void } {
  const options = { ...WEB_LIMITS, ...given };
  const converters = new ConverterPool(options.worker, options);
  return {
    get: async (request, signal) => (await import('./get.ts')).sendGetRequest(options, request, signal),
    read: (page, signal) => converters.read(page, signal),
    async readKey(path) {
      const { legacyHookDecode } = await import('@exodus/bytes/encoding-lite.js');
      return readFile(path).then(legacyHookDecode, () => undefined);
    },
    close: () => converters.close(),
  };
}
