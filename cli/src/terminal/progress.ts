/** An operation shorter than this shows no spinner. */
const PROGRESS_DELAY_MS = 1000;
const FRAME_MS = 120;
const FRAMES = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const ERASE = '\r\x1b[K';

let timer: NodeJS.Timeout | undefined;
let isShown = false;
let suppressedUntil = 0;

/** Shows a spinner with `label` on one line of stderr, which is erased afterwards. */
export function showProgress(label: string): void {
  const { stderr } = process;
  endProgress();
  if (!stderr.isTTY || process.env.TERM === 'dumb') return;
  const start = Date.now();
  let frame = 0;
  timer = setInterval(() => {
    if (Date.now() < suppressedUntil) return;
    const line = `${FRAMES[frame++ % FRAMES.length]} ${label} (${Math.round((Date.now() - start) / 1000)} s)`;
    // Leave the cursor in column 0, so that after Ctrl-C the shell prompt isn't appended to the line.
    stderr.write(`${ERASE}${line.slice(0, (stderr.columns || 80) - 1)}\r`);
    isShown = true;
  }, FRAME_MS).unref();
}

/** Erases the spinner before other output. It resumes after a delay, unless `endsLine` is false. */
export function clearProgressLine(endsLine: boolean): void {
  if (isShown) process.stderr.write(ERASE);
  isShown = false;
  suppressedUntil = endsLine ? Date.now() + PROGRESS_DELAY_MS : Number.POSITIVE_INFINITY;
}

export function endProgress(): void {
  clearInterval(timer);
  clearProgressLine(true);
}
