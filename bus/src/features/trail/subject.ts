import type { Context } from '../../broker/context.ts';
import { Refusal } from '../../protocol/errors.ts';
import { quoteValue } from '../../protocol/suggestions.ts';

export function createUnknownSubjectError(about: string, matchDescription = 'nothing'): Refusal {
  const advice = "Give the id of a task, decision or job, or a commit's whole hash.";
  return new Refusal('not-found', `${quoteValue(about)} names ${matchDescription} in the trail. ${advice}`);
}

/** Resolves `about`, a case-insensitive id or a commit hash prefix, to the id stored in the trail. */
export function findSubject({ store, caller }: Context, about: string): string | undefined {
  const id = about.toLowerCase();
  if (/^([\da-f]{40}|[\da-f]{64})$/.test(id)) return id;
  const upperBound = /^[\da-f]{7,}$/.test(id) ? `${id}g` : id;
  const sql = 'SELECT DISTINCT ref FROM log WHERE ref BETWEEN ? AND ? AND +team = ? LIMIT 2';
  const [match, secondMatch] = store.all<{ ref: string }>(sql, id, upperBound, caller.team);
  if (secondMatch) throw createUnknownSubjectError(about, 'several things');
  return match?.ref;
}
