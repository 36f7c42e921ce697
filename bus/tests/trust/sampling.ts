import { hash } from 'node:crypto';
import { SEED } from '../support/soak.ts';

/** Returns `count` of `items`, chosen deterministically from `SEED` and `salt`. */
export function sampleItems(items, count, salt = '') {
  const ranked = items.map((item, i) => ({ item, rank: hash('sha1', `${SEED} ${salt} ${i}`) }));
  return ranked
    .sort((a, b) => a.rank.localeCompare(b.rank))
    .slice(0, count)
    .map(({ item }) => item);
}
