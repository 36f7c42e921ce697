import { type CollectionTag, type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from 'yaml';
import type * as z from 'zod';
import { getErrorMessage, Refusal } from '../protocol/errors.ts';
import { LIMITS } from '../protocol/limits/core.ts';
import { formatProblem, formatZodIssue, type Problem, toProblems } from './validation-errors.ts';
import { expandAliases, YamlNodeError } from './yaml-aliases.ts';

const MAX_PROBLEMS_SHOWN = 10;

/** No key takes an ordered map, and the package's own tag compares each of its keys with all earlier ones. */
const REFUSED_OMAP_TAG: CollectionTag = {
  tag: 'tag:yaml.org,2002:omap',
  collection: 'seq',
  resolve: (_, onError) => onError('Use a plain map in place of !!omap'),
};

/** What a faulty line often has that its writer can't see, or that YAML's own message doesn't name. */
const COMMON_YAML_MISTAKES: [line: RegExp, cause: string][] = [
  [/^\s*(```|~~~)/, 'This line is a Markdown fence. Remove it, and the one at the end.'],
  [/[^\P{Zs} ]|\u200b/u, 'The line has a no-break or unseen space, as copied text often has. Type it again.'],
  [/^\s*[\w-]+:[^\s/]/, 'Put a space after the colon.'],
  [/[:,[-]\s*[“‘]/, 'The line has curly quotes, which YAML takes as part of the text. Use straight ones.'],
];

/** Reads a YAML file that a person wrote. Each problem is reported as `FILE:LINE: ...`. */
export function parseYaml<T>(
  file: string,
  source: string,
  schema: z.ZodType<T>,
  check?: (value: T) => Iterable<Problem>,
): T {
  const refuse = (lines: string[]) => new Refusal('invalid-request', lines.join('\n'));
  if (Buffer.byteLength(source) > LIMITS.teamFile) throw refuse([`${file} is larger than ${LIMITS.teamFile} bytes.`]);

  const attempt = <Done>(step: () => Done): Done => {
    try {
      return step();
    } catch (error) {
      if (error instanceof YamlNodeError) throw refuse([at(error.offset, error.message)]);
      // The library recurses, so deep enough nesting overflows the stack.
      throw refuse([`${file}: ${error instanceof RangeError ? 'This is nested too deeply.' : getErrorMessage(error)}`]);
    }
  };

  const { document, lineAt, lines } = attempt(() => parseSource(source));
  const at = (offset: number, message: string) => {
    const slip = COMMON_YAML_MISTAKES.find(([pattern]) => pattern.test(lines[lineAt(offset) - 1] ?? ''))?.[1];
    const cause = document.contents === null ? 'The file has nothing in it.' : slip;
    return `${file}:${lineAt(offset)}: ${message}${cause ? ` ${cause}` : ''}`;
  };
  const [flaw] = [...document.errors, ...document.warnings];
  if (flaw) throw refuse([at(flaw.pos[0], `This is not valid YAML. ${flaw.message}.`)]);

  attempt(() => expandAliases(document));
  const data: unknown = attempt(() => document.toJS({ reviver: refuseProtoKey }) ?? {});
  const parsed = schema.safeParse(data, { error: formatZodIssue });
  const problems = parsed.success ? takeShownProblems(check?.(parsed.data) ?? []) : toProblems(parsed.error.issues);
  if (parsed.success && problems.length === 0) return parsed.data;
  // A mistyped key is the cause of the "required" that comes with it, so it goes first.
  problems.sort((a, b) => Number(b.isKey ?? false) - Number(a.isKey ?? false));
  throw refuse(
    problems
      .slice(0, MAX_PROBLEMS_SHOWN)
      .map((problem) => at(findKeyOffset(document, problem.path), formatProblem(problem))),
  );
}

/** Stops at the problems that will be shown, since each may cost a search of every name in the file. */
function takeShownProblems(problems: Iterable<Problem>): Problem[] {
  const shown: Problem[] = [];
  for (const problem of problems) {
    shown.push(problem);
    if (shown.length === MAX_PROBLEMS_SHOWN) break;
  }
  return shown;
}

/** The line, counted from 1, that has the path's last key, or else the nearest thing above it. */
export function findKeyLine(source: string, path: PropertyKey[]): { line: number; text: string } {
  const { document, lines, lineAt } = parseSource(source);
  const line = lineAt(findKeyOffset(document, path));
  return { line, text: lines[line - 1] ?? '' };
}

function parseSource(source: string) {
  const lineCounter = new LineCounter();
  const lines = source.split(/\r\n?|\n/);
  // `expandAliases` checks that keys are unique.
  const options = { lineCounter, prettyErrors: false, merge: true, stringKeys: true, uniqueKeys: false };
  const document = parseDocument(lines.join('\n'), { ...options, customTags: (tags) => [REFUSED_OMAP_TAG, ...tags] });
  return { document, lines, lineAt: (offset: number) => lineCounter.linePos(offset).line };
}

/** zod would drop this key without a word. */
function refuseProtoKey(key: unknown, value: unknown): unknown {
  if (key === '__proto__') throw new Error('"__proto__" cannot be a key. Choose another name.');
  return value;
}

/** Where the path's last key or item is written, or else the nearest thing above it. */
function findKeyOffset(document: Document, path: PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const key of path) {
    const pair = isMap(node) ? node.items.find((item) => isScalar(item.key) && item.key.value === key) : undefined;
    node = isSeq(node) ? node.items[Number(key)] : pair?.value;
    const written = pair?.key ?? node;
    if (!isNode(written)) break;
    offset = written.range?.[0] ?? offset;
  }
  return offset;
}
