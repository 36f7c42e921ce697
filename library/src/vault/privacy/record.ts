import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type LibraryMirror, replaceFile } from '../../git/mirror.ts';
import { type GuardedNote, NO_HISTORY, type PrivacyRecord } from './moved-notes.ts';

const RECORD_FILE = 'privacy.json';

async function readRecordFile(mirrorDirectory: string): Promise<PrivacyRecord | undefined> {
  try {
    return JSON.parse(await readFile(join(mirrorDirectory, RECORD_FILE), 'utf8')) as PrivacyRecord;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

/** The mirror's record. A mirror that has none takes over those of the project's earlier sources. */
export async function loadPrivacyRecord(mirror: LibraryMirror): Promise<PrivacyRecord> {
  const own = await readRecordFile(mirror.folder);
  if (own) return own;
  const earlier = await Promise.all((await mirror.listReplaced()).map(readRecordFile));
  const records = earlier.filter((record) => record !== undefined);
  const guarded: GuardedNote[] = records.flatMap((record) => record.guarded);
  const servedDirectories = records.flatMap((record) => record.servedDirectories ?? []);
  return records.length === 0 ? NO_HISTORY : { ...NO_HISTORY, guarded, servedDirectories };
}

export function savePrivacyRecord(mirror: LibraryMirror, record: PrivacyRecord): Promise<void> {
  return replaceFile(join(mirror.folder, RECORD_FILE), JSON.stringify(record));
}
