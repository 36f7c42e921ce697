import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { foldText } from '../fold.ts';
import type { NoteMetadata } from '../index/segment.ts';
import { hasPrivateMarker } from '../privacy/private-marker.ts';
import { decodeNoteBytes } from './decode.ts';
import { readFrontMatter } from './front-matter.ts';
import { extractLinkTargets } from './link-targets.ts';

const OPENING_HEADING = /^\n*# +(.{1,300})\n/;
/** A longer title is a paragraph that went astray. It can be found, but the note goes by its file name. */
const MAX_TITLE_LENGTH = 300;
const TOO_MANY_NAMES = `Its title and aliases exceed the limit of ${LIBRARY_LIMITS.noteNames} characters. The note is served, and can be found by the first of them.`;
const TOO_MANY_LINKS = `Its links exceed the limit of ${LIBRARY_LIMITS.noteLinks} distinct targets or ${LIBRARY_LIMITS.noteLinkText} characters. The note is served with the first of them. Split it.`;
const MAX_REPLACED_LINE_ENDS = 100_000;
const MIN_REPLACED_LINE_LENGTH = 20;
const CARRIAGE_RETURN = 0x0d;
const LINE_FEED = 0x0a;

/** A note's text, with a line feed after every line, and what it says about itself. */
export async function readNote(bytes: Buffer): Promise<{ text: string; facts: NoteMetadata }> {
  const { text: saved, warning } = decodeNoteBytes(bytes);
  const lines = saved.includes('\r') ? normalizeLineEnds(saved) : saved;
  const text = lines === '' || lines.endsWith('\n') ? lines : `${lines}\n`;
  const { title, aliases, type, longform, flaw, end } = await readFrontMatter(text);
  const heading = OPENING_HEADING.exec(text.slice(end, end + 1000))?.[1]?.trim();
  const names = foldNames([title, heading, ...aliases]);
  const links = extractLinkTargets(text, end);
  const flaws = [flaw, names.isTruncated && TOO_MANY_NAMES, links.isTruncated && TOO_MANY_LINKS];
  const facts = {
    title: title && title.length <= MAX_TITLE_LENGTH ? title : undefined,
    names: names.text,
    type,
    longform,
    isPrivate: hasPrivateMarker(bytes) || undefined,
    links: links.targets.join('\n'),
    warning,
    flaw: flaws.filter(Boolean).join(' ') || undefined,
  };
  return { text, facts };
}

function hasManyCarriageReturns(text: string): boolean {
  const maxCount = Math.min(MAX_REPLACED_LINE_ENDS, text.length / MIN_REPLACED_LINE_LENGTH);
  let count = 0;
  for (let index = text.indexOf('\r'); index >= 0 && count <= maxCount; index = text.indexOf('\r', index + 1)) count++;
  return count > maxCount;
}

/** `String.replace` is the fastest on long lines, but takes far more time and memory for each match than a loop on bytes. */
function normalizeLineEnds(text: string): string {
  if (!hasManyCarriageReturns(text)) return text.replace(/\r\n?/g, '\n');
  const bytes = Buffer.from(text);
  let length = 0;
  for (let offset = 0; offset < bytes.length; offset++) {
    const byte = bytes[offset] as number;
    if (byte !== CARRIAGE_RETURN) bytes[length++] = byte;
    else if (bytes[offset + 1] !== LINE_FEED) bytes[length++] = LINE_FEED;
  }
  return bytes.toString('utf8', 0, length);
}

/** Each distinct name that fits in `LIBRARY_LIMITS.noteNames`, folded and followed by a line feed. */
function foldNames(names: readonly (string | undefined)[]): { text: string; isTruncated: boolean } {
  const folded = new Set<string>();
  let totalLength = 0;
  let isTruncated = false;
  for (const name of new Set(names)) {
    if (!name) continue;
    if (totalLength + name.length > LIBRARY_LIMITS.noteNames) isTruncated = true;
    else {
      folded.add(`${foldText(name)}\n`);
      totalLength += name.length;
    }
  }
  return { text: [...folded].join(''), isTruncated };
}
