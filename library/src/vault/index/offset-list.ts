const INITIAL_CAPACITY = 1024;

/** A growing list of offsets that begins with 0. It is outside the JavaScript heap, at 4 bytes for each. */
export class OffsetList {
  #offsets = new Uint32Array(INITIAL_CAPACITY);
  #length = 1;

  push(offset: number): void {
    if (this.#length === this.#offsets.length) {
      const grown = new Uint32Array(this.#length * 2);
      grown.set(this.#offsets);
      this.#offsets = grown;
    }
    this.#offsets[this.#length++] = offset;
  }

  /** A view, not a copy: the pages of unused capacity are never written, so they take no physical memory. */
  toArray(): Uint32Array {
    return this.#offsets.subarray(0, this.#length);
  }
}
