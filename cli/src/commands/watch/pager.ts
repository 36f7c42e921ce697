import { type Line, wrapLine } from './text.ts';

/** A scrollable view of lines, which tracks whether every row has been displayed. */
export class Pager {
  #lines: readonly Line[] = [];
  #rows: { text: string; line: number }[] = [];
  #columns = 0;
  #height = 1;
  #top: number;
  /** The number of contiguous rows, starting at the first, that have been displayed. */
  #shownRowCount = 0;

  /** @param followsTail whether it starts at the end, and stays there as lines are added */
  constructor(private readonly followsTail = false) {
    this.#top = followsTail ? Number.POSITIVE_INFINITY : 0;
  }

  set lines(lines: readonly Line[]) {
    if (this.followsTail && this.#top >= this.#maxTop) this.#top = Number.POSITIVE_INFINITY;
    this.#lines = lines;
    this.#columns = 0;
  }

  get isAllShown(): boolean {
    return this.#rows.length > 0 && this.#shownRowCount >= this.#rows.length;
  }

  get position(): string {
    const { length } = this.#rows;
    return length > this.#height ? `${this.#top + 1}-${Math.min(length, this.#top + this.#height)} of ${length}` : '';
  }

  get #maxTop(): number {
    return Math.max(0, this.#rows.length - this.#height);
  }

  scroll(rows: number): void {
    this.#top = Math.max(0, Math.min(this.#top + rows, this.#maxTop));
  }

  scrollPage(direction: 1 | -1): void {
    this.scroll(direction * Math.max(1, this.#height - 1));
  }

  goToUnshown(): void {
    this.#top = Math.min(this.#shownRowCount, this.#maxTop);
  }

  /** Returns the visible rows, and marks them as displayed. */
  render(columns: number, height: number, inColor: boolean): string[] {
    if (columns !== this.#columns) this.#wrap(columns, inColor);
    this.#height = height;
    this.scroll(0);
    if (this.#top <= this.#shownRowCount)
      this.#shownRowCount = Math.max(this.#shownRowCount, Math.min(this.#top + height, this.#rows.length));
    return this.#rows.slice(this.#top, this.#top + height).map(({ text }) => text);
  }

  /** Rewraps the lines to `columns`. A partly displayed line counts as not displayed. */
  #wrap(columns: number, inColor: boolean): void {
    const previousRows = this.#rows;
    const rows = this.#lines.flatMap((parts, line) =>
      wrapLine(parts, columns, inColor).map((text) => ({ text, line })),
    );
    const remapIndex = (index: number) => {
      const line = previousRows[index]?.line;
      return line === undefined ? (index === 0 ? 0 : rows.length) : rows.findIndex((row) => row.line >= line);
    };
    this.#top = remapIndex(this.#top);
    this.#shownRowCount = Math.max(0, remapIndex(this.#shownRowCount));
    this.#rows = rows;
    this.#columns = columns;
  }
}
