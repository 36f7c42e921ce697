/** A text that YAML takes as it stands: it starts with no indicator, and has nothing that could end or change it. */
const BARE = /[^\s\-?:,[\]{}#&*!|>'"%@`\p{C}](?:[^\s:,[\]{}#\p{C}]| (?=[^\s#,])|:(?=[^\s,[\]{}:#]))*/u.source;
const SCALAR = `${BARE}|"[^"\\\\\\p{C}]*"`;
const ONE = new RegExp(`^(?:${SCALAR})$`, 'u');
const ITEMS = new RegExp(`(${SCALAR})(?:, *(?!$)|$)`, 'guy');
const ENTRY = /^([A-Za-z][\w-]{0,63}):(?: +(\S.*)| *)$/;
const LIST_ITEM = /^( *)- +(\S.*)$/;
/** The patterns above keep a step for each letter. */
const MAX_LINE_LENGTH = 1000;

const unquoteScalar = (scalar: string) => (scalar[0] === '"' ? scalar.slice(1, -1) : scalar);

function parseFlowList(value: string): string[] | undefined {
  const inner = value.slice(1, -1);
  const items: string[] = [];
  ITEMS.lastIndex = 0;
  while (ITEMS.lastIndex < inner.length) {
    const item = ITEMS.exec(inner)?.[1];
    if (item === undefined) return undefined;
    items.push(unquoteScalar(item));
  }
  return items;
}

/**
 * The entries of front matter as Obsidian writes it, each a text or a list of texts, or nothing if it has anything
 * else. A whole YAML parser takes longer over such a block than all the rest of indexing takes over its note.
 */
export function readPlainYaml(source: string): [key: string, value: string | string[]][] | undefined {
  const entries: [string, string | string[]][] = [];
  /** The last entry, if nothing followed its key, and how far in its items stand. */
  let open: { entry: (typeof entries)[number]; items: string[]; indent?: string } | undefined;
  for (const line of source.split('\n')) {
    if (line === '') continue;
    if (line.length > MAX_LINE_LENGTH) return undefined;
    const [, key, value] = ENTRY.exec(line) ?? [];
    if (key !== undefined) {
      const isList = value?.startsWith('[') && value.endsWith(']');
      const read =
        value === undefined ? '' : isList ? parseFlowList(value) : ONE.test(value) ? unquoteScalar(value) : undefined;
      if (read === undefined) return undefined;
      const entry: (typeof entries)[number] = [key, read];
      entries.push(entry);
      open = value === undefined ? { entry, items: [] } : undefined;
      continue;
    }
    const [, indent, item = ''] = LIST_ITEM.exec(line) ?? [];
    if (!open || !ONE.test(item) || (open.indent ?? indent) !== indent) return undefined;
    open.indent = indent;
    open.items.push(unquoteScalar(item));
    open.entry[1] = open.items;
  }
  return entries;
}
