export interface Requirement {
  id: string;
  /** The text after the id on the same line, or the next non-empty line if there is none. */
  text: string;
}

const TEXT_LENGTH = 300;

/** Matches the prefix of a heading, list item, block quote or table row, or a YAML `id:` key. */
const MARKER = /^\s*(?:(?:#{1,6}|[-*+>]|\d+[.)]|\[[ xX]\])\s+|\|\s*|id:\s*)*/;
/** Capitals, then a number: R1, REQ-012, FR-2.3, AUTH-LOGIN-4, NFR_7b. It may be in bold, code, quotes or brackets. */
const ID =
  /^([*_`"'[(]*)([A-Z][A-Z0-9]*(?:[-_.][A-Z0-9]+)*(?<=\d)[a-z]?)(?![\p{L}\p{N}]|[-_.][\p{L}\p{N}])[*_`"'\])]*/u;
const SEPARATOR = /^\s*(?:[:.|)–—]|-(?=\s))[*_]*/;

/** Parses each line of Markdown or plain text that starts with an id as a requirement. The first use of an id wins. */
export function parseRequirements(source: string): Requirement[] {
  const requirementsById = new Map<string, Requirement>();
  const lines = source.replace(/<!--[\s\S]*?(-->|$)/g, '').split(/\r\n?|\n/);
  let fence: string | undefined;
  let isInProse = false;
  let untitled: Requirement | undefined;
  for (const fullLine of lines) {
    const line = fullLine.slice(0, 4 * TEXT_LENGTH);
    const fenceMarker = /^\s*(`{3,}|~{3,})/.exec(line)?.[1];
    if (fence !== undefined || fenceMarker !== undefined) {
      fence = fence === undefined ? fenceMarker : fenceMarker?.startsWith(fence) ? undefined : fence;
      continue;
    }
    const marker = MARKER.exec(line)?.[0] ?? '';
    const [idText = '', wrapping, id] = ID.exec(line.slice(marker.length)) ?? [];
    const rest = line.slice(marker.length + idText.length);
    // A wrapped line of prose may start with a word that looks like an id, such as "UTF-8" or "S3".
    const isDelimited: boolean =
      Boolean(marker.trim() || wrapping) || !(isInProse || /^\s/.test(line)) || /^\s*:/.test(rest);
    if (id !== undefined && isDelimited) {
      const requirement = { id, text: normalizeText(rest.replace(SEPARATOR, '')) };
      if (!requirementsById.has(id)) requirementsById.set(id, requirement);
      untitled = requirement.text === '' ? requirement : undefined;
    } else if (untitled && line.trim()) {
      untitled.text = normalizeText(line.replace(/^\s*\w+:\s/, ''));
      untitled = undefined;
    }
    isInProse = line.trim() !== '' && !marker.includes('#') && !(id !== undefined && isDelimited);
  }
  return [...requirementsById.values()];
}

function normalizeText(text: string): string {
  const plain = text.replaceAll('**', '').trim().replace(/\|$/, '').trimEnd();
  return plain.length > TEXT_LENGTH ? `${plain.slice(0, TEXT_LENGTH).toWellFormed()}…` : plain;
}
