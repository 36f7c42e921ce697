// Detection does not use the YAML parser: a marker must count beside invalid YAML and past the front matter limits.
// Every pattern is anchored to a literal or to the start of a line, so the cost is linear.

import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';

/** `copilot-conversation` is the tag that Obsidian Copilot gives each chat that it saves. */
const TAG_NAME = '(?:private|copilot-conversation)';
const TAG = `${TAG_NAME}(?![\\p{L}\\p{M}\\p{N}_-])`;
const SPACE = '[ \\t\\u00a0]';
const KEYWORD = new RegExp(TAG_NAME, 'i');

const OPENING = /^\s*(?:-{3}|\+{3})/;
const CLOSING = /^(?:---|\.\.\.|\+\+\+)[ \t]*$/gm;
const PRIVATE_KEY = new RegExp(`(?:^|[{,])${SPACE}{0,64}(?:- )?["'“‘]?private["'”’]?${SPACE}{0,64}[:=：]`, 'gim');
/** A false value, or none: the line ends, and no indented line or list item continues it. */
const FALSE_VALUE =
  /^:?[ \t]*(?:["']?(?:false|no|n|off|0|null|~)["']?[ \t]*(?:[,}#\r\n]|$)|(?:""|''|\[\])?[ \t]*(?:#.*)?(?:[\r\n]+(?![\s-])|[\r\n]*$))/i;
const MAX_VALUE_LENGTH = 200;
/** Group 1 is a `tags` key, group 2 a tag, and otherwise it is the start of another top-level key. */
const TAG_TOKEN = new RegExp(
  `((?:^|[{,])${SPACE}{0,64}["']?tags?["']?${SPACE}{0,64}[:=：])|((?<![\\p{L}\\p{N}_/-])${TAG})|^(?=[\\p{L}_][^:\\r\\n]{0,100}:)`,
  'gimu',
);
/** An inline tag, a property line or a Dataview field. */
const INLINE_MARKER = new RegExp(
  [
    `#(?<![\\p{L}\\p{N}/\\\\\`&#]#|\\[\\[#|\\]\\(#|="#)${TAG}`,
    `private(?<=^${SPACE}{0,64}private)${SPACE}{0,64}:${SPACE}{0,64}["']?(?:true|yes)["']?${SPACE}{0,64}$`,
    `private::(?<![\\p{L}\\p{N}_\`-]private::)${SPACE}{0,64}(?:true|yes)\\b`,
  ].join('|'),
  'imu',
);
const CODE_FENCE = /^ {0,3}(`{3,64}(?![^\r\n]{0,200}[^`\r\n]`)|~{3,64})/;
const BODY_TOKEN = new RegExp(`${CODE_FENCE.source}|${INLINE_MARKER.source}`, 'gimu');
/** Past this many fences and markers, a marker counts wherever it is. */
const MAX_BODY_TOKENS = 100_000;

/** Whether a note has a `private` property that is not false, or the tag `private` in its front matter or its text. */
export function hasPrivateMarker(bytes: Buffer): boolean {
  const narrow = bytes.includes(0) ? removeNulBytes(bytes) : bytes;
  if (!KEYWORD.test(narrow.toString('latin1'))) return false;
  // A byte-order mark, or what is left of one, must not hide the first line.
  const text = narrow.toString().replace(/^[\ufeff\ufffd]+/, '');
  const start = OPENING.exec(text)?.[0].length;
  if (start === undefined) return hasInlineMarker(text);
  CLOSING.lastIndex = start;
  const end = CLOSING.exec(text)?.index;
  const scanEnd = Math.min(end ?? text.length, start + LIBRARY_LIMITS.frontMatter);
  // Past the limit, the mere word in front matter counts.
  if (end !== undefined && end > scanEnd && KEYWORD.test(text.slice(scanEnd - MAX_VALUE_LENGTH, end))) return true;
  const frontMatter = text.slice(start, scanEnd);
  return hasPrivateProperty(frontMatter) || hasPrivateTag(frontMatter) || hasInlineMarker(text);
}

/** Makes the ASCII of UTF-16 and UTF-32 readable as UTF-8, with or without a byte-order mark. */
function removeNulBytes(bytes: Buffer): Buffer {
  const narrow = Buffer.allocUnsafe(bytes.length);
  let length = 0;
  for (let offset = 0; offset < bytes.length; offset++) {
    if (bytes[offset] !== 0) narrow[length++] = bytes[offset] as number;
  }
  return narrow.subarray(0, length);
}

function hasPrivateProperty(frontMatter: string): boolean {
  for (const match of frontMatter.matchAll(PRIVATE_KEY)) {
    const valueStart = match.index + match[0].length;
    if (!FALSE_VALUE.test(frontMatter.slice(valueStart, valueStart + MAX_VALUE_LENGTH))) return true;
  }
  return false;
}

function hasPrivateTag(frontMatter: string): boolean {
  let isInTags = false;
  for (const [, tagsKey, tag] of frontMatter.matchAll(TAG_TOKEN)) {
    if (tag === undefined) isInTags = tagsKey !== undefined;
    else if (isInTags) return true;
  }
  return false;
}

/** A marker in a fenced code block does not count, unless the fence is never closed. */
function hasInlineMarker(text: string): boolean {
  if (!INLINE_MARKER.test(text)) return false;
  let tokenCount = 0;
  let openFence: string | undefined;
  let hasMarkerInFence = false;
  for (const [, fence] of text.matchAll(BODY_TOKEN)) {
    tokenCount++;
    if (tokenCount > MAX_BODY_TOKENS) return true;
    if (fence === undefined) {
      if (openFence === undefined) return true;
      hasMarkerInFence = true;
    } else if (openFence === undefined) {
      openFence = fence;
    } else if (fence.startsWith(openFence)) {
      openFence = undefined;
      hasMarkerInFence = false;
    }
  }
  return hasMarkerInFence;
}
