import * as z from 'zod';
import { quoteValue } from '../protocol/suggestions.ts';

export const RESERVED = ['human', 'tester', 'usher'];

/** The name of a team, a role, a thread, a project or the like. */
export const nameSchema = z.string().regex(/^[a-z0-9][a-z0-9_-]{0,31}$/, {
  error: ({ input }) =>
    `${quoteValue(String(input))} is not a valid name. Use 1 to 32 lower-case letters, digits, "-" and "_", starting with a letter or digit.`,
});

export const unreservedNameSchema = nameSchema.refine((word) => !RESERVED.includes(word), {
  error: ({ input }) => `"${input}" is reserved. Choose another name.`,
});

/** A map by name. A key with nothing under it, as when its entries are commented out, is an empty map. */
export function createMapSchema<Value extends z.ZodType>(key: z.ZodType<string, string>, value: Value) {
  return z
    .record(key, value)
    .nullish()
    .transform((entries) => new Map(Object.entries(entries ?? {})));
}

/** The role of `ROLE` or `ROLE:THREAD`. It also takes `TEAM/ROLE:THREAD` to `TEAM/ROLE`. */
export function getRoleName(address: string): string {
  const colon = address.indexOf(':');
  return colon < 0 ? address : address.slice(0, colon);
}

/** An address as it is known across teams. */
export function qualifyAddress(team: string, address: string): string {
  return `${team}/${address}`;
}

export function splitAddress(who: string): { team: string; address: string } {
  const slash = who.indexOf('/');
  return { team: who.slice(0, slash), address: who.slice(slash + 1) };
}

/** How `TEAM/ADDRESS` is shown to a team: its own members go by their address alone. */
export function toRelativeAddress(team: string, who: string): string {
  return who.startsWith(team) && who[team.length] === '/' ? who.slice(team.length + 1) : who;
}
