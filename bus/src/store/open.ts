import { closeSync, existsSync, fsyncSync, openSync, renameSync, rmSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import Database from 'better-sqlite3';
import { appendFix, getDiagnosis } from '../protocol/errors.ts';
import { quoteShellWord } from '../protocol/format.ts';
import { readLastSeq } from './hash-chain.ts';
import { INITIAL_MIGRATION } from './migrations/001-initial/index.ts';
import { SAFE_DEFAULTS_MIGRATION } from './migrations/002-safe-defaults.ts';
import { getWatermarkPath, readWatermark } from './sync-watermark.ts';

/** Entry N takes a store from format N to N + 1. A released entry never changes. */
export const MIGRATIONS = [INITIAL_MIGRATION, SAFE_DEFAULTS_MIGRATION];

const DAMAGED = 'It is damaged, and was left as it is.';
const RESTORE_FIX = '`usher restore` brings back a backup.';

/** Opens the store, and brings it to the current format once it has a copy. One that is damaged or too new is left as it is. */
export function openDatabase(path: string, migrations: readonly string[] = MIGRATIONS): Database.Database {
  checkFiles(path);
  if (!existsSync(path)) createEmptyStore(path);
  // A connection that can write would fold a crashed daemon's write-ahead log into the file, even in refusing it.
  else if (existsSync(`${path}-wal`)) checkEnd(readDatabase(path, migrations)).close();
  const db = new Database(path);
  return closeOnError(db, () => {
    const format = readFormat(db, migrations);
    compareWithWatermark(db);
    if (format > 0 && format < migrations.length) copyDatabase(db, `${path}.format-${format}`);
    if (format < migrations.length) enableIncrementalVacuum(db);
    db.pragma('journal_mode = WAL');
    // NORMAL leaves the write-ahead log unsynced at a commit. The committer syncs it instead, off the event loop.
    db.pragma('synchronous = NORMAL');
    db.pragma('wal_autocheckpoint = 4096');
    db.pragma('temp_store = MEMORY');
    // Only macOS needs this, where a plain fsync stops at the drive's cache.
    db.pragma('fullfsync = ON');
    if (format === migrations.length) return;
    db.transaction(() => {
      for (const migration of migrations.slice(format)) db.exec(migration);
      db.pragma(`user_version = ${migrations.length}`);
    })();
    // So that the file is a store by itself, whatever becomes of its write-ahead log.
    db.pragma('wal_checkpoint');
  });
}

/** Lets the file shrink a few pages at a time. An existing file must be rebuilt once for that, outside a transaction. */
function enableIncrementalVacuum(db: Database.Database): void {
  if (db.pragma('auto_vacuum', { simple: true }) !== 0) return;
  db.pragma('auto_vacuum = INCREMENTAL');
  db.exec('VACUUM');
}

/** Opens the store only to read it, which can be done while its daemon runs. */
export function readDatabase(path: string, migrations: readonly string[] = MIGRATIONS): Database.Database {
  checkFiles(path);
  if (!existsSync(path)) throw new Error(`There is no store at ${path}.`);
  const db = new Database(path, { readonly: true });
  return closeOnError(db, () => readFormat(db, migrations));
}

/** Reads every page of a store, and throws if one is damaged. */
export function checkPages(db: Database.Database): void {
  closeOnError(db, () => {
    const verdict = db.pragma('quick_check(1)', { simple: true }) as string;
    if (verdict !== 'ok') throw new Database.SqliteError(verdict.replace(/\s+/g, ' '), 'SQLITE_CORRUPT');
  });
}

/** Throws if a store has lost writes that were on disk. */
export const checkEnd = (db: Database.Database): Database.Database => closeOnError(db, () => compareWithWatermark(db));

function compareWithWatermark(db: Database.Database): void {
  // In this order, since a daemon may be writing.
  const synced = readWatermark(db.name);
  const last = db.pragma('user_version', { simple: true }) === 0 ? 0 : readLastSeq(db);
  if (last >= synced) return;
  const loss = `it ends at row #${last}, but rows up to #${synced} were written`;
  const cause = 'Its write-ahead log is damaged or gone, or the file was replaced. It was left as it is';
  const cure = `Give \`usher restore\` a backup, or go on from what remains with \`usher restore ${quoteShellWord(db.name)}\``;
  throw appendFix(new Error(`${loss}. ${cause}.`), `${cure}.`);
}

/** Where a restore keeps the new store while it moves the old one aside. */
export const getRestoringPath = (path: string) => `${path}.restoring`;

/** SQLite would take each of these for a new store, and delete the write-ahead log. */
function checkFiles(path: string): void {
  const refuse = (explanation: string, fix: string) =>
    appendFix(new Error(`Cannot use the store ${path}: ${explanation}`), fix);
  if (existsSync(getRestoringPath(path))) throw refuse('a restore was cut off.', 'Run `usher restore` again.');
  const size = statSync(path, { throwIfNoEntry: false })?.size;
  if (size === 0) throw refuse(`it is empty. ${DAMAGED}`, RESTORE_FIX);
  if (size === undefined && existsSync(`${path}-wal`)) {
    throw refuse(`only its write-ahead log is there. ${DAMAGED}`, RESTORE_FIX);
  }
  if (size === undefined && readWatermark(path) > 0) {
    throw refuse(
      'it is missing.',
      `Give \`usher restore\` a backup, or remove ${getWatermarkPath(path)} to start afresh.`,
    );
  }
}

/** A new store has its name only once it has a header, so that an empty file is always a damaged one. */
function createEmptyStore(path: string): void {
  const empty = new Database(':memory:');
  copyDatabase(empty, path);
  empty.close();
}

/** Writes a consistent copy, which has its name only once it is whole and on disk. */
export function copyDatabase(db: Database.Database, path: string): void {
  const partial = `${path}.partial`;
  rmSync(partial, { force: true });
  db.prepare('VACUUM INTO ?').run(partial);
  syncPath(partial);
  renameSync(partial, path);
  syncPath(dirname(path));
}

export function syncPath(path: string): void {
  const descriptor = openSync(path, 'r');
  fsyncSync(descriptor);
  closeSync(descriptor);
}

/** Reads, and so checks, what every start needs. Checking each page would make a large store slow to start. */
function readFormat(db: Database.Database, migrations: readonly string[]): number {
  const format = db.pragma('user_version', { simple: true }) as number;
  if (format > migrations.length) {
    throw appendFix(
      new Error(`it has format ${format}, and this usher knows only up to ${migrations.length}.`),
      'Upgrade usher.',
    );
  }
  const tables = db.prepare<[], string>(`SELECT name FROM sqlite_schema WHERE type = 'table'`).pluck().all();
  if (format === 0 && tables.length > 0) throw new Error("it is not usher's");
  for (const table of tables) db.prepare(`SELECT * FROM "${table}" LIMIT 1`).get();
  if (format > 0) db.prepare('SELECT * FROM log ORDER BY seq DESC LIMIT 1').get();
  return format;
}

function closeOnError(db: Database.Database, open: () => void): Database.Database {
  try {
    open();
    return db;
  } catch (cause) {
    db.close();
    throw createUnusableStoreError(db.name, cause);
  }
}

const isDamage = (cause: unknown) => cause instanceof Database.SqliteError && /CORRUPT|NOTADB/.test(cause.code);

function createUnusableStoreError(path: string, cause: unknown): Error {
  const { detail, fix } = getDiagnosis(cause);
  const message = `Cannot use the store ${path}: ${detail}`;
  if (fix) return appendFix(new Error(message, { cause }), fix);
  if (isDamage(cause)) return appendFix(new Error(`${message}. ${DAMAGED}`, { cause }), RESTORE_FIX);
  return new Error(`${message}.`, { cause });
}

/** Runs what reads a store, so that damage is reported with the file and the cure. */
export function withStoreErrors<T>(path: string, read: () => T): T {
  try {
    return read();
  } catch (cause) {
    throw isDamage(cause) ? createUnusableStoreError(path, cause) : cause;
  }
}

/**
 * Takes the lock that makes a daemon the only one for its home. The kernel frees it however the process ends.
 *
 * @returns a function that frees it, or nothing if another process has it
 */
export function acquireLock(path: string): (() => void) | undefined {
  const db = new Database(path, { timeout: 250 });
  try {
    db.exec('BEGIN EXCLUSIVE');
    return () => db.close();
  } catch (error) {
    db.close();
    if (error instanceof Database.SqliteError && error.code === 'SQLITE_BUSY') return undefined;
    throw error;
  }
}
