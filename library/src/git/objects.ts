import { Refusal } from '#bus/protocol/errors.ts';
import { MiB } from '#bus/protocol/limits/core.ts';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { type GitOptions, readGitOutput, streamGit } from './run.ts';

export interface TreeEntry {
  path: string;
  oid: string;
  kind: 'file' | 'symlink' | 'submodule';
}

export interface Blob {
  oid: string;
  /** Missing if the blob is larger than was asked for. */
  bytes: Buffer | undefined;
}

const KINDS: Record<string, TreeEntry['kind']> = { '12': 'symlink', '16': 'submodule' };

/** Every file of a commit, or those at the given paths. */
export async function listTree(commit: string, options: GitOptions, ...paths: string[]): Promise<TreeEntry[]> {
  const entries: TreeEntry[] = [];
  let rest: Buffer = Buffer.alloc(0);
  let listingBytes = 0;
  for await (const chunk of streamGit(['ls-tree', '-r', '-z', commit, '--', ...paths], options)) {
    // A few trees that name each other many times list billions of files.
    listingBytes += chunk.length;
    if (listingBytes > LIBRARY_LIMITS.listing) {
      const message = `Its list of files exceeds the limit of ${LIBRARY_LIMITS.listing / MiB} MiB. Make a library of a part of it.`;
      throw new Refusal('quota-exceeded', message, { reason: 'listing-too-large', limit: LIBRARY_LIMITS.listing });
    }
    const data = Buffer.concat([rest, chunk]);
    let start = 0;
    for (let end = data.indexOf(0); end >= 0; start = end + 1, end = data.indexOf(0, start)) {
      // MODE TYPE OID, a tab, and the path.
      const tab = data.indexOf(9, start);
      const kind = KINDS[data.toString('latin1', start, start + 2)] ?? 'file';
      const oid = data.toString('latin1', start + (kind === 'submodule' ? 14 : 12), tab);
      entries.push({ path: data.toString('utf8', tab + 1, end), oid, kind });
    }
    rest = data.subarray(start);
  }
  return entries;
}

/** The files that one commit has changed from another, or nothing if any came, went, or isn't a plain file. */
export async function listModifiedFiles(
  from: string,
  to: string,
  options: GitOptions,
): Promise<TreeEntry[] | undefined> {
  const raw = await readGitOutput(
    ['diff-tree', '-r', '-z', '--no-renames', '--ignore-submodules=none', from, to, '--'],
    options,
  );
  const files: TreeEntry[] = [];
  for (const [, change = '', path = ''] of raw.matchAll(/([^\0]+)\0([^\0]+)\0/g)) {
    const oid = /^:100\d+ 100\d+ \w+ (\w+) M$/.exec(change)?.[1];
    if (!oid) return undefined;
    files.push({ path, oid, kind: 'file' });
  }
  return files;
}

/** Reads blobs in order, through one Git process. One that is larger than `most` bytes is never held in memory. */
export async function* readBlobs(oids: readonly string[], limit: number, options: GitOptions): AsyncGenerator<Blob> {
  if (oids.length === 0) return;
  let header = '';
  let blob: (Blob & { size: number; filled: number }) | undefined;
  for await (const chunk of streamGit(['cat-file', '--batch', '--buffer'], { ...options, input: oids.join('\n') })) {
    for (let at = 0; at < chunk.length; ) {
      if (!blob) {
        const end = chunk.indexOf(10, at);
        header += chunk.toString('latin1', at, end < 0 ? undefined : end);
        if (end < 0) break;
        const [oid = '', type, length] = header.split(' ');
        if (type !== 'blob') throw new Error(`The object ${oid} is missing or damaged.`);
        const size = Number(length);
        blob = { oid, size, filled: 0, bytes: size > limit ? undefined : Buffer.allocUnsafe(size) };
        header = '';
        at = end + 1;
      }
      // A line end follows each blob.
      const taken = Math.min(blob.size + 1 - blob.filled, chunk.length - at);
      if (blob.bytes && blob.filled < blob.size) chunk.copy(blob.bytes, blob.filled, at, at + taken);
      blob.filled += taken;
      at += taken;
      if (blob.filled <= blob.size) continue;
      yield blob;
      blob = undefined;
    }
  }
}
