import * as z from 'zod';
import { LIMITS } from '../protocol/limits/core.ts';

/** A text that is stored. */
export const textArg = z
  .string()
  .min(1)
  .refine((value) => value.length * 3 <= LIMITS.text || Buffer.byteLength(value) <= LIMITS.text, {
    error: `A text may be at most ${LIMITS.text} bytes of UTF-8. Shorten it, or send it in parts.`,
  });

/** An id, an address, a key or some other short word. */
export const wordArg = z.string().min(1).max(256);

/** A position in the log, or in a list. */
export const cursorArg = z.int().min(0);

export const waitArg = z.number().min(0).max(LIMITS.wait).describe('Seconds to wait if there is nothing new');

export const noArgs = z.strictObject({});
