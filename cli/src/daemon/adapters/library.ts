import type { LibraryPorts } from '#bus/ports/library.ts';
import { MirroredLibraries } from '#library/vault/sync/libraries.ts';
import { DIST } from '../../session/home.ts';
import type { AdapterContext } from '../adapter-context.ts';

export function createLibraryAdapters({ home, clock, logger, onStop }: AdapterContext): LibraryPorts {
  const libraries = new MirroredLibraries({ home: home.path, workers: DIST, clock, logger });
  onStop(() => libraries.close());
  return { libraries };
}
