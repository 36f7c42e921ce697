import { createHash } from 'node:crypto';
import { existsSync, lstatSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '#bus/ports/host.ts';
import type { Layout, LibraryProblem } from '#bus/ports/library.ts';
import { FETCHED_REF, LibraryMirror, replaceFile } from '../../git/mirror.ts';
import { readGitOutput } from '../../git/run.ts';
import { isNote } from '../paths.ts';
import { EMPTY_BLOB } from '../privacy/moved-notes.ts';
import { hasPrivateMarker } from '../privacy/private-marker.ts';
import { invertOid } from '../privacy/withheld-oid.ts';
import { runWorkerJob } from '../workers.ts';
import { scanDirectory } from './directory-scan.ts';
import { createUnreadableProblem, readPlainFile } from './walk.ts';

/** A file that changed this recently can change again with the same timestamps, on a file system with coarse ones. */
const SETTLING_MS = 2500;

export interface SnapshotInput {
  folder: string;
  layout: Layout;
  /** A snapshot that will not be served, and so need not be written again if the directory still equals it. */
  heldCommit: string | undefined;
  mirror: string;
  /** usher's own home, which holds what agents write, and is no part of a vault that it may lie in. */
  home: string;
  env: Environment;
  /** Whether the served commit has notes. */
  hadNotes: boolean;
}

export interface Snapshot {
  commit: string;
  problems: LibraryProblem[];
}

/** A withheld file is in the tree as a gitlink, which identifies its content but does not store it. */
type CachedFile = [stamp: string, oid: string, isMarkedPrivate: boolean, isWithheld: boolean];

const CACHE_VERSION = 2;
/** Stands for the content of a withheld path that is no readable note. */
const NO_CONTENT: CachedFile = ['', EMPTY_BLOB, false, true];

/** The last snapshot, so that only the files that have changed since are read. */
interface SnapshotCache {
  version?: number;
  commit?: string;
  files: [path: string, seen: CachedFile][];
}

function loadSnapshotCache(file: string): SnapshotCache {
  try {
    const { version, commit, files } = JSON.parse(readFileSync(file, 'utf8')) as SnapshotCache;
    return version === CACHE_VERSION ? { commit, files: [...new Map(files)] } : { files: [] };
  } catch {
    return { files: [] };
  }
}

function getFileStamp(path: string): string {
  const { mtimeMs, ctimeMs, size, ino } = lstatSync(path);
  return Date.now() - ctimeMs < SETTLING_MS ? '' : `${mtimeMs} ${ctimeMs} ${size} ${ino}`;
}

const computeBlobId = (bytes: Buffer) =>
  createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex');
const quoteGitPath = (path: string) => `"${path.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;

runWorkerJob<SnapshotInput, [done: number, total: number], Snapshot>(async (input, tell, signal) => {
  if (!existsSync(input.folder)) throw new Error('There is no such folder. Is its drive mounted, or has it moved?');
  const root = realpathSync(input.folder);
  const scan = await scanDirectory(root, input.layout, realpathSync(input.home));
  const { paths, problems, policy, withheldPaths } = scan;
  if (!paths.some(isNote)) problems.push({ path: '.', message: 'The folder has no Markdown notes.' });

  const memoryFile = join(input.mirror, 'snapshot.json');
  const memory = loadSnapshotCache(memoryFile);
  const before = new Map(memory.files);
  const now = new Map<string, CachedFile>();

  const isWithheld = (path: string, isMarked: boolean) =>
    withheldPaths.has(path) || (isMarked && !policy.isNoteIncluded(path));

  /** Records a file in `now`. @returns its `fast-import` command, if the mirror must get its content */
  function recordFile(path: string, stamp: string, readBytes: () => Buffer): Buffer | undefined {
    const seen = before.get(path);
    if (stamp && stamp === seen?.[0] && seen[3] === isWithheld(path, seen[2])) {
      now.set(path, seen);
      return undefined;
    }
    const bytes = readBytes();
    const isMarked = isNote(path) && hasPrivateMarker(bytes);
    const current: CachedFile = [stamp, computeBlobId(bytes), isMarked, isWithheld(path, isMarked)];
    now.set(path, current);
    if (current[3] || (current[1] === seen?.[1] && !seen[3])) return undefined;
    return Buffer.concat([Buffer.from(`blob\ndata ${bytes.length}\n`), bytes]);
  }

  function* changedBlobs(): Generator<Buffer> {
    for (const path of scan.excludedOtherPaths) now.set(path, NO_CONTENT);
    for (const [path, filters] of scan.settings) {
      const blob = recordFile(path, '', () => Buffer.from(JSON.stringify(filters)));
      if (blob) yield blob;
    }
    for (const [i, path] of paths.entries()) {
      if (i % 500 === 0) tell([i, paths.length]);
      try {
        const blob = recordFile(path, getFileStamp(join(root, path)), () => readPlainFile(join(root, path)));
        if (blob) yield blob;
      } catch (error) {
        if (withheldPaths.has(path)) now.set(path, NO_CONTENT);
        else problems.push(createUnreadableProblem(path, error));
      }
    }
    if (input.hadNotes && ![...now.keys()].some(isNote)) {
      throw new Error('It has no notes any more. Is its drive mounted, or has it moved?');
    }
  }

  const isSameEntry = ([path, seen]: [string, CachedFile]) =>
    seen[1] === before.get(path)?.[1] && seen[3] === before.get(path)?.[3];
  const isSameTree = () => now.size === before.size && [...now].every(isSameEntry);

  const mirror = new LibraryMirror(input.mirror);
  const isFirstSnapshot = !existsSync(memoryFile) && !mirror.hasServed;
  let { commit } = memory;
  if (mirror.isSnapshotDiscarded) {
    const problemCount = problems.length;
    if (commit && commit === input.heldCommit && changedBlobs().next().done && isSameTree())
      return { commit, problems };
    problems.length = problemCount;
    before.clear();
    now.clear();
    commit = undefined;
  }

  const blobs = changedBlobs();
  const first = blobs.next();
  if (!first.done || commit === undefined || !isSameTree()) {
    // With no parent and no date, the same notes are the same commit, and nothing refers to an old one.
    function* stream(): Generator<Buffer | string> {
      if (!first.done) yield first.value;
      yield* blobs;
      // An earlier snapshot may have the content of a note that is withheld from now on.
      if (!isFirstSnapshot && [...now].some(([path, seen]) => seen[3] && !before.get(path)?.[3])) mirror.requestPurge();
      yield `commit ${FETCHED_REF}\nmark :1\ncommitter usher <> 0 +0000\ndata 8\nSnapshot\n`;
      yield [...now]
        .map(
          ([path, [, oid, , isGitlink]]) =>
            `M ${isGitlink ? `160000 ${invertOid(oid)}` : `100644 ${oid}`} ${quoteGitPath(path)}\n`,
        )
        .join('');
      yield '\nget-mark :1\ndone\n';
    }
    // If this is cut short, the next snapshot trusts nothing.
    rmSync(memoryFile, { force: true });
    rmSync(mirror.discardMarker, { force: true });
    const config = { 'pack.compression': '1', 'core.ignoreCase': 'false' };
    const options = { ...mirror.options({ env: input.env, signal }), config, input: stream() };
    commit = await readGitOutput(['fast-import', '--quiet', '--force', '--done', '--depth=0'], options);
  } else if ([...now].every(([path, [stamp]]) => stamp === before.get(path)?.[0])) return { commit, problems };
  await replaceFile(
    memoryFile,
    JSON.stringify({ version: CACHE_VERSION, commit, files: [...now] } satisfies SnapshotCache),
  );
  return { commit, problems };
});
