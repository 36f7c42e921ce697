// The yaml package compares each key with all earlier ones, and searches the document for each alias. Both take
// quadratic time, so they are done here in one pass.
import { type Document, isAlias, isMap, isNode, isPair, isScalar, isSeq, type Node } from 'yaml';
import { TEAM_FILE_LIMITS } from '../protocol/limits/team-file.ts';
import { quoteValue } from '../protocol/suggestions.ts';

const NODE_OVERHEAD_BYTES = 8;

/** An error at `offset` in a YAML source. */
export class YamlNodeError extends Error {
  readonly offset: number;

  constructor(node: Node, message: string) {
    super(message);
    this.offset = node.range?.[0] ?? 0;
  }
}

/**
 * Replaces each alias in `document` with the node of its anchor.
 *
 * @throws {YamlNodeError} for a duplicate key, an unknown or circular alias, or an expansion past the limit
 */
export function expandAliases(document: Document): void {
  /** `size` is missing while the anchor's own node is being expanded. */
  const anchors = new Map<string, { node: Node; size?: number }>();
  let totalSize = 0;

  function addSize(node: Node, size: number): void {
    totalSize += size;
    if (totalSize <= TEAM_FILE_LIMITS.expanded) return;
    const limit = `the limit of ${TEAM_FILE_LIMITS.expanded} bytes`;
    throw new YamlNodeError(node, `With its aliases expanded, the file exceeds ${limit}. Repeat less.`);
  }

  function expandChildren(node: Node): void {
    if (isSeq(node)) node.items = node.items.map(expandNode);
    if (!isMap(node)) return;
    const keys = new Set<unknown>();
    for (const pair of node.items) {
      const key = expandNode(pair.key);
      if (isScalar(key)) {
        if (keys.has(key.value)) throw new YamlNodeError(key, 'This is not valid YAML. Map keys must be unique.');
        keys.add(key.value);
      }
      pair.value = expandNode(pair.value);
    }
  }

  function expandNode(node: unknown): unknown {
    // The items of `!!pairs` and `!!omap`.
    if (isPair(node)) node.value = expandNode(node.value);
    if (!isNode(node)) return node;
    if (isAlias(node)) {
      const anchor = anchors.get(node.source);
      const alias = `The alias ${quoteValue(`*${node.source}`)}`;
      if (!anchor) throw new YamlNodeError(node, `${alias} has no anchor above it. If it is text, put it in quotes.`);
      if (anchor.size === undefined) throw new YamlNodeError(node, `${alias} is inside its own anchor.`);
      addSize(node, anchor.size);
      return anchor.node;
    }
    const sizeBefore = totalSize;
    const entry: { node: Node; size?: number } = { node };
    if (node.anchor) anchors.set(node.anchor, entry);
    addSize(node, NODE_OVERHEAD_BYTES + (isScalar(node) ? (node.source?.length ?? 0) : 0));
    expandChildren(node);
    entry.size = totalSize - sizeBefore;
    return node;
  }

  expandNode(document.contents);
}
