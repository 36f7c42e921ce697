import type * as Yaml from 'yaml';
import { LIBRARY_LIMITS } from '#bus/protocol/limits/library.ts';
import type { Longform, NoteMetadata } from '../index/segment.ts';
import { findTypeMeaning, toNoteType } from '../mapping/vocabulary.ts';
import { readPlainYaml } from './plain-yaml.ts';

export interface FrontMatter extends Pick<NoteMetadata, 'title' | 'type' | 'longform' | 'flaw'> {
  aliases: string[];
  /** Where the text after it begins. */
  end: number;
}

type Fields = Map<string, unknown>;

/** How many more YAML tokens may be parsed. It is negative once a source has exceeded it. */
interface TokenBudget {
  tokenCount: number;
}

/** Resolving an alias searches the whole document, and repeats its anchor's value. */
const TOKENS_PER_ALIAS = 200;
const MAX_LIST_DEPTH = 32;
const INVALID = 'Its front matter is not valid YAML.';
const TOO_COMPLEX = `Its front matter exceeds the limit of ${LIBRARY_LIMITS.frontMatterTokens} YAML tokens, where a YAML alias counts as ${TOKENS_PER_ALIAS}.`;
const PARTLY_READ = 'The note is served, with what could be read of that.';

const OPENING = /^\s*---[ \t]*\n/;
const CLOSING = /\n(?:---|\.\.\.)[ \t]*\n/g;

export async function readFrontMatter(text: string): Promise<FrontMatter> {
  const start = OPENING.exec(text)?.[0].length;
  if (start === undefined) return { aliases: [], end: 0 };
  CLOSING.lastIndex = start - 1;
  const closing = CLOSING.exec(text);
  if (!closing) return { aliases: [], end: 0 };
  const end = closing.index + closing[0].length;
  const source = text.slice(start, closing.index + 1);
  if (source.length > LIBRARY_LIMITS.frontMatter) {
    return { aliases: [], end, flaw: 'Its front matter is too long to be read for a title, aliases or a type.' };
  }

  const plain = readPlainYaml(source);
  if (!plain) yaml ??= await import('yaml');
  const budget = { tokenCount: LIBRARY_LIMITS.frontMatterTokens };
  const whole = plain ? lowerCaseKeys(plain) : parseFields(source, budget);
  const fields = whole ?? parseEntriesSeparately(source);
  const meanings = flattenStrings(fields.get('type')).map(findTypeMeaning);
  const isChapter = meanings.includes('chapter') || meanings.includes('scene');
  const aliases = fields.get('aliases') ?? fields.get('alias');
  return {
    title: flattenStrings(fields.get('title'))[0],
    // Obsidian once took a plain text as a list with commas.
    aliases: flattenStrings(typeof aliases === 'string' ? [aliases, ...aliases.split(',')] : aliases),
    type: meanings.map(toNoteType).find(Boolean) ?? (isChapter ? 'chapter' : undefined),
    longform: parseLongform(fields.get('longform')),
    flaw: whole ? undefined : `${budget.tokenCount < 0 ? TOO_COMPLEX : INVALID} ${PARTLY_READ}`,
    end,
  };
}

let yaml: typeof Yaml | undefined;

/** The parser takes microseconds and hundreds of bytes for each token, and the lexer alone a small part of that. */
function chargeTokens(source: string, budget: TokenBudget): void {
  for (const token of new (yaml as typeof Yaml).Lexer().lex(source)) {
    budget.tokenCount -= token[0] === '*' ? TOKENS_PER_ALIAS : 1;
    if (budget.tokenCount < 0) return;
  }
}

/** With the failsafe schema every scalar stays as it was typed, so that an alias 007 or a scene 3.10 survives. */
function parseFields(source: string, budget: TokenBudget): Fields | undefined {
  try {
    chargeTokens(source, budget);
    if (budget.tokenCount < 0) return undefined;
    const options = { schema: 'failsafe', uniqueKeys: false, prettyErrors: false, logLevel: 'silent' } as const;
    const document = (yaml as typeof Yaml).parseDocument(source, options);
    return document.errors.length > 0 ? undefined : toFields(document.toJS());
  } catch {
    // It is nested too deeply, or its aliases lead nowhere or multiply.
    return undefined;
  }
}

/** Reads each top-level entry on its own, so that one bad line costs no other. */
function parseEntriesSeparately(source: string): Fields {
  const fields: Fields = new Map();
  const budget = { tokenCount: LIBRARY_LIMITS.frontMatterTokens };
  for (const entry of source.replaceAll('\t', '  ').split(/^(?=[^\s#-][^:\n]{0,100}:)/m)) {
    const [, key = '', rest = ''] = /^(title|alias(?:es)?|type|longform) *:(.*)/i.exec(entry) ?? [];
    const name = key.toLowerCase();
    if (key) fields.set(name, parseFields(entry, budget)?.get(name) ?? rest.replace(/^[ "'[]+|["'\]]$/g, ''));
  }
  return fields;
}

function toFields(value: unknown): Fields {
  return lowerCaseKeys(typeof value === 'object' && value !== null ? Object.entries(value) : []);
}

function lowerCaseKeys(entries: [string, unknown][]): Fields {
  return new Map(entries.map(([key, item]) => [key.toLowerCase(), item]));
}

/** Visits each list once, since a YAML alias can make a list contain itself. */
function* listStrings(value: unknown, visited: Set<unknown>, depth = 0): Generator<string> {
  if (typeof value === 'string') yield value;
  if (!Array.isArray(value) || visited.has(value) || depth === MAX_LIST_DEPTH) return;
  visited.add(value);
  for (const item of value) yield* listStrings(item, visited, depth + 1);
}

/** The texts in a value or in nested lists, without the ways of writing nothing. */
function flattenStrings(value: unknown): string[] {
  return [...listStrings(value, new Set())]
    .map((item) => item.replaceAll('\n', ' ').trim())
    .filter((item) => !/^(|~|null)$/.test(item));
}

function parseLongform(value: unknown): Longform | undefined {
  const fields = toFields(value);
  if (fields.get('format') === 'single') return { folder: '/' };
  if (!fields.has('scenes')) return undefined;
  // The daemon's own thread resolves these, and no note's path is longer.
  const listPaths = (key: string) => flattenStrings(fields.get(key)).map((path) => path.slice(0, LIBRARY_LIMITS.path));
  return { folder: listPaths('scenefolder')[0] ?? '/', scenes: listPaths('scenes') };
}
