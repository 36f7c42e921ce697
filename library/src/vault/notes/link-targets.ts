import { unescape as percentDecode } from 'node:querystring';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import { foldText } from '../fold.ts';
import { stripExtension } from '../paths.ts';
import { removeCodeBlocks, removeCodeSpans } from './markdown-code.ts';

// These match a link up to the end of its target. A target stops at the start of another link, so the scan is linear.
const WIKI_LINK = /(?<!\\)\[\[([^[\]\n|#]{0,1024})(?=[|#]|\]\])/;
const MARKDOWN_LINK = /(?<!\\)\]\( ?(?:<([^<>\n]{1,1024})>|((?:[^\s()]|\([^\s()]{0,256}\)){1,3072}))(?: ?\)| +["'])/;
const LINK = new RegExp(`${WIKI_LINK.source}|${MARKDOWN_LINK.source}`, 'g');
const MAX_LABEL_LENGTH = 1024;
const MAX_TITLE_LENGTH = 512;
const EXTERNAL_URL = /^([a-z][a-z0-9+.-]*:|\/\/)/i;
const MAY_HAVE_CODE_BLOCK = /```|~~~|^[> ]{0,16}(?: {4}|\t)/m;

/** Finds where a link's label or title ends. It caches its last match, so that no text is searched twice. */
class TerminatorFinder {
  #start = -1;
  #end = -1;

  /** @param pattern a global pattern that matches the terminator or a line feed */
  constructor(
    private readonly text: string,
    private readonly pattern: RegExp,
  ) {}

  /** @returns the index after a terminator that starts on the same line, within `maxLength` of `from`, or -1 */
  findEnd(from: number, maxLength: number): number {
    if (this.#start < from) {
      this.pattern.lastIndex = from;
      const match = this.pattern.exec(this.text);
      this.#start = match?.index ?? Number.POSITIVE_INFINITY;
      this.#end = match && match[0] !== '\n' ? this.pattern.lastIndex : -1;
    }
    return this.#start - from <= maxLength ? this.#end : -1;
  }
}

/**
 * The notes that a text links to, as they are written but folded, each once. Its front matter ends at `bodyStart`.
 * `isTruncated` says that it has more than `LIBRARY_LIMITS` allows, and that `targets` has only the first.
 */
export function extractLinkTargets(text: string, bodyStart: number): { targets: string[]; isTruncated: boolean } {
  if (!text.includes('[[') && !text.includes('](')) return { targets: [], isTruncated: false };
  const prose = removeCode(text, bodyStart);
  const labels = new TerminatorFinder(prose, /\]\]|\n/g);
  const titles = new TerminatorFinder(prose, /["'] ?\)|\n/g);
  const seen = { wiki: new Set<string>(), markdown: new Set<string>() };
  const targets = new Set<string>();
  let totalLength = 0;
  LINK.lastIndex = 0;
  for (let match = LINK.exec(prose); match; match = LINK.exec(prose)) {
    const wiki = match[1];
    let end = LINK.lastIndex;
    if (wiki !== undefined) end = prose[end] === ']' ? end + 2 : labels.findEnd(end + 1, MAX_LABEL_LENGTH);
    else if (prose[end - 1] !== ')') end = titles.findEnd(end, MAX_TITLE_LENGTH);
    LINK.lastIndex = end < 0 ? match.index + 1 : end;
    if (end < 0) continue;

    const written = wiki ?? match[2] ?? match[3] ?? '';
    const seenOfKind = wiki === undefined ? seen.markdown : seen.wiki;
    if (seenOfKind.has(written) || (wiki === undefined && EXTERNAL_URL.test(written))) continue;
    seenOfKind.add(written);
    totalLength += written.length;
    if (seen.wiki.size + seen.markdown.size > LIBRARY_LIMITS.noteLinks || totalLength > LIBRARY_LIMITS.noteLinkText) {
      return { targets: [...targets], isTruncated: true };
    }
    // In a table the bar is written `\|`, which leaves its backslash on the target.
    const target = wiki?.replace(/\\$/, '') ?? percentDecode(written.split('#')[0] ?? '');
    const key = foldText(stripExtension(target.trim()));
    if (key !== '' && !target.includes('\n')) targets.add(key);
  }
  return { targets: [...targets], isTruncated: false };
}

function removeCode(text: string, bodyStart: number): string {
  const body = text.slice(bodyStart);
  const mayHaveCodeBlock = MAY_HAVE_CODE_BLOCK.test(body);
  if (!mayHaveCodeBlock && !body.includes('`')) return text;
  const bytes = Buffer.from(text);
  const bodyOffset = Buffer.byteLength(text.slice(0, bodyStart));
  const bodyBytes = bytes.subarray(bodyOffset);
  const { length } = removeCodeSpans(mayHaveCodeBlock ? removeCodeBlocks(bodyBytes) : bodyBytes);
  return bytes.toString('utf8', 0, bodyOffset + length);
}
