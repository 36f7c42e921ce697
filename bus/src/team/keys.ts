import type * as z from 'zod';
import type { TeamFileContext } from './file-context.ts';

/** The declaration of one key of the team file. */
export interface KeyDeclaration {
  schema: z.ZodType;
  /** Markdown, shown in docs/team-file.md and by editors. */
  description: string;
  /** Its sort key within its table of docs/team-file.md, ascending. Without one it is listed last. */
  order?: number;
}

/**
 * What a change to a key's value invalidates:
 * - `sandbox`: running processes, which are terminated;
 * - `landing`: pending landings, which become stale;
 * - `setup`: a clone's completed setup, which runs again.
 */
export type Fingerprint = 'sandbox' | 'landing' | 'setup';

/** A key of a role or of a repo project. */
export interface FingerprintedKey<Name extends Fingerprint = Fingerprint> extends KeyDeclaration {
  /**
   * The fingerprints that include its value. Empty if the value is read at each use, or reaches a process only through
   * `RoleSpec`, whose fields have their own restart policy.
   */
  fingerprints: Name[] | [];
}

/** For reading declarations when no team file is parsed. Only their schemas depend on the context. */
export const PLACEHOLDER_CONTEXT: TeamFileContext = { file: '/usher.yaml', home: '/', login: '' };

/** Returns the zod shape of `keys`. It omits the descriptions, which must not reach the schemas of agents' tools. */
export function toShape<Keys extends Record<string, KeyDeclaration>>(keys: Keys) {
  const entries = Object.entries(keys).map(([name, { schema }]) => [name, schema]);
  return Object.fromEntries(entries) as { [Name in keyof Keys]: Keys[Name]['schema'] };
}
