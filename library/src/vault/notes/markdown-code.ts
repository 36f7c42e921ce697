const TAB = 0x09;
const LINE_FEED = 0x0a;
const SPACE = 0x20;
const HASH = 0x23;
const CLOSING_PARENTHESIS = 0x29;
const ASTERISK = 0x2a;
const PLUS = 0x2b;
const HYPHEN = 0x2d;
const PERIOD = 0x2e;
const ZERO = 0x30;
const ONE = 0x31;
const NINE = 0x39;
const COLON = 0x3a;
const EQUALS = 0x3d;
const GREATER_THAN = 0x3e;
const BACKSLASH = 0x5c;
const UNDERSCORE = 0x5f;
const BACKTICK = 0x60;
const PIPE = 0x7c;
const TILDE = 0x7e;

/** Columns of indentation that begin an indented code block. */
const CODE_INDENT = 4;
/** A marker that is nested deeper is paragraph text. */
const MAX_CONTAINER_DEPTH = 100;
const BLOCK_QUOTE = 0;
const MAX_SPAN_DELIMITER_LENGTH = 16;
/** In UTF-16 code units. */
const MAX_SPAN_LENGTH = 2048;

const isDigit = (byte: number) => byte >= ZERO && byte <= NINE;
const isSpace = (byte: number | undefined) => byte === SPACE || byte === TAB;
const isSpaceOrLineEnd = (byte: number | undefined) => isSpace(byte) || byte === LINE_FEED;

function skipRun(text: Buffer, start: number): number {
  let end = start + 1;
  while (text[end] === text[start]) end++;
  return end;
}

function skipSpaces(text: Buffer, start: number): number {
  let end = start;
  while (isSpace(text[end])) end++;
  return end;
}

/**
 * Classifies lines by CommonMark's block structure, with tables and without HTML blocks. It keeps only the open
 * containers, so time is linear and memory constant. A parser that builds tokens needs about 1 KB for each list item.
 */
class BlockScanner {
  /** For each open container, `BLOCK_QUOTE` or the indentation of a list item's content. */
  readonly #containers = new Uint8Array(MAX_CONTAINER_DEPTH);
  #depth = 0;
  /** The indexes of the block quotes in `#containers`. */
  readonly #quoteIndexes = new Uint8Array(MAX_CONTAINER_DEPTH);
  #quoteCount = 0;
  #leaf: 'none' | 'empty-item' | 'paragraph' | 'table' | 'fence' = 'none';
  #fenceByte: number | undefined;
  #fenceLength = 0;
  /** The next byte of the line that is neither a container's marker nor a space, and its column. */
  #offset = 0;
  #column = 0;
  /** The column at which the content of the innermost matched container begins. */
  #contentColumn = 0;
  /** No thematic break starts before this offset. It saves a scan of the line for each nested list marker. */
  #thematicBreakOffset = 0;

  constructor(private readonly text: Buffer) {}

  /** Call it for each line in order. @returns whether the line at `start` is part of a code block */
  scanLine(start: number): boolean {
    this.#offset = start;
    this.#column = 0;
    this.#contentColumn = 0;
    this.#advance(0);
    let matchedDepth = this.#matchContainers();
    if (this.#leaf === 'fence' && matchedDepth === this.#depth) {
      if (this.#isClosingFence()) this.#leaf = 'none';
      return true;
    }
    for (;;) {
      const byte = this.text[this.#offset];
      if (byte === LINE_FEED) {
        this.#startLeaf(matchedDepth, 'none');
        return false;
      }
      if (this.#column - this.#contentColumn >= CODE_INDENT) {
        if (this.#leaf === 'paragraph') return false;
        this.#startLeaf(matchedDepth, 'none');
        return true;
      }
      const continuesParagraph = this.#leaf === 'paragraph' && matchedDepth === this.#depth;
      if (this.#isOpeningFence()) {
        this.#fenceByte = byte;
        this.#fenceLength = skipRun(this.text, this.#offset) - this.#offset;
        this.#startLeaf(matchedDepth, 'fence');
        return true;
      }
      if (this.#isHeading(continuesParagraph) || this.#isThematicBreak()) {
        this.#startLeaf(matchedDepth, 'none');
        return false;
      }
      const markerLength = matchedDepth < MAX_CONTAINER_DEPTH ? this.#getMarkerLength(continuesParagraph) : 0;
      if (markerLength === 0) {
        const continuesTable = this.#leaf === 'table' && matchedDepth === this.#depth;
        if (continuesParagraph && this.#isTableDelimiter()) this.#leaf = 'table';
        else if (this.#leaf !== 'paragraph' && !continuesTable) this.#startLeaf(matchedDepth, 'paragraph');
        return false;
      }
      this.#startLeaf(matchedDepth, 'none');
      this.#openContainer(markerLength);
      if (this.#leaf === 'empty-item') return false;
      matchedDepth++;
    }
  }

  /** Skips `length` bytes, and the spaces after them. */
  #advance(length: number): void {
    this.#offset += length;
    this.#column += length;
    for (; isSpace(this.text[this.#offset]); this.#offset++) {
      this.#column += this.text[this.#offset] === TAB ? 4 - (this.#column % 4) : 1;
    }
  }

  #skipQuoteMarker(): void {
    this.#contentColumn = this.#column + (isSpace(this.text[this.#offset + 1]) ? 2 : 1);
    this.#advance(1);
  }

  /** @returns how many of the open containers the line continues */
  #matchContainers(): number {
    for (let depth = 0, quoteCount = 0; depth < this.#depth; depth++) {
      const byte = this.text[this.#offset];
      if (byte === LINE_FEED) {
        // A blank line continues every list item that has content, up to the next block quote.
        if (quoteCount < this.#quoteCount) return this.#quoteIndexes[quoteCount] as number;
        return this.#leaf === 'empty-item' ? this.#depth - 1 : this.#depth;
      }
      const container = this.#containers[depth] as number;
      if (container === BLOCK_QUOTE) {
        if (byte !== GREATER_THAN || this.#column - this.#contentColumn >= CODE_INDENT) return depth;
        this.#skipQuoteMarker();
        quoteCount++;
      } else if (this.#column - this.#contentColumn >= container) this.#contentColumn += container;
      else return depth;
    }
    return this.#depth;
  }

  /** Closes the containers from index `depth` on. */
  #startLeaf(depth: number, leaf: 'none' | 'paragraph' | 'fence'): void {
    this.#depth = depth;
    while (this.#quoteCount > 0 && (this.#quoteIndexes[this.#quoteCount - 1] as number) >= depth) this.#quoteCount--;
    this.#leaf = leaf;
  }

  #openContainer(markerLength: number): void {
    if (this.text[this.#offset] === GREATER_THAN) {
      this.#quoteIndexes[this.#quoteCount++] = this.#depth;
      this.#containers[this.#depth++] = BLOCK_QUOTE;
      this.#skipQuoteMarker();
      return;
    }
    const markerEndColumn = this.#column + markerLength;
    this.#advance(markerLength);
    const isEmpty = this.text[this.#offset] === LINE_FEED;
    const contentColumn = isEmpty || this.#column - markerEndColumn > CODE_INDENT ? markerEndColumn + 1 : this.#column;
    this.#containers[this.#depth++] = contentColumn - this.#contentColumn;
    this.#contentColumn = contentColumn;
    if (isEmpty) this.#leaf = 'empty-item';
  }

  /** @returns the length of the block quote or list marker at the offset, or 0 if no container starts there */
  #getMarkerLength(continuesParagraph: boolean): number {
    const { text } = this;
    const start = this.#offset;
    const byte = text[start];
    if (byte === GREATER_THAN) return 1;
    let end = start;
    while (end - start < 9 && isDigit(text[end] as number)) end++;
    const isOrdered = end > start && (text[end] === PERIOD || text[end] === CLOSING_PARENTHESIS);
    const isBullet = byte === HYPHEN || byte === ASTERISK || byte === PLUS;
    if (!(isOrdered || isBullet) || !isSpaceOrLineEnd(text[end + 1])) return 0;
    if (continuesParagraph) {
      const mayInterrupt = isBullet || (byte === ONE && end === start + 1);
      if (!mayInterrupt || text[skipSpaces(text, end + 1)] === LINE_FEED) return 0;
    }
    return end + 1 - start;
  }

  #isOpeningFence(): boolean {
    const { text } = this;
    const byte = text[this.#offset];
    if (byte !== BACKTICK && byte !== TILDE) return false;
    let end = skipRun(text, this.#offset);
    if (end - this.#offset < 3) return false;
    while (text[end] !== LINE_FEED && text[end] !== BACKTICK) end++;
    return byte === TILDE || text[end] === LINE_FEED;
  }

  #isClosingFence(): boolean {
    const { text } = this;
    if (text[this.#offset] !== this.#fenceByte || this.#column - this.#contentColumn >= CODE_INDENT) return false;
    const end = skipRun(text, this.#offset);
    return end - this.#offset >= this.#fenceLength && text[skipSpaces(text, end)] === LINE_FEED;
  }

  /** Whether the line is an ATX heading, or the underline of a setext heading. */
  #isHeading(continuesParagraph: boolean): boolean {
    const { text } = this;
    const byte = text[this.#offset];
    const mayUnderline = continuesParagraph && (byte === EQUALS || byte === HYPHEN);
    if (byte !== HASH && !mayUnderline) return false;
    const end = skipRun(text, this.#offset);
    if (mayUnderline) return text[skipSpaces(text, end)] === LINE_FEED;
    return end - this.#offset <= 6 && isSpaceOrLineEnd(text[end]);
  }

  #isThematicBreak(): boolean {
    const { text } = this;
    const byte = text[this.#offset];
    if (byte !== HYPHEN && byte !== ASTERISK && byte !== UNDERSCORE) return false;
    if (this.#offset < this.#thematicBreakOffset) return false;
    let markerCount = 0;
    let end = this.#offset;
    for (; text[end] === byte; end = skipSpaces(text, end + 1)) markerCount++;
    this.#thematicBreakOffset = end;
    return markerCount >= 3 && text[end] === LINE_FEED;
  }

  #isTableDelimiter(): boolean {
    let hasPipe = false;
    let hasHyphen = false;
    for (let offset = this.#offset; this.text[offset] !== LINE_FEED; offset++) {
      const byte = this.text[offset];
      if (byte === PIPE) hasPipe = true;
      else if (byte === HYPHEN) hasHyphen = true;
      else if (byte !== COLON && !isSpace(byte)) return false;
    }
    return hasPipe && hasHyphen;
  }
}

/**
 * Empties each line of a fenced or indented code block, in place.
 * @param text UTF-8 with a line feed after every line
 * @returns the prefix of `text` that holds the result
 */
export function removeCodeBlocks(text: Buffer): Buffer {
  const scanner = new BlockScanner(text);
  let length = 0;
  for (let offset = 0; offset < text.length; offset++) {
    const isCode = scanner.scanLine(offset);
    for (; text[offset] !== LINE_FEED; offset++) if (!isCode) text[length++] = text[offset] as number;
    text[length++] = LINE_FEED;
  }
  return text.subarray(0, length);
}

/** @returns the offset after the first run of exactly `delimiterLength` backticks in the paragraph, or -1 */
function findSpanEnd(text: Buffer, start: number, delimiterLength: number): number {
  let limit = start + MAX_SPAN_LENGTH;
  for (let offset = start; offset <= limit && offset < text.length; offset++) {
    const byte = text[offset] as number;
    if (byte === BACKTICK) {
      const end = skipRun(text, offset);
      if (end - offset === delimiterLength) return end;
      offset = end - 1;
    } else if (byte === LINE_FEED) {
      const next = text[offset + 1];
      if (next === LINE_FEED || next === HASH || next === ASTERISK || next === HYPHEN) return -1;
    } else if (byte >= 0xc0) {
      // The sequence's continuation bytes don't count against the limit, except one for a surrogate pair.
      limit += byte < 0xe0 ? 1 : 2;
      offset += byte < 0xe0 ? 1 : 2;
    }
  }
  return -1;
}

/**
 * Replaces each code span with a space, in place. Only one opening delimiter of each length can go unmatched within
 * `MAX_SPAN_LENGTH`, so no byte is scanned more than `MAX_SPAN_DELIMITER_LENGTH` times.
 * @returns the prefix of `text` that holds the result
 */
export function removeCodeSpans(text: Buffer): Buffer {
  let length = 0;
  for (let offset = 0; offset < text.length; ) {
    if (text[offset] !== BACKTICK) {
      text[length++] = text[offset++] as number;
      continue;
    }
    const runEnd = skipRun(text, offset);
    const isOpening = runEnd - offset <= MAX_SPAN_DELIMITER_LENGTH && (length === 0 || text[length - 1] !== BACKSLASH);
    const spanEnd = isOpening ? findSpanEnd(text, runEnd, runEnd - offset) : -1;
    if (spanEnd < 0) {
      while (offset < runEnd) text[length++] = text[offset++] as number;
    } else {
      text[length++] = SPACE;
      offset = spanEnd;
    }
  }
  return text.subarray(0, length);
}
