import type { Segment } from '../index/segment.ts';

const NONE: readonly Buffer[] = [];
const spanCache = new WeakMap<Segment, { secrets: readonly string[]; present: readonly Buffer[] }>();

/** The credentials that occur in a segment's text, which are usually none. Their offsets aren't kept: a note may have millions. */
export function listSecretsIn(segment: Segment, secrets: readonly string[]): readonly Buffer[] {
  if (secrets.length === 0) return NONE;
  const seen = spanCache.get(segment);
  if (seen?.secrets === secrets) return seen.present;
  const present = secrets
    .map((secret) => Buffer.from(secret.replace(/\r\n?/g, '\n')))
    .filter((bytes) => segment.text.includes(bytes));
  spanCache.set(segment, { secrets, present });
  return present;
}

/** @returns the end of an occurrence of one of `secrets` that overlaps the bytes from `from` up to `to`, if there is one */
export function findSecretEnd(text: Buffer, secrets: readonly Buffer[], from: number, to: number): number | undefined {
  for (const secret of secrets) {
    const start = Math.max(0, from - secret.length + 1);
    const index = text.subarray(start, to + secret.length - 1).lastIndexOf(secret);
    if (index >= 0) return start + index + secret.length;
  }
  return undefined;
}
