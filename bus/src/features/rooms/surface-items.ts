import * as z from 'zod';
import type { Context } from '../../broker/context.ts';
import type { Cache, Store } from '../../ports/store.ts';
import { Refusal } from '../../protocol/errors.ts';
import { formatList, quoteValue } from '../../protocol/suggestions.ts';
import { hasPrefix } from '../../team/manifest.ts';
import { toRelativeAddress } from '../../team/names.ts';
import type { Membership } from './access.ts';
import { getRoomRole, hasSeatVerb, logRoomEvent, type Room } from './room.ts';

export const itemKind = z.enum(['text', 'link', 'diagram']);
export type ItemKind = z.output<typeof itemKind>;

/** One version of a key. `rev` keeps increasing after a removal, so a stale `base` never matches again. */
export interface Revision {
  seq: number;
  key: string;
  rev: number;
  /** Null if this revision removed the item. */
  kind: ItemKind | null;
  text: string | null;
  author: string;
  approver: string | null;
  /** The item's creator, who owns it under `surface: own`. */
  owner: string;
  at: string;
}

/** The text of a revision is stored only as the body of its log row. */
export const REVISIONS = `SELECT surface.*, body AS text, strftime('%Y-%m-%dT%H:%M:%fZ', at / 1000.0, 'unixepoch') AS at`;

const latestRevisionCache: Cache<Revision | undefined> = {
  maxEntries: 4096,
  load(store, cacheKey) {
    const separatorIndex = cacheKey.indexOf(' ');
    return findRevisionAtSeq(
      store,
      cacheKey.slice(0, separatorIndex),
      cacheKey.slice(separatorIndex + 1),
      Number.MAX_SAFE_INTEGER,
    );
  },
};

export function findLatestRevision(store: Store, room: Room, key: string): Revision | undefined {
  return store.getCached(latestRevisionCache, `${room.id} ${key}`);
}

/** Returns the latest revision of `key` as of the log position `seq`. */
export function findRevisionAtSeq(store: Store, room: string, key: string, seq: number): Revision | undefined {
  const sql = `${REVISIONS} FROM surface JOIN log USING (seq) WHERE room = ? AND key = ? AND +seq <= ? ORDER BY rev DESC`;
  return store.get(`${sql} LIMIT 1`, room, key, seq);
}

export interface SurfaceItem {
  key: string;
  text: string;
  kind: ItemKind;
  rev: number;
  by: string;
  at: string;
  approved_by?: string;
}

export function toSurfaceItem(
  viewerTeam: string,
  { key, text, kind, rev, author, approver, at }: Revision,
): SurfaceItem {
  const item: SurfaceItem = {
    key,
    text: text ?? '',
    kind: kind ?? 'text',
    rev,
    by: toRelativeAddress(viewerTeam, author),
    at,
  };
  if (approver !== null) item.approved_by = toRelativeAddress(viewerTeam, approver);
  return item;
}

export function mayWrite({ room, seat }: Membership, key: string, current: Revision | undefined): boolean {
  if (!hasSeatVerb(room, seat, 'write_surface')) return false;
  const { surface } = getRoomRole(room, seat.role);
  if (surface === 'own') return !current?.kind || current.owner === seat.who;
  return !surface || hasPrefix(key, surface);
}

export function checkMayWrite(membership: Membership, key: string, current: Revision | undefined): void {
  if (mayWrite(membership, key, current)) return;
  const { surface } = getRoomRole(membership.room, membership.seat.role);
  const allowed = Array.isArray(surface)
    ? `keys that start with: ${formatList(surface.map(quoteValue))}`
    : 'items that it made';
  const rule = `Your role in this room, "${membership.seat.role}", may write only ${allowed}.`;
  throw new Refusal('not-permitted', `${rule} Choose another key than ${quoteValue(key)}.`);
}

/**
 * Optimistic concurrency check: throws `stale` unless `base` is the current revision. 0 means the item must not exist.
 */
export function checkBase(key: string, current: Revision | undefined, base: number | undefined): void {
  if (base === undefined || base === current?.rev || (base === 0 && !current?.kind)) return;
  const rev = current?.kind ? current.rev : 0;
  const currentState = rev === 0 ? 'does not exist' : `is at revision ${rev}`;
  throw new Refusal('stale', `${quoteValue(key)} ${currentState}, and your base is ${base}. Read it again first.`, {
    rev,
  });
}

interface SurfaceChange {
  key: string;
  /** `kind` and `text` are undefined for a removal. */
  kind?: ItemKind;
  text?: string;
  meter?: string;
  approver?: string;
  ref?: string;
}

/** Adds a revision by the caller, without waking any member. Returns its `rev`. */
export function addRevision(
  ctx: Context,
  room: Room,
  { key, kind, text, meter, approver, ref }: SurfaceChange,
): number {
  const { store, caller } = ctx;
  const previous = findLatestRevision(store, room, key);
  const rev = (previous?.rev ?? 0) + 1;
  const facts = { rev, approved_by: approver && toRelativeAddress(room.team, approver) };
  const seq = logRoomEvent(ctx, room, {
    type: kind ? 'surface.write' : 'surface.remove',
    ref,
    meter,
    facts,
    body: text,
  });
  const owner = previous?.kind ? previous.owner : caller.who;
  const values = [seq, room.id, key, rev, kind ?? null, caller.who, approver ?? null, owner];
  store.run(
    'INSERT INTO surface (seq, room, key, rev, kind, author, approver, owner) VALUES (?, ?, ?, ?, ?, ?, ?, ?)',
    ...values,
  );
  store.invalidateCache(latestRevisionCache, `${room.id} ${key}`);
  return rev;
}
