/** The last bytes of an output. */
export class OutputTail {
  #chunks: Buffer[] = [];
  #held = 0;
  #seen = 0;

  constructor(private readonly most: number) {}

  readonly push = (chunk: Buffer): void => {
    this.#chunks.push(chunk);
    this.#seen += chunk.length;
    this.#held += chunk.length;
    if (this.#held <= 2 * this.most) return;
    this.#chunks = [this.bytes];
    this.#held = this.most;
  };

  get bytes(): Buffer {
    return Buffer.concat(this.#chunks).subarray(Math.max(0, this.#held - this.most));
  }

  get isCut(): boolean {
    return this.#seen > this.most;
  }
}

/** Splits at line feeds only. `readline` also splits at U+2028, which JSON may hold. */
export function splitLines(limit: number, onLine: (line: string) => void, onTooLong: () => void) {
  let parts: Buffer[] = [];
  let bytes = 0;
  return (chunk: Buffer): void => {
    for (let start = 0; start < chunk.length && bytes <= limit; ) {
      const end = chunk.indexOf(0x0a, start);
      const part = chunk.subarray(start, end < 0 ? undefined : end);
      parts.push(part);
      bytes += part.length;
      if (bytes > limit) onTooLong();
      if (end < 0 || bytes > limit) return;
      const line = (parts.length === 1 ? part : Buffer.concat(parts)).toString();
      parts = [];
      bytes = 0;
      start = end + 1;
      onLine(line);
    }
  };
}

/** The start of a text, within a number of bytes. */
export function truncateBytes(text: string, bytes: number): string {
  if (Buffer.byteLength(text) <= bytes) return text;
  const { read } = new TextEncoder().encodeInto(text, new Uint8Array(bytes - 3));
  return `${text.slice(0, read)}…`;
}
