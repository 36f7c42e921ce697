import { Refusal } from './errors.ts';
import { LIMITS } from './limits/core.ts';
import { RUN_LIMITS } from './limits/runs.ts';
import { getJsonSize } from './pagination.ts';

/** Above every `seq`, and short enough for any JSON parser to keep exact. */
const MIN_PART_CURSOR = 900_000_000_000_000;
/** Bytes of JSON over which a string is split between parts. A shorter one, such as a card's key, is in every part. */
const MAX_REPEATED_BYTES = 1024;
/** Bytes that the fields which mark a part may add. */
const MARKER_BYTES = 512;
const NOTE = 'The long texts of this result continue. Call again with `next` as `after`, and join the parts.';

/** Returns `result` as JSON, with each string that is too long to repeat replaced by `replace`'s value. */
function stringifyWith(result: object, replace: (text: string) => string): string {
  const isLong = (value: unknown) => typeof value === 'string' && getJsonSize(value) > MAX_REPEATED_BYTES;
  return JSON.stringify(result, (_, value) => (isLong(value) ? replace(value) : value));
}

/** Returns the longest prefix of `text` that ends between code points and takes at most `maxBytes` inside JSON quotes. */
function takePrefix(text: string, maxBytes: number): string {
  let length = 0;
  let bytesLeft = maxBytes;
  for (const character of text) {
    bytesLeft -= getJsonSize(character) - 2;
    if (bytesLeft < 0) break;
    length += character.length;
  }
  return text.slice(0, length);
}

/** Splits `result` into objects of its own shape. Joining each long string across them, in order, restores it. */
function splitResult(result: object): object[] {
  const remainders: string[] = [];
  const skeleton = stringifyWith(result, (text) => {
    remainders.push(text);
    return '';
  });
  const capacity = LIMITS.reply - MARKER_BYTES - Buffer.byteLength(skeleton);
  // The size is in many short values, so the result's own JSON is the text that is split.
  if (capacity < LIMITS.reply / 8) return splitResult({ json: JSON.stringify(result) });
  const parts: object[] = [];
  while (remainders.some((text) => text !== '')) {
    let bytesLeft = capacity;
    let index = 0;
    const json = stringifyWith(result, () => {
      const remainder = remainders[index] ?? '';
      const prefix = takePrefix(remainder, bytesLeft);
      remainders[index++] = remainder.slice(prefix.length);
      bytesLeft = prefix === remainder ? bytesLeft - (getJsonSize(prefix) - 2) : 0;
      return prefix;
    });
    parts.push(JSON.parse(json));
  }
  return parts;
}

export interface ToolCall {
  args: { after?: unknown };
  /** The JSON Schema of the tool's arguments, if it is a listed tool. */
  parameters?: Record<string, unknown>;
  /** Who may read the later parts, where one pager serves several callers. */
  caller?: string;
}

/**
 * Keeps each MCP tool result within `LIMITS.reply` bytes of JSON. A reply that fits a frame can be six times as long as
 * JSON, which escapes quotes and control characters. Such a reply is given in parts, through the tool's own `next` and
 * `after`. Only the last part has the broker's `next`, so mail can't be acknowledged before all of it was given.
 */
export class ToolResultPager {
  /** The JSON of each later part, by caller and cursor, oldest first. */
  readonly #parts = new Map<string, string>();
  /** Starts at random, so that a cursor from an earlier process matches nothing. */
  #lastCursor = MIN_PART_CURSOR + Math.floor(Math.random() * 1e13);

  /**
   * Returns the JSON for `call`: the part that its `after` names, or else the first part of what `request` gives.
   *
   * @throws `stale` if that part is no longer cached
   */
  async getResultText(call: ToolCall, request: () => Promise<unknown>): Promise<string> {
    const { after } = call.args;
    const isCursor = typeof after === 'string' || typeof after === 'number';
    const cached = isCursor ? this.#parts.get(`${call.caller} ${after}`) : undefined;
    if (cached) return cached;
    if (typeof after === 'number' && after > MIN_PART_CURSOR && after < 2 * MIN_PART_CURSOR) {
      const message = `The part ${after} is no longer cached. Repeat the call that gave the first part.`;
      throw new Refusal('stale', message, { reason: 'part-expired' });
    }
    const result = await request();
    const json = JSON.stringify(result);
    return Buffer.byteLength(json) <= LIMITS.reply ? json : this.#cacheParts(call, result as object);
  }

  /** Caches every part of `result` but the first, and returns the first. */
  #cacheParts({ caller, parameters }: ToolCall, result: object): string {
    const properties = parameters?.properties as { after?: { type?: string } } | undefined;
    // A string cursor sorts before the keys that `after` otherwise takes, so an expired one restarts the list.
    const formatCursor = (cursor: number) => (properties?.after?.type === 'string' ? `!${cursor}` : cursor);
    const parts = splitResult(result);
    const firstCursor = this.#lastCursor + 1;
    this.#lastCursor += parts.length;
    const texts = parts.map((part, index) => {
      // A room's history has not `ended` while a part of it is unread.
      const ended = 'ended' in part ? false : undefined;
      const continuation = { next: formatCursor(firstCursor + index + 1), more: true, ended, part_note: NOTE };
      const isLast = index === parts.length - 1;
      return JSON.stringify({ ...part, ...(isLast ? {} : continuation), part: index + 1, parts: parts.length });
    });
    for (const [index, text] of texts.entries()) {
      if (index > 0) this.#parts.set(`${caller} ${formatCursor(firstCursor + index)}`, text);
    }
    for (const key of this.#parts.keys()) {
      if (this.#parts.size <= RUN_LIMITS.cachedParts) break;
      this.#parts.delete(key);
    }
    return texts[0] as string;
  }
}
