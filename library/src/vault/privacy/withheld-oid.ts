/**
 * Converts between the id of a withheld note's blob and the id in its gitlink, in either direction. The two differ
 * because `git fast-import` refuses a gitlink to a blob that it knows, and a served note may have the same content.
 */
export function invertOid(oid: string): string {
  const bytes = Buffer.from(oid, 'hex');
  return Buffer.from(bytes.map((byte) => ~byte)).toString('hex');
}
