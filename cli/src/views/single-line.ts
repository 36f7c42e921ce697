/** Collapses untrusted `text` to one line of at most `maxLength`, so that it cannot forge a line of output. */
export function oneLine(text: string, maxLength = Number.POSITIVE_INFINITY): string {
  const line = text.trim().replace(/\s+/g, ' ');
  return line.length > maxLength ? `${line.slice(0, maxLength).toWellFormed()}…` : line;
}

/** Escapes each newline in `text`, so that an untrusted path or name cannot forge a line of output. */
export const escapeNewlines = (text: string) => text.replaceAll('\n', '\\n');
