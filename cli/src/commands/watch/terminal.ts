import { emitKeypressEvents, type Interface, type Key } from 'node:readline';

/** Enables the alternate screen and bracketed paste, and disables the cursor and autowrap. `LEAVE` reverses it. */
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l\x1b[?2004h';
const LEAVE = '\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l';
const ESCAPE_TIMEOUT_MS = 50;
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export interface TerminalListener {
  key(key: Key): void;
  paste(text: string): void;
  redraw(): void;
  quit(): void;
}

/**
 * Controls the terminal until `close`. Ink lays out each frame but doesn't write it: at full height it would erase the
 * scrollback, and one character whose width the terminal computes differently would shift every row below.
 */
export class Terminal {
  #rows: string[] = [];
  #pasted: string | undefined;

  constructor(private readonly listener: TerminalListener) {
    emitKeypressEvents(process.stdin, { escapeCodeTimeout: ESCAPE_TIMEOUT_MS } as unknown as Interface);
    process.stdin.on('keypress', this.#onKey).on('end', listener.quit).on('error', listener.quit);
    process.stdout.on('resize', this.#repaint);
    for (const signal of SIGNALS) process.on(signal, listener.quit);
    process.on('exit', this.#leave);
    this.#enter();
  }

  /** Writes the rows that differ from those on the screen. */
  paint(frame: string): void {
    const rows = frame.split('\n');
    let text = '';
    for (let i = 0; i < process.stdout.rows; i++) {
      rows[i] ??= '';
      if (rows[i] !== this.#rows[i]) text += `\x1b[${i + 1}H\x1b[0m\x1b[2K${rows[i]}`;
    }
    this.#rows = rows;
    if (text) process.stdout.write(text);
  }

  bell(): void {
    process.stdout.write('\x07');
  }

  close(): void {
    process.stdout.off('resize', this.#repaint);
    process.off('exit', this.#leave);
    for (const signal of SIGNALS) process.off(signal, this.listener.quit);
    this.#leave();
    process.stdin.off('keypress', this.#onKey).pause();
  }

  #enter(): void {
    process.stdin.setRawMode(true);
    process.stdout.write(ENTER);
  }

  readonly #leave = (): void => {
    process.stdout.write(LEAVE);
    process.stdin.setRawMode(false);
  };

  readonly #repaint = (): void => {
    this.#rows = [];
    this.listener.redraw();
  };

  #suspend(): void {
    this.#leave();
    process.kill(process.pid, 'SIGTSTP');
    this.#enter();
    this.#repaint();
  }

  readonly #onKey = (_: unknown, key: Key): void => {
    const chord = key.ctrl && key.name;
    if (chord === 'c') this.listener.quit();
    else if (key.name === 'paste-start') this.#pasted = '';
    else if (key.name === 'paste-end') {
      this.listener.paste((this.#pasted ?? '').replace(/\r\n?/g, '\n'));
      this.#pasted = undefined;
    } else if (this.#pasted !== undefined) this.#pasted += key.sequence ?? '';
    else if (chord === 'z') this.#suspend();
    else if (chord === 'l') this.#repaint();
    else this.listener.key(key);
  };
}
