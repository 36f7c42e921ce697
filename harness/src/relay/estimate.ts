import { type Json, listOf, toStringValue } from '../drivers/driver.ts';

const BYTES_PER_TOKEN = 4;
/** No word is this long, and base64 is not wrapped at a shorter line length. */
const MIN_BASE64_RUN = 64;
const SPACE = 0x20;
/** Whether each byte value is in the standard or the URL-safe base64 alphabet. */
const IS_BASE64 = Uint8Array.from({ length: 256 }, (_, byte) => Number(/[\w+/=-]/.test(String.fromCharCode(byte))));

/**
 * Estimates the tokens in `text`: one for four bytes, and at least one for each word. Base64 is left out, since the
 * size of a picture or of encrypted reasoning says nothing of its cost. The result may be fractional.
 */
export function estimateTokens(text: string): number {
  const bytes = Buffer.from(text);
  let base64Bytes = 0;
  let wordCount = 0;
  let runLength = 0;
  for (let index = 0; index <= bytes.length; index++) {
    const byte = bytes[index] ?? 0;
    if (IS_BASE64[byte]) {
      runLength++;
      continue;
    }
    if (runLength >= MIN_BASE64_RUN) base64Bytes += runLength + 1;
    else if (runLength > 0 && byte === SPACE) wordCount++;
    runLength = 0;
  }
  return Math.max((bytes.length - base64Bytes) / BYTES_PER_TOKEN, wordCount);
}

/** The keys under which the three APIs nest or give generated text. Ids, signatures and media are under none of them. */
const OUTPUT_KEYS = new Set([
  ...['choices', 'message', 'delta', 'content_block', 'content', 'output', 'summary', 'tool_calls', 'function'],
  ...['text', 'refusal', 'thinking', 'reasoning', 'reasoning_content', 'partial_json', 'arguments', 'function_call'],
]);
const MAX_DEPTH = 10;

/** Estimates the generated tokens in `value`, which is a reply, a stream's event, or a part of either. */
export function estimateOutputTokens(value: Json, depth = 0): number {
  if (typeof value === 'string') return estimateTokens(value);
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return 0;
  let tokenCount = 0;
  for (const item of listOf(value)) tokenCount += estimateOutputTokens(item, depth + 1);
  for (const key of Object.keys(value)) {
    if (OUTPUT_KEYS.has(key)) tokenCount += estimateOutputTokens(value[key], depth + 1);
    // A tool call's input, which is an object in the Messages API.
    else if (key === 'input') tokenCount += estimateTokens(toStringValue(value.input) || JSON.stringify(value.input));
  }
  return tokenCount;
}
