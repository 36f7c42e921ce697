import type { Layout, LibrarySource } from '#bus/ports/library.ts';
import { getErrorMessage, Refusal } from '#bus/protocol/errors.ts';
import { stripUrlCredentials } from '../../git/environment.ts';
import type { GitAccess, LibraryMirror } from '../../git/mirror.ts';
import type { LibraryIndex } from '../index/library-index.ts';
import { Thread } from '../workers.ts';
import type { Snapshot, SnapshotInput } from './vault-snapshot.worker.ts';

interface FetchOptions {
  layout: Layout;
  heldCommit: string | undefined;
  mirror: LibraryMirror;
  access: GitAccess;
  home: string;
  workers: string;
  served: LibraryIndex | undefined;
  report(done: number, total: number): void;
}

export function getSourceName(source: LibrarySource): string {
  return 'folder' in source ? source.folder : stripUrlCredentials(source.remote);
}

/** Brings what the source has now into the mirror. */
export async function fetchSource(source: LibrarySource, options: FetchOptions): Promise<Snapshot> {
  try {
    if ('folder' in source) return await snapshotDirectory(source.folder, options);
    return { commit: await options.mirror.fetch(source, options.access, options.report), problems: [] };
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal('library-fetch-failed', `Cannot read ${getSourceName(source)}. ${getErrorMessage(error)}`);
  }
}

/** In a thread, since a folder may be on a slow disk, or on one that has gone away. */
async function snapshotDirectory(directory: string, options: FetchOptions): Promise<Snapshot> {
  const { layout, heldCommit, mirror, access, home, workers, served, report } = options;
  const thread = new Thread<SnapshotInput, [number, number], Snapshot>(workers, 'vault-snapshot');
  const hadNotes = served !== undefined && served.contents.size > 0;
  try {
    const input = { folder: directory, layout, heldCommit, mirror: mirror.folder, home, env: access.env, hadNotes };
    return await thread.run(input, access.signal, (progress) => report(...progress));
  } finally {
    thread.end();
  }
}
