import { AsyncLocalStorage } from 'node:async_hooks';
import { escapeControlCharacters } from '#bus/protocol/control-characters.ts';
import { applyStyle, getDisplayWidth, getPartText, type Part, renderParts } from '../../terminal/output.ts';

export type Line = readonly Part[];

/** Zero-width characters, which could hide text, and combining marks beyond the eighth in a sequence. */
const ZERO_WIDTH = /[\u200b\u2060-\u2064\ufeff]|(?<=[\p{M}\p{Cf}]{8})[\p{M}\p{Cf}]/gu;
/** The maximum number of characters of a part that are examined for one row. */
const MAX_ROW_CHARACTERS = 1000;
const CONTINUATION_MARKER = applyStyle('dim', '  ↪ ');

const withText = (part: Part, text: string): Part => (typeof part === 'string' ? text : applyStyle(part.style, text));

/** Escapes control and zero-width characters, so that every character is visible. */
function escapeInvisible(text: string): string {
  return escapeControlCharacters(text.toWellFormed())
    .replace(ZERO_WIDTH, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`)
    .replaceAll('\t', '    ');
}

const widthCache = new Map<string, number>([['\ufe0f', 1]]);

/**
 * Returns the maximum width that a terminal may give a code point. Terminals render a joined emoji in two to eight
 * columns, and underestimating would truncate the row.
 */
function getMaxWidth(character: string): number {
  if (!widthCache.has(character)) widthCache.set(character, /\p{Mc}/u.test(character) ? 1 : getDisplayWidth(character));
  return widthCache.get(character) as number;
}

/** Yields the end offset of each wrapped row: after a space if possible, and never beyond `columns`. */
function* findRowEnds(text: string, columns: number): Iterable<number> {
  let [offset, usedWidth, spaceOffset, widthAtSpace] = [0, 0, 0, 0];
  for (const character of text) {
    const characterWidth = getMaxWidth(character);
    if (usedWidth + characterWidth > columns) {
      const isAtSpace = widthAtSpace > columns / 2;
      yield isAtSpace ? spaceOffset : offset;
      usedWidth = getPartText(CONTINUATION_MARKER).length + (isAtSpace ? usedWidth - widthAtSpace : 0);
      widthAtSpace = 0;
    }
    offset += character.length;
    usedWidth += characterWidth;
    if (character === ' ') [spaceOffset, widthAtSpace] = [offset, usedWidth];
  }
  yield offset;
}

/** Returns the slice of `line` between the text offsets `from` and `to`. */
function sliceLine(line: Line, from: number, to: number): Line {
  let partOffset = 0;
  return line.map((part) => {
    const text = getPartText(part).slice(Math.max(0, from - partOffset), Math.max(0, to - partOffset));
    partOffset += getPartText(part).length;
    return withText(part, text);
  });
}

/** Wraps `line`. Continuation rows are marked, so that none can spoof a separate line. */
export function wrapLine(line: Line, columns: number, inColor: boolean): string[] {
  const parts = line.map((part) => withText(part, escapeInvisible(getPartText(part))));
  return [...findRowEnds(parts.map(getPartText).join(''), columns)].map((end, i, ends) =>
    renderParts([...(i > 0 ? [CONTINUATION_MARKER] : []), ...sliceLine(parts, ends[i - 1] ?? 0, end)], inColor),
  );
}

/** Truncates `line` to one row, and returns it with its width. Ink's truncation overflows at a wide character. */
export function fitLine(line: Line, columns: number): { line: Line; width: number } {
  const parts = line.map((part) =>
    withText(
      part,
      escapeInvisible(
        getPartText(part)
          .slice(0, MAX_ROW_CHARACTERS)
          .replace(/[\t\n\r ]+/g, ' '),
      ),
    ),
  );
  let [offset, width] = [0, 0];
  let fit = { offset, width };
  for (const character of parts.map(getPartText).join('')) {
    offset += character.length;
    width += getMaxWidth(character);
    if (width > columns) return { line: [...sliceLine(parts, 0, fit.offset), '…'], width: fit.width + 1 };
    if (width < columns) fit = { offset, width };
  }
  return { line: parts, width };
}

const captureStorage = new AsyncLocalStorage<Part[][]>();

/** The target for `redirectOutput`. Output printed outside `captureOutput` is discarded. */
export function collectOutput(parts: Line): void {
  const lines = captureStorage.getStore();
  for (const part of parts) {
    for (const [i, text] of getPartText(part).split('\n').entries()) {
      if (i > 0) lines?.push([]);
      if (text) lines?.at(-1)?.push(withText(part, text));
    }
  }
}

/** Returns the lines that `print` outputs. */
export async function captureOutput(print: () => unknown): Promise<Line[]> {
  const lines: Part[][] = [[]];
  await captureStorage.run(lines, print);
  return lines.at(-1)?.length ? lines : lines.slice(0, -1);
}
